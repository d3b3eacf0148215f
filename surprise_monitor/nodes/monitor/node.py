"""The monitor as a ROS node, for one robot or for a fleet."""

from __future__ import annotations

import gc
import math
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import JumpThreshold
from rclpy.duration import Duration
from rosgraph_msgs.msg import Clock

from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.errors import InputError
from surprise_monitor.monitoring.chores import Chores
from surprise_monitor.nodes.monitor.black_box import BlackBoxSettings
from surprise_monitor.nodes.monitor.robot import Lines, NodeSettings, RobotMonitor
from surprise_monitor.nodes.shared.inputs import replayed
from surprise_monitor.nodes.shared.lean_spin import lean_spin
from surprise_monitor.nodes.shared.shell import LISTEN, Shell, check_namespace
from surprise_monitor.nodes.shared.statuses import diagnostics
from surprise_monitor.streams import live

MAX_ROBOTS = 256  # far more than one process keeps up with, so a longer list is a mistake
PATIENCE_SECONDS = 0.2  # of a status: two heartbeats, and well under the 0.5 s of `stale`


def _lines(chores: Chores, robots: int) -> Lines:
    """The long chores may wait for those of every other robot."""
    long = PATIENCE_SECONDS * robots
    if robots == 1:  # its first status of an incident can then wait for the diagnosis
        diagnoses, statuses = chores.line(long), chores.line(PATIENCE_SECONDS)
    else:
        statuses, diagnoses = chores.line(PATIENCE_SECONDS), chores.line(long)
    return Lines(statuses, diagnoses, captures=chores.line(long), health=chores.line(long))


class MonitorNode(Shell):
    def __init__(self) -> None:
        super().__init__("surprise_monitor")
        surprise_threshold = self.setting("surprise_threshold", math.nan)
        sensitivity = Sensitivity(
            self.setting("false_alarms_per_hour", 0.0) or None,
            self.setting("preset", "") or None,
            None if math.isnan(surprise_threshold) else surprise_threshold,
        )
        stale_seconds = self.setting("stale_seconds", live.STALE_SECONDS)
        timeouts = stale_seconds, self.setting("pause_seconds", live.PAUSE_SECONDS)
        heartbeat_rate, replay = self.setting("heartbeat_rate", 10.0), self.setting("replay", False)
        if not all(0 < value < math.inf for value in (heartbeat_rate, *timeouts)):
            raise InputError("heartbeat_rate, stale_seconds and pause_seconds must be above 0")

        arrival, self._replayed_time = time.monotonic, 0.0
        if replay:
            arrival = lambda: self._replayed_time  # noqa: E731
            self.create_subscription(Clock, replayed("clock"), self._on_replayed_time, LISTEN)
        elif self.get_parameter("use_sim_time").value:
            arrival = lambda: self.get_clock().now().nanoseconds * 1e-9  # noqa: E731
            back = JumpThreshold(min_forward=None, min_backward=Duration(nanoseconds=-1))
            self._jumps = self.get_clock().create_jump_callback(back, post_callback=self._on_jump)
        choices = self.setting("map", ""), sensitivity, self.setting("latch", False)
        black_box, fleet, self._chores = BlackBoxSettings.of(self), self._fleet(), Chores()
        lines = _lines(self._chores, len(fleet))
        settings = NodeSettings(*choices, *timeouts, replay, black_box, arrival, lines)
        self._robots: list[RobotMonitor] = []
        self._robots += [RobotMonitor(self, *robot, settings) for robot in fleet]
        self._soon = lines.statuses
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.add_on_set_parameters_callback(self._on_parameters)
        self._beats, self._beats_per_second = 0, max(round(heartbeat_rate), 1)
        self.every(1 / heartbeat_rate, self._heartbeat)

    def _fleet(self) -> list[tuple[str, str]]:
        """Return each robot's namespace and model."""
        namespaces = [check_namespace(name) for name in self.setting("robots", [""])]
        model, models = self.setting("model", "", read_only=False), self.setting("models", [""])
        models = models if any(models) else [model] * len(namespaces)
        resolved = {
            self.resolve_topic_name(f"{name or '.'}/alarm".removeprefix("./"))
            for name in namespaces
        }
        if not len(resolved) == len(namespaces) == len(models) <= MAX_ROBOTS:
            raise InputError(
                f"robots must be up to {MAX_ROBOTS} different namespaces, and models must give a "
                f"file for each; found {len(resolved)} and {len(models)}"
            )
        return list(zip(namespaces, map(str, models), strict=True))

    def spin(self) -> None:
        gc.freeze()  # or a full collection would stall the steps, to look through all of ROS
        lean_spin(self, self._chores)

    def close(self) -> None:
        for robot in self._robots:
            robot.close()

    def _heartbeat(self) -> None:
        second, self._beats = self._beats % self._beats_per_second == 0, self._beats + 1
        for robot in self._robots:
            self._soon(robot.each_second if second else robot.heartbeat)
        if second:
            self._soon(self._publish_diagnostics)

    def _publish_diagnostics(self) -> None:
        statuses = [status for robot in self._robots for status in robot.diagnostics]
        self._diagnostics.publish(diagnostics(self, statuses))

    def _on_parameters(self, parameters: list[Any]) -> SetParametersResult:
        for path in (parameter.value for parameter in parameters if parameter.name == "model"):
            alone = len(self._robots) == 1
            if why := self._robots[0].change_model(str(path)) if alone else "a fleet's are fixed":
                return SetParametersResult(successful=False, reason=why)
        return SetParametersResult(successful=True)

    def _on_replayed_time(self, message: Clock) -> None:
        self._replayed_time = message.clock.sec + message.clock.nanosec * 1e-9

    def _on_jump(self, _: Any) -> None:
        for robot in self._robots:
            robot.note_clock_jump()
