"""The draft's Gaussian test function, which stands in for a robot."""

from __future__ import annotations

import numpy as np

from surprise_monitor.gait.learners.base import DIMENSIONS

PEAK, WIDTH = 100.0, 0.2  # the draft's


def centre(seed: int) -> np.ndarray:
    return np.random.default_rng([seed, 4]).random(DIMENSIONS)


def true_value(point: np.ndarray, seed: int) -> float:
    return float(PEAK * np.exp(-np.square((point - centre(seed)) / WIDTH).sum()))


def with_noise(value: float, noise: float, seed: list[int]) -> float:
    """`noise` is the standard deviation as a share of the value. A distance is never negative."""
    return max(
        value * (1 + noise * float(np.random.default_rng([*seed, 5]).standard_normal())), 0.0
    )
