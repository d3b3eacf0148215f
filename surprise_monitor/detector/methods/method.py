"""What a method offers the step: a forecast from the memory, and a judgement of the miss."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from surprise_monitor.detector.engine import Value
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.memory import MARKERS


class Forecast(NamedTuple):
    """The next observation, in the method's own coordinates."""

    centre: Value
    log_precision: Value


class Method(ABC):
    """A trained forecast. Each function works on one row or on many."""

    statistic: ClassVar[str]
    memory_decay: ClassVar[np.ndarray]

    def __init__(self, arrays: Arrays) -> None:
        channels = len(arrays["obs_mean"]) + len(arrays["action_mean"]) + MARKERS
        self.memory_shape = (len(self.memory_decay), channels)

    @abstractmethod
    def forecast(self, memory: Value) -> Forecast:
        """Predict the next normalised observation from the flat memory."""

    @abstractmethod
    def expected(self, forecast: Forecast, scored: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return each scored channel's normalised mean and standard deviation."""
