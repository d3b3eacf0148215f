"""A described robot that can be rolled out in MuJoCo."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar

from surprise_monitor.errors import choose
from surprise_monitor.rollouts.environment import AS_DESCRIBED
from surprise_monitor.rollouts.loop import LAYOUTS, Rollout
from surprise_monitor.sim.environment import MujocoEnvironment
from surprise_monitor.sim.robot_description import RobotDescription, read_robot
from surprise_monitor.sim.unitree_view import UnitreeView


class Robot(RobotDescription):
    batch: ClassVar[None] = None

    def rollout(
        self,
        envs: int,
        seed: int,
        layout: str,
        episode_seconds: float,
        day: int | None = AS_DESCRIBED,
    ) -> Rollout:
        choose("layout", layout, dict.fromkeys(LAYOUTS))
        robot = self.at_unitree_rate() if layout == "unitree" else self
        env = MujocoEnvironment(robot, envs, seed, episode_seconds, day)
        return Rollout(env, UnitreeView(env, seed) if layout == "unitree" else layout, seed)


def load_robot(name_or_path: str | Path) -> Robot:
    return Robot(**vars(read_robot(name_or_path)))
