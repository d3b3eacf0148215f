"""One protected trial, for the command and the node: a servo check, and then the gait."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from surprise_monitor.gait.trial import Gait, distance, trial_targets
from surprise_monitor.sim.servo_robot import ServoRobot

# Strokes of 2 rad/s, as often as the guard allows: a dead servo cannot follow them by chance.
CHECK_STROKES, STROKE_SECONDS, CHECK_ANGLE = 8, 0.2, 0.4
CHECK_REST = 0.4  # seconds, so that the gait starts from a still robot
LAG_MARGIN = 1.25  # over a joint's worst lag in the trials after damage
UNNAMED = "unknown"


class Seen(NamedTuple):
    """What the robot did in one part of a trial, up to any alarm.

    Attributes:
        obs: The readings before each command, or None if nobody needs them.
        start: Its position before the first command, and `end` after the last.
        alarm: The monitor's suspects if it rang, which may be none.
    """

    commands: np.ndarray
    obs: np.ndarray | None
    start: np.ndarray
    end: np.ndarray
    alarm: tuple[str, ...] | None = None
    rolled_over: bool = False


class TrialResult(NamedTuple):
    """`suspects` is set if an alarm or the servo check ended the trial. It then has no distance."""

    distance: float
    suspects: str = ""
    in_check: bool = False
    rolled_over: bool = False
    steps: dict[str, Any] | None = None


ROLLED_OVER = TrialResult(0.0, rolled_over=True)


class ProtectedTrial:
    """Play `targets` and pass what was seen to `judge`, until that returns the result."""

    def __init__(
        self, robot: ServoRobot, gait: Gait, usual_lags: Any = None, check: bool = True
    ) -> None:
        """`usual_lags` is each joint's lag after known damage. With None, no lag fails it."""
        self._robot, self._usual_lags = robot, usual_lags
        self._gait_targets = trial_targets(robot, gait)
        self._in_check, self._parts = check, list[Seen]()

    @property
    def targets(self) -> np.ndarray:
        return servo_check(self._robot) if self._in_check else self._gait_targets

    def judge(self, seen: Seen) -> TrialResult | None:
        self._parts.append(seen)
        in_check, self._in_check = self._in_check, False
        late = []
        if in_check and self._usual_lags is not None and seen.obs is not None:
            lags = check_lags(self._robot, seen.obs, seen.commands)
            late = laggards(self._robot, lags, self._usual_lags)
        if late or seen.alarm is not None:
            suspects = " ".join(dict.fromkeys([*late, *(seen.alarm or ())]))
            return TrialResult(math.nan, suspects or UNNAMED, in_check)
        if seen.rolled_over:
            return ROLLED_OVER
        if in_check:
            return None
        steps = None if seen.obs is None else self.steps_with()
        return TrialResult(distance(seen.start, seen.end), steps=steps)

    def steps_with(self, *later: Seen) -> dict[str, Any]:
        """Return the trial's steps so far, in the layout of an npz recording."""
        robot, parts = self._robot, [*self._parts, *later]
        return {
            "obs": np.vstack([part.obs for part in parts if part.obs is not None]),
            "actions": np.vstack([part.commands for part in parts]).astype(np.float32),
            "dt": 1 / robot.rate,
            "obs_names": robot.obs_names,
            "action_names": robot.action_names,
        }


def servo_check(robot: ServoRobot) -> np.ndarray:
    """Shake every joint. A gait may leave a servo idle or slow, and hide that it is dead."""
    low, high = robot.ranges
    roomier = np.where(high - robot.crouch > robot.crouch - low, 1, -1)
    ends = STROKE_SECONDS * np.arange(CHECK_STROKES + 1)
    times = np.arange(1, round((ends[-1] + CHECK_REST) * robot.rate) + 1) / robot.rate
    bump = np.interp(times, ends, CHECK_ANGLE * (np.arange(len(ends)) % 2))
    return np.asarray(robot.crouch + np.outer(bump, roomier))


def check_lags(robot: ServoRobot, obs: np.ndarray, commands: np.ndarray) -> np.ndarray:
    """Return how far each joint fell behind in the servo check that a trial's steps begin with.

    The monitor finds most dead servos there. This finds the rest, as the paper's test poses did.
    """
    angles = obs[1 : len(servo_check(robot)), robot.columns["joint_pos"]]
    return np.asarray(np.abs(angles - commands[: len(angles)]).max(axis=0, initial=0))


def laggards(robot: ServoRobot, lags: np.ndarray, usual: Any) -> list[str]:
    """Name the joints that lag, worst first. One that is known to lag has no limit."""
    limits = np.where(usual > robot.lag, np.inf, np.maximum(robot.lag, LAG_MARGIN * usual))
    excess = lags / limits
    return [f"joint_pos.{list(robot.joints)[j]}" for j in np.argsort(-excess) if excess[j] > 1]


def first_joint(robot: ServoRobot, suspects: str) -> str | None:
    """Return the joint of the first suspect that has one."""
    parts = (suspect.split(".", 1)[-1] for suspect in suspects.split())
    return next((part for part in parts if part in robot.joints), None)


def is_rolled_over(gravity: np.ndarray) -> bool:
    """Take one or more readings of gravity in the body's frame."""
    return bool(np.any(gravity[..., 2] > 0))
