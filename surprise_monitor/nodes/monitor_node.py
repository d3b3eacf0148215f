"""The monitor as a ROS node. Its logic is in `streams.live`."""

from __future__ import annotations

import math
import time
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import JumpThreshold
from rclpy.duration import Duration
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64
from std_srvs.srv import SetBool, Trigger

from surprise_monitor.detector import timing
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.errors import InputError
from surprise_monitor.nodes.black_box_shell import BlackBoxShell
from surprise_monitor.nodes.inputs import Inputs, replayed
from surprise_monitor.nodes.lean_spin import lean_spin
from surprise_monitor.nodes.shell import LISTEN, Shell
from surprise_monitor.nodes.statuses import diagnostics, status_message
from surprise_monitor.recordings.black_box import Step
from surprise_monitor.streams import live
from surprise_monitor.streams.channel_map import load_map, parse_map

QUEUE = 100


class MonitorNode(Shell):
    """With no usable model it stays up, says why, and tries again when the files change."""

    def __init__(self) -> None:
        super().__init__("surprise_monitor")
        self._model_path, self._map_path = (
            self.setting("model", "", read_only=False),
            self.setting("map", ""),
        )
        surprise_threshold = self.setting("surprise_threshold", math.nan)
        self._sensitivity = Sensitivity(
            self.setting("false_alarms_per_hour", 0.0) or None,
            self.setting("preset", "") or None,
            None if math.isnan(surprise_threshold) else surprise_threshold,
        )
        self._latch = self.setting("latch", False)
        stale_seconds = self.setting("stale_seconds", live.STALE_SECONDS)
        self._timeouts = stale_seconds, self.setting("pause_seconds", live.PAUSE_SECONDS)
        heartbeat_rate = self.setting("heartbeat_rate", 10.0)
        if not all(0 < value < math.inf for value in (heartbeat_rate, *self._timeouts)):
            raise InputError("heartbeat_rate, stale_seconds and pause_seconds must be above 0")

        self._replay, self._replayed_time = self.setting("replay", False), 0.0
        self._black_box = BlackBoxShell(self)

        self._surprise = self.create_publisher(Float64, "surprise", QUEUE)
        self._score = self.create_publisher(Float64, "surprise_score", QUEUE)
        self._threshold = self.create_publisher(Float64, "surprise_threshold", 1)
        self._channels = self.create_publisher(JointState, "surprise_channels", QUEUE)
        self._alarm = self.create_publisher(Bool, "alarm", QUEUE)
        self._status = self.create_publisher(DiagnosticStatus, "surprise_status", QUEUE)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_service(Trigger, "surprise_monitor/reset", self._on_reset)
        self.create_service(SetBool, "surprise_monitor/pause", self._on_pause)

        self._number = Float64()
        self._channels_wanted, self._logged = False, ""
        self._live: live.LiveMonitor | None = None
        self._failure, self._files_tried = "", [math.nan]
        self._sim_time = self.get_parameter("use_sim_time").value
        if self._sim_time:
            back = JumpThreshold(min_forward=None, min_backward=Duration(nanoseconds=-1))
            self._jumps = self.get_clock().create_jump_callback(back, post_callback=self._on_jump)
        if self._replay:
            self.create_subscription(Clock, replayed("clock"), self._on_replayed_time, LISTEN)
        self._start()
        self.add_on_set_parameters_callback(self._on_parameters)
        self._beats, self._beats_per_second = 0, max(round(heartbeat_rate), 1)
        self.every(1 / heartbeat_rate, self._heartbeat)

    def spin(self) -> None:
        lean_spin(self)

    def _start(self) -> None:
        paths = (Path(self._model_path), Path(self._map_path))
        files = [path.stat().st_mtime if path.is_file() else 0.0 for path in paths]
        if files == self._files_tried:
            return
        self._files_tried = files
        try:
            if not self._model_path:
                raise InputError("no model: set the parameter `model` to a file made by `train`")
            model = Model.load(self._model_path).at(self._sensitivity)
            channel_map = (
                load_map(self._map_path) if self._map_path else parse_map(model.channel_map)
            )
            monitor = live.LiveMonitor(model, channel_map, self, self._latch, *self._timeouts)
            used = monitor.assembler.map
            exclusive = [term.topic for term in used.terms if not term.hold]
            rename = replayed if self._replay else str
            inputs = Inputs(self, used.topics, exclusive, self._on_message, rename)
            self._black_box.start(model)
        except InputError as error:
            self._failure = str(error)
            return
        if self._live:
            self._inputs.close()
        self._live, self._failure = monitor, ""
        self._inputs: Inputs = inputs
        if used.standard:
            self._inputs.expect_usual_type()

    def _on_parameters(self, parameters: list[Any]) -> SetParametersResult:
        """Change to another model. One that cannot be used is refused, and the old one goes on."""
        for path in (parameter.value for parameter in parameters if parameter.name == "model"):
            before, self._model_path, self._files_tried = self._model_path, str(path), []
            self._start()
            if self._failure:
                self._model_path = before
                return SetParametersResult(successful=False, reason=self._failure)
        return SetParametersResult(successful=True)

    def _on_message(self, topic: str, message: Any) -> None:
        assert self._live
        now = self.get_clock().now().nanoseconds * 1e-9 if self._sim_time else time.monotonic()
        self._live.feed(topic, message, self._replayed_time or now)

    def _on_replayed_time(self, message: Clock) -> None:
        self._replayed_time = message.clock.sec + message.clock.nanosec * 1e-9

    def on_step(self, step: Step) -> None:
        if self._black_box.box:
            self._black_box.box.add(step)

    def close(self) -> None:
        self._black_box.close()

    def on_score(self, surprise: float, score: float) -> None:
        number = self._number
        number.data = surprise
        self._surprise.publish(number)
        number.data = score
        self._score.publish(number)
        if self._channels_wanted and self._live:
            model, message = self._live.model, JointState()
            message.header.stamp = self.get_clock().now().to_msg()
            message.name = list(model.scored_labels)
            message.position = model.kernel.blame(self._live.tracker.evidence).tolist()
            self._channels.publish(message)

    def on_status(self) -> DiagnosticStatus:
        # The alarm goes out first, because the report may wait for a diagnosis.
        self._alarm.publish(Bool(data=self._live.tracker.alarm.alarm if self._live else True))
        if self._live:
            if self._black_box.box:
                state = self._live.tracker.alarm
                self._black_box.box.note_status(state.status, state.peak > 0)
            report = self._live.report()
        else:
            report = live.Report("invalid", live.ERROR, True, self._failure)
        message = f"{report.status}: {report.cause}" if report.cause else report.status
        values = {
            "status": report.status,
            "suspects": ",".join(report.suspects),
            "fault": report.fault,
        }
        status = status_message(self, self.get_name(), report.level, message, values)
        self._status.publish(status)
        if report.status not in ("skipped", self._logged):
            self._logged = report.status
            if report.level == live.OK:
                self.get_logger().info(status.message)
            else:
                self.get_logger().warning(status.message)
        return status

    def _heartbeat(self) -> None:
        second = self._beats % self._beats_per_second == 0
        self._beats += 1
        if second and not self._live:
            self._start()
        if self._live:
            scoring = not self._live.tracker.alarm.alarm
            self._live.refuse(self._inputs.survey(thorough=second and not scoring))
            self._live.tick()
            self._channels_wanted = self._channels.get_subscription_count() > 0
        status = self.on_status()
        if second:
            self._publish_diagnostics(status)

    def _publish_diagnostics(self, status: DiagnosticStatus) -> None:
        values = {pair.key: pair.value for pair in status.values}
        if self._live:
            values |= self._live.statistics()
            self._threshold.publish(Float64(data=1.0))  # the score's alarm level, for plots
        name = self.get_fully_qualified_name().lstrip("/")
        status = status_message(self, name, status.level[0], status.message, values)
        self._diagnostics.publish(diagnostics(self, [status, *self._black_box.each_second(name)]))

    def _on_jump(self, _: Any) -> None:
        if self._live:
            self._live.assembler.restart(timing.JUMP)

    def _on_reset(self, _: Any, response: Any) -> Any:
        response.success, response.message = bool(self._live), self._failure
        if self._live:
            self._live.reset()
            response.message = "latch released and evidence cleared"
        return response

    def _on_pause(self, request: Any, response: Any) -> Any:
        response.success, response.message = bool(self._live), self._failure
        if self._live:
            self._live.pause(request.data)
            response.message = f"paused for {self._timeouts[1]:g} s" if request.data else "resumed"
        return response
