"""What faults do to a batch of robots during one step."""

from __future__ import annotations

import numpy as np

from surprise_monitor.rollouts.environment import Environment, Physics

CONTROLLER_TERMS = ("command", "last_action", "phase")


class Effects:
    """Changes to the physics, to the readings and to the actions on their way to the motors."""

    def __init__(self, env: Environment, rng: np.random.Generator) -> None:
        self.env, self.rng = env, rng
        readings, joints = (env.num_envs, len(env.sensor_names)), len(env.joint_names)
        self.physics = Physics(env.num_envs, joints)
        self.offset = np.zeros(readings, np.float32)
        self.frozen = np.zeros(readings, bool)
        self.action_gain = np.ones((env.num_envs, 1))
        self.wiring = np.tile(np.arange(joints), (env.num_envs, 1))

    def joint(self, name: str) -> int:
        return self.env.joint_names.index(name)

    def channels(self, part: str, *terms: str) -> list[int]:
        return [self.env.sensor_names.index(f"{term}.{part}") for term in terms]

    def measured(self) -> list[bool]:
        """Say which channels come from sensors, and not from the controller itself."""
        return [not name.startswith(CONTROLLER_TERMS) for name in self.env.sensor_names]

    def corrupt(self, readings: np.ndarray, previous: np.ndarray) -> np.ndarray:
        return np.where(self.frozen, previous, readings + self.offset)

    def distort(self, action: np.ndarray) -> np.ndarray:
        return np.take_along_axis(action, self.wiring, axis=1) * self.action_gain
