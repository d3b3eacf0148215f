"""Random search, two hill climbers, and Kohl and Stone's policy gradient."""

from __future__ import annotations

import numpy as np

from surprise_monitor.gait.learners.base import DIMENSIONS, Learner, Search

# The paper's values. Lengths are shares of each parameter's range.
MUTATION = 0.05
NEIGHBOURS, PROBE, STEP = 8, 0.05, 0.1


def step_along(point: np.ndarray, slope: np.ndarray) -> np.ndarray:
    return np.asarray((point + STEP * slope / (np.linalg.norm(slope) or 1)).clip(0, 1))


class RandomSearch(Learner):
    def search(self, start: np.ndarray) -> Search:
        yield start
        while True:
            yield self.rng.random(DIMENSIONS)


class UniformHill(Learner):
    def search(self, start: np.ndarray) -> Search:
        yield start
        while True:
            point = self.recommend().copy()
            point[self.rng.integers(DIMENSIONS)] = self.rng.random()
            yield point


class GaussianHill(Learner):
    def search(self, start: np.ndarray) -> Search:
        yield start
        while True:
            point = np.full(DIMENSIONS, -1.0)
            while (outside := (point < 0) | (point > 1)).any():
                point[outside] = self.rng.normal(self.recommend(), MUTATION)[outside]
            yield point


class PolicyGradient(Learner):
    def search(self, start: np.ndarray) -> Search:
        centre = start
        while True:
            yield centre
            signs = self.rng.integers(-1, 2, (NEIGHBOURS, DIMENSIONS))
            scores = np.zeros(NEIGHBOURS)
            for index, sign in enumerate(signs):
                scores[index] = yield (centre + PROBE * sign).clip(0, 1)
            groups = [signs == sign for sign in (-1, 0, 1)]
            less, same, more = (scores @ group / group.sum(axis=0).clip(1) for group in groups)
            centre = step_along(centre, (more - less) * (same <= np.maximum(less, more)))
