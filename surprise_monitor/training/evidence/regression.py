"""Least squares that a few wild steps do not sway."""

from __future__ import annotations

import numpy as np

RIDGE = 1e-6  # only keeps terms that repeat each other from making it singular
ROUNDS = 3  # of reweighting; the weights hardly move after them
WILD = 0.99  # a miss at this quantile counts half


def robust_fit(terms: np.ndarray, target: np.ndarray) -> np.ndarray:
    trust = np.ones(len(target))
    for _ in range(ROUNDS):
        gram = (terms.T * trust) @ terms + RIDGE * len(target) * np.eye(terms.shape[1])
        weights = np.linalg.solve(gram, (terms.T * trust) @ target)
        miss = np.abs(target - terms @ weights)
        trust = 1 / (1 + (miss / (np.quantile(miss, WILD) + 1e-9)) ** 2)
    return weights
