"""Weigh steps less just after a new command, a cold start or a gap, but never for long."""

from __future__ import annotations

from surprise_monitor.detector.engine import Engine, Value
from surprise_monitor.detector.timing import steps_in

MOST_DAMPING = 4.0  # a gross fault must still ring through it
NOTICEABLE = 0.05  # a smaller loss is not worth the work
LONGEST_SECONDS, LONGEST_STEPS = 1.2, 60  # the largest single jump has faded by then
BUDGET_SECONDS, BUDGET_STEPS = 4.0, 100  # a few times the longest single damping
BUDGET = 0.15  # the mean share of evidence that may be lost over that time
OVERDRAWN = 3  # budgets asked for, at which nothing is granted; it fades over the last one


class Damping:
    """Training rarely shows those moments, and most false alarms fall in them."""

    def __init__(self, dt: float) -> None:
        self._share = 1 / steps_in(BUDGET_SECONDS, dt, BUDGET_STEPS)
        self._longest = steps_in(LONGEST_SECONDS, dt, LONGEST_STEPS)

    def __call__(self, ops: Engine, jumps: Value, scored: Value) -> Value:
        """Take the recent jumps in commands and timing, which no fault changes. Return a weight."""
        loss = 1 - 1 / ops.least(1 + ops.inner(jumps, jumps), MOST_DAMPING)
        asked = ops.leaky("damping_asked", loss * self._share, 1 - self._share, scored)
        if not ops.ever(asks := loss >= NOTICEABLE):
            ops.forget("steps_damped")
            return 1.0
        lasted = ops.count("steps_damped", ops.number(asks & scored), ops.no(asks))
        # An input that keeps asking, such as a noisy stick, ends with none at all.
        loss = loss * ops.least(ops.most(OVERDRAWN - asked / BUDGET, 0.0), 1.0)
        return ops.where((loss < NOTICEABLE) | (lasted > self._longest), 1.0, 1 - loss)
