"""Run the simulation graph without `ros2 launch`, and show it in the terminal."""

from __future__ import annotations

import math
import re
import signal
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from surprise_monitor.errors import InputError
from surprise_monitor.nodes.launching.children import Child, stay_local
from surprise_monitor.nodes.launching.console import Console
from surprise_monitor.nodes.launching.graph import processes

START_SECONDS = 60.0  # five processes load MuJoCo, ROS and the model, perhaps on one busy core
# These nodes hear every step from the first. The bag then scores as it did live, and the push comes
# at about the same step however busy the machine is.
REPEATABLE = {"audience": ["surprise_monitor", "recorder", "push"], "robot_time": True}


def run_demo(arguments: Mapping[str, Any], seconds: float, logs: Path) -> Console:
    """Run for `seconds` of scoring, or until a signal. Return the console, with what it saw."""
    graph = processes("sim", {**arguments, "record": True, "push": True, **REPEATABLE})
    logs.mkdir(parents=True, exist_ok=True)
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.append(received))
    stay_local()
    with ExitStack() as stack:
        children = []
        for executable, process in graph.items():
            children.append(Child(executable, process.parameters, logs / f"{executable}.log"))
            stack.callback(children[-1].stop)
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.try_shutdown)
        console, executor = Console(), SingleThreadedExecutor()
        executor.add_node(console)
        deadline = time.monotonic() + START_SECONDS
        unannounced = [child for child in children if child.executable == "dashboard_node"]
        while not (signals or console.seconds >= seconds):
            executor.spin_once(0.1)
            _check_alive(children)
            if unannounced and (link := _link(unannounced[0])):
                console.say(link)
                unannounced.clear()
            if math.isnan(console.seconds) and (
                time.monotonic() > deadline or console.status.startswith("invalid")
            ):
                raise InputError(f"the monitor is not scoring: {console.status}")
    return console


def _link(dashboard: Child) -> str:
    found = re.search(r"^(dashboard: http\S+)\n", dashboard.log.read_text(errors="replace"), re.M)
    return found[1] if found else ""


def _check_alive(children: list[Child]) -> None:
    for child in children:
        if child.process.poll() is not None:
            said = "".join(child.log.read_text(errors="replace").strip().splitlines()[-1:])
            raise InputError(f"{child.executable} ended early ({said}); see {child.log}")
