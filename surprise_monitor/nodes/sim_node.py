"""A walking robot in MuJoCo, in real time, that takes pushes and faults."""

from __future__ import annotations

import math
import time
from array import array

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool

from surprise_monitor.errors import InputError
from surprise_monitor.nodes.fault_messages import from_status
from surprise_monitor.nodes.shell import LISTEN, Shell
from surprise_monitor.rollouts.loop import Rollout
from surprise_monitor.sim.environment import MujocoEnvironment
from surprise_monitor.sim.robot import load_robot
from surprise_monitor.sim.viewer import Viewer

MAX_KICK = 50.0  # m/s and rad/s
_MOST_CATCH_UP = 10


class SimNode(Shell):
    """Stamps are simulated time from the wall-clock start, so they are exactly a step apart."""

    def __init__(self) -> None:
        super().__init__("sim")
        seed, speed = self.setting("seed", 0), self.setting("speed", 1.0)
        episode_seconds = self.setting("episode_seconds", 0.0) or math.inf
        if seed < 0 or not (0 < speed < math.inf and episode_seconds > 0):
            raise InputError("speed must be above 0, and seed and episode_seconds 0 or more")
        env = MujocoEnvironment(load_robot(self.setting("robot", "go2")), 1, seed, episode_seconds)
        self._rollout = Rollout(env, self.setting("layout", "paper"), seed)
        self._viewer = Viewer(env.bodies[0]) if self.setting("view", False) else None

        self._observation = JointState(name=[*self._rollout.obs_names, "episode"])
        self._action = JointState(name=list(self._rollout.action_names))
        self._observations = self.create_publisher(JointState, "observation", 100)
        self._actions = self.create_publisher(JointState, "action", 100)
        self._disturbance = self.create_publisher(Bool, "disturbance", 100)
        self.create_subscription(TwistStamped, "push", self._on_push, LISTEN)
        self.create_subscription(DiagnosticArray, "fault", self._on_fault, LISTEN)

        self._episode, self._nanoseconds = 0, time.time_ns()
        self._period, self._due = env.dt / speed, time.monotonic() + env.dt / speed / 2
        self.every(self._period, self._catch_up)

    def _catch_up(self) -> None:
        now = time.monotonic()
        self._due = max(self._due, now - _MOST_CATCH_UP * self._period)
        while self._due <= now:
            self._due += self._period
            self._step()
        if self._viewer:
            self._viewer.show()

    def _step(self) -> None:
        frame = self._rollout.step()
        self._nanoseconds += round(self._rollout.env.dt * 1e9)
        for publisher, message, values in (
            (self._observations, self._observation, [*frame.obs[0].tolist(), self._episode]),
            (self._actions, self._action, frame.action[0].tolist()),
        ):
            stamp = message.header.stamp
            stamp.sec, stamp.nanosec = divmod(self._nanoseconds, 10**9)
            message.position = array("d", values)
            publisher.publish(message)
        self._disturbance.publish(Bool(data=bool(frame.disturbed[0])))
        self._episode += int(frame.done[0])
        if frame.fell[0]:
            self.get_logger().warning("the robot fell, and starts again")

    def _on_push(self, message: TwistStamped) -> None:
        parts = message.twist.linear, message.twist.angular
        twist = np.array([getattr(part, axis) for part in parts for axis in "xyz"])
        if np.abs(twist).max() <= MAX_KICK:
            self._rollout.kick(twist)
        else:
            self.get_logger().error(
                f"push refused: each part must be finite and at most {MAX_KICK:g}"
            )

    def _on_fault(self, message: DiagnosticArray) -> None:
        for status in message.status:
            try:
                self.get_logger().info(f"applying {self._rollout.start(from_status(status))}")
            except InputError as error:
                self.get_logger().error(f"fault refused: {error}")

    def close(self) -> None:
        if self._viewer:
            self._viewer.close()
