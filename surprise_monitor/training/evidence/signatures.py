"""How a fault of unit size would show in the forecast's misses, by the forecast's own slopes."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector.memory import MARKERS
from surprise_monitor.detector.methods.default import DefaultMethod
from surprise_monitor.diagnosis.motors import NONE

LONG_AGO = 10_000  # steps, after which the memory holds nothing from before a fault


class Signatures:
    """The slopes at a series of scored steps. A signature is [T, hypotheses, scored channels].

    A fault begins `length` steps before the series ends, which may be before it begins.
    """

    def __init__(self, method: DefaultMethod, memory: np.ndarray, obs: np.ndarray) -> None:
        precision = np.exp(method.forecast(memory).log_precision)
        slope = (method.centre_slope(memory) * -precision[..., None]).transpose(0, 2, 1)
        self.of_memory = slope.reshape(len(memory), *method.memory_shape, -1)
        self.of_obs = method.mix * precision[:, None]
        self._decay = method.memory_decay
        self._actions = slice(obs.shape[1], -MARKERS)

    def offset(self, channels: list[int], length: int) -> np.ndarray:
        """Return the signature of a constant added to each of these observation channels."""
        steps = min(length, len(self.of_obs))
        lasted = np.arange(length - steps, length, dtype=np.float32)[:, None]
        remembered = (1 - self._decay**lasted) / (1 - self._decay)
        slopes = self.of_memory[-steps:][:, :, channels]
        return np.asarray(
            self.of_obs[-steps:, channels] + np.einsum("tr,trcd->tcd", remembered, slopes)
        )

    def action(self, change: np.ndarray, echoes: np.ndarray, length: int) -> np.ndarray:
        """Return the signature of a change [T, actions] to the action before each step.

        `echoes` gives the observation channel that repeats each action a step later, or NONE.
        """
        steps = min(length, len(self.of_obs))
        remembered = np.einsum("trs,sc->trc", self._kernel(steps), change[-steps:])
        slopes = self.of_memory[-steps:]
        signature = np.einsum("trc,trcd->tcd", remembered, slopes[:, :, self._actions])
        echoed = remembered[:-1] * (echoes != NONE)
        signature[1:] += np.einsum("trc,trcd->tcd", echoed, slopes[1:, :, echoes])
        return np.asarray(signature)

    def _kernel(self, steps: int) -> np.ndarray:
        """Return how much of step s each row of the memory holds at step t, as [t, row, s]."""
        lag = (np.arange(steps)[:, None] - np.arange(steps))[:, None]
        return np.asarray(self._decay[:, None] ** lag.clip(0) * (lag >= 0), np.float32)
