"""Keep the steps around each incident, and hand them to a store."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from surprise_monitor.detector import alarm
from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.recordings.capture_store import KINDS, CaptureStore
from surprise_monitor.streams.live import Step

BEFORE_SECONDS, AFTER_SECONDS = 10.0, 5.0
MAX_SECONDS = 120.0  # of each setting; merged incidents start a new file at three times this


@dataclass
class _Capture:
    """It keeps taking steps past `length`, so that the next incident can merge with it."""

    number: int
    kind: str
    steps: list[Step]
    length: int = 0
    saved: int = 0


class BlackBox:
    """`add` only appends. Arrays are built and written on the store's own thread."""

    def __init__(
        self,
        model: Model,
        store: CaptureStore,
        before: float = BEFORE_SECONDS,
        after: float = AFTER_SECONDS,
    ) -> None:
        if not (0 < before <= MAX_SECONDS and 0 <= after <= MAX_SECONDS):
            raise InputError(f"the black box keeps from 0 to {MAX_SECONDS:g} s before and after")
        self._model, self.store = model, store
        self._before, self._after = (math.ceil(seconds / model.dt) for seconds in (before, after))
        self._recent: deque[Step] = deque(maxlen=self._before)
        self._capture: _Capture | None = None
        self._had_anomaly = self._fresh = False
        self._pending: str | None = None
        self._status, self._incident = alarm.WARMING_UP, 0

    def add(self, step: Step) -> None:
        self._recent.append(step)
        self._fresh |= alarm.is_decided(step[-1])
        if capture := self._capture:
            capture.steps.append(step)
            if len(capture.steps) >= capture.length + self._before:
                self.flush()
                self._capture = None
        if self._pending:
            self._trigger(self._pending)

    def note_status(self, status: int, incident: int) -> None:
        """Call on each change, with the number of the incident in progress or 0.

        An incident is saved as soon as its first step is whole.
        """
        if incident not in (0, self._incident):
            self._pending = "anomaly" if self._had_anomaly else "first-anomaly"
            self._had_anomaly = True
        elif status in (alarm.STALE, alarm.INVALID) and status != self._status and self._fresh:
            self._trigger("stale")
        self._status, self._incident = status, incident

    def snapshot(self) -> str | None:
        """Return the file's name, or None if there are no steps to save."""
        return self._trigger("snapshot") if self._recent else None

    def flush(self) -> None:
        """Save what has come since the last save. Call it each second, and at the end."""
        if self._pending and self._recent:  # the step's action never came
            self._trigger(self._pending)
        capture = self._capture
        if capture and capture.saved < min(len(capture.steps), capture.length):
            self._save(capture)

    def _trigger(self, kind: str) -> str:
        kind, self._pending = max(kind, self._pending or kind, key=KINDS.index), None
        capture = self._capture
        if not capture or len(capture.steps) * self._model.dt > 3 * MAX_SECONDS:
            capture = self._capture = _Capture(next(self.store.numbers), kind, list(self._recent))
        capture.kind = max(capture.kind, kind, key=KINDS.index)
        capture.length, self._fresh = len(capture.steps) + self._after, False
        return self._save(capture)

    def _save(self, capture: _Capture) -> str:
        steps = capture.steps[: capture.length]
        capture.saved = len(steps)
        return self.store.put(capture.number, capture.kind, lambda: self._arrays(steps))

    def _arrays(self, steps: list[Step]) -> dict[str, Any]:
        keys = ("times", "step_links", "obs", "actions", "live_score", "live_status")
        columns = dict(zip(keys, map(np.array, zip(*steps, strict=True)), strict=True))
        model = self._model
        names = {"obs_names": model.obs.names or (), "action_names": model.action.names or ()}
        statuses = np.array(alarm.STATUS_NAMES, "S")[columns["live_status"]]
        return columns | names | {"dt": model.dt, "live_status": statuses}
