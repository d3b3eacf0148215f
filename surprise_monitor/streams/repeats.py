"""Thin a topic that is faster than the model, and notice a source that repeats its samples."""

from __future__ import annotations

import math
from collections import deque
from statistics import fmean

import numpy as np

FASTER = 0.75  # a topic whose period is at most this much of a step is thinned
_LEAST_RUNS, _RUNS_KEPT = 8, 20  # fewer runs may be regular by chance; more are slow to forget
_SHORTEST_RUN, _LONGEST_RUN = 0.4, 1.6  # of the usual one
_RUN_TOLERANCE = 0.05  # half of what counts as a wrong rate, so following never causes one
_REGULAR_SHARE = 0.8  # of the runs; a source also rests at times
_LEAST_REPEATS = 1.4  # messages for each sample; fewer are chance repeats, and no slower source
_RUN_JITTER = 1.2  # periods; a run is a whole number of messages, so it may be one off
_MOST_WANDER = 0.12  # of the mean run; a creeping joint's runs follow its speed
_LONGEST_HELD_SECONDS = 1.0  # the slowest rate that can be learned
_SMOOTH_CHANGES = 3  # in a row: the action is interpolated, not repeated
_GAP_STEPS = 1.45  # just under what counts as a gap
_LEAST_STEPS = 0.6  # between two changes that each make a step
_PHASE_PULL = 0.1  # of a step's lateness: enough for a drifting clock, and too little for jitter


def held_interval(times: np.ndarray, changed: np.ndarray) -> float:
    """Return the seconds between new samples if each is repeated by habit, or else 0.

    A joint that rests or creeps repeats too, but not for the same time again and again.
    """
    runs = np.diff(times[changed])
    if len(runs) < _LEAST_RUNS:
        return 0.0
    period, usual = np.median(np.diff(times)), np.median(runs)
    regular = np.abs(runs - usual) <= max(_RUN_JITTER * period, _SHORTEST_RUN * usual)
    if regular.mean() < _REGULAR_SHARE:
        return 0.0
    interval = float(runs[regular].mean())
    lately = np.convolve(runs[regular], np.ones(_LEAST_RUNS) / _LEAST_RUNS, "valid")
    if np.mean(np.abs(lately - interval) <= _MOST_WANDER * interval) < _REGULAR_SHARE:
        return 0.0
    return interval if 0 < _LEAST_REPEATS * period <= interval <= _LONGEST_HELD_SECONDS else 0.0


class Thinner:
    """Takes evenly spaced messages, or the new ones while the source repeats each for a step.

    A controller's `actions` are taken to have that habit until they show otherwise.

    Attributes:
        repeats: The source has had that habit.
    """

    def __init__(self, dt: float, actions: bool) -> None:
        self._dt, self._actions, self.repeats = dt, actions, False
        self._runs: deque[float] = deque(maxlen=_RUNS_KEPT)
        self._due = self._last = self._changed_at = -math.inf
        self._habit = self._smooth = self._on_change = False
        self._changes_in_a_row = 1  # the first message is new

    def must_thin(self, period: float) -> bool:
        return period <= FASTER * self._dt

    def is_step(self, time: float, period: float, changed: bool) -> bool:
        """Take a message's time, its topic's period, and whether its values are new."""
        faster = self.must_thin(period)
        if faster:
            self._watch(time, period, changed)
        elapsed = (time - self._last) / self._dt
        follows = faster and (self._habit or (self._actions and not self._smooth))
        fresh = follows and changed and (self._habit or self._changes_in_a_row == 1)
        if not faster or elapsed == 0 or elapsed < -1:  # the clock judges repeats and jumps
            due = True
        elif fresh:
            due = elapsed > _LEAST_STEPS or not self._on_change
        elif follows and self._on_change:  # wait for a late change, but not into a gap
            due = elapsed + period / self._dt > _GAP_STEPS
        else:
            due = time >= self._due - period / 2
        if due:
            # The schedule leans toward the messages, so a drifting clock makes no uneven steps.
            late = time - self._due
            on_schedule = not fresh and abs(late) < self._dt / 2
            self._due = (self._due + _PHASE_PULL * late if on_schedule else time) + self._dt
            self._last, self._on_change = time, fresh
        return due

    def _watch(self, time: float, period: float, changed: bool) -> None:
        run, runs = (time - self._changed_at) / self._dt, self._runs
        self._changes_in_a_row = self._changes_in_a_row + 1 if changed else 0
        smooth = self._changes_in_a_row > _SMOOTH_CHANGES
        if smooth or run > _LONGEST_RUN or (changed and run < _SHORTEST_RUN):
            runs.clear()
            self._habit = False
        elif changed:
            runs.append(run)
            tolerance = _RUN_TOLERANCE + period / self._dt / len(runs) / 2
            self._habit = len(runs) >= _LEAST_RUNS and abs(fmean(runs) - 1) <= tolerance
        if changed:
            self._changed_at = time
        self.repeats = self.repeats or self._habit
        self._smooth = (self._smooth or smooth) and len(runs) < _LEAST_RUNS
