"""The catalogue's faults as edits of one model's logs, at the sizes that a simulator gives them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis import edits, words
from surprise_monitor.diagnosis.mechanics import mechanics_of
from surprise_monitor.diagnosis.motors import Motors
from surprise_monitor.errors import InputError, choose
from surprise_monitor.rollouts.faults import CATALOGUE, Fault

LEAST_STRENGTH = 0.1  # the edit divides by it
SIGNED = ("encoder_offset", "gyro_bias")
_OF_MOTORS = ("weak_motor", "action_delay", "swapped_joints")
_MOVES = "it changes how the robot moves, which takes a simulator"
_NO_TARGETS = "no action was found to be a joint's target"
WHY_NOT = {
    "weak_motor": "no action or torque was found to be a joint's",
    "encoder_offset": "no channel is known to be a joint's position in rad",
    "gyro_bias": "no channel is named as a gyro",
    "action_delay": _NO_TARGETS,
    "swapped_joints": _NO_TARGETS,
    "joint_friction": "real friction also sticks, so an edit of it is far too mild",
    "sensor_noise": "a log does not say how much of a reading is noise",
    "wrong_action_scale": "a log does not say which pose the actions are scaled about",
    "slow_wear": "it is a weak motor that comes slowly; see `health` for wear",
}


class Edit(NamedTuple):
    """`size` is in the unit of the catalogue's kind, and signed for an offset or a bias."""

    kind: str
    target: str | None
    size: float

    @property
    def severity(self) -> float:
        return abs(self.size) / CATALOGUE[self.kind].size


class Editor:
    """`targets` holds each kind that this model's logs can take, and each target's channels."""

    def __init__(self, model: Model) -> None:
        self.model, motors, labels = model, Motors.of(model.arrays), model.labels
        self._motors = [kinds.part_of(labels[channel]) for channel in motors.position]
        named = {channel: kinds.kind_of(labels[channel]) for channel in model.scored}
        joints = {n for n, kind in named.items() if kind is kinds.JOINT} | {*motors.position}
        angles = [n for n in sorted(joints) if words.unit_of(model, n) or not model.obs.names]
        sensors: dict[str | None, list[int]] = {}
        for channel in sorted(joints) or model.scored:
            part = kinds.part_of(labels[channel])
            rates = (n for n, kind in named.items() if kind is kinds.SPEED and channel in joints)
            sensors[part] = [channel, *(n for n in rates if kinds.part_of(labels[n]) == part)]
        each_motor: dict[str | None, list[int]] = {name: [] for name in self._motors}
        commanded = (motors.drive >= model.obs.width).any()
        gyros = [channel for channel, kind in named.items() if kind is kinds.GYRO]
        targets: dict[str, dict[str | None, list[int]]] = {
            "weak_motor": each_motor,
            "encoder_offset": {kinds.part_of(labels[n]): [n] for n in angles},
            "gyro_bias": {labels[n].rpartition(".")[2]: [n] for n in gyros},
            "action_delay": {None: []} if commanded else {},
            "stuck_sensor": sensors,
            "dropped_observations": {None: model.scored},
            "swapped_joints": each_motor if commanded and len(each_motor) > 1 else {},
        }
        self.targets = {kind: found for kind, found in targets.items() if found}

    def why_not(self, kind: str) -> str:
        if kind in _OF_MOTORS and not mechanics_of(self.model):
            return "the model is of version 1 or by the paper's method, and knows no motors"
        return "" if kind in self.targets else WHY_NOT.get(kind, _MOVES)

    def check(self, fault: Fault) -> None:
        if fault.target is not None and CATALOGUE[fault.kind].target:
            choose(
                f"target of {fault.kind}",
                fault.target,
                dict.fromkeys(map(str, self.targets[fault.kind])),
            )
        lost = (fault.severity or 0) * CATALOGUE[fault.kind].size
        if fault.kind == "weak_motor" and lost > 1 - LEAST_STRENGTH:
            raise InputError(f"a motor that is {lost:.0%} weak cannot be edited in: {_MOVES}")

    def draw(self, fault: Fault, rng: np.random.Generator) -> Edit:
        kind, targets = CATALOGUE[fault.kind], list(self.targets[fault.kind])
        severity = rng.uniform(*kind.severities) if fault.severity is None else fault.severity
        target = fault.target if fault.target in targets else None
        size = severity * kind.size
        if fault.kind in SIGNED:
            size = math.copysign(size, rng.normal())
        return Edit(fault.kind, target or targets[rng.integers(len(targets))], size)

    def apply(self, edit: Edit, log: edits.Log, start: int, rng: np.random.Generator) -> None:
        (kind, target, size), arrays = edit, self.model.arrays
        channels = self.targets[kind][target]
        if kind in SIGNED:
            edits.offset(log.obs, channels[0], size, start)
        elif kind == "weak_motor":
            lost = np.where(np.equal(self._motors, str(target)), size, 0)
            edits.strength(log, arrays, 1 - lost, start)
        elif kind == "action_delay":
            edits.delay(log, arrays, size / self.model.dt, start)
        elif kind == "swapped_joints":
            motor = self._motors.index(str(target))
            edits.swap(log, arrays, [motor, (motor + 1) % len(self._motors)], start)
        else:  # a stuck sensor's size is the share of its readings that repeat, too
            edits.repeat(log.obs, channels, size, start, rng)
