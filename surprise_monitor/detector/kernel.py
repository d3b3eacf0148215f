"""The arithmetic that every method shares. Each function works over any leading batch axes.

One step is two leaky sums, with a forecast and a comparison between them:

    surprise, drive = compare(observation, forecast(memory))
    evidence = evidence * evidence_decay + drive
    memory = memory * memory_decay + [observation, action, markers]
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from surprise_monitor.detector.timing import RESTART, SHORT_GAP

Forecast = tuple[np.ndarray, ...]
MAX_SQUARED_DEVIATION = 1e12  # a million standard deviations is a bad value, not a motion

# The last three entries of the memory: a constant, the steps since the previous entry, and 2 at a
# restart. They rest at 1, not 0, because sums that decay to 0 end in slow denormal floats.
MARKERS = np.ones((SHORT_GAP + 3, 3), np.float32)
MARKERS[1 : SHORT_GAP + 2, 1] = range(1, SHORT_GAP + 2)
MARKERS[RESTART, 2] = 2


def decays(steps: tuple[int, ...]) -> np.ndarray:
    """Return, as a column, the decay of a leaky sum over each number of steps."""
    return (1 - 1 / np.array(steps, np.float32))[:, None]


class Kernel(ABC):
    """A trained method. Memory is [..., rows, channels], and evidence [..., rows, features]."""

    statistic: ClassVar[str]
    memory_decay: ClassVar[np.ndarray]
    evidence_decay: ClassVar[np.ndarray]
    features: int

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.obs_mean, self.obs_gain = arrays["obs_mean"], arrays["obs_gain"]
        self.action_mean, self.action_gain = arrays["action_mean"], arrays["action_gain"]
        self.memory_shape = (len(self.memory_decay), len(self.obs_mean) + len(self.action_mean) + 3)

    @property
    def evidence_shape(self) -> tuple[int, int]:
        return len(self.evidence_decay), self.features

    @abstractmethod
    def forecast(self, memory: np.ndarray) -> Forecast:
        """Predict the next observation from the memory, flattened to [..., rows x channels]."""

    @abstractmethod
    def compare(self, obs: np.ndarray, forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
        """Return a normalised observation's surprise, and what it adds to the flat evidence."""

    @abstractmethod
    def expected(self, forecast: Forecast, scored: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return each scored channel's normalised mean and standard deviation."""

    @abstractmethod
    def strength(self, evidence: np.ndarray) -> np.ndarray:
        """Return the method's alarm statistic, from the flat evidence."""

    @abstractmethod
    def blame(self, evidence: np.ndarray) -> np.ndarray:
        """Return the evidence against each scored channel, from the flat evidence."""
