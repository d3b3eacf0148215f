"""Keep the steps around each incident's start and each anomaly's end, and hand them to a store."""

from __future__ import annotations

import math
import struct
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from surprise_monitor.black_box.store import KINDS, CaptureStore
from surprise_monitor.detector import alarm
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.timing import steps_in
from surprise_monitor.errors import InputError
from surprise_monitor.streams.live import FinishedStep

BEFORE_SECONDS, AFTER_SECONDS = 10.0, 5.0  # enough for `report` to settle, and for a fall to end
MAX_SECONDS = 120.0  # of each setting, since the steps are kept in memory
LONGEST_SECONDS = 3 * MAX_SECONDS  # merged incidents then start a new file, as each is rewritten
MOST_OF_THE_STORE = 0.25  # or at this share of the disk limit, so that the next one still fits
_BYTES_BESIDE_CHANNELS = 48  # of a step in a file: its time, link, score, status and incident
# A step is kept as bytes: these numbers, and then its observation and action. Thousands of small
# arrays would take the writer so long to gather that the steps would wait for it.
_NUMBERS = {
    "times": "d",
    "step_links": "q",
    "live_score": "d",
    "live_status": "q",
    "live_incident": "q",
}
_PACKED = struct.Struct("=" + "".join(_NUMBERS.values()))


@dataclass
class _Capture:
    """It takes steps past `length`, until `closes`, so that the next incident can merge with it."""

    number: int
    kind: str
    steps: list[bytes]
    length: int = 0
    closes: int = 0
    saved: int = 0


class BlackBox:
    """`add` only appends. Arrays are built and written on the store's own thread.

    A latch holds the status at `anomaly` after the robot has recovered. So the box also follows the
    score, and takes a fault to show from when it rings until an unlatched alarm would let go.
    """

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
        self._release = steps_in(alarm.RELEASE_SECONDS, model.dt)
        step_bytes = 4 * (model.obs.width + model.action.width) + _BYTES_BESIDE_CHANNELS
        longest = min(LONGEST_SECONDS / model.dt, MOST_OF_THE_STORE * store.limit / step_bytes)
        self._longest = max(longest, 2 * self._before + self._after)
        channels = [("obs", "f", (model.obs.width,)), ("actions", "f", (model.action.width,))]
        self._layout = np.dtype([*_NUMBERS.items(), *channels])
        self._recent: deque[bytes] = deque(maxlen=self._before)
        self._capture: _Capture | None = None
        self._had_anomaly = self._fresh = self._showing = self._stepped = False
        self._pending: str | None = None
        self._status, self._incident = alarm.WARMING_UP, 0
        self._low_steps = self._ending_number = 0

    def add(self, step: FinishedStep) -> None:
        time, link, obs, action, score, status = step
        row = (
            _PACKED.pack(time, link, score, status, self._incident)
            + obs.tobytes()
            + action.tobytes()
        )
        self._recent.append(row)
        self._stepped = True
        self._fresh |= alarm.is_decided(status)
        if capture := self._capture:
            capture.steps.append(row)
            if len(capture.steps) >= capture.closes:
                self._save_news()
                self._capture = None
        if status == alarm.ANOMALY:
            self._follow_score(score)
        if self._pending:
            self._trigger(self._pending)

    def note_status(self, status: int, incident: int) -> None:
        """Call on each change, with the number of the incident in progress or 0.

        An incident is saved as soon as its first step is whole.
        """
        blind = status in (alarm.STALE, alarm.INVALID)
        if incident not in (0, self._incident):
            self._await_step("anomaly" if self._had_anomaly else "first-anomaly")
            self._had_anomaly = True
        elif self._incident and not incident:
            self._await_step("anomaly")
            self._showing = False
        elif self._showing and (blind or status == alarm.PAUSED):
            self._trigger("anomaly")  # the robot was stopped, so this may be the end
            self._showing = False
        elif blind and status != self._status and self._fresh:
            self._trigger("stale")
        self._status, self._incident = status, incident

    def snapshot(self) -> str | None:
        """Return the file's name, or None if there are no steps to save."""
        return self._trigger("snapshot") if self._recent else None

    def flush(self) -> None:
        """Save what has come since the last save. Call it each second, and at the end.

        While a fault shows, any second may be the last before the power is cut. Its latest steps
        are then kept in one file, which becomes the capture of its end.
        """
        if self._pending and self._recent:  # the step's action never came
            self._trigger(self._pending)
        if self._showing and self._capture:
            self._capture.length = max(self._capture.length, len(self._capture.steps))
        elif self._showing and self._stepped:
            self._ending_number = self._ending_number or next(self.store.numbers)
            self._put(self._ending_number, "anomaly", list(self._recent))
        self._stepped = False
        self._save_news()
        self.store.retry()

    def _follow_score(self, score: float) -> None:
        if score >= alarm.RELEASE_LEVEL:
            self._low_steps = 0
        elif not math.isnan(score):
            self._low_steps += 1
        showing = self._low_steps < self._release if self._showing else score >= 1
        if showing != self._showing:
            self._showing = showing
            self._await_step("anomaly")

    def _await_step(self, kind: str) -> None:
        self._pending = max(kind, self._pending or kind, key=KINDS.index)

    def _trigger(self, kind: str) -> str:
        kind, self._pending = max(kind, self._pending or kind, key=KINDS.index), None
        capture = self._capture
        if not capture or len(capture.steps) > self._longest:
            self._save_news()
            if self._ending_number:
                kind = max(kind, "anomaly", key=KINDS.index)
            number, self._ending_number = self._ending_number or next(self.store.numbers), 0
            capture = self._capture = _Capture(number, kind, list(self._recent))
        capture.kind = max(capture.kind, kind, key=KINDS.index)
        capture.length, self._fresh = len(capture.steps) + self._after, False
        capture.closes = capture.length + self._before
        return self._save(capture)

    def _save_news(self) -> None:
        capture = self._capture
        if capture and capture.saved < min(len(capture.steps), capture.length):
            self._save(capture)

    def _save(self, capture: _Capture) -> str:
        steps = capture.steps[: capture.length]
        capture.saved = len(steps)
        return self._put(capture.number, capture.kind, steps)

    def _put(self, number: int, kind: str, steps: list[bytes]) -> str:
        return self.store.put(number, kind, lambda: self._arrays(steps))

    def _arrays(self, steps: list[bytes]) -> dict[str, Any]:
        table = np.frombuffer(b"".join(steps), self._layout)
        columns = {key: table[key].copy() for key in (*_NUMBERS, "obs", "actions")}
        model = self._model
        names = {"obs_names": model.obs.names or (), "action_names": model.action.names or ()}
        statuses = np.array(alarm.STATUS_NAMES, "S")[columns["live_status"]]
        arrays = columns | names | {"dt": model.dt, "live_status": statuses}
        return {key: np.asarray(value) for key, value in arrays.items()}
