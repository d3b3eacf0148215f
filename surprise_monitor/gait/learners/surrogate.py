"""The Gaussian process that predicts a gait's distance from the trials so far.

A distance's noise grows with the distance, and most gaits barely move. So the process models a
Box-Cox power of the distance, and the data chooses that power.
"""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, optimize, special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

POWERS = (0.0, 0.5, 1.0)  # the logarithm, the root and the distance itself
JUDGED_FROM = 0.75  # the quantile of trials above which predictions matter
TOO_UNLIKELY = 1e-5  # so low because the trials that moved understate the noise
# Starts and bounds of the fit, for inputs in the unit cube and targets of unit spread.
LENGTH, LENGTH_BOUNDS = 1.0, (0.15, 20)
VARIANCE, VARIANCE_BOUNDS = 1.0, (0.1, 1e3)
NOISE, NOISE_BOUNDS = 0.05, (1e-4, 1)
PRIOR_VARIANCE = 2.0  # of each one's logarithm about its start: a factor of four either way
FIT_TOLERANCE = 1e-4  # a closer fit takes longer and chooses the same gaits


class Fit(NamedTuple):
    """`merit` is how well it predicts the best trials, each from all the others."""

    merit: float
    power: float
    kernel: Any
    noise: float


def best_fit(inputs: np.ndarray, scores: np.ndarray) -> Fit:
    return max((_fit(inputs, scores, power) for power in POWERS), key=lambda fit: fit.merit)


def conditioned(fit: Fit, inputs: np.ndarray, scores: np.ndarray) -> GaussianProcessRegressor:
    """Return the process given these trials. It predicts the standardised power of a distance.

    A score of 0 has no logarithm, and a tiny stand-in would outweigh every other trial. It says
    only that the trial fell short. So it counts as one standard deviation under what the others
    predict, and is as uncertain as that prediction. Zeros in one place then add up.
    """
    usable, targets = _usable(scores, fit.power), np.empty(len(scores))
    targets[usable] = _standardised(scores[usable], fit.power)[0]
    noise = np.full(len(scores), fit.noise)

    def given(trials: Any) -> GaussianProcessRegressor:
        process = GaussianProcessRegressor(fit.kernel, alpha=noise[trials], optimizer=None)
        return process.fit(inputs[trials], targets[trials])

    if not usable.all():
        mean, doubt = given(usable).predict(inputs[~usable], return_std=True)
        noise[~usable] += doubt**2
        targets[~usable] = mean - np.sqrt(noise[~usable])
    return given(slice(None))


def _usable(scores: np.ndarray, power: float) -> np.ndarray:
    if power == 0 and scores.any():
        return np.asarray(scores > 0)
    return np.ones(len(scores), bool)


def _standardised(scores: np.ndarray, power: float) -> tuple[np.ndarray, float]:
    """Return the targets, and the spread that they were divided by."""
    if not scores.any():
        return np.zeros(len(scores)), 1.0
    targets = special.boxcox(scores / scores.max(), power)
    spread = float(targets.std()) or 1.0
    return (targets - targets.mean()) / spread, spread


def _fit(inputs: np.ndarray, scores: np.ndarray, power: float) -> Fit:
    usable = _usable(scores, power)
    targets, spread = _standardised(scores[usable], power)
    shape = Matern(np.full(inputs.shape[1], LENGTH), LENGTH_BOUNDS, nu=2.5)
    kernel = ConstantKernel(VARIANCE, VARIANCE_BOUNDS) * shape + WhiteKernel(NOISE, NOISE_BOUNDS)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # an axis that does not matter
        process = GaussianProcessRegressor(kernel, optimizer=_with_prior)
        process.fit(inputs[usable], targets)
    shape, noise = process.kernel_.k1, process.kernel_.k2.noise_level
    if not usable.all() and not _zeros_are_noise(usable, spread * np.sqrt(noise)):
        return Fit(-np.inf, power, shape, noise)
    return Fit(_merit(process, scores[usable], power, spread), power, shape, noise)


def _zeros_are_noise(moved: np.ndarray, relative_noise: float) -> bool:
    """If not, some gaits always fail, and only a power that takes 0 as it is can avoid them."""
    chance = stats.norm.cdf(-1 / relative_noise)
    return bool(stats.binom.sf(np.sum(~moved) - 1, len(moved), chance) > TOO_UNLIKELY)


def _merit(process: Any, scores: np.ndarray, power: float, spread: float) -> float:
    """Return the log likelihood of each trial given the others, censored below the best trials.

    Leaving the worse trials out would favour any power that predicts too much.
    """
    if not (moved := scores > 0).any():
        return 0.0
    precision = np.diag(linalg.cho_solve((process.L_, True), np.eye(len(scores))))
    mean, doubt = (process.y_train_ - process.alpha_ / precision)[moved], precision[moved] ** -0.5
    shares, targets = scores[moved] / scores.max(), process.y_train_[moved]
    best = shares >= np.quantile(shares, JUDGED_FROM)
    log_slope = (power - 1) * np.log(shares) - np.log(spread)
    exact = stats.norm.logpdf(targets, mean, doubt) + log_slope
    return float(np.where(best, exact, stats.norm.logcdf(targets[best].min(), mean, doubt)).sum())


def _with_prior(objective: Any, start: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, float]:
    """A few trials cannot fix seven length scales, so each is drawn toward its start."""

    def penalised(theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = objective(theta)
        pull = (theta - start) / PRIOR_VARIANCE
        return value + pull @ (theta - start) / 2, slope + pull

    options = {"ftol": FIT_TOLERANCE}
    best = optimize.minimize(penalised, start, jac=True, bounds=bounds, options=options)
    return best.x, float(best.fun)
