"""Pick the steps from a leading topic that is faster than the model."""

from __future__ import annotations

import math


class Pacer:
    """Keeps in phase with a controller that repeats each action until it chooses the next.

    A sensor is followed in the same way only if it repeats by habit. Any may repeat by chance.
    """

    def __init__(self, dt: float, actions: bool) -> None:
        self._dt, self._actions, self._repeated_share = dt, actions, 0.0
        self._due = self._last = -math.inf
        self._repeated = self._on_changes = False

    @property
    def repeats(self) -> bool:
        return self._repeated_share > 0.4

    def must_thin(self, period: float) -> bool:
        return period <= 0.75 * self._dt

    def is_step(self, time: float, period: float, changed: bool) -> bool:
        """Take a message's time, its topic's period, and whether its values are new."""
        fresh_action, self._repeated = changed and self._repeated, not changed
        self._repeated_share += ((not changed) - self._repeated_share) / 50
        fresh_action = fresh_action and (self._actions or self.repeats)
        elapsed = (time - self._last) / self._dt
        if not self.must_thin(period) or elapsed <= 0:
            due = True
        elif fresh_action:
            due = elapsed > 0.6 or not self._on_changes
        elif self._on_changes:
            due = elapsed > 1.4
        else:
            due = time >= self._due - period / 2
        if due:
            on_schedule = not fresh_action and abs(time - self._due) < self._dt / 2
            self._due = (self._due if on_schedule else time) + self._dt
            self._last, self._on_changes = time, fresh_action
        return due
