"""Run an Isaac Lab task under its policy, and publish its first robot."""

from __future__ import annotations

import math
import time
from pathlib import Path

import rclpy

from surprise_monitor.bridges.isaac_task import open_task
from surprise_monitor.errors import InputError
from surprise_monitor.nodes.shell import Shell
from surprise_monitor.nodes.step_topics import SimulatedClock, SimulatedRobot, StepPublisher


class IsaacBridge(Shell):
    """It runs no faster than `speed` times real time, and as slowly as it must."""

    def __init__(self) -> None:
        super().__init__("isaac")
        self._task, self._policy = self.setting("task", ""), self.setting("policy", "")
        self._seed, self._speed = self.setting("seed", 0), self.setting("speed", 1.0)
        self._layout = self.setting("layout", "paper")
        self._episode_seconds = self.setting("episode_seconds", 0.0) or math.inf
        if not (self._task and self._policy):
            raise InputError("set `task` to a task's id, and `policy` to its checkpoint or export")
        if self._seed < 0 or not (self._speed > 0 and self._episode_seconds > 0):
            raise InputError("speed must be above 0, and seed and episode_seconds 0 or more")

    def spin(self) -> None:
        with open_task(self._task, Path(self._policy).expanduser(), 1, self._seed) as task:
            rollout = task.rollout(1, self._seed, self._layout, self._episode_seconds)
            frame = rollout.step()  # the first step compiles, for a minute or more
            steps = StepPublisher(self, rollout.view.obs_names, rollout.view.action_names)
            robot, clock = SimulatedRobot(self, rollout.faults), SimulatedClock(self, 1 / task.rate)
            due = time.monotonic()
            while self.context.ok():
                steps.publish(clock.advance(), frame.obs[0], frame.action[0])
                robot.publish_disturbance()
                if frame.done[0]:
                    steps.end_episode()
                due = max(due + 1 / (task.rate * self._speed), time.monotonic())
                rclpy.spin_once(self, timeout_sec=0)
                time.sleep(max(due - time.monotonic(), 0))
                frame = rollout.step()
