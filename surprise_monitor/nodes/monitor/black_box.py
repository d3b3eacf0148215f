"""The black box's parameters, service and diagnostics."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus
from std_srvs.srv import Trigger

from surprise_monitor.black_box.box import AFTER_SECONDS, BEFORE_SECONDS, BlackBox
from surprise_monitor.black_box.store import MEGABYTES, CaptureStore
from surprise_monitor.detector.model import Model
from surprise_monitor.monitoring.chores import Later
from surprise_monitor.nodes.shared.shell import Shell
from surprise_monitor.nodes.shared.statuses import status_message
from surprise_monitor.streams.live import LEVEL_ERROR, LEVEL_OK


class BlackBoxSettings(NamedTuple):
    """`folder` gains the robot's namespace, unless it was chosen for a single robot."""

    wanted: bool
    folder: str
    megabytes: float
    before: float
    after: float

    @classmethod
    def of(cls, node: Shell) -> BlackBoxSettings:
        return cls(
            node.setting("black_box", True),
            node.setting("black_box_dir", ""),
            node.setting("black_box_megabytes", MEGABYTES),
            node.setting("black_box_before", BEFORE_SECONDS),
            node.setting("black_box_after", AFTER_SECONDS),
        )


class BlackBoxShell:
    def __init__(
        self, node: Shell, prefix: str, namespace: str, settings: BlackBoxSettings, later: Later
    ) -> None:
        self._node, self._namespace, self._wanted = node, namespace, settings.wanted
        folder = Path(
            settings.folder or Path(os.getenv("ROS_HOME") or "~/.ros", "surprise_monitor")
        )
        if prefix or not settings.folder:
            folder /= namespace.lstrip("/")
        self._store = CaptureStore(folder.expanduser().absolute(), settings.megabytes, later)
        self._spans = settings.before, settings.after
        self.box: BlackBox | None = None
        self._logged = ""
        node.create_service(Trigger, f"{prefix}surprise_monitor/snapshot", self._on_snapshot)

    def start(self, model: Model) -> None:
        if self.box:
            self.box.flush()
        self.box = BlackBox(model, self._store, *self._spans) if self._wanted else None

    def each_second(self, monitor_name: str) -> list[DiagnosticStatus]:
        if not self.box:
            return []
        self.box.flush()
        store = self._store
        text = store.problem or (f"saved {store.last}" if store.last else "nothing saved yet")
        if text != self._logged and (store.problem or store.last):
            self._logged = text
            self._node.get_logger().info(f"black box: {text}")
        level = LEVEL_ERROR if store.problem else LEVEL_OK
        values = {"folder": str(store.folder), "run": store.run}
        return [status_message(self._namespace, f"{monitor_name}: black box", level, text, values)]

    def close(self) -> None:
        if self.box:
            self.box.flush()
        self._store.wait()

    def _on_snapshot(self, _: Any, response: Any) -> Any:
        path = self.box.snapshot() if self.box else None
        why = self._store.problem or ("no steps yet" if self._wanted else "black_box is off")
        response.success = bool(path) and not self._store.problem
        response.message = path if response.success else why
        return response
