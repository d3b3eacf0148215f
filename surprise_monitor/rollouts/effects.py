"""What faults do to a batch of robots during one step."""

from __future__ import annotations

import numpy as np

from surprise_monitor.errors import InputError, listing
from surprise_monitor.rollouts.environment import EnvironmentSpec, Physics

CONTROLLER_TERMS = ("command", "velocity_commands", "last_action", "actions", "phase")


class Effects:
    """Changes to the physics, to the readings and to the actions on their way to the motors."""

    def __init__(self, env: EnvironmentSpec, rng: np.random.Generator) -> None:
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
        # unitree_rl_lab's tasks call the joints' terms joint_pos_rel and joint_vel_rel.
        names = [name.replace("_rel.", ".") for name in self.env.sensor_names]
        wanted = [f"{term}.{part}" for term in terms]
        if missing := [name for name in wanted if name not in names]:
            raise InputError(f"this fault needs the channel {listing(missing)}")
        return [names.index(name) for name in wanted]

    def measured(self) -> list[bool]:
        """Say which channels come from sensors, and not from the controller itself."""
        return [not name.startswith(CONTROLLER_TERMS) for name in self.env.sensor_names]

    def corrupt(self, readings: np.ndarray, previous: np.ndarray) -> np.ndarray:
        return np.where(self.frozen, previous, readings + self.offset * self.env.scale)

    def distort(self, action: np.ndarray) -> np.ndarray:
        return np.take_along_axis(action, self.wiring, axis=1) * self.action_gain
