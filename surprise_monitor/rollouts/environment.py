"""What a simulator must offer so that faults, collection and the nodes work with it.

An `EnvironmentSpec` describes a batch of robots, and an `Environment` also steps them. An
`EnvironmentMaker` (loop.py) builds one, inside a `Rollout` that applies faults to it.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

AS_DESCRIBED = 0  # the day on which a robot is exactly as its files say
# Standard deviations in SI units: estimates for a legged robot's sensors.
SENSOR_NOISE = {
    "base_lin_vel": 0.05,
    "base_ang_vel": 0.02,
    "projected_gravity": 0.005,
    "joint_pos": 0.001,
    "joint_vel": 0.1,
}


class Physics:
    """How each robot's body and world differ from nominal during one step.

    Attributes:
        kick: Linear and angular velocity added to the base, in the world frame. [N, 6]
        wrench: Force and torque on the base, in the world frame. [N, 6]
        payload: Mass added to the base, as a share of the robot's mass.
        friction: The floor's friction, or 0 to leave it nominal.
        roughness: Height of the bumps in the floor, in metres.
        delay: Seconds before an action reaches the motors.
        gain: Factor on each motor's stiffness and damping. [N, joints]
        joint_friction: Dry friction added to each joint, as a share of its stiffness x 1 rad.
    """

    def __init__(self, robots: int, joints: int) -> None:
        self.kick = np.zeros((robots, 6))
        self.wrench = np.zeros((robots, 6))
        self.payload = np.zeros(robots)
        self.friction = np.zeros(robots)
        self.roughness = np.zeros(robots)
        self.delay = np.zeros(robots)
        self.gain = np.ones((robots, joints))
        self.joint_friction = np.zeros((robots, joints))


class EnvironmentSpec(Protocol):
    """What faults need to know of a batch of robots.

    Attributes:
        sensor_names: Every channel of the readings, as `term.part`.
        noise: The standard deviation of each of those channels' noise.
        scale: The factor from each channel's physical unit to its reading.
        joint_names: The driven joints, in the order of the actions.
        weight: One robot's weight, in newtons.
        push: The size of a typical push for this robot, in m/s.
        fixed: The attributes of `Physics` that this simulator cannot change.
    """

    num_envs: int
    dt: float
    sensor_names: tuple[str, ...]
    noise: np.ndarray
    scale: np.ndarray
    joint_names: tuple[str, ...]
    weight: float
    push: float
    fixed: tuple[str, ...]


class Environment(EnvironmentSpec, Protocol):
    """A batch of robots and their controller. A robot resets itself when its episode ends."""

    def sense(self) -> np.ndarray:
        """Return this step's readings. [N, channels]"""

    def act(self, readings: np.ndarray) -> np.ndarray:
        """Return the controller's action for these readings. [N, joints]"""

    def step(
        self, action: np.ndarray, physics: Physics | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Advance one step. Return whose episode ended, and which of those fell."""
