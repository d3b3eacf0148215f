"""Follow one robot's health live, over about its last minute."""

from __future__ import annotations

import itertools
import math

import numpy as np

from surprise_monitor.detector.model import Model
from surprise_monitor.detector.step import Outputs
from surprise_monitor.detector.timing import steps_in
from surprise_monitor.diagnosis.health.readings import HealthReading, read
from surprise_monitor.diagnosis.health.tally import BLOCK, Tally, usable
from surprise_monitor.diagnosis.mechanics import Mechanics

MEMORY_SECONDS, READING_SECONDS = 45.0, 5.0
OLD_SECONDS = 3 * READING_SECONDS
_turns = itertools.count()
_GOLDEN = 0.618  # multiples of it spread evenly over a period


class LiveHealth:
    """A reading takes milliseconds, so a fleet's robots take theirs at different steps."""

    def __init__(self, model: Model, mechanics: Mechanics) -> None:
        self._model, self._tally = model, Tally(mechanics, MEMORY_SECONDS / model.dt)
        self._values: list[np.ndarray] = []
        self._usable: list[bool] = []
        self._period = steps_in(READING_SECONDS, model.dt)
        self._steps = round(next(_turns) * _GOLDEN * self._period)
        self._readings, self._read_at = read(model, self._tally), -math.inf
        self._has_news = False

    def add(self, step: Outputs, now: float) -> None:
        """`now` is in seconds, on a steady clock."""
        self._values.append(step.values)
        self._usable.append(usable(step))
        self._has_news |= bool(self._usable[-1])
        self._steps += 1
        due = self._steps % self._period == 0
        if due or len(self._values) >= BLOCK:
            self._tally.add(np.array(self._values), np.array(self._usable))
            self._values, self._usable = [], []
        if due and self._has_news:
            self._has_news = False
            self._readings, self._read_at = read(self._model, self._tally), now

    def readings(self, now: float) -> list[HealthReading]:
        if now - self._read_at <= OLD_SECONDS:
            return self._readings
        why = "too few steps have been scored of late"
        return [one.untold(why) for one in self._readings]
