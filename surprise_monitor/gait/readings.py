"""A driver's joint states and odometry as the learner's readings."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from surprise_monitor.detector import timing
from surprise_monitor.gait.driver import ServoReading
from surprise_monitor.sim.servo_robot import ServoRobot
from surprise_monitor.streams.assembler import Assembler
from surprise_monitor.streams.channel_map import ChannelMap, Term

ODOMETRY_SECONDS = 0.25  # the oldest that is used: a few frames of a slow tracker


class ServoReader(Assembler):
    """Joint states set the pace, thinned to the robot's rate."""

    def __init__(self, robot: ServoRobot, take: Callable[[float, ServoReading], None]) -> None:
        joints, age = tuple(robot.joints), ODOMETRY_SECONDS
        terms = (
            Term("joint_pos", "joint_states", "position", joints),
            Term("joint_vel", "joint_states", "velocity", joints),
            Term("base_lin_vel", "odom", "twist.twist.linear", max_age=age),
            Term("base_ang_vel", "odom", "twist.twist.angular", max_age=age),
            Term("projected_gravity", "odom", "pose.pose.orientation", max_age=age, gravity=True),
            Term("position", "odom", "pose.pose.position", max_age=age),
        )
        super().__init__(ChannelMap(terms, (), robot.rate), 1 / robot.rate, self)
        self._take, self._joints = take, 2 * len(joints)

    def observe(self, time: float, link: int, obs: np.ndarray | None) -> None:
        if (
            link not in (timing.DROPPED, timing.INVALID)
            and obs is not None
            and np.isfinite(obs).all()
        ):
            ordered = np.concatenate(
                [obs[self._joints : -3], obs[: self._joints]], dtype=np.float32
            )
            self._take(time, ServoReading(ordered, obs[-3:]))

    def act(self, action: np.ndarray | None) -> None:
        """The map has no action."""
