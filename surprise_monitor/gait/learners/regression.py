"""The two learners that fit a regression to their trials."""

from __future__ import annotations

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.svm import SVR

from surprise_monitor.gait.learners.base import DIMENSIONS, Learner, Search
from surprise_monitor.gait.learners.climbers import step_along

# The values in the authors' code. Widths are shares of each parameter's range.
LINEAR_STARTS = 5
SVR_STARTS, SVR_MEMORY, CANDIDATES = 7, 6, 100
WIDE, NARROW = 0.1, 0.01
SVR_COST, SVR_TOLERANCE = 1000, 0.001


class Linear(Learner):
    def search(self, start: np.ndarray) -> Search:
        yield start
        for _ in range(LINEAR_STARTS - 1):
            yield self.rng.random(DIMENSIONS)
        point = self.recommend()
        while True:
            point = step_along(point, LinearRegression().fit(self.points, self.scores).coef_)
            yield point


class SupportVectors(Learner):
    def search(self, start: np.ndarray) -> Search:
        yield start
        for _ in range(SVR_STARTS):
            yield self.rng.normal(start, WIDE).clip(0, 1)
        while True:
            model = SVR(kernel="linear", C=SVR_COST, epsilon=SVR_TOLERANCE)
            model.fit(self.points[-SVR_MEMORY:], self.scores[-SVR_MEMORY:])
            candidates = self.rng.normal(self.recommend(), NARROW, (CANDIDATES, DIMENSIONS))
            candidates = candidates.clip(0, 1)
            predicted, bump = model.predict(candidates), self.options.bump_by
            bump = WIDE if bump and predicted.max() < self.options.low_score else bump
            yield self.rng.normal(candidates[predicted.argmax()], bump).clip(0, 1)
