"""A robot's description: its MJCF, motors, policy and sensors."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from surprise_monitor.detector.channels import AXES, COMMAND_AXES
from surprise_monitor.errors import InputError, choose
from surprise_monitor.files import check_keys
from surprise_monitor.rollouts.environment import SENSOR_NOISE
from surprise_monitor.sim.descriptions import built_in, positive, read_description
from surprise_monitor.streams.unitree.wire import SAMPLE_SECONDS

BUILT_IN = built_in("robot.yaml")


@dataclass(frozen=True)
class Joint:
    """A position-controlled joint. Without `effort`, only the MJCF limits its torque."""

    pose: float
    kp: float
    kd: float
    effort: float | None = None


@dataclass(frozen=True)
class RobotDescription:
    """The keys of a robot's YAML file; docs/simulation.md explains each.

    Attributes:
        description: What `load_robot` takes to load it again.
    """

    name: str
    mjcf: Path
    policy: Path
    height: float
    joints: dict[str, Joint]
    policy_inputs: dict[str, Any]
    commands: dict[str, list[float]]
    monitor: Path | None = None
    rate: float = 50.0
    timestep: float = 0.004
    action_scale: float = 0.25
    phase_period: float | None = None
    push: float = 0.2
    mass_scale: float = 1.0
    delay: float = 0.0
    noise: dict[str, float] = field(default_factory=dict)
    feet: list[str] = field(default_factory=list)
    locked: dict[str, float] = field(default_factory=dict)
    description: str = field(default="", metadata={"in_file": False})

    def at_unitree_rate(self) -> RobotDescription:
        return replace(self, timestep=SAMPLE_SECONDS).with_whole_substeps()

    def with_whole_substeps(self) -> RobotDescription:
        if abs(self.substeps * self.timestep * self.rate - 1) > 1e-6:
            raise InputError(f"timestep {self.timestep} does not divide a step at {self.rate} Hz")
        return self

    @property
    def terms(self) -> dict[str, tuple[str, ...]]:
        """The parts of each sensor term, in the paper's order."""
        joints = tuple(self.joints)
        return {
            **dict.fromkeys(("base_lin_vel", "base_ang_vel", "projected_gravity"), AXES),
            "command": COMMAND_AXES,
            "joint_pos": joints,
            "joint_vel": joints,
            "last_action": joints,
            **({"phase": ("sin", "cos")} if self.phase_period else {}),
        }

    @property
    def sensor_names(self) -> tuple[str, ...]:
        return tuple(f"{term}.{part}" for term, parts in self.terms.items() for part in parts)

    @property
    def command_range(self) -> np.ndarray:
        """The lowest commands, and then the highest."""
        return np.transpose([self.commands[axis] for axis in COMMAND_AXES])

    @property
    def viewing_distance(self) -> float:
        """Metres from which the whole robot, small or tall, fills most of a picture."""
        return 0.6 + 2.6 * self.height

    @property
    def substeps(self) -> int:
        return round(1 / (self.rate * self.timestep))

    def policy_columns(self) -> tuple[np.ndarray, np.ndarray]:
        """Return which sensor channels the policy reads, and the scale of each."""
        columns: list[int] = []
        scales: list[float] = []
        for term, scale in self.policy_inputs.items():
            parts = choose("policy input", term, self.terms)
            columns += [self.sensor_names.index(f"{term}.{part}") for part in parts]
            scales += np.broadcast_to(np.asarray(scale, float), len(parts)).tolist()
        return np.array(columns, int), np.array(scales, np.float32)


def read_robot(name_or_path: str | Path) -> RobotDescription:
    """Read a built-in robot by name, or a user's own from its YAML file."""
    path, content = read_description(name_or_path, BUILT_IN, RobotDescription)
    try:
        return _checked(content)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: {error}") from None


def _checked(content: dict[str, Any]) -> RobotDescription:
    positive(content, ("height", "rate", "timestep", "push", "mass_scale"))
    for name, joint in content["joints"].items():
        check_keys(f"joint {name}", joint, ("pose", "kp", "kd"), ("effort",))
    content["joints"] = {
        name: Joint(**{key: float(value) for key, value in joint.items()})
        for name, joint in content["joints"].items()
    }
    check_keys("commands", content["commands"], COMMAND_AXES)
    if any(np.asarray(span, float).shape != (2,) for span in content["commands"].values()):
        raise ValueError("each command is a range, such as [-1, 1]")
    check_keys("noise", content.setdefault("noise", {}), (), SENSOR_NOISE)
    content["noise"] = SENSOR_NOISE | {term: float(sd) for term, sd in content["noise"].items()}
    content["locked"] = {name: float(angle) for name, angle in content.get("locked", {}).items()}
    robot = RobotDescription(**content).with_whole_substeps()
    robot.policy_columns()
    return robot
