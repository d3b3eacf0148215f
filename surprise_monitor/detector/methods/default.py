"""The default method's forecast: a Student-t for each channel of a learned mix.

A step's time goes to NumPy's cost per call, so biases and scales are folded into a few products.
"""

from __future__ import annotations

import math

import numpy as np

from surprise_monitor.detector.engine import Value
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.memory import MARKERS, decays
from surprise_monitor.detector.methods.method import Forecast, Method

DEGREES_OF_FREEDOM = 6  # heavy enough tails that a footfall does not outweigh a fault
TAIL_EXPONENT = (DEGREES_OF_FREEDOM + 1) / 2
MEMORY_STEPS = (1, 2, 16)  # the last step, its trend, and about a stride
_CONSTANT = 16.0  # SiLU leaves a hidden unit this large unchanged, so it can carry a bias


def silu_of_twice(half: np.ndarray) -> np.ndarray:
    result = np.tanh(half)
    result *= half
    result += half
    return result


def _silu_slope(half: np.ndarray) -> np.ndarray:
    tanh = np.tanh(half)
    return np.asarray(1 + tanh + half * (1 - tanh * tanh))


def _with_constant(weight: np.ndarray, row: int, value: float) -> np.ndarray:
    """Add an output that is `value` times the input `row`."""
    column = np.zeros((len(weight), 1), np.float32)
    column[row] = value
    return np.hstack([weight, column])


class DefaultMethod(Method):
    """Its coordinates are the normalised observation times `mix`."""

    statistic = "evidence"
    memory_decay = decays(MEMORY_STEPS)

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self.mix = arrays["mix"]
        scored = self.features = self.mix.shape[1]
        one = self.memory_shape[1] - MARKERS
        self.first = _with_constant(arrays["hidden0_weight"] / 2, one, _CONSTANT / 2)
        second = np.vstack([arrays["hidden1_weight"], arrays["hidden1_bias"] / _CONSTANT])
        self._second = _with_constant(second / 2, -1, 0.5)
        self._head = np.vstack([arrays["head_weight"], arrays["head_bias"] / _CONSTANT])
        self._centre = self._head[:, :scored]
        self.linear = arrays["linear"]
        self._bluntest, self._sharpest = arrays["log_precision_range"]
        nu = DEGREES_OF_FREEDOM
        normaliser = math.lgamma(nu / 2) + math.log(math.pi) / 2 - math.lgamma((nu + 1) / 2)
        self.normaliser = scored * normaliser - float(arrays["log_volume"])

    def hidden(self, memory: Value) -> Value:
        """Return the last hidden layer, and after it one constant unit."""
        return silu_of_twice(silu_of_twice(memory.dot(self.first)).dot(self._second))

    def heads(self, first: Value) -> tuple[Value, Value]:
        """Take the memory times `first`. Return the network's part of the centre, and the rest."""
        heads = silu_of_twice(silu_of_twice(first).dot(self._second)).dot(self._head)
        sharpness = np.maximum(heads[..., self.features :], self._bluntest)
        return heads[..., : self.features], np.minimum(sharpness, self._sharpest)

    def forecast(self, memory: Value) -> Forecast:
        centre, log_precision = self.heads(memory.dot(self.first))
        return Forecast(centre + memory.dot(self.linear), log_precision)

    def centre_slope(self, memory: np.ndarray) -> np.ndarray:
        """Return the derivative of the forecast's centre, as [T, scored channels, memory]."""
        first = memory.dot(self.first)
        second = silu_of_twice(first).dot(self._second)
        slope = self._centre.T * _silu_slope(second)[:, None]
        slope = slope.reshape(-1, slope.shape[-1]).dot(self._second.T).reshape(slope.shape)
        slope *= _silu_slope(first)[:, None]
        slope = slope.reshape(-1, slope.shape[-1]).dot(self.first.T)
        return np.asarray(slope.reshape(len(memory), self.features, -1) + self.linear.T)

    def miss(self, obs: Value, forecast: Forecast) -> Value:
        """Times the precision, it is in Student-t scales over the root of their freedom."""
        miss = obs.dot(self.mix)
        miss -= forecast.centre
        return miss

    def expected(self, forecast: Forecast, scored: list[int]) -> tuple[np.ndarray, np.ndarray]:
        unmix = np.linalg.inv(self.mix[scored])
        variance = np.exp(-2 * forecast.log_precision) / (DEGREES_OF_FREEDOM - 2)
        return forecast.centre.dot(unmix), np.sqrt(variance.dot(unmix * unmix))
