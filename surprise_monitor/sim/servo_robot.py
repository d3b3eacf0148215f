"""The description of a robot that takes joint targets and has no policy, for the gait learners."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from surprise_monitor.detector.channels import COMMAND_AXES
from surprise_monitor.errors import InputError, choose
from surprise_monitor.files import check_keys
from surprise_monitor.rollouts.environment import SENSOR_NOISE
from surprise_monitor.sim.descriptions import built_in, positive, read_description
from surprise_monitor.sim.robot_description import Joint, RobotDescription

BUILT_IN = built_in("gait.yaml")
AX12_UNIT = 0.005119  # rad
# A tracker gives a steadier speed than an estimator does, and a hobby servo a coarser angle.
NOISE = SENSOR_NOISE | {"base_lin_vel": 0.02, "joint_pos": 0.003}
LARGEST_ANGLE = 1e3  # rad; anything more is a mistake
POSITIVE_KEYS = (
    *("height", "rate", "timestep", "search_timestep", "friction", "mass_scale"),
    *("speed", "reversals", "lag", "push", "unit"),
)
SENSED_TERMS = ("base_lin_vel", "base_ang_vel", "projected_gravity", "joint_pos", "joint_vel")


@dataclass(frozen=True)
class ServoRobot:
    """The keys of its YAML file; docs/gait.md explains each."""

    name: str
    mjcf: Path
    height: float
    servo: dict[str, float]
    joints: dict[str, dict[str, Any]]
    legs: list[list[str]]
    monitor: Path | None = None
    hyperneat_monitor: Path | None = None
    rate: float = 40.0
    timestep: float = 0.005
    search_timestep: float | None = None
    friction: float = 0.9
    mass_scale: float = 1.0
    speed: float = 2.9
    reversals: float = 5.0
    lag: float = 0.3
    push: float = 2.0
    unit: float = AX12_UNIT
    substrate: str = "open"
    feet: list[str] = field(default_factory=list)
    description: str = field(default="", metadata={"in_file": False})

    def monitor_for(self, learner: str) -> Path | None:
        """HyperNEAT's gaits are far wilder than SineModel5's, so they have a model of their own."""
        return self.hyperneat_monitor if learner == "hyperneat" else self.monitor

    @cached_property
    def crouch(self) -> np.ndarray:
        return np.array([joint["crouch"] for joint in self.joints.values()], float)

    @cached_property
    def ranges(self) -> np.ndarray:
        """The lowest commands, and then the highest."""
        return np.array([joint["range"] for joint in self.joints.values()], float).T

    @cached_property
    def leg_joints(self) -> np.ndarray:
        """Each leg's inner joint, outer joint and any third, as indices."""
        return np.array([[list(self.joints).index(name) for name in leg] for leg in self.legs])

    @cached_property
    def physical(self) -> RobotDescription:
        joints = {n: Joint(joint["crouch"], **self.servo) for n, joint in self.joints.items()}
        still = {axis: [0.0, 0.0] for axis in COMMAND_AXES}
        return RobotDescription(
            self.name,
            self.mjcf,
            Path(),
            self.height,
            joints,
            {},
            still,
            rate=self.rate,
            timestep=self.timestep,
            action_scale=1.0,
            push=self.push,
            mass_scale=self.mass_scale,
            noise=NOISE,
        ).with_whole_substeps()

    @cached_property
    def obs_names(self) -> tuple[str, ...]:
        return tuple(n for n in self.physical.sensor_names if n.startswith(SENSED_TERMS))

    @cached_property
    def columns(self) -> dict[str, list[int]]:
        """Where each sensed term is in an observation."""
        return {
            term: [at for at, name in enumerate(self.obs_names) if name.startswith(f"{term}.")]
            for term in SENSED_TERMS
        }

    @cached_property
    def action_names(self) -> tuple[str, ...]:
        return tuple(f"target.{joint}" for joint in self.joints)


def load_servo_robot(name_or_path: str | Path) -> ServoRobot:
    path, content = read_description(name_or_path, BUILT_IN, ServoRobot)
    try:
        positive(content, POSITIVE_KEYS)
        check_keys("servo", content["servo"], ("kp", "kd"), ("effort",))
        content["servo"] = {key: float(value) for key, value in content["servo"].items()}
        for name, joint in content["joints"].items():
            check_keys(f"joint {name}", joint, ("crouch", "range"), ("middle",))
            low, high = map(float, joint["range"])
            if not -LARGEST_ANGLE < low <= float(joint["crouch"]) <= high < LARGEST_ANGLE:
                raise ValueError(f"joint {name}: its crouch must lie within its range")
        if np.shape(content["legs"]) not in ((4, 2), (4, 3)):
            raise ValueError("legs must be four lists of two or three joints")
        for name in np.ravel(content["legs"]).tolist():
            choose("joint", name, content["joints"])
        robot = ServoRobot(**content)
        assert robot.physical
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: {error}") from None
    return robot
