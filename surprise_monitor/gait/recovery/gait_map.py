"""Choose among simulated gaits by trying a few (after Cully et al., Nature, 2015)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from surprise_monitor.gait.sine import to_ratios

# Standard deviations, as shares of a simulated distance.
SHARED_ERROR = 0.3  # the simulator's, in all gaits alike
OWN_ERROR = 0.3  # and in one gait and its neighbours
TRIAL_NOISE = 0.2  # between repeats on the real QuadraTot
HOPE = 2.0  # standard deviations: a gait is tried while it may well be the best
NEIGHBOURHOOD = 0.3  # of each range: about the width of one way of walking


class GaitMap(NamedTuple):
    """Gaits, as points of the unit cube, and how far each walked in the simulator."""

    points: np.ndarray
    distances: np.ndarray

    def next_to_try(self, tried: np.ndarray, scores: np.ndarray) -> np.ndarray:
        mean, doubt = self._corrected(tried, scores)
        return np.asarray(self.points[np.argmax(mean + HOPE * doubt)])

    def best(self, tried: np.ndarray, scores: np.ndarray) -> np.ndarray:
        mean, doubt = self._corrected(tried, scores)
        return np.asarray(self.points[np.argmax(mean - doubt)])

    def _corrected(self, tried: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each gait's distance on the robot and the doubt of it, given the trials.

        A Gaussian process models the simulator's error. Trials off the map are left out.
        """
        kernel = ConstantKernel(SHARED_ERROR**2) + OWN_ERROR**2 * Matern(NEIGHBOURHOOD, nu=2.5)
        process = GaussianProcessRegressor(kernel, alpha=TRIAL_NOISE**2, optimizer=None)
        spaced = to_ratios(self.points)
        trials, gaits = np.isclose(tried[:, None], self.points).all(axis=2).nonzero()
        if len(trials):
            process.fit(spaced[gaits], scores[trials] / self.distances[gaits] - 1)
        error, doubt = process.predict(spaced, return_std=True)
        return self.distances * (1 + error), self.distances * doubt
