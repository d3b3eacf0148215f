"""Turn raw readings into the normalised values that the rest of the step works on."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from surprise_monitor.detector.engine import Engine, Value
from surprise_monitor.detector.timing import has_arrived, steps_passed

ABSURD = 1e6  # this many standard deviations out is a bad value, not a motion
HUGE = 1e30  # stands for no bound, since a model file holds only finite numbers
Arrays = Mapping[str, np.ndarray]


class Changes:
    """Replaces each channel that grows or wraps by its change per step."""

    def __init__(self, arrays: Arrays) -> None:
        """`periods` is 0 for a plain channel, and HUGE for one that grows without wrapping."""
        periods = arrays["periods"]
        self._chosen, self._periods = periods > 0, np.where(periods > 0, periods, np.float32(1))
        self.any = bool(self._chosen.any())

    def __call__(self, ops: Engine, values: Value, link: Value) -> Value:
        usable, arrived = np.where(np.abs(values) < HUGE, values, math.nan), has_arrived(link)
        change = usable - ops.previous("last_reading", usable, arrived)
        change = change - np.rint(change / self._periods) * self._periods
        has_read = ops.previous("has_read", arrived, arrived)
        steps = ops.where(has_read, steps_passed(ops, link, math.nan), math.nan)
        return np.where(self._chosen, change / steps, values)


class Intake:
    """Normalises an observation and the action before it, and finds those out of range."""

    def __init__(self, arrays: Arrays) -> None:
        self.width = len(arrays["obs_mean"])
        self.mean = np.concatenate([arrays["obs_mean"], arrays["action_mean"]])
        self.gain = np.concatenate([arrays["obs_gain"], arrays["action_gain"]])
        self.low, self.high = arrays["range"]
        self._changes = Changes(arrays)
        self._absurd = ABSURD / np.maximum(self.gain, np.float32(ABSURD / HUGE))
        self._heeded, self._count = self.high < HUGE, len(self.mean)
        self._stillness = arrays["stillness"]
        # Within this of the mean there is nothing to say of a value, which is the usual case.
        room = [self.mean - self.low, self.high - self.mean, self._absurd, self._stillness]
        self._room = np.min(room, axis=0)

    def __call__(self, ops: Engine, readings: Value, link: Value) -> tuple[Value, ...]:
        """Return the values, normalised too, and four flags.

        Those say whether the observation is usable, whether the action is, whether any value is
        out of range, and whether one has moved that never did in training.
        """
        values = self._changes(ops, readings, link) if self._changes.any else readings
        deviations = values - self.mean
        if ops.always(ops.tally(np.abs(deviations) < self._room) == self._count):
            return values, deviations * self.gain, True, True, False, False
        bad = self.bad(values)
        normalised = (np.where(self._is_number(values), values, self.mean) - self.mean) * self.gain
        obs_usable = ops.tally(bad[..., : self.width]) == 0
        action_usable = True
        if self._count > self.width:
            action_usable = ops.tally(bad[..., self.width :]) == 0
        outside, stirred = (ops.tally(f(values)) > 0 for f in (self.outside, self.stirred))
        return values, normalised, obs_usable, action_usable, outside, stirred

    def _is_number(self, values: Value) -> Value:
        return np.abs(values - self.mean) < self._absurd

    def bad(self, values: Value) -> Value:
        return ~self._is_number(values) & self._heeded

    def stirred(self, values: Value) -> Value:
        return (np.abs(values - self.mean) > self._stillness) & self._is_number(values)

    def outside(self, values: Value) -> Value:
        return ((values < self.low) | (values > self.high)) & self._heeded
