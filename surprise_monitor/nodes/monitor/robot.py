"""One robot's monitor, with its topics and services. Its logic is in `streams.live`."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64
from std_srvs.srv import SetBool, Trigger

from surprise_monitor.detector import timing
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.diagnosis.mechanics import mechanics_of
from surprise_monitor.errors import InputError
from surprise_monitor.monitoring.health import LiveHealth
from surprise_monitor.nodes.monitor.black_box import BlackBoxSettings, BlackBoxShell
from surprise_monitor.nodes.shared.inputs import Inputs, replayed
from surprise_monitor.nodes.shared.shell import Shell
from surprise_monitor.nodes.shared.statuses import health_message, status_message, values_of
from surprise_monitor.streams import live
from surprise_monitor.streams.channel_map import chosen_map
from surprise_monitor.streams.names import as_prefix

QUEUE = 100


@dataclass(frozen=True)
class NodeSettings:
    """What all of a node's robots share. `arrival` is the clock for messages without stamps."""

    map_path: str
    sensitivity: Sensitivity
    latch: bool
    stale_seconds: float
    pause_seconds: float
    replay: bool
    black_box: BlackBoxSettings
    arrival: Callable[[], float]


class RobotMonitor:
    """With no usable model it says why, and tries again when the files change."""

    def __init__(
        self, node: Shell, namespace: str, model_path: str, settings: NodeSettings
    ) -> None:
        self._node, self._settings, self._model_path = node, settings, model_path
        prefix = self._prefix = as_prefix(namespace)
        self._name = node.resolve_topic_name(prefix + node.get_name())
        self._namespace = self._name.rpartition("/")[0] or "/"
        self._surprise = node.create_publisher(Float64, f"{prefix}surprise", QUEUE)
        self._score = node.create_publisher(Float64, f"{prefix}surprise_score", QUEUE)
        self._threshold = node.create_publisher(Float64, f"{prefix}surprise_threshold", 1)
        self._channels = node.create_publisher(JointState, f"{prefix}surprise_channels", QUEUE)
        self._alarm = node.create_publisher(Bool, f"{prefix}alarm", QUEUE)
        self._status = node.create_publisher(DiagnosticStatus, f"{prefix}surprise_status", QUEUE)
        node.create_service(Trigger, f"{prefix}surprise_monitor/reset", self._on_reset)
        node.create_service(SetBool, f"{prefix}surprise_monitor/pause", self._on_pause)
        self._black_box = BlackBoxShell(node, prefix, self._namespace, settings.black_box)
        self._number, self._channels_wanted, self._logged = Float64(), False, ("", 0, "")
        self._live: live.LiveMonitor | None = None
        self._health: LiveHealth | None = None
        self._failure, self._files_tried = "", [math.nan]
        self._start()

    def change_model(self, path: str) -> str:
        """Return why the model cannot be used, in which case the old one goes on."""
        before, self._model_path, self._files_tried = self._model_path, path, []
        self._start()
        self._model_path = before if self._failure else path
        return self._failure

    def _start(self) -> None:
        settings = self._settings
        paths = (Path(self._model_path), Path(settings.map_path))
        files = [path.stat().st_mtime if path.is_file() else 0.0 for path in paths]
        if files == self._files_tried:
            return
        self._files_tried = files
        try:
            if not self._model_path:
                raise InputError("no model: set the parameter `model` to a file made by `train`")
            model = Model.load(self._model_path).at(settings.sensitivity)
            channel_map = chosen_map(settings.map_path, model.channel_map)
            timeouts = settings.stale_seconds, settings.pause_seconds
            monitor = live.LiveMonitor(model, channel_map, self, settings.latch, *timeouts)
            used = monitor.assembler.map
            exclusive = [term.topic for term in used.terms if not term.hold]
            inputs = Inputs(self._node, used.topics, exclusive, self._on_message, self._topic)
            self._black_box.start(model)
        except InputError as error:
            self._failure = str(error)
            return
        if self._live:
            self._inputs.close()
            monitor.tracker.inherit(self._live.tracker)
        self._live, self._failure = monitor, ""
        self._inputs: Inputs = inputs
        mechanics = mechanics_of(model)
        self._health = LiveHealth(model, mechanics) if mechanics else None
        if used.standard:
            inputs.expect_usual_type()

    def _topic(self, name: str) -> str:
        name = replayed(name) if self._settings.replay else name
        return name if name.startswith("/") else self._prefix + name

    def _on_message(self, topic: str, message: Any) -> None:
        assert self._live
        self._live.feed(topic, message, self._settings.arrival())

    def on_score(self, surprise: float, score: float) -> None:
        number = self._number
        if not math.isnan(surprise):  # a guard can ring on a step that has no forecast
            number.data = surprise
            self._surprise.publish(number)
        number.data = score
        self._score.publish(number)
        if self._channels_wanted and self._live:
            model, message = self._live.model, JointState()
            message.header.stamp = self._node.get_clock().now().to_msg()
            message.name = list(model.scored_labels)
            evidence = self._live.tracker.last.assessment.evidence
            message.position = model.detector.blame(evidence).tolist()
            self._channels.publish(message)

    def on_step(self, step: live.FinishedStep) -> None:
        if self._black_box.box:
            self._black_box.box.add(step)
        if self._live and self._health and step[1] != timing.DROPPED:
            self._health.add(self._live.tracker.last, time.monotonic())

    def on_status(self) -> DiagnosticStatus:
        # The alarm goes out first, because the report may wait for a diagnosis.
        self._alarm.publish(Bool(data=self._live.tracker.alarm if self._live else True))
        report = (
            self._live.report()
            if self._live
            else live.Report("invalid", live.LEVEL_ERROR, True, self._failure)
        )
        if self._live and self._black_box.box:
            self._black_box.box.note_status(self._live.tracker.status, report.incident)
        message = f"{report.status}: {report.cause}" if report.cause else report.status
        values = {
            "status": report.status,
            "suspects": ",".join(report.suspects),
            "fault": report.fault,
            "incident": str(report.incident or ""),
        }
        status = status_message(
            self._namespace, self._node.get_name(), report.level, message, values
        )
        self._status.publish(status)
        news = report.status, report.incident, report.fault
        if report.status != "skipped" and news != self._logged:
            self._logged = news
            line = f"{self._namespace}: {message}" if self._prefix else message
            if report.level == live.LEVEL_OK:
                self._node.get_logger().info(line)
            else:
                self._node.get_logger().warning(line)
        return status

    def heartbeat(self, second: bool) -> list[DiagnosticStatus]:
        """On each whole `second`, also return the statuses for /diagnostics."""
        if second and not self._live:
            self._start()
        if self._live:
            scoring = not self._live.tracker.alarm
            self._live.refuse(self._inputs.survey(thorough=second and not scoring))
            self._live.tick()
            self._channels_wanted = self._channels.get_subscription_count() > 0
        status = self.on_status()
        if not second:
            return []
        values, name = values_of(status), self._name.lstrip("/")
        if self._live:
            chosen = asdict(self._settings.sensitivity).items()
            values |= self._live.statistics() | {
                "model": str(Path(self._model_path).absolute()),
                "sensitivity": "".join(f"{k}={v}" for k, v in chosen if v is not None),
            }
            self._threshold.publish(Float64(data=1.0))  # the score's alarm level, for plots
        status = status_message(self._namespace, name, status.level[0], status.message, values)
        statuses = [status]
        if self._health:
            readings = self._health.readings(time.monotonic())
            statuses.append(health_message(self._namespace, f"{name}: health", readings))
        return [*statuses, *self._black_box.each_second(name)]

    def note_clock_jump(self) -> None:
        if self._live:
            self._live.assembler.restart(timing.JUMP)

    def close(self) -> None:
        self._black_box.close()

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
            paused = f"paused for {self._settings.pause_seconds:g} s"
            response.message = paused if request.data else "resumed"
        return response
