"""Say a difference from the trained robot as a mechanic would."""

from __future__ import annotations

from surprise_monitor.detector import kinds
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis.motors import Motors

ROBOT = "robot"
MOST_TOLD = 3  # differences in one message, which must fit a status line
# Without torque, motion shows only weight over strength.
RIVALS = {"strength": ", unless the load has changed", "load": ", unless all motors have changed"}
WIDEST_IN_RAD = 3.0  # angles with a larger spread are in degrees or in counts
_UNITS = {kinds.JOINT: "rad", kinds.GYRO: "rad/s", kinds.ACCELERATION: "m/s^2"}


def unit_of(model: Model, channel: int) -> str:
    """Return an observation channel's unit if its name and size make that plain."""
    kind = kinds.kind_of(model.labels[channel])
    if kind is not kinds.ACCELERATION and model.arrays["obs_gain"][channel] < 1 / WIDEST_IN_RAD:
        return ""
    return _UNITS.get(kind, "")


def friction_units(model: Model, motors: Motors) -> list[str]:
    """A torque is taken to be in ROS's unit. With none, friction is the error that overcomes it."""
    pairs = zip(motors.position.tolist(), motors.stiffness.tolist(), strict=True)
    return ["N m" if stiffness else unit_of(model, channel) for channel, stiffness in pairs]


def amount(size: float, unit: str) -> str:
    if unit == "%":
        return f"{abs(size):.0f}%"
    return f"{abs(size):{'.0f' if abs(size) >= 10 else '.2g'}} {unit}".strip()


def difference(part: str, quantity: str, size: float, unit: str) -> str:
    """`size` is in `unit`, and above 0 for more strength, friction, delay or load."""
    much = amount(size, unit)
    if quantity == "strength":
        subject = "all motors are" if part == ROBOT else f"{part} is"
        return f"{subject} {much} {'stronger' if size > 0 else 'weak'}"
    if quantity == "friction":
        return f"{part} has {much} {'more' if size > 0 else 'less'} friction"
    if quantity == "delay":
        return f"actions are {much} {'late' if size > 0 else 'early'}"
    if quantity == "load":
        return f"the load is {much} {'heavier' if size > 0 else 'lighter'}"
    return f"{part} reads {much} too {'high' if size > 0 else 'low'}"
