"""The standard topics of one robot: what every source publishes, and what a simulator takes."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from rclpy.node import Node
from rclpy.serialization import serialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool

from surprise_monitor.errors import InputError
from surprise_monitor.nodes.shared.fault_messages import from_status
from surprise_monitor.nodes.shared.joint_states import positions_offset
from surprise_monitor.nodes.shared.shell import LISTEN, Shell
from surprise_monitor.rollouts.injector import Injector

MAX_KICK = 50.0  # m/s and rad/s
QUEUE = 100


class SimulatorSettings(NamedTuple):
    seed: int
    speed: float
    layout: str
    episode_seconds: float

    @classmethod
    def of(cls, node: Shell) -> SimulatorSettings:
        seed, speed = node.setting("seed", 0), node.setting("speed", 1.0)
        episode_seconds = node.setting("episode_seconds", 0.0) or math.inf
        if seed < 0 or not (0 < speed < math.inf and episode_seconds > 0):
            raise InputError("speed must be above 0, and seed and episode_seconds 0 or more")
        return cls(seed, speed, node.setting("layout", "paper"), episode_seconds)


class ChannelPublisher:
    """Serialises the names once, which is most of what a JointState costs."""

    def __init__(self, node: Node, topic: str, names: Sequence[str]) -> None:
        self._publisher = node.create_publisher(JointState, topic, QUEUE)
        message = JointState(name=list(names), position=[0.0] * len(names))
        start = positions_offset(message)
        # rclpy returns its whole buffer, and bag readers refuse bytes past the two empty arrays.
        self._data = bytearray(serialize_message(message)[: start + 8 * len(names) + 8])
        self.values = np.frombuffer(self._data, "<f8", len(names), start)

    def publish(self, nanoseconds: int, values: np.ndarray) -> None:
        struct.pack_into("<iI", self._data, 4, *divmod(nanoseconds, 10**9))
        self.values[: len(values)] = values
        self._publisher.publish(bytes(self._data))


class SimulatedRobot:
    """Applies `push` and `fault` to one robot of a batch, and publishes `disturbance`."""

    def __init__(self, node: Node, faults: Injector, robot: int = 0, prefix: str = "") -> None:
        self._node, self._prefix = node, prefix
        self._logger, self._faults, self._robot = node.get_logger(), faults, robot
        self._disturbance = node.create_publisher(Bool, f"{prefix}disturbance", QUEUE)

    def listen(self) -> None:
        """Call it when the robot begins to step, because it starts a push node's schedule."""
        node, prefix = self._node, self._prefix
        node.create_subscription(TwistStamped, f"{prefix}push", self._on_push, LISTEN)
        node.create_subscription(DiagnosticArray, f"{prefix}fault", self._on_fault, LISTEN)

    def publish_disturbance(self) -> None:
        self._disturbance.publish(Bool(data=bool(self._faults.disturbed[self._robot])))

    def _on_push(self, message: TwistStamped) -> None:
        parts = message.twist.linear, message.twist.angular
        twist = np.array([getattr(part, axis) for part in parts for axis in "xyz"])
        if np.abs(twist).max() <= MAX_KICK:
            self._faults.kick(twist, self._robot)
        else:
            self._logger.error(f"push refused: each part must be finite and at most {MAX_KICK:g}")

    def _on_fault(self, message: DiagnosticArray) -> None:
        for status in message.status:
            try:
                started = self._faults.start(from_status(status), self._robot)
            except InputError as error:
                self._logger.error(f"fault refused: {error}")
            else:
                self._logger.info(f"applying {started}")


class SimulatedClock:
    def __init__(self, node: Node, dt: float) -> None:
        self._publisher, self._message = node.create_publisher(Clock, "/clock", 10), Clock()
        self._dt, self._steps = dt, 0

    def advance(self) -> int:
        """Publish the next step's time, and return it in nanoseconds."""
        self._steps += 1
        nanoseconds, clock = round(self._steps * self._dt * 1e9), self._message.clock
        clock.sec, clock.nanosec = divmod(nanoseconds, 10**9)
        self._publisher.publish(self._message)
        return nanoseconds


class StepPublisher:
    """Publishes `observation`, with its `episode`, and `action`."""

    def __init__(
        self, node: Node, obs_names: Sequence[str], action_names: Sequence[str], prefix: str = ""
    ) -> None:
        self._obs = ChannelPublisher(node, f"{prefix}observation", [*obs_names, "episode"])
        self._action = ChannelPublisher(node, f"{prefix}action", action_names)

    def publish(self, nanoseconds: int, obs: np.ndarray, action: np.ndarray | None) -> None:
        self._obs.publish(nanoseconds, obs)
        if action is not None:
            self._action.publish(nanoseconds, action)

    def end_episode(self) -> None:
        self._obs.values[-1] += 1
