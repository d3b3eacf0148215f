"""The default method: a Student-t forecast, and whitened leaky sums of how it misses.

docs/detector.md gives the reasons. A step's time goes to NumPy's cost per call, so biases, scales
and whitening are folded into a few matrix products.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from surprise_monitor.detector.kernel import Forecast, Kernel, decays

DEGREES_OF_FREEDOM = 6
TAIL_EXPONENT = (DEGREES_OF_FREEDOM + 1) / 2
MEMORY_STEPS = (1, 2, 16)
# The rows of the evidence: the misses' bias and their spread, each over two time scales, and
# their spread in this step alone. That last row is never damped, so a jolt cannot hide.
EVIDENCE_STEPS = (6, 48, 6, 48, 1)
BIAS_ROWS = 2
MAX_DAMPING = np.array([4, 4, 4, 4, 1], np.float32)
_CONSTANT = 16.0  # SiLU leaves a hidden unit this large unchanged, so it can carry a bias


def _silu(half: np.ndarray) -> np.ndarray:
    """Return SiLU(2 x half)."""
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


class EvidenceKernel(Kernel):
    """Each row of its evidence has one entry per scored channel."""

    statistic = "evidence"
    memory_decay = decays(MEMORY_STEPS)
    evidence_decay = decays(EVIDENCE_STEPS)

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().__init__(arrays)
        self.mix = arrays["mix"]
        scored = self.features = self.mix.shape[1]
        one = self.memory_shape[1] - 3
        self._first = _with_constant(arrays["hidden0_weight"] / 2, one, _CONSTANT / 2)
        second = np.vstack([arrays["hidden1_weight"], arrays["hidden1_bias"] / _CONSTANT])
        self._second = _with_constant(second / 2, -1, 0.5)
        head = np.vstack([arrays["head_weight"], arrays["head_bias"] / _CONSTANT])
        self._centre, self._sharpness = map(np.ascontiguousarray, np.hsplit(head, 2))
        self._linear = arrays["linear"]
        self._jumps = _with_constant(arrays["jumps"], one, 1)
        self._jump_sum = np.ones((self._jumps.shape[1], 1), np.float32)
        self._most_damping = np.repeat(MAX_DAMPING, scored)
        self._bluntest, self._sharpest = arrays["log_precision_range"]
        self._ones = np.ones(scored, np.float32)
        self._exponents = self._ones * TAIL_EXPONENT
        nu = DEGREES_OF_FREEDOM
        normaliser = math.lgamma(nu / 2) + math.log(math.pi) / 2 - math.lgamma((nu + 1) / 2)
        self._normaliser = np.float32(scored * normaliser - arrays["log_volume"])
        self._whitening = arrays["whitening"]
        self._evidence_mean, self._evidence_gain = arrays["evidence_mean"], arrays["evidence_gain"]
        self._rows = np.repeat(np.eye(len(EVIDENCE_STEPS), dtype=np.float32), scored, axis=0)

    def hidden(self, memory: np.ndarray) -> np.ndarray:
        """Return the last hidden layer, and after it one constant unit."""
        return _silu(_silu(memory.dot(self._first)).dot(self._second))

    def forecast(self, memory: np.ndarray) -> Forecast:
        hidden = self.hidden(memory)
        centre = hidden.dot(self._centre)
        centre += memory.dot(self._linear)
        log_precision = hidden.dot(self._sharpness)
        log_precision = np.minimum(np.maximum(log_precision, self._bluntest), self._sharpest)
        least_surprise = self._normaliser - log_precision.dot(self._ones)
        jumps = memory.dot(self._jumps)
        damping = np.minimum((jumps * jumps).dot(self._jump_sum), self._most_damping)
        return centre, np.exp(log_precision), least_surprise, damping

    def centre_slope(self, memory: np.ndarray) -> np.ndarray:
        """Return the derivative of the forecast's centre, as [T, scored channels, memory]."""
        first = memory.dot(self._first)
        second = _silu(first).dot(self._second)
        slope = self._centre.T * _silu_slope(second)[:, None]
        slope = slope.reshape(-1, slope.shape[-1]).dot(self._second.T).reshape(slope.shape)
        slope *= _silu_slope(first)[:, None]
        slope = slope.reshape(-1, slope.shape[-1]).dot(self._first.T)
        return np.asarray(slope.reshape(len(memory), self.features, -1) + self._linear.T)

    def residual(self, obs: np.ndarray, forecast: Forecast) -> np.ndarray:
        """Return the miss in units of the Student-t scale times the root of its freedom."""
        miss = obs.dot(self.mix)
        miss -= forecast[0]
        miss *= forecast[1]
        return miss

    def misfit(self, obs: np.ndarray, forecast: Forecast) -> tuple[np.ndarray, ...]:
        """Return the surprise, and for each channel the likelihood's slope and its log term."""
        slope = self.residual(obs, forecast)
        tail = slope * slope
        tail += self._ones
        spread = np.log(tail)
        slope *= forecast[1]
        slope /= tail
        return spread.dot(self._exponents) + forecast[2], slope, spread

    def compare(self, obs: np.ndarray, forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
        surprise, slope, spread = self.misfit(obs, forecast)
        drive = np.concatenate((slope.dot(self._whitening), spread, spread, spread), axis=-1)
        drive -= self._evidence_mean
        drive *= self._evidence_gain
        drive /= forecast[3]
        return surprise, drive

    def expected(self, forecast: Forecast, scored: list[int]) -> tuple[np.ndarray, np.ndarray]:
        unmix = np.linalg.inv(self.mix[scored])
        variance = forecast[1] ** -2 / (DEGREES_OF_FREEDOM - 2)
        return forecast[0].dot(unmix), np.sqrt(variance.dot(unmix * unmix))

    def row_powers(self, evidence: np.ndarray) -> np.ndarray:
        """Return each row's sum of fourth powers: between a sum of squares and a maximum."""
        powers = evidence * evidence
        powers *= powers
        return powers.dot(self._rows)

    def strength(self, evidence: np.ndarray) -> np.ndarray:
        # NumPy reduces a short last axis slowly, so the rows are put first.
        return np.maximum.reduce(self.row_powers(evidence).T.copy()) ** 0.25

    def blame(self, evidence: np.ndarray) -> np.ndarray:
        rows = evidence.reshape(*evidence.shape[:-1], *self.evidence_shape)
        return np.sqrt(np.einsum("...rc,...rc->...c", rows, rows))
