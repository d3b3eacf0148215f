"""SineModel5: five parameters, one sine wave, and no feedback."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from surprise_monitor.errors import InputError, choose
from surprise_monitor.sim.servo_robot import ServoRobot

NAMES = ("amplitude", "period", "outer", "front", "left")
LOW, HIGH = np.array([0, 0.5, -2, -1, -1]), np.array([400, 8, 2, 1, 1])
AMPLITUDE, PERIOD = NAMES.index("amplitude"), NAMES.index("period")
_PERIOD_SPAN = HIGH[PERIOD] / LOW[PERIOD]
OVERSHOOT = 0.15  # of each range: a quarter of the draws of a parameter are at one of its limits
# The gains of legs 0 to 3, from mF and mL. All the real trials used the code's.
FORMS = {
    "code": lambda front, left: (left, front, 1, front * left),
    "paper": lambda front, right: (front, 1, right, front * right),
    "draft": lambda front, left: (front * left, front, 1, left),
}


def parameters_at(point: np.ndarray) -> np.ndarray:
    """Learners work in the unit cube."""
    return np.asarray(LOW + point * (HIGH - LOW))


def to_ratios(points: np.ndarray) -> np.ndarray:
    """Space the period's axis by ratio, as a gait depends on it. The cube stays the unit cube."""
    spaced = np.array(points, float)
    spaced[..., PERIOD] = np.log1p(spaced[..., PERIOD] * (_PERIOD_SPAN - 1)) / np.log(_PERIOD_SPAN)
    return spaced


def from_ratios(spaced: np.ndarray) -> np.ndarray:
    points = np.array(spaced, float)
    points[..., PERIOD] = (_PERIOD_SPAN ** points[..., PERIOD] - 1) / (_PERIOD_SPAN - 1)
    return points.clip(0, 1)


def scattered(count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw points from the whole cube, and often from its faces, where the best gaits lie."""
    return from_ratios(rng.uniform(-OVERSHOOT, 1 + OVERSHOOT, (count, len(NAMES))).clip(0, 1))


def point_of(parameters: Any) -> np.ndarray:
    values = np.asarray(parameters, float)
    if values.shape != LOW.shape:
        raise InputError(f"SineModel5 has five parameters: {', '.join(NAMES)}")
    for name, value, low, high in zip(NAMES, values, LOW, HIGH, strict=True):
        if not low <= value <= high:
            raise InputError(f"{name} must be from {low:g} to {high:g}, found {value:g}")
    return np.asarray((values - LOW) / (HIGH - LOW))


@dataclass(frozen=True)
class SineGait:
    parameters: tuple[float, ...]
    form: str = "code"

    def __post_init__(self) -> None:
        point_of(self.parameters)
        choose("form", self.form, FORMS)

    @classmethod
    def at(cls, point: np.ndarray, form: str) -> SineGait:
        return cls(tuple(parameters_at(point).tolist()), form)

    def targets(self, robot: ServoRobot, ticks: int) -> np.ndarray:
        amplitude, period, third, *sides = self.parameters
        times, draft = np.arange(ticks) / robot.rate, self.form == "draft"
        angle = period * times if draft else 2 * np.pi * times / period
        wave = robot.unit * amplitude * np.outer(np.sin(angle), FORMS[self.form](*sides))
        middle = [joint.get("middle", joint["crouch"]) for joint in robot.joints.values()]
        targets = np.tile(np.array(middle, float), (ticks, 1))
        targets[:, robot.leg_joints[:, 0]] += wave * (third if draft else 1)
        targets[:, robot.leg_joints[:, 1]] += wave * (1 if draft else third)
        return np.asarray(targets.clip(*robot.ranges))
