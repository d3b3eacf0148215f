"""Fold the members, ridge regression and scales into the one network of `DefaultMethod`."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import block_diag

from surprise_monitor.detector.memory import MARKERS
from surprise_monitor.detector.methods.default import DEGREES_OF_FREEDOM, DefaultMethod
from surprise_monitor.training.forecast.network import LOG_SCALE_RANGE, Ensemble, Weights
from surprise_monitor.training.forecast.ridge import Ridge


def folded(network: Ensemble, ridge: Ridge, scored: list[int], width: int) -> dict[str, np.ndarray]:
    """`width` is the observation's."""
    weights = Weights(*(array.astype(float) for array in network.weights))
    mixing, hidden = network.mixing().T.astype(float), network.hidden
    scaled_mixing = mixing / ridge.miss[:, None]
    one = len(ridge.mean) // len(DefaultMethod.memory_decay) - MARKERS

    def of_memory(weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
        product = ridge.whiten @ weight
        product[one] += bias - ridge.mean @ product
        return np.asarray(product)

    mix = np.zeros((width, len(scored)))
    mix[scored] = scaled_mixing
    heads = np.vstack([np.hstack(list(weights.head)).T, weights.head_bias.sum(axis=0)])
    centre, log_scale = np.hsplit(heads / len(weights.head), 2)
    head = np.hstack([centre @ mixing, -log_scale])
    log_root_nu = math.log(DEGREES_OF_FREEDOM) / 2
    head[-1, len(scored) :] -= log_root_nu
    bounds = -np.array(LOG_SCALE_RANGE[::-1]) - log_root_nu
    linear = ridge.weight @ scaled_mixing + weights.first[:, hidden:].mean(axis=0).T @ mixing
    offset = ridge.offset @ scaled_mixing + weights.first_bias[:, hidden:].mean(axis=0) @ mixing
    first, first_bias = np.concatenate(weights.first[:, :hidden]), weights.first_bias[:, :hidden]
    arrays = {
        "hidden0_weight": of_memory(first.T, first_bias.ravel()),
        "hidden1_weight": block_diag(*weights.second).T,
        "hidden1_bias": weights.second_bias.ravel(),
        "head_weight": head[:-1],
        "head_bias": head[-1],
        "linear": of_memory(linear, offset),
        "mix": mix,
        "log_volume": np.linalg.slogdet(scaled_mixing)[1],
        "log_precision_range": np.repeat(bounds[:, None], len(scored), axis=1),
    }
    return {name: np.array(array, np.float32, order="C") for name, array in arrays.items()}
