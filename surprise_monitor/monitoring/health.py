"""Follow one robot's health live, over about its last minute."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from surprise_monitor.detector.model import Model
from surprise_monitor.detector.step import Outputs
from surprise_monitor.detector.timing import steps_in
from surprise_monitor.diagnosis.health.readings import HealthReading, read
from surprise_monitor.diagnosis.health.tally import BLOCK, Tally, usable
from surprise_monitor.diagnosis.mechanics import Mechanics
from surprise_monitor.monitoring.chores import Later, at_once

MEMORY_SECONDS = 45.0  # long enough for several commands, and short enough to follow wear
READING_SECONDS = 5.0  # a reading takes milliseconds, and changes little in this time
OLD_SECONDS = 3 * READING_SECONDS  # a reading or two may be missed
MOST_BLOCKS = 8  # that wait to be summed; a node that is this far behind leaves steps out


class LiveHealth:
    """`add` only appends. The sums and the readings are handed to `later`."""

    def __init__(self, model: Model, mechanics: Mechanics, later: Later = at_once) -> None:
        self._model, self._tally = model, Tally(mechanics, MEMORY_SECONDS / model.dt)
        self._values: list[np.ndarray] = []
        self._usable: list[bool] = []
        self._blocks: deque[tuple[list[np.ndarray], list[bool]]] = deque()
        self._period, self._steps, self._later = steps_in(READING_SECONDS, model.dt), 0, later
        self._readings, self._read_at = read(model, self._tally), -math.inf
        self._has_news = False
        self._asked_at: float | None = None

    def add(self, step: Outputs, now: float) -> None:
        """`now` is in seconds, on a steady clock."""
        self._values.append(step.values)
        self._usable.append(usable(step.scored, step.guard))
        self._has_news |= bool(self._usable[-1])
        self._steps += 1
        due = self._steps % self._period == 0
        if due and self._has_news:
            self._has_news, self._asked_at = False, now
        if not due and len(self._values) < BLOCK:
            return
        if len(self._blocks) < MOST_BLOCKS:
            self._blocks.append((self._values, self._usable))
            self._values, self._usable = [], []
        else:
            self._values, self._usable = [step.values], [False]  # which marks the gap
        self._later(self._work)

    def _work(self) -> None:
        """Sum up one block or, with none left, take the reading."""
        if self._blocks:
            self._tally.add(*map(np.array, self._blocks.popleft()))
        elif self._asked_at is not None:
            self._readings = read(self._model, self._tally)
            self._read_at, self._asked_at = self._asked_at, None
        if self._blocks or self._asked_at is not None:
            self._later(self._work)

    def readings(self, now: float) -> list[HealthReading]:
        if now - self._read_at <= OLD_SECONDS:
            return self._readings
        why = "too few steps have been scored of late"
        return [one.untold(why) for one in self._readings]
