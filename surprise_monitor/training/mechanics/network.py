"""Fit a `Network` by Adam. It is NumPy alone, since `calibrate` runs without torch."""

from __future__ import annotations

import numpy as np

from surprise_monitor.diagnosis.network import Network, affine

HIDDEN, BATCH, LEARNING_RATE, WEIGHT_DECAY, WARM_UP = 96, 256, 6e-3, 0.05, 50
BLUR = 0.25  # noise on the inputs keeps the network from learning the controller's habits
MOMENTUM, VARIANCE_DECAY = 0.9, 0.99
LINEAR_BEYOND = 0.2  # the loss is Huber's, so that impacts do not set the fit


def slopes(
    network: Network, blurred: np.ndarray, inputs: np.ndarray, targets: np.ndarray
) -> list[np.ndarray]:
    """Return the mean loss's slope on each layer. The hidden layers see the `blurred` inputs."""
    seen, bends = [blurred], []
    for layer in network[:2]:
        summed = affine(seen[-1], layer)
        gate = (1 + np.tanh(summed / 2)) / 2
        seen.append(summed * gate)
        bends.append(gate + seen[-1] * (1 - gate))
    terms = network.terms(inputs)
    miss = (affine(seen[-1], network.head).reshape(terms.shape) * terms).sum(axis=1) - targets
    pull = miss.clip(-LINEAR_BEYOND, LINEAR_BEYOND) / len(inputs)
    pull, found = (pull[:, None] * terms).reshape(len(inputs), -1), []
    for depth in (2, 1, 0):
        found.append(np.vstack([seen[depth].T @ pull, pull.sum(axis=0)]))
        if depth:
            pull = (pull @ network[depth][:-1].T) * bends[depth - 1]
    return found[::-1]


def fit_network(
    inputs: np.ndarray,
    targets: np.ndarray,
    own: np.ndarray,
    heed: np.ndarray,
    steps: int,
    rng: np.random.Generator,
) -> Network:
    """The hidden layers see each input times its `heed`, and with noise."""
    shapes = (inputs.shape[1], HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, own.size + len(own))
    layers = [rng.uniform(-1, 1, (n + 1, m)).astype("f4") * (n + 1) ** -0.5 for n, m in shapes]
    layers[-1] *= 0.1
    network = Network._make([*layers, own])
    means, variances = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    # Drawing noise would take as long as all the rest, so one pool of it serves.
    noise = rng.standard_normal((16 * BATCH, len(heed)), np.float32) * BLUR
    for step in range(1, steps * bool(len(own)) + 1):
        rows, start = rng.integers(len(inputs), size=BATCH), rng.integers(len(noise) - BATCH)
        batch = inputs[rows]
        found = slopes(network, batch * heed + noise[start : start + BATCH], batch, targets[rows])
        rate = LEARNING_RATE * min(step / WARM_UP, 1 - (step - 1) / steps)
        for layer, slope, mean, variance in zip(layers, found, means, variances, strict=True):
            mean += (1 - MOMENTUM) * (slope - mean)
            variance += (1 - VARIANCE_DECAY) * (slope * slope - variance)
            layer *= 1 - rate * WEIGHT_DECAY
            layer -= rate * mean / (np.sqrt(variance) + 1e-8)
    layers[0][:-1] *= heed[:, None]
    return network
