"""Single out the parts that get worse from recording to recording."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surprise_monitor.diagnosis.health.readings import HealthReading
from surprise_monitor.diagnosis.words import ROBOT, amount

LEAST_RECORDINGS = 4  # with fewer, one odd day looks like a trend
SURE = 3.8  # standard deviations; a robot has a hundred readings, and is looked at again each day
DAY_SPREAD = 0.24  # of the most that a reading differs on an ordinary day
LEAST_LOSS = 0.6  # of that, for strength; a changed gait moves the other readings more
FRESH_DOUBT = 0.7  # of a reading's doubt; the rest is the same in every recording
OVERSHADOWED = 0.75  # a joint that changes this much less than another may only show its limp
SCATTER_RECORDINGS = 10  # with so many, a reading's own scatter counts half
_MEDIAN_GAP = 0.954  # between two draws of a Gaussian, in standard deviations
_WORSE = {"strength": -1, "friction": 1, "delay": 1}  # any other is worse away from 0
_MOST_ONSETS = 200  # that are tried, so the work grows only in step with the recordings


@dataclass(frozen=True)
class Trend:
    """`stands_out` is 1 where a part is singled out, and NaN where that cannot be judged."""

    env: int
    part: str
    quantity: str
    stands_out: float
    words: str


class Change(NamedTuple):
    """`middle` is the reading halfway through it, and `sure` its size in standard deviations."""

    size: float
    middle: float
    sure: float
    recordings: int


def _shapes(count: int) -> np.ndarray:
    """Return a ramp and a step from each onset, which each end at 1."""
    onsets = np.unique(np.linspace(0, count - 2, _MOST_ONSETS).round())[:, None]
    ramps = (np.arange(count) - onsets).clip(0)
    return np.vstack([ramps / ramps[:, -1:], ramps > 0])


def _best_change(values: np.ndarray, spread: float) -> Change:
    shapes = _shapes(len(values))
    centred = shapes - shapes.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centred, axis=1)
    pulls = centred @ values / norms
    best = np.abs(pulls).argmax()
    size = pulls[best] / norms[best]
    middle = values.mean() + size * (0.5 - shapes[best].mean())
    return Change(size, middle, pulls[best] / spread, int(np.count_nonzero(shapes[best])))


def trends(env: int, recordings: Sequence[Sequence[HealthReading]]) -> Iterator[Trend]:
    """Take one robot's readings in each recording, in time order."""
    if len(recordings) < 2:
        return
    subjects, table = recordings[0], np.array([[one.plain for one in row] for row in recordings])
    ordinary = np.max([[one.ordinary for one in row] for row in recordings], axis=0)
    quantities = np.array([one.quantity for one in subjects])
    of_joints = np.array([one.part != ROBOT and one.quantity != "bias" for one in subjects])
    doubts = np.nan_to_num(np.median([[one.noise for one in row] for row in recordings], axis=0))
    spreads = np.maximum(DAY_SPREAD * ordinary, FRESH_DOUBT * doubts)
    for quantity in set(quantities[of_joints]):
        # What all joints share on a day says nothing of any one of them.
        alike = of_joints & (quantities == quantity)
        told = np.ma.masked_invalid(table[:, alike])
        if alike.sum() > 2:
            table[:, alike] -= np.ma.median(told, axis=1).filled(0)[:, None]
    changes = {}
    for column, series in enumerate(table.T):
        if len(values := series[np.isfinite(series)]) >= LEAST_RECORDINGS:
            scatter = np.median(np.abs(np.diff(values))) / _MEDIAN_GAP
            trust = len(values) / (len(values) + SCATTER_RECORDINGS)
            spread = spreads[column] + trust * max(scatter - spreads[column], 0)
            changes[column] = _best_change(values, spread)
    sizes = {n: abs(change.size) / ordinary[n] for n, change in changes.items() if of_joints[n]}
    for column, one in enumerate(subjects):
        if column not in changes:
            why = f"a trend takes {LEAST_RECORDINGS} recordings that can tell"
            yield Trend(env, one.part, one.quantity, math.nan, why)
            continue
        change, middle, sure, count = changes[column]
        worse = _WORSE.get(one.quantity, math.copysign(1, middle)) * sure / SURE
        least = ordinary[column] * (LEAST_LOSS if one.quantity == "strength" else 1)
        stands_out = max(min(worse, abs(change) / least), 0)
        if of_joints[column] and sizes[column] < OVERSHADOWED * max(sizes.values()):
            stands_out = min(stands_out, OVERSHADOWED)
        span = "the last recording" if count == 1 else f"the last {count} recordings"
        how = f"{'risen' if change > 0 else 'fallen'} by {amount(change, one.unit)} in {span}"
        name = "the robot" if one.part == ROBOT else one.part
        yield Trend(env, one.part, one.quantity, stands_out, f"{name}'s {one.quantity} has {how}")
