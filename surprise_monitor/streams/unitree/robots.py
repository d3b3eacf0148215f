"""Unitree's robots: which motor slot is which joint, and the channels that each gives."""

from __future__ import annotations

import struct
from collections.abc import Sequence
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
_LEG_SLOTS, _ARM_WEIGHT_SLOT = 12, 29  # of a G1
_UPRIGHT, _AS_UPRIGHT = -0.8, 0.1  # in gravity's z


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
        """Where each channel is in a lowstate viewed as floats. `observations` fills the rest."""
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

    def observations(self, states: Sequence[bytes], xyzw: bool = False) -> np.ndarray:
        """Return a row of channels for each lowstate."""
        size = HEADER_BYTES + self.family.state_bytes
        joined = b"".join([state[:size] for state in states])
        words = np.frombuffer(joined, "<f4").reshape(len(states), -1)
        values = words[:, self.state_words]
        first = (HEADER_BYTES + self.family.quaternion) // 4
        parts = words[:, first : first + 4].T
        with np.errstate(invalid="ignore", over="ignore"):
            values.T[:3] = projected_gravity(*(parts[[3, 0, 1, 2]] if xyzw else parts))
        if self.feet and self.family.foot_force:
            first = (HEADER_BYTES + self.family.foot_force) // 2
            values[:, -8:-4] = words.view("<i2")[:, first : first + 4]
        return values

    def xyzw(self, state: bytes) -> bool:
        """Say whether a simulator's first lowstate has w last, as unitree_sim_isaaclab's does.

        That one leaves `rpy` empty, and starts its robot upright.
        """
        imu = struct.unpack_from("<13f", state, HEADER_BYTES + self.family.quaternion)
        w_first, w_last = projected_gravity(*imu[:4])[2], projected_gravity(imu[3], *imu[:3])[2]
        upright = w_last < min(_UPRIGHT, w_first + _AS_UPRIGHT)
        return bool(upright and any(imu[:4]) and not any(imu[10:]))

    @cached_property
    def upper_body(self) -> np.ndarray:
        """Which joints `arm_sdk` can take over."""
        return np.array(list(self.joints.values())) >= _LEG_SLOTS

    @property
    def command_topics(self) -> tuple[str, ...]:
        return wire.COMMAND_TOPICS if self.name.startswith("g1") else ("lowcmd",)

    def arm_weight(self, command: bytes) -> float:
        """Return how far an `arm_sdk` message takes over, from 0 to 1."""
        start = HEADER_BYTES + self.family.motor_cmd + self.family.command_stride * _ARM_WEIGHT_SLOT
        return float(struct.unpack_from("<f", command, start)[0])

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
