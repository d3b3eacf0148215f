"""One step of the detector. The node, `Monitor`, `score` and the ONNX graph all run this."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import guards, modes
from surprise_monitor.detector.alarm import Alarm
from surprise_monitor.detector.condition import Condition
from surprise_monitor.detector.engine import Engine, Value
from surprise_monitor.detector.evidence import Assessment, Evidence
from surprise_monitor.detector.gauges import Gauge
from surprise_monitor.detector.intake import Arrays, Intake
from surprise_monitor.detector.memory import Memory
from surprise_monitor.detector.methods.default import DefaultMethod
from surprise_monitor.detector.methods.method import Method
from surprise_monitor.detector.methods.paper import PaperMethod
from surprise_monitor.detector.threshold import Threshold
from surprise_monitor.detector.timing import (
    INVALID,
    LIMP,
    PAUSED,
    UNMONITORED,
    has_arrived,
    is_watched,
    steps_in,
)

STIRRED_SECONDS, LEAST_STIRRED_STEPS = 3.0, 10  # long enough for an operator to see `changed`
STIRRED_STEPS = 2.5  # a glitch of a step or two is no change
_UNKNOWN = np.float32("nan")
_NO_MODES = modes.Mode()


class Outputs(NamedTuple):
    """A step's verdict, and after it what a diagnosis needs.

    Attributes:
        surprise: NaN unless the step was `scored`.
        score: NaN unless the step was `scored`, or a guard rings.
        ringing: Whether an anomaly is in progress, whatever the status.
        values: The observation and the action before it, raw or as their change.
        frozen: The frozen guard's sums, or None if no channel repeats.
    """

    surprise: Value
    score: Value
    status: Value
    alarm: Value
    ringing: Value
    scored: Value
    restarts: Value
    guard: Value
    values: Value
    obs: Value
    memory: Value
    frozen: Value
    mode: modes.Mode
    assessment: Assessment


class Detector:
    """A model's parameters, laid out for the step. It holds nothing of any robot."""

    def __init__(
        self,
        arrays: Arrays,
        method: Method,
        scored: list[int],
        action_labels: Sequence[str],
        threshold: Threshold,
        gauges: Sequence[Gauge],
        bounds: np.ndarray,
        dt: float,
    ) -> None:
        self.method = method
        self._baseline, self._span = threshold.baseline, threshold.level - threshold.baseline
        self.intake, self._has_action = Intake(arrays), len(action_labels) > 0
        self._memory = Memory(method.memory_decay, self.intake.width, len(action_labels))
        self._range, self.tilt = guards.RangeGuard(dt), guards.TiltGuard(arrays, dt)
        self.frozen = guards.FrozenGuard(arrays, dt)
        gains = arrays.get(modes.GAINS_KEY)
        self.modes = None if gains is None else modes.GainModes(gains, action_labels, dt)
        self._alarms = Alarm(dt), Alarm(dt, latch=True)
        self._stir_decay = 1 - 1 / steps_in(STIRRED_SECONDS, dt, LEAST_STIRRED_STEPS)
        self._on_surprise = threshold.statistic == "surprise"
        self._ones = np.ones(self.intake.width, np.float32)
        self.evidence: Evidence | None = None
        if isinstance(method, DefaultMethod):
            loud = math.inf if self._on_surprise else threshold.level
            condition = Condition(arrays, gauges, bounds, dt)
            self.evidence = Evidence(arrays, method, scored, condition, loud, dt)

    def step(
        self, ops: Engine, obs: Value, last_action: Value, link: Value, latch: bool = False
    ) -> Outputs:
        """Judge an observation, given the action that was chosen from the one before.

        It reads and writes nothing but `ops.state`. An unknown action is NaN.
        """
        readings = ops.joined((obs, last_action)) if self._has_action else obs
        values, normalised, usable, action_usable, outside, stirred = self.intake(
            ops, readings, link
        )
        arrived = has_arrived(link)
        present = arrived & (link != INVALID) & (link != PAUSED)
        mode, limp, driven = _NO_MODES, link == LIMP, present & (link != LIMP)
        if self.modes:
            mode = self.modes(ops, last_action, arrived)
            link = ops.where(mode.paused & present, UNMONITORED, link)
            limp = (mode.code == modes.LIMP) | (limp & (mode.code == modes.NO_ACTION))
            driven = present & (mode.code != modes.LIMP) & (mode.code != modes.NO_ACTION)
        obs, memory, scored, restarts = self._memory(ops, normalised, usable, action_usable, link)

        watched = is_watched(link)
        repeats, frozen = self.frozen(ops, readings, normalised, watched & usable, link)
        guard = self._range(ops, outside, watched)
        if frozen is not None:
            guard = ops.most(
                guard, ops.where(watched & (ops.largest(frozen) >= 1), guards.FROZEN, 0)
            )
        if self.modes:
            guard = ops.where(watched & (mode.code == modes.FAULTY), guards.BAD_GAINS, guard)
        if ops.ever(tipped := self.tilt(ops, readings, present, usable, limp, driven)):
            guard = ops.where(tipped & present, guards.TIPPED, guard)

        if self.evidence:
            found = self.evidence(
                ops,
                normalised,
                obs,
                memory,
                arrived,
                scored,
                restarts,
                repeats,
                mode.factor,
            )
        else:
            found = self._by_the_paper(ops, obs, memory)
        surprise, past = found.surprise, found.past_limit
        score = ((surprise if self._on_surprise else found.strength) - self._baseline) / self._span
        if not ops.always(scored & (guard == 0) & (past == 0)):
            score = ops.where(past > 0, ops.most(score, past), score)
            guarded = ops.where(scored, ops.most(score, guards.GUARD_SCORE), guards.GUARD_SCORE)
            score = ops.where(guard > 0, guarded, ops.where(scored, score, math.nan))
            surprise = ops.where(scored, surprise, math.nan)
        # A channel that never moved in training counts as changed for a while after it has.
        lately = ops.leaky("stirred", ops.number(stirred & scored), self._stir_decay, scored)
        changed = found.changed | (mode.factor != 1) | (lately > STIRRED_STEPS)
        status, alarm, ringing = self._alarms[latch](
            ops, link, score, scored, changed, mode.overdue
        )
        return Outputs(
            surprise,
            score,
            status,
            alarm,
            ringing,
            scored,
            restarts,
            guard,
            values,
            obs,
            memory,
            frozen,
            mode,
            found,
        )

    def acted(
        self, ops: Engine, obs: Value, action: Value, link: Value, latch: bool = False
    ) -> Outputs:
        """Run the step on an observation and the action that was then chosen from it."""
        if self._has_action:
            arrived = has_arrived(link)
            known = ops.previous("has_acted", arrived, arrived)
            action = np.where(known, ops.previous("last_action", action, arrived), _UNKNOWN)
        return self.step(ops, obs, action, link, latch)

    def _by_the_paper(self, ops: Engine, obs: Value, memory: Value) -> Assessment:
        assert isinstance(self.method, PaperMethod)
        nll = self.method.nll(obs, self.method.forecast(memory))
        surprise = ops.inner(nll, self._ones)
        return Assessment(surprise, surprise, nll)

    def blame(self, evidence: np.ndarray) -> np.ndarray:
        """Return the evidence against each scored channel."""
        return self.evidence.blame(evidence) if self.evidence else evidence
