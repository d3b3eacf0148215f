"""Push a simulated robot, give it a fault or cue a person, on a schedule or on request."""

from __future__ import annotations

import math
import time
from collections import deque
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from surprise_monitor.errors import InputError
from surprise_monitor.nodes.push.countdown import Countdown
from surprise_monitor.nodes.shared.fault_messages import to_message
from surprise_monitor.nodes.shared.handshake import GIVE_UP_SECONDS, listeners, shake_hands
from surprise_monitor.nodes.shared.shell import LISTEN, Shell
from surprise_monitor.rollouts.faults import KICKS, Fault
from surprise_monitor.rollouts.pushes import KICK_SECONDS, PushTiming, kicks

LONGEST_ADVANCE = 0.5  # seconds; counting no more at once keeps the schedule across clock jumps


class PushNode(Shell):
    """Its schedule runs on ROS time, and starts when a robot first listens.

    With `robot_time` it runs on the stamps of the robot's steps, from the first one heard.
    """

    def __init__(self) -> None:
        super().__init__("push")
        kind, size = self.setting("fault", "push"), self.setting("size", 0.5)
        severity, duration = self.setting("severity", 1.0), self.setting("duration", -1.0)
        direction = self.setting("direction", [0.0, 0.0, 0.0])
        if not all(isinstance(part, int | float) for part in direction):
            raise InputError(f"direction must be 3 numbers, found {direction}")
        self._fault = Fault(
            kind,
            size * severity if kind in KICKS else severity,
            self.setting("target", "") or None,
            None if duration < 0 else duration,
            tuple(direction) if any(direction) else None,
        )
        self._rng = np.random.default_rng(abs(self.setting("seed", 0)))
        first, interval = self.setting("first", 5.0), self.setting("interval", 8.0)
        self._timing = PushTiming(self.setting("timing", "fixed"), first, interval, self._rng)
        self._countdown = None
        if self.setting("by_hand", False):
            self._countdown = Countdown(self, self._fault.duration)
        elif kind in KICKS:
            kicks(self._fault, np.random.default_rng())  # refuses a bad push now, not when due
            self._publisher = self.create_publisher(TwistStamped, "push", 100)
        else:
            self._publisher = self.create_publisher(DiagnosticArray, "fault", 10)
        self._kicks: deque[np.ndarray] = deque()
        self._waited, self._wait, self._last = 0.0, math.nan, 0.0
        self.create_service(Trigger, "push/now", self._on_request)
        self.create_timer(KICK_SECONDS, self._tick)
        self._connected, self._robot_time = False, self.setting("robot_time", False)
        if self._robot_time:
            self.create_subscription(JointState, "action", self._on_step, LISTEN)

    def spin(self) -> None:
        """A push is a single best-effort message, so the robot must have discovered this node."""
        if not self._countdown:
            self.spin_until(lambda: bool(self._robots()))
            until = partial(self.spin_until, deadline=time.monotonic() + GIVE_UP_SECONDS)
            shake_hands(self, self._robots(), until)
        self._connected = True
        super().spin()

    def _on_step(self, message: JointState) -> None:
        self._advance(message.header.stamp.sec + message.header.stamp.nanosec * 1e-9)

    def _advance(self, now: float) -> None:
        self._waited += min(max(now - self._last, 0), LONGEST_ADVANCE)
        self._last = now
        if math.isnan(self._wait) and (self._robot_time or self._robot_listens()):
            self._waited, self._wait = 0.0, self._timing.next_wait()

    def _tick(self) -> None:
        if not self._robot_time:
            self._advance(self.get_clock().now().nanoseconds * 1e-9)
        if self._connected and self._waited >= self._wait:
            self._waited, self._wait = self._waited - self._wait, self._timing.next_wait()
            self._begin()
        if self._countdown:
            self._countdown.tick()
        if self._kicks:
            message = TwistStamped()
            message.header.stamp, message.header.frame_id = self.get_clock().now().to_msg(), "world"
            linear = message.twist.linear
            linear.x, linear.y, linear.z = self._kicks.popleft().tolist()
            self._publisher.publish(message)

    def _robot_listens(self) -> bool:
        return bool(self._countdown or (self._connected and self._robots()))

    def _robots(self) -> list[str]:
        names = listeners(self, self._publisher.topic_name)
        return [name for name in names if not name.endswith("recorder")]

    def _begin(self) -> str:
        fault = self._fault
        if self._countdown:
            text = self._countdown.begin()
        elif fault.kind in KICKS:
            self._kicks = deque(kicks(fault, self._rng))
            text = f"{fault.kind} of {fault.severity:g} m/s"
        else:
            self._publisher.publish(to_message(fault))
            text = f"{fault.kind} at severity {fault.severity:g}"
        self.get_logger().info(text)
        return text

    def _on_request(self, _: Any, response: Any) -> Any:
        response.success = self._robot_listens()
        response.message = self._begin() if response.success else "no robot is listening"
        return response
