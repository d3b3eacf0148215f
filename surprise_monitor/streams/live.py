"""The live monitor without ROS: messages and clock ticks in, scores and a status out."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from surprise_monitor.detector import alarm, timing
from surprise_monitor.detector.diagnosis import UNKNOWN
from surprise_monitor.detector.kernel import MAX_SQUARED_DEVIATION
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.tracker import Tracker
from surprise_monitor.errors import listing
from surprise_monitor.streams.assembler import Assembler
from surprise_monitor.streams.channel_map import ChannelMap

OK, WARN, ERROR, STALE = range(4)  # the levels of diagnostic_msgs/DiagnosticStatus
STALE_SECONDS = 0.5
PAUSE_SECONDS = 60.0
# Scores grow with a fault's age as well as its size, so violence is judged by one step's surprise.
VIOLENT_NATS_PER_CHANNEL = 3.0
# A finished step's time, link, observation, action, score and status.
Step = tuple[float, int, np.ndarray, np.ndarray, float, int]


class Report(NamedTuple):
    status: str
    level: int
    alarm: bool
    cause: str
    suspects: tuple[str, ...] = ()
    fault: str = ""


class Listener(Protocol):
    def on_score(self, surprise: float, score: float) -> None: ...

    def on_step(self, step: Step) -> None: ...

    def on_status(self) -> None:
        """Called when the status changes."""


def _single(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # the infinity is then reported as a bad value
        return values.astype(np.float32)


class LiveMonitor:
    """Call `feed` for each message, and `tick` on a heartbeat. `clock` must be a steady one."""

    def __init__(
        self,
        model: Model,
        channel_map: ChannelMap,
        listener: Listener,
        latch: bool = False,
        stale_seconds: float = STALE_SECONDS,
        pause_seconds: float = PAUSE_SECONDS,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.model, self._listener, self._clock = model, listener, clock
        self._stale_seconds, self._pause_seconds = max(stale_seconds, 3 * model.dt), pause_seconds
        self.tracker = Tracker(model, latch)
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
        self._observed, self._status = (0.0, 1, self._absent_obs), alarm.WARMING_UP
        self._bad_value = (-math.inf, "")
        self._latencies: deque[float] = deque(maxlen=250)
        self.steps = self.scored = self.bad_values = 0

    def feed(self, topic: str, message: Any, received: float) -> None:
        """`received` is on the robot's clock, and stands in for a missing stamp."""
        self._now = self._heard[topic] = self._clock()
        self.assembler.feed(topic, message, received)

    def observe(self, time: float, link: int, obs: np.ndarray | None) -> None:
        tracker = self.tracker
        self._observed = time, link, self._absent_obs if obs is None else _single(obs)
        self._status = tracker.observe(self._observed[2], link)
        if not math.isnan(tracker.score):
            self._listener.on_score(tracker.surprise, tracker.score)
            self.scored += 1
            violent = self._violent or tracker.surprise >= self._violent_surprise
            self._violent = violent and tracker.alarm.peak > 0
            self._latencies.append(self._clock() - self._now)
        elif link != timing.DROPPED:
            self._note_bad_values(obs)
        if link != timing.DROPPED:
            self.steps += 1
            self._stepped = self._now
        self._announce()

    def act(self, action: np.ndarray | None) -> None:
        self._last_action = action
        action = self._absent_action if action is None else _single(action)
        self.tracker.act(action)
        self._listener.on_step((*self._observed, action, self.tracker.score, self._status))

    def tick(self) -> None:
        """Notice silence, and a pause that has run out."""
        self._now = self._clock()
        if self._pause_ends is not None and self._now >= self._pause_ends:
            self._pause_ends = None
        state = self.tracker.alarm
        if self._pause_ends is not None:
            self.assembler.override = timing.PAUSED
            state.interrupt(alarm.PAUSED)
        elif self._refusal:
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
        self.tracker.alarm.unlatch()
        self.assembler.restart(timing.RESET)

    def refuse(self, reason: str) -> None:
        """Stop scoring for a reason that only the node can see, until it is given as ""."""
        self._refusal = reason

    def report(self) -> Report:
        state = self.tracker.alarm
        name = alarm.STATUS_NAMES[state.status]
        if state.status == alarm.OK:
            return Report(name, OK, state.alarm, "")
        level = {alarm.STALE: STALE, alarm.INVALID: ERROR}.get(state.status, WARN)
        if not state.peak:
            return Report(name, level, state.alarm, self._cause())
        finding = self.tracker.finding()
        level = max(level, ERROR if self._violent else WARN)
        kind = "cause unknown" if finding.fault == UNKNOWN else f"likely {finding.fault}"
        cause = f"{', '.join(finding.channels)} ({kind})" if name == "anomaly" else self._cause()
        return Report(name, level, state.alarm, cause, finding.channels, finding.fault)

    def statistics(self) -> dict[str, str]:
        clock, topics = self.assembler.clock, self.assembler.topics.values()
        latency = np.median(self._latencies) if self._latencies else math.nan
        flowing = self._now - self._stepped <= self._stale_seconds
        return {
            "rate": f"{clock.rate * flowing:.1f}",
            "expected_rate": f"{1 / self.model.dt:.4g}",
            "steps": str(self.steps),
            "scored": str(self.scored),
            "gaps": str(clock.gaps),
            "dropped": str(clock.dropped + sum(topic.order.dropped for topic in topics)),
            "clock_jumps": str(clock.jumps),
            "non_finite": str(self.bad_values),
            "latency_ms": f"{1000 * latency:.3f}",
        }

    @property
    def _state(self) -> tuple[int, bool, bool]:
        state = self.tracker.alarm
        return state.status, state.alarm, self._violent

    def _announce(self) -> None:
        if self._state != self._announced:
            self._announced = self._state
            self._listener.on_status()

    def _note_bad_values(self, obs: np.ndarray | None) -> None:
        kernel, bad = self.model.kernel, []
        for channels, values, mean, gain in (
            (self.model.obs, obs, kernel.obs_mean, kernel.obs_gain),
            (self.model.action, self._last_action, kernel.action_mean, kernel.action_gain),
        ):
            if values is not None:
                usable = np.abs((values - mean) * gain) < MAX_SQUARED_DEVIATION**0.5
                bad += [channels.labels[index] for index in np.flatnonzero(~usable)]
        if bad:
            self.bad_values += 1
            self._bad_value = self._now, f"NaN, infinite or absurd value in {listing(bad)}"

    def _cause(self) -> str:
        status, assembler = self.tracker.alarm.status, self.assembler
        if status == alarm.PAUSED:
            if self._pause_ends is not None:
                return f"by request, for another {self._pause_ends - self._now:.0f} s"
            if assembler.mode and assembler.mode.lower() not in assembler.map.monitored_modes:
                return f"mode {assembler.mode} is not monitored"
            return self.tracker.modes.cause if self.tracker.modes else "resuming"
        if status == alarm.INVALID:
            return self._refusal or assembler.problem or "recovering from invalid input"
        held = {term.topic for term in assembler.map.terms if term.hold}
        quiet = [
            topic
            for topic, heard in self._heard.items()
            if self._now - heard > self._stale_seconds and topic not in held
        ]
        if quiet:
            return f"no messages on {listing(quiet)}"
        if self._now - self._stepped > self._stale_seconds:
            return "every message is late or repeated: the stamps do not advance"
        if self._now - self._bad_value[0] < 1:
            return self._bad_value[1]
        if assembler.missing:
            return f"no message on {listing(assembler.missing)} for this step"
        if status == alarm.STALE:
            return "under 80% of the last second's steps were scored, because of gaps"
        return "no step to compare with: a start, a reset, a gap or a clock jump"
