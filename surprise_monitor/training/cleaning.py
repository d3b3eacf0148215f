"""Find what in nominal data must not be learned as it stands: glitches, and growing channels."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.detector.intake import HUGE, Arrays
from surprise_monitor.detector.timing import steps_in
from surprise_monitor.training import roles
from surprise_monitor.training.dataset import PowerUp

GLITCH_SIZE, GLITCH_SHARE, GLITCH_STEPS = 10.0, 0.001, 2
DAY_TORQUES = 0.03  # of their spread
TURN = 2 * math.pi
_PERIODS = (TURN, 360.0, *(2.0**bits for bits in (8, 10, 12, 14, 16)))
_DIRECTNESS = 0.4  # the span that a growing channel covers, over its path there
_WHEEL_JOINT = re.compile(r"joint_\w+\..*wheel", re.IGNORECASE)
_LEG_JOINT = re.compile("hip|thigh|calf|knee", re.IGNORECASE)
_RUNS_READ = 16
_LONGEST_DRIVE_SECONDS = 12 * 3600


def glitches(run: PowerUp) -> np.ndarray:
    """Mark the rare steps at which a channel leaves its course by far, and comes straight back."""
    found = np.zeros(len(run.link), bool)
    for values in (*run.obs.T, *run.action.T):
        finite = np.flatnonzero(np.isfinite(values))
        values = values[finite].astype(float)
        if len(values) < 100:
            continue
        usual = GLITCH_SIZE * np.quantile(np.abs(np.diff(values[:100_000])), 0.99)
        leaps = np.flatnonzero(np.abs(np.diff(values)) > usual)
        if not 0 < len(leaps) <= 2 * max(GLITCH_SHARE * len(values), 1):
            continue
        for start in leaps.tolist():
            away = np.abs(values[start + 1 : start + 2 + GLITCH_STEPS] - values[start])
            if len(back := np.flatnonzero(away < away[0] / 4)):
                found[finite[start + 1 : start + 1 + back[0]]] = True
    return found


def blanked(run: PowerUp, steps: np.ndarray) -> PowerUp:
    if not steps.any():
        return run
    return run.holding(np.where(steps[:, None], np.float32("nan"), np.hstack(run[:2])))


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
    for period in _PERIODS if kind is not kinds.COMMAND else ():
        wraps, others = changes > 0.8 * period, changes[changes <= 0.8 * period]
        if span <= 1.01 * period and wraps.any() and 0 < others.max(initial=0) < 0.2 * period:
            return period
    if kind is kinds.HEADING:
        return TURN if changes.max() < 1 else 360.0
    if kind in (kinds.PLACE, kinds.COUNTER):
        return HUGE
    is_angle = kind in (kinds.JOINT, kinds.PART)
    if kind is kinds.JOINT and "wheel" in label.lower():
        return TURN if changes.max() < 1 else HUGE
    second = steps_in(1, dt, 5)
    path = sum(np.abs(np.diff(one[::second])).sum() for one in series)
    covered = sum(np.ptp(one[::second]) for one in series if len(one))
    # A joint that goes round has no end stop, whichever way it turns next.
    turns = is_angle and span > 3 * TURN and covered > _DIRECTNESS / 4 * path
    drifts = not is_angle and covered > _DIRECTNESS * path and changes.max() < span / 4
    return HUGE if (turns or drifts) and span > 0 else 0.0


def dithered(run: PowerUp, periods: np.ndarray, dt: float, rng: np.random.Generator) -> PowerUp:
    """Add the rounding that a growing channel will have in float32 after a long day."""
    if not periods.any():
        return run
    values = np.hstack([run.obs, run.action])
    for channel in np.flatnonzero(periods):
        column = values[:, channel]
        changes = np.abs(np.diff(column[np.isfinite(column)]))
        if len(changes) and not (changes > 0.8 * periods[channel]).any():
            reach = np.median(changes) * _LONGEST_DRIVE_SECONDS / dt
            column += np.spacing(np.float32(reach)) * rng.uniform(-0.5, 0.5, len(column))
    return run.holding(values)


def with_rough_torques(
    run: PowerUp, labels: Sequence[str], arrays: Arrays, rng: np.random.Generator
) -> PowerUp:
    """Add noise to the torques that follow from a policy's targets, as much as a day changes them.

    A forecast would learn that day's gains so exactly that any other day looked like a fault.
    """
    width = run.obs.shape[1]
    steered = {kinds.part_of(label) for label in labels[width:]}
    chosen = kinds.having(labels, kinds.TORQUE) & ~roles.planned(labels, arrays["action_gain"])
    chosen &= np.array([kinds.part_of(label) in steered for label in labels])
    chosen = (chosen & (arrays["periods"] == 0))[:width] & (arrays["obs_gain"] > 0)
    if not chosen.any():
        return run
    obs = run.obs.copy()
    noise = rng.normal(0, DAY_TORQUES / arrays["obs_gain"][chosen], (len(obs), chosen.sum()))
    # A repeated sample stays one, since the guards and the evidence go by that.
    fresh = np.diff(obs[:, chosen], axis=0, prepend=np.nan) != 0
    latest = np.maximum.accumulate(fresh * np.arange(len(obs))[:, None])
    obs[:, chosen] += np.take_along_axis(noise, latest, 0)
    return run._replace(obs=obs)
