"""The 12 s trial: its targets, and its distance."""

from __future__ import annotations

from typing import Any

import numpy as np

from surprise_monitor.errors import InputError
from surprise_monitor.gait.sine import SineGait
from surprise_monitor.gait.substrates import NetworkGait
from surprise_monitor.sim.servo_robot import ServoRobot

Gait = SineGait | NetworkGait
BLEND_IN, RUN, BLEND_OUT = 1.0, 9.0, 2.0
SPEED_SECONDS = 10.0  # the authors divide a distance by this, not by 12
CHECK_STROKES, STROKE_SECONDS, CHECK_ANGLE, CHECK_REST = 8, 0.2, 0.4, 0.4


def trial_targets(robot: ServoRobot, gait: Gait) -> np.ndarray:
    """Blend from the crouch into the gait, run it, and blend back. Gait time starts at once."""
    ends = np.cumsum([0, BLEND_IN, RUN, BLEND_OUT])
    ticks = round(ends[-1] * robot.rate)
    share = np.interp(np.arange(1, ticks + 1) / robot.rate, ends, [0, 1, 1, 0])[:, None]
    return np.asarray(robot.crouch + share * (gait.targets(robot, ticks) - robot.crouch))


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
    ticks = min(len(servo_check(robot)), len(obs))
    misses = obs[1:ticks, robot.columns["joint_pos"]] - commands[: ticks - 1]
    return np.asarray(np.abs(misses).max(axis=0, initial=0))


def laggards(robot: ServoRobot, lags: np.ndarray, usual: Any = 0.0) -> list[str]:
    """Name the joints that lag, worst first. `usual` is each one's lag after known damage."""
    excess = lags / np.where(usual > robot.lag, np.inf, np.maximum(robot.lag, 1.25 * usual))
    return [f"joint_pos.{list(robot.joints)[j]}" for j in np.argsort(-excess) if excess[j] > 1]


def easing(robot: ServoRobot, start: Any) -> np.ndarray:
    """Return targets that lead from `start` into the crouch."""
    ticks = round(BLEND_OUT * robot.rate)
    return np.linspace(np.asarray(start, float), robot.crouch, ticks + 1)[1:]


def distance(start: Any, end: Any) -> float:
    """Return the straight line along the floor, in centimetres, between two positions in metres."""
    return float(100 * np.hypot(end[0] - start[0], end[1] - start[1]))


def gait_of(saved: dict[str, Any]) -> Gait:
    try:
        parameters = tuple(map(float, saved["parameters"]))
        if "substrate" in saved:
            return NetworkGait(parameters, saved["substrate"])
        return SineGait(parameters, saved.get("form", "code"))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"that is not a saved gait: {error}") from None
