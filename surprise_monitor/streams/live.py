"""The live monitor without ROS: messages and clock ticks in, scores and a status out."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from surprise_monitor.detector import alarm, timing
from surprise_monitor.detector.alarm import STALE_SECONDS, STALE_STEPS
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis import unscored
from surprise_monitor.diagnosis.finding import Diagnoser, Finding
from surprise_monitor.errors import listing
from surprise_monitor.monitoring.chores import Later, at_once
from surprise_monitor.monitoring.diagnoses import Diagnoses
from surprise_monitor.monitoring.tracker import Tracker
from surprise_monitor.streams.assembler import Assembler
from surprise_monitor.streams.channel_map import ChannelMap
from surprise_monitor.streams.vector import BETWEEN_EPISODES

LEVEL_OK, LEVEL_WARN, LEVEL_ERROR, LEVEL_STALE = range(4)  # of diagnostic_msgs/DiagnosticStatus
PAUSE_SECONDS = 60.0  # a pause that is forgotten must not leave the robot unwatched
# Scores grow with a fault's age as well as its size, so violence is judged by one step's surprise.
VIOLENT_NATS_PER_CHANNEL = 3.0
UNDIAGNOSED = "not yet diagnosed"
LATENCY_STEPS = 250  # of the median: five seconds at the usual rate
BAD_VALUE_SECONDS = 1.0  # it is the cause for as long as it counts toward `stale`
# A finished step's time, link, observation, action, score and status.
FinishedStep = tuple[float, int, np.ndarray, np.ndarray, float, int]


class Report(NamedTuple):
    """In an incident, `suspects` and `fault` are empty until its first diagnosis."""

    status: str
    level: int
    alarm: bool
    cause: str
    suspects: tuple[str, ...] = ()
    fault: str = ""
    incident: int = 0

    @property
    def words(self) -> str:
        return f"{self.status}: {self.cause}" if self.cause else self.status

    def completes(self, earlier: Report) -> bool:
        """Say whether this is the same report, but with the diagnosis that the earlier awaited."""
        return earlier == self._replace(cause=UNDIAGNOSED, suspects=(), fault="")


class Listener(Protocol):
    def on_score(self, surprise: float, score: float) -> None: ...

    def on_step(self, step: FinishedStep) -> None: ...

    def on_status(self) -> None:
        """Called when the status changes, an incident begins, or its finding changes."""

    def on_past_finding(self, incident: int, finding: Finding) -> None:
        """Called when a diagnosis has waited until after its incident."""


@np.errstate(over="ignore")  # the infinity is then reported as a bad value
def _single(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)


class LiveMonitor:
    """Call `feed` for each message, and `tick` on a heartbeat. `clock` must be a steady one.

    Diagnoses are handed to `later`. Robots with one model can share a `diagnoser`.
    """

    def __init__(
        self,
        model: Model,
        channel_map: ChannelMap,
        listener: Listener,
        latch: bool = False,
        stale_seconds: float = STALE_SECONDS,
        pause_seconds: float = PAUSE_SECONDS,
        clock: Callable[[], float] = time.monotonic,
        later: Later = at_once,
        diagnoser: Diagnoser | None = None,
    ) -> None:
        self.model, self._listener, self._clock = model, listener, clock
        self._stale_seconds = max(stale_seconds, STALE_STEPS * model.dt)
        self._pause_seconds = pause_seconds
        self.tracker = Tracker(model, latch, diagnoser)
        self._diagnoses = Diagnoses(self.tracker.incidents, later, self._on_finding)
        self.assembler = Assembler(channel_map, model.dt, self, model.obs, model.action)
        self._absent_obs = np.full(model.obs.width, np.nan, np.float32)
        self._absent_action = np.full(model.action.width, np.nan, np.float32)
        self._now = self._stepped = clock()
        self._heard = dict.fromkeys(self.assembler.topics, -math.inf)
        self._pause_ends: float | None = None
        self._refusal, self._violent = "", False
        violence = VIOLENT_NATS_PER_CHANNEL * len(model.scored)
        self._violent_surprise = model.threshold.median_surprise + violence
        self._announced = self._state
        self._last_action: np.ndarray | None = None
        self._score = math.nan
        self._observed, self._status = (0.0, 1, self._absent_obs), alarm.WARMING_UP
        self._bad_value = (-math.inf, "")
        self._latencies: deque[float] = deque(maxlen=LATENCY_STEPS)
        self.steps = self.scored = self.bad_values = 0

    def feed(self, topic: str, message: Any, received: float) -> None:
        """`received` is on the robot's clock, and stands in for a missing stamp."""
        self._now = self._heard[topic] = self._clock()
        self.assembler.feed(topic, message, received)

    def observe(self, time: float, link: int, obs: np.ndarray | None) -> None:
        tracker = self.tracker
        self._observed = time, link, self._absent_obs if obs is None else _single(obs)
        step = tracker.observe(self._observed[2], link)
        self._status, self._score = step.status, step.score
        violent = self._violent or step.guard > 0 or step.surprise >= self._violent_surprise
        self._violent = violent and tracker.ringing
        if not math.isnan(step.score):
            self._listener.on_score(step.surprise, step.score)
        if step.scored:
            self.scored += 1
            self._latencies.append(self._clock() - self._now)
        elif link != timing.DROPPED:
            self._note_bad_values(obs)
        if link != timing.DROPPED:
            self.steps += 1
            self._stepped = self._now
        self._diagnoses.ask_if_due()
        self._announce()

    def act(self, action: np.ndarray | None) -> None:
        self._last_action = action
        action = self._absent_action if action is None else _single(action)
        self.tracker.act(action)
        self._listener.on_step((*self._observed, action, self._score, self._status))

    def tick(self) -> None:
        """Notice silence, and a pause that has run out."""
        self._now = self._clock()
        if self._pause_ends is not None and self._now >= self._pause_ends:
            self._pause_ends = None
        state = self.tracker
        if self._pause_ends is not None:
            self.assembler.override = timing.PAUSED
            state.interrupt(alarm.PAUSED)
        elif self._refusal or self.assembler.refusal:
            self.assembler.override = timing.INVALID
            state.interrupt(alarm.INVALID)
        else:
            self.assembler.override = None
            if self._now - self._stepped > self._stale_seconds:
                state.interrupt(alarm.STALE)
        self._announce()

    def pause(self, paused: bool) -> None:
        self._pause_ends = self._clock() + self._pause_seconds if paused else None
        self.tick()

    def reset(self) -> None:
        """Release the latch and clear the evidence. A fault that persists rings again."""
        self.tracker.unlatch()
        self.assembler.restart(timing.RESET)

    def inherit(self, other: LiveMonitor) -> None:
        """Take over from another model's monitor, whose latched anomaly must not be lost."""
        self.tracker.inherit(other.tracker)
        self._diagnoses.ask_if_due()

    def refuse(self, reason: str) -> None:
        """Stop scoring for a reason that only the node can see, until it is given as ""."""
        self._refusal = reason

    def report(self) -> Report:
        tracker = self.tracker
        name = alarm.STATUS_NAMES[tracker.status]
        if tracker.status == alarm.OK:
            return Report(name, LEVEL_OK, tracker.alarm, "")
        if tracker.status == alarm.CHANGED:
            return Report(name, LEVEL_WARN, tracker.alarm, tracker.what_changed())
        level = {alarm.STALE: LEVEL_STALE, alarm.INVALID: LEVEL_ERROR}.get(
            tracker.status, LEVEL_WARN
        )
        if not tracker.ringing:
            return Report(name, level, tracker.alarm, self._cause())
        level = max(level, LEVEL_ERROR if self._violent else LEVEL_WARN)
        found = self._diagnoses.finding or Finding(fault="", cause=UNDIAGNOSED)
        cause = found.words if tracker.status == alarm.ANOMALY else self._cause()
        number = tracker.incidents.count
        return Report(name, level, tracker.alarm, cause, found.channels, found.fault, number)

    def statistics(self) -> dict[str, str]:
        assembler, clock = self.assembler, self.assembler.clock
        latency = np.median(self._latencies) if self._latencies else math.nan
        flowing = self._now - self._stepped <= self._stale_seconds
        return {
            "rate": f"{clock.rate if flowing else 0:.1f}",
            "expected_rate": f"{1 / self.model.dt:.4g}",
            "steps": str(self.steps),
            "scored": str(self.scored),
            "gaps": str(clock.gaps),
            "dropped": str(assembler.dropped),
            "clock_jumps": str(clock.jumps),
            "wild_stamps": str(assembler.wild_stamps),
            "non_finite": str(self.bad_values),
            "latency_ms": f"{1000 * latency:.3f}",
        }

    @property
    def _state(self) -> tuple[int, bool, bool, int]:
        tracker = self.tracker
        return tracker.status, tracker.alarm, self._violent, tracker.incidents.count

    def _announce(self) -> None:
        if self._state != self._announced:
            self._announced = self._state
            self._listener.on_status()

    def _on_finding(self, incident: int, finding: Finding) -> None:
        if self.tracker.ringing and incident == self.tracker.incidents.count:
            self._announced = self._state
            self._listener.on_status()
        else:
            self._listener.on_past_finding(incident, finding)

    def _note_bad_values(self, obs: np.ndarray | None) -> None:
        # What never came has its own cause, so it stands in here as something harmless.
        arrays, action = self.model.arrays, self._last_action
        parts = (
            arrays["obs_mean"] if obs is None else obs,
            arrays["action_mean"] if action is None else action,
        )
        if cause := unscored.bad_values(self.model, _single(np.concatenate(parts))):
            self.bad_values += 1
            self._bad_value = self._now, cause

    def _cause(self) -> str:
        status, assembler = self.tracker.status, self.assembler
        if status == alarm.PAUSED:
            if self._pause_ends is not None:
                return f"by request, for another {self._pause_ends - self._now:.0f} s"
            if assembler.mode and assembler.mode.lower() not in assembler.map.monitored_modes:
                return f"mode {assembler.mode} is not monitored"
            if assembler.obs.episode == BETWEEN_EPISODES:
                return "the robot is standing up, or waiting for its policy"
            if self.steps and (mode := self.tracker.last.mode).paused:
                return unscored.OF_MODES.get(mode.code, unscored.NEW_GAINS)
            return "resuming"
        if status == alarm.INVALID:
            problem = self._refusal or assembler.refusal or assembler.problem
            return problem or "recovering from invalid input"
        held = {term.topic for term in assembler.map.terms if term.hold}
        quiet = [
            topic
            for topic, heard in self._heard.items()
            if self._now - heard > self._stale_seconds and topic not in held
        ]
        if quiet:
            return f"no messages on {listing(quiet)}"
        if self._now - self._stepped > self._stale_seconds or self._observed[1] == timing.DROPPED:
            return "every message is late or repeated: the stamps do not advance"
        if self._now - self._bad_value[0] < BAD_VALUE_SECONDS:
            return self._bad_value[1]
        if assembler.missing:
            return f"no message on {listing(assembler.missing)} for this step"
        if status == alarm.STALE:
            share = alarm.MIN_SCORED_SHARE
            return f"under {share:.0%} of the last second's steps were scored, because of gaps"
        return unscored.NOTHING_BEFORE
