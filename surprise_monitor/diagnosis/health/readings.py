"""A tally's readings, in a mechanic's units, against the robot that the model was trained on."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis import words
from surprise_monitor.diagnosis.health import estimates
from surprise_monitor.diagnosis.health.estimates import Estimate
from surprise_monitor.diagnosis.health.tally import Tally
from surprise_monitor.diagnosis.words import ROBOT

INTERVAL = 1.96  # standard deviations, for 95%
LEAST_SECONDS = 5.0  # less holds too few strides to tell a joint from the gait
# An ordinary day's difference, and the most doubt with which the data still says something.
BOUNDS = {"strength": (6.0, 5.0), "delay": (1.5, 3.0), "load": (6.0, 8.0)}
BOUNDS_IN_PLAYS = {"friction": (4.0, 4.0), "offset": (6.0, 5.0)}
ORDINARY_BIAS = {kinds.GYRO: 0.02, kinds.GRAVITY: 0.02, kinds.ACCELERATION: 0.2}
MOST_BIAS_NOISE = 5.0  # times that; with more doubt, no bias of a working IMU would show
DOUBT_IF_CLEAR = 2  # times the most doubt; a fault that is clear even so should still be told
NO_TARGETS = "that needs the motors' position targets, and the model's data had none"
UNCLEAR = "this motion shows too little of it: the part is lightly loaded, or hardly moves"


class HealthReading(NamedTuple):
    """One quantity of one part. Its numbers are NaN where the data cannot tell.

    Attributes:
        stands_out: 1 where it is beyond both its noise and an ordinary day's difference.
        words: The reading as a sentence, or why there is none.
        ordinary: The most that it differs on an ordinary day.
        plain, noise: Its difference from the trained robot and its doubt, by its own data alone.
    """

    part: str
    quantity: str
    value: float
    low: float
    high: float
    unit: str
    stands_out: float
    words: str
    ordinary: float
    plain: float
    noise: float

    def untold(self, why: str) -> HealthReading:
        nan = math.nan
        return self._replace(value=nan, low=nan, high=nan, plain=nan, stands_out=0, words=why)

    @property
    def usual(self) -> float:
        return _usual(self.quantity)


def _usual(quantity: str) -> float:
    return 100.0 if quantity == "strength" else 0.0


def read(model: Model, tally: Tally) -> list[HealthReading]:
    found = [*_of_motors(model, tally), *_of_body(model, tally)]
    if (seconds := tally.steps * model.dt) < LEAST_SECONDS:
        why = f"only {seconds:.1f} s of the data could be used, and it takes {LEAST_SECONDS:g}"
        return [one.untold(why) for one in found]
    return found


def _of_motors(model: Model, tally: Tally) -> Iterator[HealthReading]:
    motors = tally.mechanics.motors
    if not len(motors.drive):
        for quantity, unit in (("strength", "%"), ("delay", "ms"), ("load", "%")):
            yield HealthReading(ROBOT, quantity, 0, 0, 0, unit, 0, "", 1, 0, 0).untold(NO_TARGETS)
        return
    found, positions = estimates.of_motors(model, tally), motors.position.tolist()
    joints = [kinds.part_of(model.labels[channel]) for channel in positions]
    yield from _readings(joints, "strength", found.lost.times(-100), ["%"] * len(joints))
    angles = [words.unit_of(model, channel) for channel in positions]
    for quantity, estimate, factor, units in (
        ("friction", found.friction, motors.per_friction, words.friction_units(model, motors)),
        ("offset", found.offset, -motors.per_angle, angles),
    ):
        size = tally.play * factor
        bounds = np.outer(BOUNDS_IN_PLAYS[quantity], np.abs(size))
        yield from _readings(joints, quantity, estimate.times(size), units, bounds)
    to_ms = 1000 * model.dt if (motors.drive >= model.obs.width).any() else math.nan
    yield from _readings([ROBOT], "strength", found.all_lost.times(-100), ["%"])
    yield from _readings([ROBOT], "delay", found.delay.times(to_ms), ["ms"])
    yield from _readings([ROBOT], "load", found.load.times(100), ["%"])


def _of_body(model: Model, tally: Tally) -> Iterator[HealthReading]:
    channels = tally.mechanics.body.tolist()
    labels = [model.labels[channel] for channel in channels]
    ordinary = [ORDINARY_BIAS.get(kinds.kind_of(label), math.inf) for label in labels]
    bounds = np.outer([1, MOST_BIAS_NOISE], ordinary)
    units = [words.unit_of(model, channel) for channel in channels]
    found = _readings(labels, "bias", estimates.of_body(model, tally), units, bounds)
    return (one for one in found if kinds.kind_of(one.part) in ORDINARY_BIAS)


def _readings(
    parts: Sequence[str],
    quantity: str,
    found: Estimate,
    units: Sequence[str],
    bounds: np.ndarray | None = None,
) -> Iterator[HealthReading]:
    if bounds is None:
        bounds = np.outer(BOUNDS[quantity], np.ones(len(parts)))
    usual = _usual(quantity)
    for part, unit, numbers in zip(parts, units, np.transpose([*found, *bounds]), strict=True):
        size, plain, or_else, doubt, spread, noise, ordinary, most_noise = numbers.tolist()
        reach, said = INTERVAL * spread, words.difference(part, quantity, size, unit)
        # A joint stands out by what is its own, however the whole robot's part is explained.
        stands_out = abs(size if part == ROBOT else or_else) / max(ordinary, INTERVAL * doubt)
        if abs(size - or_else) > ordinary / 2:
            said += words.RIVALS[quantity]
        low, high = min(size, or_else) - reach + usual, max(size, or_else) + reach + usual
        one = HealthReading(
            part, quantity, size + usual, low, high, unit, stands_out, said, ordinary, plain, noise
        )
        if abs(size) > estimates.CLEARLY * noise:
            most_noise *= DOUBT_IF_CLEAR
        if math.isnan(size):
            yield one.untold(NO_TARGETS)
        elif noise > most_noise:
            yield one.untold(UNCLEAR)
        else:
            yield one
