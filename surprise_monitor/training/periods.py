"""Find the channels that grow or wrap, and so must count by their change per step."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.detector.intake import HUGE
from surprise_monitor.detector.timing import second_steps
from surprise_monitor.training.runs import PowerUp

TURN = 2 * math.pi
PERIODS = (TURN, 360.0, *(2.0**bits for bits in (8, 10, 12, 14, 16)))  # rad, degrees, encoders
WRAP, MOST_MOVE = 0.8, 0.2  # of the period: a wrap leaps nearly all of it, and motion far less
OVERSHOOT = 1.01  # of the period, that noise may add to the span
MOST_RAD_A_STEP = 1.0  # an angle that changes by more is in another unit
LEAST_TURNS = 3  # a joint with end stops spans fewer
# The span that a growing channel covers, over its path there. A joint may often turn back.
DIRECTNESS, JOINT_DIRECTNESS = 0.4, 0.1
MOST_LEAP = 0.25  # of the span; a channel that gets there in leaps is a setting, and does not grow
LONGEST_DRIVE_SECONDS = 12 * 3600  # a working day
_WHEEL_JOINT = re.compile(r"joint_\w+\..*wheel", re.IGNORECASE)
_LEG_JOINT = re.compile("hip|thigh|calf|knee", re.IGNORECASE)
_RUNS_READ = 16  # the longest, which show growth best


def find_periods(runs: Sequence[PowerUp], labels: Sequence[str], dt: float) -> np.ndarray:
    """Return, for each observation and action channel, the `periods` that `Changes` takes."""
    periods = np.zeros(len(labels), np.float32)
    runs = sorted(runs, key=lambda run: -len(run.link))[:_RUNS_READ]
    follows = [run.transitions for run in runs]
    for channel, label in enumerate(labels):
        column = channel - runs[0].obs.shape[1]
        series = [run.obs[:, channel] if column < 0 else run.action[:, column] for run in runs]
        periods[channel] = _period(label, series, follows, dt)
    periods[_follow_the_floor(labels)] = HUGE
    return periods


def _follow_the_floor(labels: Sequence[str]) -> np.ndarray:
    """Mark the wheel joints' efforts, and the accelerometer of a robot that has such joints.

    Their levels follow the floor, the slope, the turn and the sensor's zero of the day. A few
    minutes show too few of those, so only what is sudden in them counts.
    """
    wheels = np.array([bool(_WHEEL_JOINT.match(label)) for label in labels])
    legs = any(_LEG_JOINT.search(label) for label in labels)
    felt = kinds.having(labels, kinds.ACCELERATION) & (wheels.any() and not legs)
    return np.asarray(felt | (wheels & kinds.having(labels, kinds.TORQUE)))


def _period(label: str, series: list[np.ndarray], follows: list[np.ndarray], dt: float) -> float:
    kind = kinds.kind_of(label)
    may_grow = (kinds.JOINT, kinds.PART, kinds.UNKNOWN, kinds.COMMAND)
    if kind not in (*may_grow, kinds.HEADING, kinds.PLACE, kinds.COUNTER):
        return 0.0
    pairs = zip(series, follows, strict=True)
    changes = np.abs(np.concatenate([one[1:][ok] - one[:-1][ok] for one, ok in pairs]))
    series = [one[np.isfinite(one)] for one in series]
    if not len(changes):
        return 0.0
    span = max(float(np.ptp(one)) for one in series if len(one))
    for period in PERIODS:
        if kind is not kinds.COMMAND and _wraps(changes, span, period):
            return period
    if kind is kinds.HEADING:
        return TURN if changes.max() < MOST_RAD_A_STEP else 360.0
    if kind in (kinds.PLACE, kinds.COUNTER):
        return HUGE
    is_angle = kind in (kinds.JOINT, kinds.PART)
    if kind is kinds.JOINT and "wheel" in label.lower():
        return TURN if changes.max() < MOST_RAD_A_STEP else HUGE
    second = second_steps(dt)
    path = sum(np.abs(np.diff(one[::second])).sum() for one in series)
    covered = sum(np.ptp(one[::second]) for one in series if len(one))
    # A joint that goes round has no end stop, whichever way it turns next.
    turns = is_angle and span > LEAST_TURNS * TURN and covered > JOINT_DIRECTNESS * path
    drifts = not is_angle and covered > DIRECTNESS * path and changes.max() < MOST_LEAP * span
    return HUGE if (turns or drifts) and span > 0 else 0.0


def _wraps(changes: np.ndarray, span: float, period: float) -> bool:
    leaps = changes > WRAP * period
    moves = 0 < changes[~leaps].max(initial=0) < MOST_MOVE * period
    return bool(span <= OVERSHOOT * period and leaps.any() and moves)


def dithered(run: PowerUp, periods: np.ndarray, dt: float, rng: np.random.Generator) -> PowerUp:
    """Add the rounding that a growing channel will have in float32 after a long day."""
    if not periods.any():
        return run
    values = np.hstack([run.obs, run.action])
    for channel in np.flatnonzero(periods):
        column = values[:, channel]
        changes = np.abs(np.diff(column[np.isfinite(column)]))
        if len(changes) and not (changes > WRAP * periods[channel]).any():
            reach = np.median(changes) * LONGEST_DRIVE_SECONDS / dt
            column += np.spacing(np.float32(reach)) * rng.uniform(-0.5, 0.5, len(column))
    return run.holding(values)
