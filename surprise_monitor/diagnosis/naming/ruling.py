"""Put a moment to the referee, and decide whether its answer is sure enough to name a fault."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.gauges import Findings
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.diagnosis.naming import causes, referee
from surprise_monitor.diagnosis.naming.history import Moment, final_run
from surprise_monitor.diagnosis.naming.parts import Parts
from surprise_monitor.diagnosis.naming.referee import KINDS, OF_MOTORS, OF_PARTS, UNKNOWN
from surprise_monitor.diagnosis.naming.signals import Signals, signals
from surprise_monitor.diagnosis.naming.symptoms import Symptoms, symptoms

SURE = 0.75  # the chance that a kind must have, since a wrong name is worse than none
SURE_AT_ONCE = 0.97  # where a moment's wait tells far more
LIKELY_PART = 0.05  # a part with this chance comes before those that only miss the most
BY_CHANCE = 1e-3  # a run of repeats that is likelier than this is a sensor's habit
LASTING_SECONDS = 0.8  # until then, a push is a load too
LIKE_A_PUSH = ("action_delay", "wrong_action_scale")  # all joints stray, but for longer
SETTLED_SECONDS = 2.0  # an incident's start has by then all but left the history
LEAD_PARTS = 3  # messages lost in a third of the history before the alarm may have led to it
# The physical gauges, and the faults that would put each past its limit.
GAUGED = {
    "strength": OF_MOTORS,
    "all_strength": ("load",),
    "offset": ("encoder_offset", *OF_MOTORS),
    "gyro_bias": ("gyro_bias",),
    "sensor_offset": ("sensor_offset",),
    "delay": ("action_delay",),
    "load": ("load",),
}


class Ruling(NamedTuple):
    """The likely parts' channels, the kind of fault, and its cause in words."""

    channels: list[int]
    fault: str = UNKNOWN
    cause: str = ""


def examine(parts: Parts, moment: Moment, against: np.ndarray) -> tuple[Signals, Symptoms]:
    """`against` is the moment's `suspicion`."""
    model, history = parts.model, moment.history.since_restart()
    gauged = Findings.of(moment.step.assessment.findings)
    cases = np.zeros((1 + len(GAUGED), len(parts.names) + 1), np.float32)
    np.maximum.at(cases[0], parts.of_channel, against)
    ratios = np.maximum(gauged.to_limit, gauged.to_decline)
    for gauge, ratio in zip(model.gauges, ratios.tolist(), strict=True):
        if gauge.quantity in GAUGED:
            part = parts.having(gauge.channel)
            place = 1 + list(GAUGED).index(gauge.quantity), part
            cases[place] = max(cases[place], ratio)
    found = signals(parts, history)
    return found, symptoms(parts, history, found, moment.age, cases)


def ruling_on(parts: Parts, moment: Moment, against: np.ndarray) -> Ruling:
    found, seen = examine(parts, moment, against)
    chances = referee.chances(seen.table, _still_possible(parts, found, moment.age))
    kind = int(chances.sum(axis=0).argmax())
    fault, of_parts = KINDS[kind], chances[:-1].sum(axis=1)
    order = [n for n in np.argsort(-of_parts).tolist() if of_parts[n] > LIKELY_PART]
    if order and chances[order[0], KINDS.index("swapped_joints")] > LIKELY_PART:
        order.insert(1, int(seen.partner[order[0]]))

    named, chance = [], chances[-1, kind]
    if fault in OF_PARTS:
        part = int(chances[:, kind].argmax())
        named = [part, int(seen.partner[part])] if fault == "swapped_joints" else [part]
        chance = chances[list(set(named)), kind].sum()
    is_young = moment.age * parts.model.dt < LASTING_SECONDS
    too_soon = is_young and fault == "load"
    will_tell_more = moment.age <= 1 or (is_young and fault in LIKE_A_PUSH)
    is_sure = chance >= (SURE_AT_ONCE if will_tell_more else SURE)
    if is_sure:
        order = named + order
    channels = [_channel_of(parts, n, KINDS[chances[n].argmax()], moment, against) for n in order]
    if too_soon or not is_sure or fault == UNKNOWN:
        return Ruling(channels)
    channel = channels[0] if fault in OF_PARTS else NONE
    return Ruling(channels, fault, causes.said(fault, channel, parts, found, seen, moment.age))


def _still_possible(parts: Parts, found: Signals, age: int) -> np.ndarray:
    possible, repeats = parts.possible.copy(), found.repeats
    # A turn that the wheels do not account for is far more often theirs than the gyro's, at first.
    if age * parts.model.dt < SETTLED_SECONDS:
        possible[:-1][parts.yaw_on_wheels, KINDS.index("gyro_bias")] = False
    # Real sensors repeat now and then. That is a fault only if they have not done so before.
    run = final_run(repeats)
    habit = np.where(np.arange(len(repeats))[:, None] < len(repeats) - run, repeats, 0).mean(axis=0)
    possible[:-1, KINDS.index("stuck_sensor")] &= habit**run < BY_CHANCE
    lost = repeats[-age - len(repeats) // LEAD_PARTS :].all(axis=1)
    possible[-1, KINDS.index("dropped_observations")] &= lost.any()
    return possible


def _channel_of(parts: Parts, part: int, fault: str, moment: Moment, against: np.ndarray) -> int:
    """A motor is named by its position, and a sensor by the channel that is wrong."""
    if fault in (*OF_MOTORS, "encoder_offset"):
        return parts.main.item(part)
    channels = parts.channels[part]
    if fault == "stuck_sensor":
        values = moment.history.values[:, channels]
        return channels[final_run(values == values[-1]).argmax()]
    return channels[against[channels].argmax()]
