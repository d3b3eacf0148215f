"""The servo guard. Every command to every robot passes through it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surprise_monitor.sim.servo_robot import ServoRobot

ROUNDING = 1e-9  # rad; a smaller change is no move, and so no reversal


class Guard:
    """Limits each joint's range, its speed, and how soon it may turn back."""

    def __init__(self, robot: ServoRobot, start: Sequence[float]) -> None:
        self.command = [float(angle) for angle in start]
        self._lows, self._highs = robot.ranges.tolist()
        self._most, self._dwell = robot.speed / robot.rate, robot.rate / robot.reversals
        self._directions, self._turned = [0.0] * len(start), [-self._dwell] * len(start)
        self._tick = 0

    def __call__(self, targets: Sequence[float]) -> list[float]:
        # Plain floats are several times faster than NumPy for a dozen joints.
        command, most, directions = self.command.copy(), self._most, self._directions
        for joint, (target, low, high) in enumerate(
            zip(targets, self._lows, self._highs, strict=True)
        ):
            change = (low if target < low else high if target > high else target) - command[joint]
            if not change * directions[joint] > 0:
                if not abs(change) > ROUNDING or self._tick - self._turned[joint] < self._dwell:
                    continue  # which also holds a joint whose target is NaN
                if directions[joint]:
                    self._turned[joint] = self._tick
                directions[joint] = change
            command[joint] += most if change > most else -most if change < -most else change
        self.command, self._tick = command, self._tick + 1
        return command

    def all(self, targets: np.ndarray) -> np.ndarray:
        return np.array([self(row) for row in targets.tolist()])
