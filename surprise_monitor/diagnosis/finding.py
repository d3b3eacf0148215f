"""Say where an anomaly is and, if one explanation stands out, what it is."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import guards
from surprise_monitor.detector.gauges import Findings
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.step import Outputs
from surprise_monitor.diagnosis import readings
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.diagnosis.naming import causes, referee
from surprise_monitor.diagnosis.naming.history import History
from surprise_monitor.diagnosis.naming.parts import Parts
from surprise_monitor.diagnosis.naming.referee import KINDS, OF_MOTORS, OF_PARTS, UNKNOWN
from surprise_monitor.diagnosis.naming.signals import Signals, signals
from surprise_monitor.diagnosis.naming.symptoms import Symptoms, symptoms

SUSPECTS = 3
FALL = "fall"
SURE = 0.75  # the chance that a kind must have, since a wrong name is worse than none
BY_CHANCE = 1e-3  # a run of repeats that is likelier than this is a sensor's habit
SURE_AT_ONCE = 0.97  # at the first step, since a quarter of a second tells far more
LASTING_SECONDS, SETTLED_SECONDS = 0.8, 2.0  # of a load, and of any incident's start
LIKELY_PART = 0.05  # a part with this chance comes before those that only miss the most
# The physical gauges, and the faults that would put each past its limit.
_GAUGED = {
    "strength": OF_MOTORS,
    "all_strength": ("load",),
    "offset": ("encoder_offset", *OF_MOTORS),
    "gyro_bias": ("gyro_bias",),
    "sensor_offset": ("sensor_offset",),
    "delay": ("action_delay",),
    "load": ("load",),
}
_GUARDS = {
    guards.OUT_OF_RANGE: ("out_of_range", "{} is far out of range"),
    guards.FROZEN: ("stuck_sensor", "{} is stuck"),
    guards.BAD_GAINS: ("wrong_gains", "{} is NaN, or has changed alone"),
    guards.TIPPED: (FALL, "the robot has fallen"),
}


@dataclass(frozen=True)
class Finding:
    """The suspect channels, worst first, the likely kind of fault, and its cause in words.

    A cause is `measured` if it is the reading of a physical limit, and not a named fault.
    """

    channels: tuple[str, ...] = ()
    fault: str = UNKNOWN
    cause: str = ""
    measured: bool = False

    @property
    def words(self) -> str:
        if self.cause or not self.channels:
            return self.cause
        return f"cause unknown; it shows in {', '.join(self.channels)}"


class Moment(NamedTuple):
    """A step of an incident that is `age` steps old, and the steps up to it."""

    step: Outputs
    history: History
    age: int


def suspicion(model: Model, step: Outputs) -> np.ndarray:
    """Return the case against each observation and action channel, where 1 is about the alarm."""
    detector, found, level = model.detector, step.assessment, model.threshold.level
    against = np.zeros(len(model.labels))
    blame = detector.blame(found.evidence)
    against[model.scored] = blame / level if detector.evidence else blame - blame.min()
    if detector.evidence:
        for reading in readings.past_limits(model, found.findings):
            if (channel := reading.gauge.channel) != NONE:
                against[channel] = max(against[channel], reading.ratio)
        if found.jumps is not None:
            jumped = detector.evidence.jumps.channels
            against[jumped] = np.maximum(against[jumped], np.sqrt(found.jumps) / level)
    guarded = _guarded(model, step)
    against[guarded] = against.max() + guards.GUARD_SCORE - np.arange(len(guarded)) / len(against)
    return against


def _guarded(model: Model, step: Outputs) -> np.ndarray:
    """Return the channels for which the step's guard rings, worst first."""
    detector = model.detector
    if step.guard == guards.OUT_OF_RANGE:
        return np.flatnonzero(detector.intake.outside(step.values))
    if step.guard == guards.FROZEN:
        sums = step.frozen.reshape(guards.WITNESSES, -1).max(axis=0)
        return detector.frozen.watched[np.argsort(-sums)[: np.count_nonzero(sums >= 1)]]
    if step.guard == guards.BAD_GAINS and detector.modes:
        return model.obs.width + detector.modes.suspects(step.values[model.obs.width :])
    return np.array(detector.tilt.channels if step.guard == guards.TIPPED else [], int)


def examine(parts: Parts, moment: Moment, against: np.ndarray) -> tuple[Signals, Symptoms]:
    """`against` is the moment's `suspicion`."""
    model, history = parts.model, moment.history.since_restart()
    gauged = Findings.of(moment.step.assessment.findings)
    cases = np.zeros((1 + len(_GAUGED), len(parts.names) + 1), np.float32)
    np.maximum.at(cases[0], parts.of_channel, against)
    ratios = np.maximum(gauged.to_limit, gauged.to_decline)
    for gauge, ratio in zip(model.gauges, ratios.tolist(), strict=True):
        if gauge.quantity in _GAUGED:
            part = parts.having(gauge.channel)
            place = 1 + list(_GAUGED).index(gauge.quantity), part
            cases[place] = max(cases[place], ratio)
    found = signals(parts, history)
    return found, symptoms(parts, history, found, moment.age, cases)


class Diagnoser:
    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def parts(self) -> Parts:
        return Parts(self.model)

    def prepare(self) -> None:
        """Do now what would otherwise make the first diagnosis several times slower."""
        if self.model.detector.evidence:
            self.parts = Parts(self.model)
            referee.weights()

    def __call__(self, moment: Moment) -> Finding:
        model, step, against = self.model, moment.step, suspicion(self.model, moment.step)
        ranked, fault, cause = np.argsort(-against, kind="stable").tolist(), UNKNOWN, ""
        measured = False
        if step.guard:
            fault, cause = _GUARDS[int(step.guard)]
            cause = cause.format(model.labels[ranked[0]])
            latest = moment.history.values[-2:, model.scored]
            if step.guard == guards.FROZEN and latest.size > 2 and (latest == latest[0]).all():
                fault, cause = "dropped_observations", "all readings are frozen"
        elif model.detector.evidence:
            first, fault, cause = _refereed(self.parts, moment, against)
            past = readings.past_limits(model, step.assessment.findings)
            physical = [one for one in past if one.gauge.quantity in _GAUGED and one.ratio >= 1]
            named = self.parts.having(first[0] if fault in OF_PARTS else NONE)
            agrees = any(
                self.parts.having(one.gauge.channel) == named
                and fault in _GAUGED[one.gauge.quantity]
                for one in physical
            )
            # Once a limit is what rings, what it measured is known, and a name must agree with it.
            sudden = step.assessment.strength >= model.threshold.level
            settled = not sudden or moment.age * model.dt > SETTLED_SECONDS
            if settled and (past if fault == UNKNOWN else physical and not agrees):
                worst, measured = (physical or past)[0], bool(physical)
                first, fault, cause = [worst.gauge.channel, *first], UNKNOWN, worst.words
            ranked = [channel for channel in first if channel != NONE] + ranked
        suspects = list(dict.fromkeys(ranked))[:SUSPECTS]
        return Finding(tuple(model.labels[suspect] for suspect in suspects), fault, cause, measured)


def _refereed(parts: Parts, moment: Moment, against: np.ndarray) -> tuple[list[int], str, str]:
    """Return the likely parts' channels, the kind of fault, and its cause."""
    found, seen = examine(parts, moment, against)
    chances = referee.chances(seen.table, _still_possible(parts, found, moment.age))
    kind = int(chances.sum(axis=0).argmax())
    fault, of_parts = KINDS[kind], chances[:-1].sum(axis=1)
    order = [n for n in np.argsort(-of_parts).tolist() if of_parts[n] > LIKELY_PART]
    if order and chances[order[0], KINDS.index("swapped_joints")] > LIKELY_PART:
        order.insert(1, int(seen.partner[order[0]]))
    sure = SURE if moment.age > 1 else SURE_AT_ONCE
    # For its first moments, a push is a load too.
    young = moment.age * parts.model.dt < LASTING_SECONDS
    chance = 0 if fault == "load" and young else chances[-1, kind]
    if fault in OF_PARTS:
        part = int(chances[:, kind].argmax())
        named = [part, int(seen.partner[part])] if fault == "swapped_joints" else [part]
        chance = chances[list(set(named)), kind].sum()
        order = named + order if chance >= sure else order
    channels = [_channel_of(parts, n, KINDS[chances[n].argmax()], moment, against) for n in order]
    if chance < sure or fault == UNKNOWN:
        return channels, UNKNOWN, ""
    channel = channels[0] if fault in OF_PARTS else NONE
    return channels, fault, causes.said(fault, channel, parts, found, seen, moment.age)


def _still_possible(parts: Parts, found: Signals, age: int) -> np.ndarray:
    possible, repeats = parts.possible.copy(), found.repeats
    # A turn that the wheels do not account for is far more often theirs than the gyro's, at first.
    if age * parts.model.dt < SETTLED_SECONDS:
        possible[:-1][parts.yaw_on_wheels, KINDS.index("gyro_bias")] = False
    # Real sensors repeat now and then. That is a fault only if they have not done so before.
    run = np.minimum.accumulate(repeats[::-1], axis=0).sum(axis=0)
    habit = np.where(np.arange(len(repeats))[:, None] < len(repeats) - run, repeats, 0).mean(axis=0)
    possible[:-1, KINDS.index("stuck_sensor")] &= habit**run < BY_CHANCE
    lost = repeats[-age - len(repeats) // 3 :].all(axis=1)
    possible[-1, KINDS.index("dropped_observations")] &= lost.any()
    return possible


def _channel_of(parts: Parts, part: int, fault: str, moment: Moment, against: np.ndarray) -> int:
    """A motor is named by its position, and a sensor by the channel that is wrong."""
    if fault in (*OF_MOTORS, "encoder_offset"):
        return parts.main.item(part)
    channels = parts.channels[part]
    if fault == "stuck_sensor":
        values = moment.history.values[:, channels]
        runs = np.minimum.accumulate((values == values[-1])[::-1], axis=0).sum(axis=0)
        return channels[runs.argmax()]
    return channels[against[channels].argmax()]
