"""Unitree's robots: which motor slot is which joint, and the channels that each gives."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surprise_monitor.detector.channels import AXES
from surprise_monitor.errors import InputError, choose
from surprise_monitor.streams.fields import projected_gravity
from surprise_monitor.streams.unitree import wire
from surprise_monitor.streams.unitree.wire import GO, HEADER_BYTES, HG, Family

ACTION_TERMS = ("target", "target_vel", "torque", "kp", "kd")
_UINT = struct.Struct("<I")


@dataclass(frozen=True)
class UnitreeRobot:
    """`joints` gives each joint's motor slot."""

    name: str
    family: Family
    joints: dict[str, int]
    feet: tuple[str, ...] = ()

    @cached_property
    def obs_names(self) -> tuple[str, ...]:
        terms = {
            **dict.fromkeys(("projected_gravity", "base_ang_vel", "base_lin_acc"), AXES),
            **dict.fromkeys(("joint_pos", "joint_vel", "joint_torque"), tuple(self.joints)),
            "foot_force": self.feet,
            "stick": tuple(wire.STICKS),
        }
        return tuple(f"{term}.{part}" for term, parts in terms.items() for part in parts)

    @cached_property
    def action_names(self) -> tuple[str, ...]:
        return tuple(f"{term}.{joint}" for term in ACTION_TERMS for joint in self.joints)

    @cached_property
    def _motors(self) -> np.ndarray:
        slots = np.array(list(self.joints.values()))
        return HEADER_BYTES + self.family.motor_state + self.family.state_stride * slots

    @cached_property
    def state_words(self) -> np.ndarray:
        """Where each channel is in a lowstate viewed as floats. `observation` fills the rest."""
        imu = HEADER_BYTES + self.family.quaternion + 4 * np.arange(1, 10)
        sticks = HEADER_BYTES + self.family.remote + np.array(list(wire.STICKS.values()))
        motors = (self._motors + field for field in (0, 4, 12))
        return np.concatenate([imu, *motors, np.zeros(len(self.feet), int), sticks]) // 4

    @cached_property
    def command_words(self) -> np.ndarray:
        slots = np.array(list(self.joints.values()))
        motors = HEADER_BYTES + self.family.motor_cmd + self.family.command_stride * slots
        return np.asarray(motors // 4 + np.arange(len(ACTION_TERMS))[:, None]).ravel()

    def tick(self, state: bytes) -> int:
        return int(_UINT.unpack_from(state, HEADER_BYTES + self.family.tick)[0])

    def observation(self, state: bytes) -> np.ndarray:
        values = np.frombuffer(state, "<f4", len(state) // 4)[self.state_words]
        orientation = struct.unpack_from("<4f", state, HEADER_BYTES + self.family.quaternion)
        values[:3] = projected_gravity(*orientation)
        if self.feet and self.family.foot_force:
            values[-8:-4] = struct.unpack_from("<4h", state, HEADER_BYTES + self.family.foot_force)
        return values

    def command(self, command: bytes) -> np.ndarray:
        """Return a lowcmd's values as they are; `action` masks them."""
        return np.frombuffer(command, "<f4", len(command) // 4)[self.command_words]

    def action(self, command: np.ndarray, obs: np.ndarray) -> np.ndarray:
        """A joint with no target gets its own position, and one with no speed gets 0."""
        count, action = len(self.joints), command.copy()
        target, speed = action[:count], action[count : 2 * count]
        np.copyto(target, obs[9 : 9 + count], where=target > 0.99 * wire.NO_TARGET)
        speed[speed == wire.NO_SPEED] = 0
        return action

    def motor_health(self, state: bytes) -> dict[str, tuple[int, int]]:
        """Return each joint's highest temperature, in degrees C, and its error flags."""
        form, offset = self.family.temperature
        return {
            joint: (
                max(struct.unpack_from(form, state, start + offset)),
                _UINT.unpack_from(state, start + self.family.error_flags)[0],
            )
            for joint, start in zip(self.joints, self._motors.tolist(), strict=True)
        }


def _slots(*limbs: tuple[str, str]) -> dict[str, int]:
    """Number the joints of each (prefix, parts) in turn. A part of `-` is an empty slot."""
    names = [
        part if part == "-" else prefix + part for prefix, parts in limbs for part in parts.split()
    ]
    return {f"{name}_joint": slot for slot, name in enumerate(names) if name != "-"}


def _humanoid(leg: str, waist: str, arm: str) -> dict[str, int]:
    return _slots(("left_", leg), ("right_", leg), ("", waist), ("left_", arm), ("right_", arm))


_GO2_LEGS = ("FR", "FL", "RR", "RL")
_ARM = "shoulder_pitch shoulder_roll shoulder_yaw elbow"
_WRIST = "wrist_roll wrist_pitch wrist_yaw"
_G1_LEG = "hip_pitch hip_roll hip_yaw knee ankle_pitch ankle_roll"
_H1_2_LEG = "hip_yaw hip_pitch hip_roll knee ankle_pitch ankle_roll"
_H1 = _slots(
    ("right_", "hip_roll hip_pitch knee"),
    ("left_", "hip_roll hip_pitch knee"),
    ("", "torso left_hip_yaw right_hip_yaw - left_ankle right_ankle"),
    ("right_", _ARM),
    ("left_", _ARM),
)
ROBOTS = {
    robot.name: robot
    for robot in (
        UnitreeRobot(
            "go2", GO, _slots(*((f"{leg}_", "hip thigh calf") for leg in _GO2_LEGS)), _GO2_LEGS
        ),
        UnitreeRobot("h1", GO, _H1),
        UnitreeRobot("g1_23", HG, _humanoid(_G1_LEG, "waist_yaw - -", f"{_ARM} wrist_roll - -")),
        UnitreeRobot("h1_2", HG, _humanoid(_H1_2_LEG, "torso", f"{_ARM} {_WRIST}")),
        UnitreeRobot(
            "g1_29", HG, _humanoid(_G1_LEG, "waist_yaw waist_roll waist_pitch", f"{_ARM} {_WRIST}")
        ),
    )
}


def robot_named(name: str) -> UnitreeRobot:
    return choose("Unitree robot", name.lower().replace("-", "_").removesuffix("dof"), ROBOTS)


def check_message(family: Family, topic: str, data: bytes) -> None:
    size = HEADER_BYTES + (family.state_bytes if topic == "lowstate" else family.command_bytes)
    if not (data.startswith(wire.HEADER) and size <= len(data) < size + 8):
        raise InputError(
            f"{topic} is not a {family.package} message: expected {size} bytes of little-endian "
            f"CDR, found {len(data)}"
        )


def recognise(family: Family, state: bytes) -> UnitreeRobot | None:
    """Return the smallest robot that has every motor slot with a reading, if any has one."""
    check_message(family, "lowstate", state)
    starts = HEADER_BYTES + family.motor_state + family.state_stride * np.arange(family.slots)
    positions = np.frombuffer(state, "<f4", len(state) // 4)[starts // 4].tolist()
    used = {slot for slot, q in enumerate(positions) if q and math.isfinite(q)}
    robots = [robot for robot in ROBOTS.values() if robot.family is family]
    # Slots that no robot names, such as the H1's tenth, tell nothing.
    used &= {slot for robot in robots[-1:] for slot in robot.joints.values()}
    return next(robot for robot in robots if used <= set(robot.joints.values())) if used else None
