"""The topics of a servo robot's driver, for `sim_node`."""

from __future__ import annotations

import time
from array import array

import mujoco
import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState

from surprise_monitor.nodes.shell import LISTEN, Shell
from surprise_monitor.sim.environment import gravity_in
from surprise_monitor.sim.servo_environment import ServoEnvironment
from surprise_monitor.streams.fields import stamp_of

PATIENCE_SECONDS = 0.2


class ServoTopics:
    def __init__(self, node: Shell, env: ServoEnvironment) -> None:
        self._env, self._logger, self._names = env, node.get_logger(), list(env.joint_names)
        self._states = node.create_publisher(JointState, "joint_states", 100)
        self._odometry = node.create_publisher(Odometry, "odom", 100)
        node.create_subscription(JointState, "joint_commands", self._on_command, LISTEN)
        self._commanded, self._published, self._stamp = False, 0.0, 0.0

    def ready(self) -> bool:
        """While commands come, wait for each, so that a busy machine does not look like a delay."""
        return not self._published or time.monotonic() - self._published > PATIENCE_SECONDS

    def publish(self, nanoseconds: int, obs: np.ndarray) -> None:
        values, count = obs.tolist(), len(self._names)
        state, odometry = JointState(name=self._names), Odometry(child_frame_id="base")
        state.position, state.velocity = (
            array("d", values[9 : 9 + count]),
            array("d", values[9 + count :]),
        )
        state.header.stamp.sec, state.header.stamp.nanosec = divmod(nanoseconds, 10**9)
        odometry.header.stamp, odometry.header.frame_id = state.header.stamp, "odom"
        pose, twist, qpos = odometry.pose.pose, odometry.twist.twist, self._env.qpos[0]
        pose.position.x, pose.position.y, pose.position.z = qpos[:3].tolist()
        turn = _turned(qpos[3:7], obs[6:9])
        pose.orientation.w, pose.orientation.x, pose.orientation.y, pose.orientation.z = turn
        twist.linear.x, twist.linear.y, twist.linear.z = values[:3]
        twist.angular.x, twist.angular.y, twist.angular.z = values[3:6]
        self._stamp = nanoseconds * 1e-9 - self._env.dt / 2  # earlier commands answer older states
        self._odometry.publish(odometry)
        self._states.publish(state)
        self._published, self._commanded = time.monotonic() * self._commanded, False

    def _on_command(self, message: JointState) -> None:
        given = dict(zip(message.name, message.position, strict=False))
        target = np.array([given.get(name, np.nan) for name in self._names])
        if np.abs(target).max() < 1e3:
            self._env.target, self._commanded = target, True
            self._published *= 0 < (stamp_of(message) or 0) < self._stamp
        else:
            self._logger.error(
                f"a command needs a finite position for each of {self._names}",
                throttle_duration_sec=1,
            )


def _turned(quaternion: np.ndarray, gravity: np.ndarray) -> list[float]:
    """Return the true orientation, tilted by the noise that the reading of gravity has."""
    true, tilt, result = gravity_in(quaternion[None])[0], np.ones(4), np.empty(4)
    tilt[1:] = np.cross(gravity, true) / 2
    mujoco.mju_mulQuat(result, quaternion, tilt / np.linalg.norm(tilt))
    return list(result.tolist())
