"""Judge a policy loop's rate from the moments at which its commands change."""

from __future__ import annotations

import math
from collections import deque
from statistics import fmean

# Periods are in steps.
CONTINUOUS = 0.3  # targets that change faster are being interpolated, and say nothing of the policy
PAUSE = 12.0  # targets that hold for longer are no loop's
MOST_DRIFT, MOST_SPREAD = 0.03, 0.2  # of a steady loop's mean, and between its quartiles
ACTIONS, LEAST_ACTIONS = 25, 15  # half a second at 50 Hz, and the fewest that give quartiles
ODD_ACTIONS = 2  # at each end, left out of the mean, since a policy's first steps may be slow


class PolicyLoop:
    """The intervals between the last 25 actions.

    Attributes:
        period: Their median in seconds, or None while they show no loop.
    """

    def __init__(self, dt: float) -> None:
        self._dt, self._last = dt, -math.inf
        self._intervals: deque[float] = deque(maxlen=ACTIONS)
        self.period: float | None = None
        self._low = self._high = 1.0

    def hear_action(self, time: float) -> None:
        interval, self._last = (time - self._last) / self._dt, time
        if interval < PAUSE:
            self._intervals.append(interval)
        if (count := len(self._intervals)) >= LEAST_ACTIONS:
            ordered = sorted(self._intervals)
            self._low, middle, self._high = (ordered[count * n // 4] for n in (1, 2, 3))
            self.period = middle * self._dt if self._low > CONTINUOUS else None

    def notice_time(self, time: float) -> None:
        """Forget a loop that has stopped."""
        if time - self._last > PAUSE * self._dt:
            self._intervals.clear()
            self.period = None

    def outside(self, shortest: float, longest: float) -> bool:
        return self.period is not None and (self._high < shortest or self._low > longest)

    def wanders(self) -> bool | None:
        """Say whether the loop fails to keep time with the steps, or None if that is not known."""
        if self.period is None or len(self._intervals) < ACTIONS:
            return None
        usual = sorted(self._intervals)[ODD_ACTIONS:-ODD_ACTIONS]
        return abs(fmean(usual) - 1) > MOST_DRIFT or self._high - self._low > MOST_SPREAD
