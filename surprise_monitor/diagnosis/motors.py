"""Each motor's law: the effort that a target asks of it, as the log shows it.

Health, naming and the edits all speak of a motor's faults through `Terms`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.intake import Arrays

NONE = -1
KEY = "motor_laws"
_CHANNEL_ROWS = 6


class Terms(NamedTuple):
    """What a fault of size 1 takes from each motor's drive, as [T, motors].

    Attributes:
        effort: All of it, for lost strength.
        direction: The sign of the joint's motion, for dry friction.
        lateness: The drive's last change, for a delay of one step.
        drive: The drive itself, for a wrong scale.
        moved: The joint's motion during the step, for more damping.
    """

    effort: np.ndarray
    direction: np.ndarray
    lateness: np.ndarray
    drive: np.ndarray
    moved: np.ndarray


class Motors(NamedTuple):
    """An entry for each motor. Channels count across observation and action, or are NONE.

    Attributes:
        drive: Its target or its commanded torque or, in a log with no actions, its measured one.
        echo: The observation that repeats the drive a step later.
        gain: Its commanded stiffness, which was `usual_gain` in training.
        slope: Units of drive per unit of position, or 0 if the drive is a torque.
        zero: The drive that asks no effort of a joint at rest at 0.
        damping: Drive per unit of motion in a step.
        sticking: The motion in a step over which dry friction turns around.
        stiffness: Torque per unit of drive, or 0 if that is not known.
        obedience: How clearly its joint follows the target, from 0 to 1. An ankle hardly does: the
            floor holds it, so a weak one moves much as a sound one would.
    """

    drive: np.ndarray
    position: np.ndarray
    speed: np.ndarray
    torque: np.ndarray
    echo: np.ndarray
    gain: np.ndarray
    usual_gain: np.ndarray
    slope: np.ndarray
    zero: np.ndarray
    damping: np.ndarray
    sticking: np.ndarray
    stiffness: np.ndarray
    obedience: np.ndarray

    @classmethod
    def of(cls, arrays: Arrays) -> Motors:
        table = arrays.get(KEY, np.zeros((len(cls._fields), 0), np.float32))
        return cls(*table[:_CHANNEL_ROWS].astype(int), *table[_CHANNEL_ROWS:])

    @property
    def per_angle(self) -> np.ndarray:
        """Position per unit of drive, or NaN if the drive is a torque."""
        return 1 / np.where(self.slope != 0, self.slope, np.nan)

    @property
    def per_friction(self) -> np.ndarray:
        return np.where(self.stiffness != 0, self.stiffness, self.per_angle)

    def terms(self, before: np.ndarray, now: np.ndarray) -> Terms:
        """Take the rows at a step's start and end: an observation, and the action before it."""
        drive, start = now[:, self.drive], before[:, self.position]
        moved = now[:, self.position] - start
        effort = drive - self.zero - self.slope * (start + moved / 2) - self.damping * moved
        lateness = drive - before[:, self.drive]
        return Terms(effort, np.tanh(moved / self.sticking), lateness, drive, moved)

    def firmness(self, now: np.ndarray) -> np.ndarray:
        """Return each commanded stiffness over its usual one."""
        return np.where(self.gain == NONE, np.float32(1), now[:, self.gain] / self.usual_gain)
