"""Follow the moments at which a policy acts, on the robot's own clock."""

from __future__ import annotations

import math
from collections import deque
from statistics import fmean

GAIN = 0.15  # of each error: it follows a drift within ten steps, and averages out jitter
MOST_PULL = 0.1  # of a step; one late command must not drag the phase along
LOST_BEYOND, LOST_AFTER = 0.2, 3  # of a step, for so many actions in a row: no jitter, but a jump
USUAL_WITHIN = 0.25  # of a step; any other interval is a stall, and says nothing of the rate
_LEAST_INTERVALS, _INTERVALS = 5, 100  # of the rate's mean, which must be exact enough to coast on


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
        if abs(interval / self._dt - 1) < USUAL_WITHIN:
            self._intervals.append(interval)
            if len(self._intervals) >= _LEAST_INTERVALS:
                self.period = fmean(self._intervals)
        error = math.remainder(time - self.due, self.period)
        self._misses = self._misses + 1 if abs(error) > LOST_BEYOND * self._dt else 0
        if self._misses >= LOST_AFTER:
            # Leaving a step out makes the jump a gap, so that no odd-sized step is scored.
            self.due, self._misses = self.due + self.period + error % self.period, 0
        else:
            self.due += GAIN * min(max(error, -MOST_PULL * self._dt), MOST_PULL * self._dt)
