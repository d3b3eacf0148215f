"""What the dashboard has heard of one robot. Each `now` is on a steady clock."""

from __future__ import annotations

import itertools
import math
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from surprise_monitor.pages.dashboard.history import ScoreHistory
from surprise_monitor.pages.dashboard.readings import parse_readings

QUIET_SECONDS = 1.5  # outlasts a heartbeat of 1 Hz, and leaves 0.5 s to show it within 2 s
DIAGNOSTICS_SECONDS = 3.0  # they come once a second, and one may be lost
MOST_INCIDENTS, LONGEST_TEXT = 200, 1000  # these keep the memory flat
_MOST_DIGITS = 9  # of an incident's number
HIGHEST_SCORE = 1e6  # JSON has no infinity
_NOT_SCORING = {
    "warming_up": "the monitor is starting",
    "skipped": "the last step was not scored",
    "stale": "the robot's data is missing",
    "invalid": "the monitor cannot use its input",
    "paused": "paused, with the alarm on",
}
# From the time, so that a page left open over a restart takes no new incident for an old one.
_serials = itertools.count(time.time_ns() // 1000)


class Origin(NamedTuple):
    """Where a monitor keeps its captures, and how it scores them."""

    model: str = ""
    sensitivity: str = ""
    folder: str = ""
    run: str = ""


@dataclass
class LiveIncident:
    """`number` is the monitor's, which starts again with each run. `time` is a Unix time."""

    serial: int
    number: int
    time: float
    began: float
    last_heard: float
    origin: Origin | None
    cause: str = ""
    peak: float = 0.0


class WatchedRobot:
    def __init__(self, name: str) -> None:
        self.name, self.heard = name, -math.inf
        self.status, self.cause, self.alarm = "warming_up", "", False
        self.incidents: deque[LiveIncident] = deque(maxlen=MOST_INCIDENTS)
        self.open: LiveIncident | None = None
        self._count, self._history = 0, ScoreHistory()
        self._in_doubt = False  # whether the open incident's number may now be another run's
        self._origin, self._origin_heard, self._black_box_problem = Origin(), -math.inf, ""
        self._health: Mapping[str, str] = {}
        self._health_message, self._health_heard = "", -math.inf

    def note_status(
        self, message: str, values: Mapping[str, str], now: float, is_current: bool = True
    ) -> None:
        """A status that waited in a queue counts for the incidents, but is no sign of life."""
        status = values.get("status", "")[:LONGEST_TEXT]
        unbroken = self.is_heard(now)
        if self.open and self.open.origin and not unbroken:
            self._in_doubt = True
        # A skipped step leaves all as before, unless we do not know how that was.
        if status != "skipped" or not unbroken:
            self.status, self.cause = status, message.partition(": ")[2][:LONGEST_TEXT]
            self._follow_incident(values.get("incident", "")[:_MOST_DIGITS], now)
        if is_current:
            self.heard = now
            self._history.add_state(self.status, now, unbroken)

    def _follow_incident(self, text: str, now: float) -> None:
        number = int(text) if text.isdecimal() else 0
        if not number:
            self.open = None
            return
        if not (self.open and self.open.number == number):
            origin = self._origin if now - self._origin_heard < DIAGNOSTICS_SECONDS else None
            self.open = LiveIncident(next(_serials), number, time.time(), now, now, origin)
            self.open.peak = self._history.latest_peak(now)  # a score comes before its status
            self.incidents.append(self.open)
            self._count, self._in_doubt = self._count + 1, False
        if self._in_doubt:
            return
        self.open.last_heard = now
        if self.status == "anomaly":
            self.open.cause = self.cause

    def note_score(self, score: float, now: float) -> None:
        if math.isnan(score):
            return
        score = round(min(max(score, 0), HIGHEST_SCORE), 3)
        self._history.add_score(score, now)
        if self.open and self.is_heard(now) and not self._in_doubt:
            self.open.peak = max(self.open.peak, score)

    def note_origin(self, origin: Origin, black_box_problem: str, now: float) -> None:
        self._origin, self._origin_heard, self._in_doubt = origin, now, False
        self._black_box_problem = black_box_problem[:LONGEST_TEXT]
        # What was heard before an incident began may be of the monitor's last run.
        for incident in reversed(self.incidents):
            if now - incident.began > QUIET_SECONDS:
                break
            incident.origin = origin
        if self.open and not self.open.origin:
            self.open.origin = origin
        if self.open and self.open.origin and self.open.origin.run != origin.run:
            self.open = None

    def note_health(self, message: str, values: Mapping[str, str], now: float) -> None:
        self._health, self._health_heard = values, now
        self._health_message = message[:LONGEST_TEXT]

    def is_heard(self, now: float) -> bool:
        return now - self.heard < QUIET_SECONDS

    def condition(self, now: float) -> tuple[str, str]:
        """Return ok, changed, anomaly, paused or blind, and the cause in words."""
        if self.heard == -math.inf:
            return "blind", "nothing heard from its monitor yet"
        if not self.is_heard(now):
            return "blind", "its monitor has gone quiet"
        if self.status in ("ok", "changed", "anomaly"):
            return self.status, self.cause
        if self.status == "paused" and not self.alarm:
            return "paused", self.cause
        what = _NOT_SCORING.get(self.status, f"unknown status {self.status!r}")
        return "blind", f"{what}: {self.cause}" if self.cause else what

    def summary(self, now: float) -> dict[str, Any]:
        """`good_for` is the seconds until this must no longer be believed."""
        state, cause = self.condition(now)
        return {
            "name": self.name,
            "state": state,
            "cause": cause,
            "good_for": round(max(self.heard + QUIET_SECONDS - now, 0), 3),
            "incidents": self._count,
            "latest": self._described(self.incidents[-1], now) if self.incidents else None,
        }

    def details(self, now: float) -> dict[str, Any]:
        fresh = now - self._health_heard < DIAGNOSTICS_SECONDS
        readings = parse_readings(self._health) if fresh else []
        return {
            "chart": self._history.chart(now, self.is_heard(now)),
            "readings": [reading._asdict() for reading in readings],
            "health": self._health_message if fresh else "",
            "black_box_problem": self._black_box_problem,
            "incidents": [self._described(incident, now) for incident in self.incidents],
        }

    def _described(self, incident: LiveIncident, now: float) -> dict[str, Any]:
        return {
            "serial": str(incident.serial),
            "number": incident.number,
            "time": incident.time,
            "ago": round(now - incident.began, 1),
            "seconds": round(incident.last_heard - incident.began, 1),
            "open": incident is self.open,
            "cause": incident.cause,
            "peak": incident.peak,
        }
