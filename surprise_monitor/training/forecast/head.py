"""Refit a forecast's last layer by reweighted ridge regression, toward its trained values."""

from __future__ import annotations

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from surprise_monitor.detector.memory import MARKERS
from surprise_monitor.detector.methods.default import (
    DEGREES_OF_FREEDOM,
    TAIL_EXPONENT,
    DefaultMethod,
)
from surprise_monitor.training.layout import Layout
from surprise_monitor.training.runs import PowerUp
from surprise_monitor.training.steps import sample_steps

# How many steps of data it takes to outweigh the trained model.
CENTRE_PRIOR, SCALE_PRIOR = 300.0, 3000.0
CONSTANT_PRIOR = 1e-3  # hardly any, since a few steps tell a constant
LEAST_SPREAD = 0.05  # a unit that hardly moves must not be scaled up to noise
MOST_STEPS = 40_000  # these outweigh the priors many times
SCALE_STRIDE = 0.7  # of a Newton step, whose curvature is only the usual one
_ROUNDS, _SCALE_STEPS, _CENTRE_STEPS = 4, 3, 10  # few, since the fit starts near its end
_FISHER_INFORMATION = 2 * DEGREES_OF_FREEDOM / (DEGREES_OF_FREEDOM + 3)


class _Regression:
    """A ridge regression from standardised inputs and a constant to every scored channel."""

    def __init__(self, inputs: np.ndarray, outputs: int, prior: float) -> None:
        self._mean, self._spread = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), LEAST_SPREAD)
        constant = np.ones_like(inputs[:, :1])
        self._inputs = np.hstack([(inputs - self._mean) / self._spread, constant])
        self._prior = np.array([prior] * inputs.shape[1] + [CONSTANT_PRIOR], np.float32)[:, None]
        gram = (self._inputs.T @ self._inputs).astype(float) + np.diagflat(self._prior)
        self._inverse = np.linalg.inv(gram).astype(np.float32)
        self.weights = np.zeros((len(gram), outputs), np.float32)

    def predict(self) -> np.ndarray:
        return np.asarray(self._inputs @ self.weights)

    def climb(self, slopes: np.ndarray, share: float) -> None:
        """Take a share of a Newton step, from each row's slope over its usual curvature."""
        self.weights += (
            share * self._inverse @ (self._inputs.T @ slopes - self._prior * self.weights)
        )

    def fit(self, targets: np.ndarray, trust: np.ndarray) -> None:
        """Move toward the least squares in which each channel weighs the rows by its `trust`.

        The channels share the unweighted solution as a preconditioner, which is many times faster
        than a matrix for each.
        """
        inputs, shape, square = self._inputs, self.weights.shape, (self.weights.size,) * 2

        def curvature(flat: np.ndarray) -> np.ndarray:
            weights = flat.reshape(shape)
            return np.ravel(inputs.T @ (trust * (inputs @ weights)) + self._prior * weights)

        system, guess = (
            LinearOperator(square, apply, dtype=np.float32)
            for apply in (curvature, lambda flat: np.ravel(self._inverse @ flat.reshape(shape)))
        )
        pulls = np.ravel(inputs.T @ (trust * targets))
        solution, _ = cg(system, pulls, self.weights.ravel(), maxiter=_CENTRE_STEPS, M=guess)
        self.weights = solution.reshape(shape)

    def unstandardised(self) -> tuple[np.ndarray, np.ndarray]:
        weights = self.weights[:-1] / self._spread[:, None]
        return weights, self.weights[-1] - self._mean @ weights


def refit_head(
    arrays: dict[str, np.ndarray], run: PowerUp, layout: Layout
) -> dict[str, np.ndarray]:
    method = DefaultMethod(arrays)
    obs, memory = steps = sample_steps(run, arrays, method.memory_decay, MOST_STEPS)
    fresh = layout.fresh(steps)
    forecast = method.forecast(memory)
    precision, channels = np.exp(forecast.log_precision), method.features
    miss = method.miss(obs, forecast)

    # The hidden layer and the present step; the longer memories would learn each run by heart.
    hidden, present = method.hidden(memory)[:, :-1], memory[:, : method.memory_shape[1] - MARKERS]
    centre = _Regression(np.hstack([hidden, present]), channels, CENTRE_PRIOR)
    scale = _Regression(hidden, channels, SCALE_PRIOR / _FISHER_INFORMATION)
    for _ in range(_ROUNDS):
        left = miss - centre.predict()
        for _ in range(_SCALE_STEPS):
            sharpness = precision * np.exp(scale.predict())
            squared = np.square(left * sharpness)
            slopes = 1 - 2 * TAIL_EXPONENT * squared / (1 + squared)
            scale.climb(slopes * fresh / _FISHER_INFORMATION, SCALE_STRIDE)
        trust = sharpness**2 / (1 + squared) * (fresh + np.float32(1e-6))
        centre.fit(miss, trust / trust.mean(axis=0))

    (shifts, shift), (sharpens, sharpen) = centre.unstandardised(), scale.unstandardised()
    of_hidden, of_present = np.vsplit(shifts, [hidden.shape[1]])
    linear = arrays["linear"].copy()
    linear[: len(of_present)] += of_present
    return {
        "linear": linear,
        "head_weight": arrays["head_weight"] + np.hstack([of_hidden, sharpens]),
        "head_bias": arrays["head_bias"] + np.concatenate([shift, sharpen]),
        "log_precision_range": arrays["log_precision_range"] + scale.weights[-1],
    }
