"""Put a named fault into words, with its size where the latest steps show that."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.diagnosis import words
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.diagnosis.naming.parts import Parts
from surprise_monitor.diagnosis.naming.signals import Signals
from surprise_monitor.diagnosis.naming.symptoms import Symptoms
from surprise_monitor.diagnosis.tiny import TINY

# In usual sizes: the jump that overrules a fit's size, and the one that does where there is none.
CLEAR_JUMP, LIKELY_JUMP = 12.0, 4.0
JUMP_STEPS = 3  # a jump must last before it rings, so it lies this far before the alarm at most
# The share of a fault that a single fit shows, as measured on simulated legged robots.
FIT_SHOWS, FIT_SHOWS_OF_DELAY = 0.92, 0.77
# A measured torque is exact if it shows the fault at all, which is this share of what motion shows.
TORQUE_SHOWS, TORQUE_SHOWS_OF_DELAY = 0.5, 0.25
LEAST_WEAK, LEAST_LOAD = 0.01, 0.03  # a smaller size could not have rung, so it is not told
MOST_WEAK = 0.95  # motion cannot tell a weaker motor from a dead one
PUSH_SECONDS = 0.15  # either side of the alarm; after that the robot's own recovery hides the side
CLEAR_PUSH = 4.0  # standard deviations, since it is the largest of many sums
SPREAD_PER_MEDIAN = 1.5  # a Gaussian's standard deviation over its median size
# Where a push comes from, if the body is sent along or against each of ROS's axes.
_SIDES = {"x": ("behind", "the front"), "y": ("the right", "the left"), "z": ("below", "above")}
_PLAIN = {
    "dead_motor": "{part} gives no torque",
    "stuck_sensor": "{label} is stuck",
    "sensor_noise": "{part} has noisy readings",
    "dropped_observations": "whole readings repeat, as if messages were lost",
    "slip": "the feet or wheels slip",
    "weak_motor": "{part} is weak",
    "joint_friction": "{part} has more friction",
    "action_delay": "actions are late",
    "wrong_action_scale": "all actions have the wrong scale",
    "load": "a lasting load or outside force",
    "push": "push",
}


def said(kind: str, channel: int, parts: Parts, found: Signals, seen: Symptoms, age: int) -> str:
    """`channel` is the one at fault, or NONE for the whole robot."""
    part = parts.having(channel)
    name, label = parts.names[part], parts.model.labels[channel]
    if kind == "swapped_joints":
        return f"{name} and {parts.names[seen.partner[part]]} get each other's commands"
    if kind == "push" and (side := _side(parts, found, age)):
        return f"push from {side}"
    if kind not in _PLAIN:
        return _offset(channel, parts, found, seen, age)
    return _sized(kind, part, parts, seen) or _PLAIN[kind].format(part=name, label=label)


def _sized(kind: str, part: int, parts: Parts, seen: Symptoms) -> str:
    """A size of the wrong sign says that the checks did not see the fault, so none is given."""
    size = {fit: sizes.item(part) for fit, sizes in seen.sizes.items()}
    name, motor, motors = parts.names[part], parts.motor.item(part), parts.motors
    if kind == "weak_motor":
        lost = min(size["motion", "effort"] / FIT_SHOWS, MOST_WEAK)
        if size["second", "instant"] > lost * TORQUE_SHOWS:
            lost = size["second", "instant"]
        return words.difference(name, "strength", -100 * lost, "%") if lost > LEAST_WEAK else ""
    if kind == "joint_friction" and motor != NONE and size["motion", "direction"] > 0:
        friction = size["motion", "direction"] / FIT_SHOWS * abs(motors.per_friction[motor])
        unit = words.friction_units(parts.model, motors)[motor]
        return words.difference(name, "friction", friction, unit)
    if kind == "action_delay":
        steps = size["motion", "lateness"] / FIT_SHOWS_OF_DELAY
        if size["second", "lateness"] > steps * TORQUE_SHOWS_OF_DELAY:
            steps = size["second", "lateness"]
        late = 1000 * parts.model.dt * steps
        return words.difference(words.ROBOT, "delay", late, "ms") if late > 0 else ""
    if kind == "wrong_action_scale" and (lost := size["motion", "drive"] / FIT_SHOWS):
        return f"all actions arrive {abs(lost):.0%} too {'small' if lost > 0 else 'large'}"
    if kind == "load" and (more := size["motion", "effort"] / FIT_SHOWS) > LEAST_LOAD:
        return words.difference(words.ROBOT, "load", 100 * more, "%")
    return ""


def _offset(channel: int, parts: Parts, found: Signals, seen: Symptoms, age: int) -> str:
    part, model = parts.of_channel.item(channel), parts.model
    label, motor = model.labels[channel], parts.motor.item(part)
    second, motion = (seen.sizes[check, "one"].item(part) for check in ("second", "motion"))
    size = second or motion
    if motor != NONE:
        size = -parts.motors.per_angle[motor] * (second or motion / FIT_SHOWS)
    # A motor's own loop may share the offset, and then only the jump shows it.
    jumps = found.misses["jump"][-age - JUMP_STEPS : max(len(found.raw) - age + 1, 0), part]
    jump = max(jumps.tolist(), key=abs, default=0.0)
    if abs(jump) > (CLEAR_JUMP if abs(size) > 0 else LIKELY_JUMP):
        size = jump * found.scales["jump"][part]
    if channel != parts.main[part] or not abs(size) > 0:
        return f"{label} has an offset"
    name = parts.names[part] if kinds.kind_of(label) is kinds.JOINT else label
    return words.difference(name, "offset", size, words.unit_of(model, channel))


def _side(parts: Parts, found: Signals, age: int) -> str:
    """Only the body's own speed or acceleration shows where a push came from."""
    labels, reach = parts.main_labels, round(PUSH_SECONDS / parts.model.dt) + 1
    alarm = len(found.raw) - age
    if alarm < 0:
        return ""
    span = slice(max(alarm - reach, 0), alarm + reach)
    for kind in (kinds.SPEED, kinds.ACCELERATION):
        axes = [
            n
            for n in np.flatnonzero(kinds.having(labels, kind))
            if labels[n][-2:] in (".x", ".y", ".z")
        ]
        if axes:
            sums = found.raw[span, axes].cumsum(axis=0)
            spread = np.median(np.abs(found.raw[:, axes]), axis=0) * SPREAD_PER_MEDIAN + TINY
            clear = np.abs(sums) / (spread * np.sqrt(np.arange(1, len(sums) + 1))[:, None])
            step = clear.max(axis=1).argmax()
            axis = np.abs(sums[step]).argmax()
            if not clear[step, axis] > CLEAR_PUSH:
                return ""
            along, against = _SIDES[labels[axes[axis]][-1]]
            return against if sums[step, axis] < 0 else along
    return ""
