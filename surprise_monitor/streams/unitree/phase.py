"""Follow the moments at which a policy acts, on the robot's own clock."""

from __future__ import annotations

import math
from collections import deque
from statistics import fmean

GAIN = 0.15
MOST_PULL = 0.1  # of a step; one late command must not drag the phase along
LOST_BEYOND, LOST_AFTER = 0.2, 3
_INTERVALS = 100


class PhaseLock:
    """Times are in seconds. With no new actions it coasts at the rate that it last saw.

    Attributes:
        due: When the next step's action is expected.
    """

    def __init__(self, dt: float, start: float) -> None:
        self._dt = self.period = dt
        self.due = start
        self._intervals: deque[float] = deque(maxlen=_INTERVALS)
        self._last, self._misses = -math.inf, LOST_AFTER

    def hear_action(self, time: float) -> None:
        interval, self._last = time - self._last, time
        if abs(interval / self._dt - 1) < 0.25:
            self._intervals.append(interval)
            if len(self._intervals) >= 5:
                self.period = fmean(self._intervals)
        error = math.remainder(time - self.due, self.period)
        self._misses = self._misses + 1 if abs(error) > LOST_BEYOND * self._dt else 0
        if self._misses >= LOST_AFTER:
            # Leaving a step out makes the jump a gap, so that no odd-sized step is scored.
            self.due, self._misses = self.due + self.period + error % self.period, 0
        else:
            self.due += GAIN * min(max(error, -MOST_PULL * self._dt), MOST_PULL * self._dt)
