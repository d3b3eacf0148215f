"""One robot's monitor, with its topics and services. Its logic is in `streams.live`."""

from __future__ import annotations

import math
import struct
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64
from std_srvs.srv import SetBool, Trigger

from surprise_monitor.detector import timing
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.diagnosis.finding import Diagnoser, Finding
from surprise_monitor.diagnosis.health.readings import HealthReading
from surprise_monitor.diagnosis.mechanics import mechanics_of
from surprise_monitor.errors import InputError
from surprise_monitor.monitoring.chores import Later
from surprise_monitor.monitoring.health import LiveHealth
from surprise_monitor.nodes.monitor.black_box import BlackBoxSettings, BlackBoxShell
from surprise_monitor.nodes.monitor.status import QUEUE, StatusShell
from surprise_monitor.nodes.shared.inputs import Inputs, replayed
from surprise_monitor.nodes.shared.joint_states import LITTLE_ENDIAN_CDR
from surprise_monitor.nodes.shared.shell import Shell
from surprise_monitor.nodes.shared.statuses import health_message, status_message, values_of
from surprise_monitor.streams import live
from surprise_monitor.streams.channel_map import chosen_map
from surprise_monitor.streams.names import as_prefix

MODELS_SHARED = 8  # a fleet has few kinds of robot


class Lines(NamedTuple):
    """Where each kind of chore waits."""

    statuses: Later
    diagnoses: Later
    captures: Later
    health: Later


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
    lines: Lines


def _serialised(number: float) -> bytes:
    """Return a Float64 as bytes, which rclpy sends in half the time."""
    return LITTLE_ENDIAN_CDR + struct.pack("<2xd", number)


@lru_cache(MODELS_SHARED)
def _shared(path: str, modified: float, sensitivity: Sensitivity) -> Diagnoser:
    """Load a model once for all its robots, whose steps then find it in the processor's cache."""
    diagnoser = Diagnoser(Model.load(path).at(sensitivity))
    diagnoser.prepare()
    return diagnoser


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
        self._status = StatusShell(node, prefix, self._namespace, settings.lines.statuses)
        node.create_service(Trigger, f"{prefix}surprise_monitor/reset", self._on_reset)
        node.create_service(SetBool, f"{prefix}surprise_monitor/pause", self._on_pause)
        self._black_box = BlackBoxShell(
            node, prefix, self._namespace, settings.black_box, settings.lines.captures
        )
        self._channels_wanted = False
        self._live: live.LiveMonitor | None = None
        self._health: LiveHealth | None = None
        self._health_told: tuple[list[HealthReading], DiagnosticStatus] | None = None
        self.diagnostics: list[DiagnosticStatus] = []
        self._failure, self._files_tried = "", [math.nan]
        self._start()

    def change_model(self, path: str) -> str:
        """Return why the model cannot be used, in which case the old one goes on."""
        before, self._model_path, self._files_tried = self._model_path, path, []
        _shared.cache_clear()  # a copy may have kept the old file's time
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
            diagnoser = _shared(self._model_path, files[0], settings.sensitivity)
            model = diagnoser.model
            channel_map = chosen_map(settings.map_path, model.channel_map)
            timeouts = settings.stale_seconds, settings.pause_seconds
            monitor = live.LiveMonitor(
                model,
                channel_map,
                self,
                settings.latch,
                *timeouts,
                later=settings.lines.diagnoses,
                diagnoser=diagnoser,
            )
            used = monitor.assembler.map
            exclusive = [term.topic for term in used.terms if not term.hold]
            inputs = Inputs(self._node, used.topics, exclusive, self._on_message, self._topic)
            self._black_box.start(model)
        except InputError as error:
            self._failure = str(error)
            return
        if self._live:
            self._inputs.close()
            monitor.inherit(self._live)
        self._live, self._failure = monitor, ""
        self._inputs: Inputs = inputs
        mechanics = mechanics_of(model)
        self._health = LiveHealth(model, mechanics, settings.lines.health) if mechanics else None
        if used.standard:
            inputs.expect_usual_type()

    def _topic(self, name: str) -> str:
        name = replayed(name) if self._settings.replay else name
        return name if name.startswith("/") else self._prefix + name

    def _on_message(self, topic: str, message: Any) -> None:
        assert self._live
        self._live.feed(topic, message, self._settings.arrival())

    def on_score(self, surprise: float, score: float) -> None:
        if not math.isnan(surprise):  # a guard can ring on a step that has no forecast
            self._surprise.publish(_serialised(surprise))
        self._score.publish(_serialised(score))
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

    def on_status(self) -> None:
        self._status.announce(self._report())

    def on_past_finding(self, incident: int, finding: Finding) -> None:
        self._status.warn(f"incident {incident}, now over: {finding.words}")

    def _report(self) -> live.Report:
        """Return the report as of now, and keep the black box up with it."""
        if not self._live:
            return live.Report("invalid", live.LEVEL_ERROR, True, self._failure)
        report = self._live.report()
        if self._black_box.box:
            self._black_box.box.note_status(self._live.tracker.status, report.incident)
        return report

    def heartbeat(self) -> None:
        if self._live:
            self._live.refuse(self._inputs.survey(thorough=False))
            self._live.tick()
            self._channels_wanted = self._channels.get_subscription_count() > 0
        self._status.beat(self._report())

    def each_second(self) -> None:
        """A heartbeat that also looks for a model or another publisher, and sets `diagnostics`."""
        if not self._live:
            self._start()
        if self._live and self._live.tracker.alarm:
            self._live.refuse(self._inputs.survey(thorough=True))
        self.heartbeat()
        self.diagnostics = self._diagnostics()

    def _diagnostics(self) -> list[DiagnosticStatus]:
        status, name = self._status.message, self._name.lstrip("/")
        values = values_of(status)
        if self._live:
            chosen = asdict(self._settings.sensitivity).items()
            values |= self._live.statistics() | {
                "model": str(Path(self._model_path).absolute()),
                "sensitivity": "".join(f"{k}={v}" for k, v in chosen if v is not None),
            }
            self._threshold.publish(_serialised(1.0))  # the score's alarm level, for plots
        statuses = [status_message(self._namespace, name, status.level[0], status.message, values)]
        if self._health:
            statuses.append(self._health_status(self._health.readings(time.monotonic()), name))
        return [*statuses, *self._black_box.each_second(name)]

    def _health_status(self, readings: list[HealthReading], name: str) -> DiagnosticStatus:
        """It has dozens of values, so it is built only for new readings."""
        if not self._health_told or self._health_told[0] != readings:
            message = health_message(self._namespace, f"{name}: health", readings)
            self._health_told = readings, message
        return self._health_told[1]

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
