"""Fit a `Network` by Adam."""

from __future__ import annotations

import numpy as np

from surprise_monitor.diagnosis.network import Network, affine
from surprise_monitor.training.descent import Adam, Silu, rate_at

HIDDEN, BATCH = 96, 256  # small, since `calibrate` fits two such networks within seconds
LEARNING_RATE, MOMENTUM, WEIGHT_DECAY = 6e-3, 0.9, 0.05  # a high rate, for so short a fit
HEAD_GAIN = 0.1  # so that training starts near each target's mean
BLUR = 0.25  # noise on the inputs keeps the network from learning the controller's habits
NOISE_BATCHES = 16  # drawing noise would take as long as all the rest, so a pool of it serves
LINEAR_BEYOND = 0.2  # the loss is Huber's, so that impacts do not set the fit


def slopes(
    network: Network, blurred: np.ndarray, inputs: np.ndarray, targets: np.ndarray
) -> list[np.ndarray]:
    """Return the mean loss's slope on each layer. The hidden layers see the `blurred` inputs."""
    first = Silu.of(affine(blurred, network.first))
    second = Silu.of(affine(first.output, network.second))
    terms = network.terms(inputs)
    miss = (affine(second.output, network.head).reshape(terms.shape) * terms).sum(axis=1) - targets
    on_miss = miss.clip(-LINEAR_BEYOND, LINEAR_BEYOND) / len(inputs)
    on_head = (on_miss[:, None] * terms).reshape(len(inputs), -1)
    on_second = (on_head @ network.head[:-1].T) * second.slope()
    on_first = (on_second @ network.second[:-1].T) * first.slope()
    layers = (blurred, on_first), (first.output, on_second), (second.output, on_head)
    ones = np.ones(len(inputs), np.float32)  # a product sums columns faster than `sum` does
    return [np.vstack([seen.T @ on_output, ones @ on_output]) for seen, on_output in layers]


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
    layers[-1] *= HEAD_GAIN
    network = Network._make([*layers, own])
    if not len(own):
        return network
    optimisers = [Adam(layer, MOMENTUM) for layer in layers]
    noise = rng.standard_normal((NOISE_BATCHES * BATCH, len(heed)), np.float32) * BLUR
    for step in range(1, steps + 1):
        rows, start = rng.integers(len(inputs), size=BATCH), rng.integers(len(noise) - BATCH)
        batch = inputs[rows]
        found = slopes(network, batch * heed + noise[start : start + BATCH], batch, targets[rows])
        rate = rate_at(step, steps, LEARNING_RATE)
        for layer, slope, optimiser in zip(layers, found, optimisers, strict=True):
            layer *= 1 - rate * WEIGHT_DECAY
            layer -= rate * optimiser.direction(slope)
    layers[0][:-1] *= heed[:, None]
    return network
