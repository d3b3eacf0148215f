"""Every robot that the dashboard shows. One thread tells it the news, and another asks."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from surprise_monitor.errors import InputError
from surprise_monitor.pages.dashboard.robot import QUIET_SECONDS, LiveIncident, Origin, WatchedRobot

MOST_ROBOTS = 256  # bounds the subscriptions, whatever appears on the network
TICK_SECONDS = 0.1  # well under STALL_SECONDS
# After the process was held up this long, its queues hold statuses that only look new.
STALL_SECONDS, DRAIN_SECONDS = 1.0, 0.3


class Diagnostic(NamedTuple):
    """One status of /diagnostics. `robot` is its hardware_id."""

    robot: str
    name: str
    level: int
    message: str
    values: Mapping[str, str]


class Board:
    """Call `tick` every TICK_SECONDS, on the thread that calls the `note` methods.

    Attributes:
        version: Grows with each change that a viewer should see at once.
        on_news: Called after such a change, on the thread that made it.
    """

    def __init__(
        self, expected: Iterable[str] = (), clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._robots = {name: WatchedRobot(name) for name in expected}
        self._expected, self._clock, self._lock = set(self._robots), clock, threading.Lock()
        self._ticked, self._drained = clock(), -math.inf
        self.version = 0
        self.on_news: Callable[[], None] = lambda: None

    def tick(self) -> None:
        now = self._clock()
        if now - self._ticked > STALL_SECONDS:
            self._drained = now + DRAIN_SECONDS
        self._ticked = now

    def note_status(self, name: str, message: str, values: Mapping[str, str]) -> None:
        with self._lock:
            now = self._clock()
            robot = self._robots.get(name) or self._robots.setdefault(name, WatchedRobot(name))
            before = robot.condition(now), robot.open
            robot.note_status(message, values, now, self._is_current(now))
            changed = before != (robot.condition(now), robot.open)
        if changed:
            self._announce()

    def note_alarm(self, name: str, alarm: bool) -> None:
        if robot := self._robots.get(name):
            robot.alarm = alarm

    def note_score(self, name: str, score: float) -> None:
        with self._lock:
            now = self._clock()
            if (robot := self._robots.get(name)) and self._is_current(now):
                robot.note_score(score, now)

    def note_diagnostics(self, statuses: Iterable[Diagnostic]) -> None:
        """Take one message's statuses. Those of other nodes are passed over."""
        named = {status.name: status for status in statuses}
        with self._lock:
            now = self._clock()
            for name, monitor in named.items():
                robot = self._robots.get(monitor.robot)
                if not (robot and {"status", "suspects"} <= monitor.values.keys()):
                    continue
                box, health = (named.get(f"{name}: {part}") for part in ("black box", "health"))
                values = {**monitor.values, **(box.values if box else {})}
                origin = Origin(*(values.get(key, "") for key in Origin._fields))
                robot.note_origin(origin, box.message if box and box.level else "", now)
                if health:
                    robot.note_health(health.message, health.values, now)

    def overview(self) -> dict[str, Any]:
        with self._lock:
            now = self._clock()
            robots = [
                robot.summary(now) | {"expected": name in self._expected}
                for name, robot in sorted(self._robots.items())
            ]
            return {"version": self.version, "quiet_seconds": QUIET_SECONDS, "robots": robots}

    def details(self, name: str) -> dict[str, Any]:
        with self._lock:
            return self._robot(name).details(self._clock())

    def incident(self, name: str, serial: str) -> LiveIncident:
        with self._lock:
            for incident in self._robot(name).incidents:
                if str(incident.serial) == serial:
                    return incident
        raise InputError("the dashboard no longer holds this incident")

    def check_heard(self, name: str) -> None:
        """A request to a monitor that is held up would take effect at some later time."""
        with self._lock:
            if not self._robot(name).is_heard(self._clock()):
                raise InputError("the monitor is not heard, so nothing was sent to it")

    def check_latest(self, name: str, serial: str) -> None:
        """Nobody should release an incident that they have not seen."""
        with self._lock:
            incidents = self._robot(name).incidents
            if incidents and str(incidents[-1].serial) != serial:
                raise InputError("a new incident has begun since you were asked; look at it first")

    def forget(self, name: str) -> None:
        """Drop a robot that was switched off. It comes back when it is heard again."""
        with self._lock:
            if self._robot(name).is_heard(self._clock()) or name in self._expected:
                raise InputError("only a silent robot that `robots` does not name can be removed")
            del self._robots[name]
        self._announce()

    def _robot(self, name: str) -> WatchedRobot:
        if name not in self._robots:
            raise InputError(f"no robot is named {name!r}")
        return self._robots[name]

    def _is_current(self, now: float) -> bool:
        return now - self._ticked <= STALL_SECONDS and now >= self._drained

    def _announce(self) -> None:
        self.version += 1
        self.on_news()
