"""The topics of a servo robot's driver, for `sim_node`."""

from __future__ import annotations

import time
from array import array

import mujoco
import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState

from surprise_monitor.nodes.shared.shell import LISTEN, Shell
from surprise_monitor.sim.frames import gravity_in
from surprise_monitor.sim.servo_environment import ServoEnvironment
from surprise_monitor.streams.fields import stamp_of

PATIENCE_SECONDS = 0.2


class ServoTopics:
    def __init__(self, node: Shell, env: ServoEnvironment) -> None:
        self._env, self._logger, self._names = env, node.get_logger(), list(env.joint_names)
        self._states = node.create_publisher(JointState, "joint_states", 100)
        self._odometry = node.create_publisher(Odometry, "odom", 100)
        node.create_subscription(JointState, "joint_commands", self._on_command, LISTEN)
        self._commanded, self._waits_until, self._stamp = False, 0.0, 0.0

    def ready(self) -> bool:
        """While commands come, wait for each, so that a busy machine does not look like a delay.

        Without them, keep to real time. A learner that is flooded after a pause never catches up.
        """
        return time.monotonic() >= self._waits_until

    def publish(self, nanoseconds: int, obs: np.ndarray) -> None:
        terms = {term: obs[columns].tolist() for term, columns in self._env.columns.items()}
        state, odometry = JointState(name=self._names), Odometry(child_frame_id="base")
        state.position = array("d", terms["joint_pos"])
        state.velocity = array("d", terms["joint_vel"])
        state.header.stamp.sec, state.header.stamp.nanosec = divmod(nanoseconds, 10**9)
        odometry.header.stamp, odometry.header.frame_id = state.header.stamp, "odom"
        pose, twist, qpos = odometry.pose.pose, odometry.twist.twist, self._env.qpos[0]
        pose.position.x, pose.position.y, pose.position.z = qpos[:3].tolist()
        turn = _turned(qpos[3:7], terms["projected_gravity"])
        pose.orientation.w, pose.orientation.x, pose.orientation.y, pose.orientation.z = turn
        twist.linear.x, twist.linear.y, twist.linear.z = terms["base_lin_vel"]
        twist.angular.x, twist.angular.y, twist.angular.z = terms["base_ang_vel"]
        self._stamp = nanoseconds * 1e-9 - self._env.dt / 2  # earlier commands answer older states
        self._odometry.publish(odometry)
        self._states.publish(state)
        patience = PATIENCE_SECONDS if self._commanded else 0.9 * self._env.dt
        self._commanded, self._waits_until = False, time.monotonic() + patience

    def _on_command(self, message: JointState) -> None:
        given = dict(zip(message.name, message.position, strict=False))
        target = np.array([given.get(name, np.nan) for name in self._names])
        if np.abs(target).max() < 1e3:
            self._env.target, self._commanded = target, True
            if not 0 < (stamp_of(message) or 0) < self._stamp:
                self._waits_until = 0.0
        else:
            self._logger.error(
                f"a command needs a finite position for each of {self._names}",
                throttle_duration_sec=1,
            )


def _turned(quaternion: np.ndarray, gravity: list[float]) -> list[float]:
    """Return the true orientation, tilted by the noise that the reading of gravity has."""
    true, tilt, result = gravity_in(quaternion[None])[0], np.ones(4), np.empty(4)
    tilt[1:] = np.cross(gravity, true) / 2
    mujoco.mju_mulQuat(result, quaternion, tilt / np.linalg.norm(tilt))
    return list(result.tolist())
