"""Keep a batch's latest steps, for diagnoses."""

from __future__ import annotations

from typing import Any

import numpy as np

from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis.naming.history import History, window
from surprise_monitor.monitoring.runners.runner import MOST_ROWS, Runner

_NUMBERS = 3  # the fields at the end of a history, which have one entry per step


class Recent:
    """A ring of the newest stretch, and enough steps before it to diagnose its first."""

    def __init__(self, model: Model, runner: Runner, robots: int, width: int) -> None:
        self._runner, self._window, self._count = runner, window(model.dt), 0
        self._size = self._window + max(MOST_ROWS // robots, 1)
        self._rows = runner.empty(self._size, robots, width)
        self._links = np.empty((self._size, robots), np.float32)
        values = len(model.labels)
        self._ends = [values, (values + width - _NUMBERS) // 2, width - _NUMBERS]

    def add(self, rows: Any, links: np.ndarray) -> None:
        self._newest, rows = links, rows.reshape(*links.shape, -1)
        if np.count_nonzero(links) < links.size:  # frozen time stamps must not crowd out the rest
            arrived = np.flatnonzero(links.any(axis=1)).tolist()
            rows, links = rows[arrived], links[arrived]
        while len(links):
            start = self._count % self._size
            steps = min(len(links), self._size - start)
            self._rows[start : start + steps] = rows[:steps]
            self._links[start : start + steps] = links[:steps]
            rows, links, self._count = rows[steps:], links[steps:], self._count + steps

    def up_to(self, step: int, robot: int) -> History:
        """Return a robot's steps up to one of the newest stretch."""
        end = self._count - int(self._newest[step + 1 :].any(axis=1).sum())
        places = np.arange(max(end - self._window, 0), end) % self._size
        rows = self._runner.fetched(self._rows[:, robot])[places[self._links[places, robot] != 0]]
        values, miss, spread, numbers = map(np.copy, np.split(rows, self._ends, axis=1))
        score, scored, restarts = numbers.T
        return History(values, miss, spread, score, scored > 0, restarts > 0)
