"""A robot's description: its MJCF, motors, policy and sensors."""

from __future__ import annotations

from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from surprise_monitor.errors import InputError, choose, listing
from surprise_monitor.files import check_keys, read_yaml

BUILT_IN = {path.parent.name: path for path in Path(__file__).parent.glob("robots/*/robot.yaml")}
SENSOR_NOISE = {
    "base_lin_vel": 0.05,
    "base_ang_vel": 0.02,
    "projected_gravity": 0.005,
    "joint_pos": 0.001,
    "joint_vel": 0.1,
}


@dataclass(frozen=True)
class Joint:
    """A position-controlled joint. Without `effort`, only the MJCF limits its torque."""

    pose: float
    kp: float
    kd: float
    effort: float | None = None


@dataclass(frozen=True)
class Robot:
    """The keys of a robot's YAML file; docs/simulation.md explains each."""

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

    @property
    def terms(self) -> dict[str, tuple[str, ...]]:
        """The parts of each sensor term, in the paper's order."""
        axes, joints = ("x", "y", "z"), tuple(self.joints)
        return {
            "base_lin_vel": axes,
            "base_ang_vel": axes,
            "projected_gravity": axes,
            "command": ("x", "y", "yaw"),
            "joint_pos": joints,
            "joint_vel": joints,
            "last_action": joints,
            **({"phase": ("sin", "cos")} if self.phase_period else {}),
        }

    @property
    def sensor_names(self) -> tuple[str, ...]:
        return tuple(f"{term}.{part}" for term, parts in self.terms.items() for part in parts)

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
        return np.array(columns), np.array(scales, np.float32)


def load_robot(name_or_path: str | Path) -> Robot:
    """Load a built-in robot by name, or a user's own from its YAML file."""
    path = BUILT_IN.get(str(name_or_path).lower(), Path(name_or_path))
    if not path.is_file():
        raise InputError(
            f"unknown robot {str(name_or_path)!r}; give a YAML file or one of: {listing(BUILT_IN)}"
        )
    keys = {"name": path.parent.name if path.stem == "robot" else path.stem}
    content = keys | read_yaml(path, "robot description")
    required = [f.name for f in fields(Robot) if f.default is f.default_factory is MISSING]
    optional = [f.name for f in fields(Robot) if f.name not in required]
    check_keys(str(path), content, required, optional)
    try:
        return _checked(content, path.parent)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: {error}") from None


def _checked(content: dict[str, Any], folder: Path) -> Robot:
    for key in content.keys() & {"mjcf", "policy", "monitor"}:
        content[key] = folder / content[key]
    for key in content.keys() & {"height", "rate", "timestep", "push", "mass_scale"}:
        content[key] = float(content[key])
        if not 0 < content[key] < np.inf:
            raise ValueError(f"{key} must be above 0, found {content[key]}")
    for name, joint in content["joints"].items():
        check_keys(f"joint {name}", joint, ("pose", "kp", "kd"), ("effort",))
    content["joints"] = {
        name: Joint(**{key: float(value) for key, value in joint.items()})
        for name, joint in content["joints"].items()
    }
    check_keys("commands", content["commands"], ("x", "y", "yaw"))
    if any(np.asarray(span, float).shape != (2,) for span in content["commands"].values()):
        raise ValueError("each command is a range, such as [-1, 1]")
    check_keys("noise", content.setdefault("noise", {}), (), SENSOR_NOISE)
    content["noise"] = SENSOR_NOISE | {term: float(sd) for term, sd in content["noise"].items()}
    robot = Robot(**content)
    if abs(robot.substeps * robot.timestep * robot.rate - 1) > 1e-6:
        raise ValueError(f"timestep {robot.timestep} does not divide a step at {robot.rate} Hz")
    robot.policy_columns()
    return robot
