"""The 12 s trial: its targets, and its distance."""

from __future__ import annotations

from typing import Any

import numpy as np

from surprise_monitor.errors import InputError
from surprise_monitor.gait.sine import SineGait
from surprise_monitor.gait.substrates import NetworkGait
from surprise_monitor.sim.servo_robot import ServoRobot

Gait = SineGait | NetworkGait
BLEND_IN, RUN, BLEND_OUT = 1.0, 9.0, 2.0  # seconds, as in the paper
CENTIMETRES = 100  # in a metre


def trial_targets(robot: ServoRobot, gait: Gait) -> np.ndarray:
    """Blend from the crouch into the gait, run it, and blend back. Gait time starts at once."""
    ends = np.cumsum([0, BLEND_IN, RUN, BLEND_OUT])
    ticks = round(ends[-1] * robot.rate)
    share = np.interp(np.arange(1, ticks + 1) / robot.rate, ends, [0, 1, 1, 0])[:, None]
    return np.asarray(robot.crouch + share * (gait.targets(robot, ticks) - robot.crouch))


def easing(robot: ServoRobot, start: Any) -> np.ndarray:
    """Return targets that lead from `start` into the crouch."""
    ticks = round(BLEND_OUT * robot.rate)
    return np.linspace(np.asarray(start, float), robot.crouch, ticks + 1)[1:]


def distance(start: Any, end: Any) -> float:
    """Return the straight line along the floor, in centimetres, between two positions in metres."""
    return float(CENTIMETRES * np.hypot(end[0] - start[0], end[1] - start[1]))


def gait_of(saved: dict[str, Any]) -> Gait:
    try:
        parameters = tuple(map(float, saved["parameters"]))
        if "substrate" in saved:
            return NetworkGait(parameters, saved["substrate"])
        return SineGait(parameters, saved.get("form", "code"))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"that is not a saved gait: {error}") from None
