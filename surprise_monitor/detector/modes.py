"""Tell a robot's mode from its commanded gains, and pause in those that were not learned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.engine import Engine, Value
from surprise_monitor.detector.intake import HUGE
from surprise_monitor.detector.kinds import GAIN, having, part_of
from surprise_monitor.detector.timing import steps_in

GAINS_KEY = "monitored_gains"
GRACE_SECONDS = 0.5  # for the robot to settle after a change of mode
CALM_GRACES = 4  # a change earns a grace time only after this many without one
GAIN_TOLERANCE = 0.05  # more than rounding, and less than any two modes differ
GAIN_FACTORS = (0.7, 1.3)  # all gains scaled alike within these are still the learned mode
UNKNOWN_SECONDS = 5.0  # time to stand up under other gains
_LEAST_FACTOR, _MOST_FACTOR = GAIN_FACTORS[0] - 1e-3, GAIN_FACTORS[1] + 1e-3  # despite rounding
# The monitored modes count up from 1.
NO_ACTION, LIMP, UNKNOWN, FAULTY = 0, -1, -2, -3


def same_gains(gains: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.asarray((np.abs(gains - others) <= GAIN_TOLERANCE * np.abs(others)).all(axis=-1))


def in_grace(ops: Engine, changes: Value, counts: Value, steps: int) -> Value:
    """Say whether a step falls in the grace time after a change of mode."""
    since_change = ops.count("since_mode_change", ops.number(counts), changes)
    calm_before = ops.previous("calm_before", since_change) >= CALM_GRACES * steps
    earns = changes & (calm_before | ops.no(ops.previous("mode_has_changed", changes, changes)))
    since_grace = ops.count("since_grace", ops.number(counts), earns)
    return ops.latest("has_had_grace", earns, earns) & (since_grace <= steps)


class Mode(NamedTuple):
    """`factor` scales the learned gains. `overdue` is a pause that has gone on too long."""

    code: Value = 1
    factor: Value = 1.0
    paused: Value = False
    overdue: Value = False


class GainModes:
    """`monitored` has a row of gains for each mode. With no rows, all but a limp one are."""

    def __init__(self, monitored: np.ndarray, action: Sequence[str], dt: float) -> None:
        self.channels, self._rows = np.flatnonzero(having(action, GAIN)), monitored
        self._drives = np.array([label.startswith(("kp.", "torque.")) for label in action])
        parts = np.array([part_of(action[channel]) for channel in self.channels.tolist()])
        self._joints = (parts[:, None] == np.unique(parts)).astype(np.float32)
        self._grace, self._patience = round(GRACE_SECONDS / dt), steps_in(UNKNOWN_SECONDS, dt)

    def __call__(self, ops: Engine, action: Value, arrived: Value) -> Mode:
        code, factor = self._classified(ops, action)
        given = arrived & (code != NO_ACTION)
        # A fault in the gains is no change of mode.
        settled = given & (code != FAULTY)
        before = ops.previous("last_mode", code, settled)
        changes = settled & (before != NO_ACTION) & (before != code)
        paused = given & ((code == LIMP) | (code == UNKNOWN))
        paused = paused | (settled & in_grace(ops, changes, arrived, self._grace))
        # Only a long spell of monitoring forgives, so brief ones cannot keep a pause going.
        unknown = given & (code == UNKNOWN)
        learned = ops.count("steps_learned", ops.number(given & (code > 0)), unknown)
        waited = ops.count("steps_unknown", ops.number(unknown), learned >= self._patience / 2)
        return Mode(code, factor, paused, unknown & (waited >= self._patience))

    def _classified(self, ops: Engine, action: Value) -> tuple[Value, Value]:
        finite = np.abs(action) < HUGE
        driven = ops.tally((action != 0) & finite & self._drives) > 0
        gains = ops.chosen(action, self.channels)
        same = ops.tally(gains == ops.previous("last_gains", gains)) == len(self.channels)
        same = same & (ops.number(driven) + 1 == ops.previous("last_drive", ops.number(driven) + 1))
        if ops.always(same):
            return ops.stored("mode", 0.0), ops.stored("gain_factor", 0.0)
        sound = ops.chosen(finite, self.channels)
        gains = np.where(sound, gains, np.float32(0))
        code, factor = ops.where(driven, UNKNOWN if len(self._rows) else 1, LIMP), 1.0
        for row in self._rows if self._joints.shape[1] > 2 else ():
            joints = ops.tally(self.differing(gains, row).astype(np.float32).dot(self._joints) > 0)
            code = ops.where(joints == 1, FAULTY, code)
        for scaled in (True, False):  # an exact match wins
            for number, row in enumerate(self._rows, 1):
                by = ops.inner(gains, row / row.dot(row)) if scaled else 1.0
                fits = ops.tally(self.differing(gains, row * by)) == 0
                fits = fits & (by > _LEAST_FACTOR) & (by < _MOST_FACTOR)
                code, factor = ops.where(fits, number, code), ops.where(fits, by, factor)
        broken = ops.where(ops.tally(finite) > 0, FAULTY, NO_ACTION)
        code = ops.where(ops.tally(sound) < len(self.channels), broken, code)
        ops.store("mode", code)
        ops.store("gain_factor", factor)
        return code, factor

    @staticmethod
    def differing(gains: Value, learned: Value) -> Value:
        return ~(np.abs(gains - learned) <= GAIN_TOLERANCE * np.abs(learned))

    def suspects(self, action: np.ndarray) -> np.ndarray:
        """Return the action's channels whose gains are at fault."""
        gains = action[self.channels]
        flags = [self.differing(gains, row) for row in self._rows] or [~np.isfinite(gains)]
        return self.channels[min(flags, key=np.count_nonzero)]
