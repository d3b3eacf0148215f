"""Tell a Unitree robot by the motor slots that report. Its messages do not name it."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from surprise_monitor.errors import InputError, listing
from surprise_monitor.streams.unitree.robots import ROBOTS, UnitreeRobot, check_message
from surprise_monitor.streams.unitree.wire import GO, HEADER_BYTES, HG, Family

MOST_SILENT = 2  # motors that may be dead in a robot that is still told by the rest
_H1_SPARE = 9
_UNSUPPORTED = {
    (GO, frozenset(range(16))): "a Go2-W or a B2-W",
    (GO, frozenset(range(12)) - {_H1_SPARE}): "an H1 without its arms",
    (HG, frozenset(range(31))): "an H2",
    (HG, frozenset(range(12))): "an A2, or a humanoid's legs alone",
}


class Identity:
    """Gathers the slots that have ever reported, since a simulated joint may start at exactly 0."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self.slots: set[int] = set()
        starts = HEADER_BYTES + family.motor_state + family.state_stride * np.arange(family.slots)
        self._words = starts[:, None] // 4 + (0, 1, 3)  # position, speed and torque

    def hear(self, state: bytes) -> None:
        check_message(self._family, "lowstate", state)
        readings = np.frombuffer(state, "<f4", len(state) // 4)[self._words]
        reports = ((readings != 0) & np.isfinite(readings)).any(axis=1)
        self.slots.update(np.flatnonzero(reports).tolist())

    def fitting(self) -> UnitreeRobot | None:
        """Return the robot that has these slots and next to no others."""
        if self._unsupported:
            return None
        fits = [robot for robot in ROBOTS.values() if self._within(robot)]
        best = min(fits, key=self._silent, default=None)
        return best if best and self._silent(best) <= MOST_SILENT else None

    def robot(self) -> UnitreeRobot:
        if found := self.fitting():
            return found
        if not self.slots:
            raise InputError("no motor on lowstate reports a position")
        raise InputError(f"{self._described()}. The supported robots are {listing(ROBOTS)}")

    def check(self, robot: UnitreeRobot) -> None:
        """Refuse to go on reading these slots as that robot."""
        if (found := self.robot()) is not robot:
            raise InputError(
                f"robot is {robot.name}, but the motors that report are those of {found.name}"
            )

    @property
    def _unsupported(self) -> str:
        return _UNSUPPORTED.get((self._family, frozenset(self.slots)), "")

    def _within(self, robot: UnitreeRobot) -> bool:
        spare = {_H1_SPARE} if robot.name == "h1" else set()
        return robot.family is self._family and self.slots <= {*robot.joints.values(), *spare}

    def _silent(self, robot: UnitreeRobot) -> int:
        return len(set(robot.joints.values()) - self.slots)

    def _described(self) -> str:
        motors = f"{len(self.slots)} motors of {self._family.package} (slots {_runs(self.slots)})"
        return f"lowstate has {motors}, as on {self._unsupported or 'no robot that is known'}"


def _runs(slots: Iterable[int]) -> str:
    ordered = np.array(sorted(slots))
    runs = np.split(ordered, 1 + np.flatnonzero(np.diff(ordered) > 1))
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
