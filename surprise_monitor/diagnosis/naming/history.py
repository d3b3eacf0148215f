"""What a diagnosis keeps of the latest steps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.step import Outputs
from surprise_monitor.detector.timing import steps_in

SECONDS, LEAST_STEPS, MOST_STEPS = 2.6, 60, 1300  # enough to hold a mild fault's start


def window(dt: float) -> int:
    return min(steps_in(SECONDS, dt, LEAST_STEPS), MOST_STEPS)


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
