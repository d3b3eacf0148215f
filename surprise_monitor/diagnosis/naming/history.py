"""What a diagnosis keeps of the latest steps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.step import Outputs
from surprise_monitor.detector.timing import steps_in

SECONDS = 2.6  # enough to hold a mild fault's start
LEAST_STEPS = 60  # a slow robot's fits need as many
MOST_STEPS = 1300  # this bounds a diagnosis's time; above 500 Hz it shortens the history


def window(dt: float) -> int:
    return min(steps_in(SECONDS, dt, LEAST_STEPS), MOST_STEPS)


def final_run(flags: np.ndarray) -> np.ndarray:
    """Return for how many of the last rows each column has held."""
    return np.asarray(np.minimum.accumulate(flags[::-1], axis=0).sum(axis=0))


class History(NamedTuple):
    """One step's entries, or those of many in rows. The fields are those of `Outputs`."""

    values: np.ndarray
    miss: np.ndarray
    spread: np.ndarray
    score: np.ndarray
    scored: np.ndarray
    restarts: np.ndarray

    @classmethod
    def of(cls, step: Outputs) -> History:
        found = step.assessment
        return cls(step.values, found.miss, found.spread, step.score, step.scored, step.restarts)

    def since_restart(self) -> History:
        first = np.flatnonzero(self.restarts).max(initial=0)
        return History(*(rows[first:] for rows in self))


class Moment(NamedTuple):
    """A step of an incident that is `age` steps old, and the steps up to it."""

    step: Outputs
    history: History
    age: int
