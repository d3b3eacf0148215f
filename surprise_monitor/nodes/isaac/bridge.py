"""Run an Isaac Lab task under its policy, and publish its first robot."""

from __future__ import annotations

import time
from pathlib import Path

import rclpy

from surprise_monitor.bridges.isaac_task import IsaacTask, open_task
from surprise_monitor.errors import InputError
from surprise_monitor.nodes.shared.shell import Shell
from surprise_monitor.nodes.shared.step_topics import (
    SimulatedClock,
    SimulatedRobot,
    SimulatorSettings,
    StepPublisher,
)


class IsaacBridge(Shell):
    """It runs no faster than `speed` times real time, and as slowly as it must."""

    def __init__(self) -> None:
        super().__init__("isaac")
        self._task, self._policy = self.setting("task", ""), self.setting("policy", "")
        self._settings = SimulatorSettings.of(self)
        if not (self._task and self._policy):
            raise InputError("set `task` to a task's id, and `policy` to its checkpoint or export")

    def spin(self) -> None:
        policy = Path(self._policy).expanduser()
        with open_task(self._task, policy, 1, self._settings.seed) as task:
            try:
                self._run(task)
            except KeyboardInterrupt:
                pass
            except Exception:
                if self.context.ok():  # a signal can shut ROS down in the middle of a step
                    raise

    def _run(self, task: IsaacTask) -> None:
        seed, speed, layout, episode_seconds = self._settings
        rollout = task.rollout(1, seed, layout, episode_seconds)
        frame = rollout.step()  # the first step compiles, for a minute or more
        steps = StepPublisher(self, rollout.view.obs_names, rollout.view.action_names)
        robot, clock = SimulatedRobot(self, rollout.faults), SimulatedClock(self, 1 / task.rate)
        robot.listen()
        due = time.monotonic()
        while self.context.ok():
            steps.publish(clock.advance(), frame.obs[0], frame.action[0])
            robot.publish_disturbance()
            if frame.done[0]:
                steps.end_episode()
            due = max(due + 1 / (task.rate * speed), time.monotonic())
            rclpy.spin_once(self, timeout_sec=0)
            time.sleep(max(due - time.monotonic(), 0))
            frame = rollout.step()
