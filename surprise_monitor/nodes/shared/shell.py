"""What every node shares: parameters, steady timers, type discovery and a clean exit."""

from __future__ import annotations

import importlib
import math
import re
import signal
import time
from collections.abc import Callable
from typing import Any, TypeVar

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from surprise_monitor.errors import InputError

T = TypeVar("T")
# Best effort matches every publisher. The depth rides out a stall, or a bag played at 20x.
LISTEN = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
POLL_SECONDS = 0.05  # for conditions that wake no executor, such as discovery
TEARDOWN_SECONDS = 15  # once all is saved; it takes under a second unless it hangs


class Shell(Node):
    """A node that `finishes_on_signal` is only told of one, and ends its own `spin`."""

    finishes_on_signal, signalled = False, False

    def setting(self, name: str, default: T, read_only: bool = True) -> T:
        """Declare a parameter. A whole number is accepted for a float."""
        descriptor = ParameterDescriptor(read_only=read_only, dynamic_typing=True)
        value = self.declare_parameter(name, default, descriptor).value
        if type(value) is int and isinstance(default, float | str):
            value = type(default)(value)
        if isinstance(default, list) and hasattr(value, "typecode"):
            value = list(value)
        if type(value) is not type(default):
            raise InputError(f"parameter {name} must be like {default!r}, found {value!r}")
        return value

    def every(self, seconds: float, callback: Callable[[], None]) -> Any:
        """Start a timer on the steady clock, which a stopped /clock cannot freeze."""
        return self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def published_types(self, topic: str) -> list[str]:
        """Return the type of each of a topic's publishers."""
        return [info.topic_type for info in self.get_publishers_info_by_topic(topic)]

    def spin(self) -> None:
        rclpy.spin(self)

    def spin_until(self, condition: Callable[[], bool], deadline: float = math.inf) -> None:
        """Give up at `deadline`, a time of `time.monotonic`."""
        while not condition() and time.monotonic() < deadline:
            rclpy.spin_once(self, timeout_sec=POLL_SECONDS)

    def close(self) -> None:
        """Finish what must not be lost. Called once, on any exit."""


def check_namespace(name: Any) -> str:
    if not (
        isinstance(name, str)
        and re.fullmatch(r"(/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*)?/?", name, re.ASCII)
    ):
        raise InputError(f"{name!r} is not a valid ROS namespace")
    return name.rstrip("/")


def message_class(type_name: str) -> Any:
    package, _, name = type_name.rpartition("/")
    try:
        return getattr(importlib.import_module(package.replace("/", ".")), name)
    except (ImportError, AttributeError):
        raise InputError(f"type {type_name} is not installed; source its workspace") from None


def spin(make_node: Any) -> None:
    if make_node.finishes_on_signal:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: setattr(make_node, "signalled", True))
    else:
        rclpy.init()
        # A dropped ssh session ends a node cleanly, unless it runs under nohup.
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    node = None
    try:
        node = make_node()
        node.spin()
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    except Exception:
        if rclpy.ok():  # a signal can shut ROS down in the middle of a callback
            raise
    finally:
        # A terminal and `ros2 launch` each send a Ctrl-C. The second must not cut this short.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if node is not None:
            node.close()
        # ROS's teardown can spin for ever while it holds Python's lock, so the kernel keeps time.
        signal.alarm(TEARDOWN_SECONDS)
        try:
            if node is not None:
                node.destroy_node()
            rclpy.try_shutdown()
        finally:
            signal.alarm(0)
