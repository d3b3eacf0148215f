"""Fit the guard against frozen sensors. It needs no forecast, so a minute of data is enough."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from surprise_monitor.detector import guards, kinds
from surprise_monitor.detector.engine import State
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.stretch import ROWS_AT_ONCE, Stretch
from surprise_monitor.detector.timing import NEXT, steps_in
from surprise_monitor.training.kin import kin_of
from surprise_monitor.training.runs import PowerUp

# The least that each witness must add up to: seconds of time, or of its usual motion.
PATIENCE_SECONDS, LEAST_PATIENCE = (0.5, 0.3, 0.6), 8
USUAL_HOLDS = (11, 4, 11)  # and so many of a slow sensor's samples, which may stall for a while
FROZEN_MARGINS = (1.25, 1.6, 1.6)  # over the most that a healthy channel showed
HABIT = 0.05  # a channel that repeats on more of its steps does so by habit
SMALL_BY_HABIT, SMALL = 0.5, 1e-3  # of its spread, what such a channel may rest at; and any other
LONE_PEAK = 3.0  # a peak this far above the next is a fault in the data
NEVER_RESTS = 0.99  # of its steps, on which a channel with noise of its own moves
ROUGH = 0.35  # of those, on which it turns around; white noise does on two thirds
COMPANY_SECONDS, LEAST_COMPANY_STEPS = 0.5, 5  # about a stride, over which channels move together
COMPANY_POWER = 8  # on their likeness, so that only the closest count
LEAST_COMPANY = 0.1  # witnesses that weigh less in all are not scaled up
_BROKEN = 1e-3  # a sum below this is the rounding of a streak that has ended
_NOISY = (kinds.GYRO, kinds.ACCELERATION, kinds.CURRENT, kinds.TORQUE, kinds.FORCE)
_SAMPLE = 100_000  # steps that show the habits well enough


def fit_frozen(
    run: PowerUp,
    values: PowerUp,
    arrays: Arrays,
    labels: Sequence[str],
    watched: list[int],
    dt: float,
) -> tuple[Arrays, np.ndarray]:
    """Return the guard's arrays, and for each step the channel that is frozen there, or -1.

    `values` is the run with each growing channel as its change.
    """
    mean = np.concatenate([arrays["obs_mean"], arrays["action_mean"]])
    gain = np.concatenate([arrays["obs_gain"], arrays["action_gain"]])
    normalised = (values.readings - mean) * gain
    usable = np.isfinite(normalised).all(axis=1)
    normalised[~usable] = 0
    follows = (usable[1:] & usable[:-1] & (run.link[1:] == NEXT))[:_SAMPLE]
    changes = np.diff(normalised[: _SAMPLE + 1], axis=0)[follows]
    usual = np.abs(changes).mean(axis=0)
    pace = (usual > 0) / np.maximum(usual, 1e-9)
    noisy = np.array([_is_noisy(labels[c], changes[:, c]) for c in watched])
    activity = np.minimum(np.abs(changes) * pace, guards.MOST_ACTIVITY)
    witnesses = _witnesses(activity, labels, watched, noisy, run.obs.shape[1], dt)
    fitted = {"watched": np.array(watched), "pace": pace, "witnesses": witnesses}
    fitted["patience"] = np.vstack([noisy, np.ones((2, len(watched)))])
    holds = np.array([usual_hold(changes[:, channel]) for channel in watched])
    repeats = (changes[:, watched] == 0).mean(axis=0) > HABIT
    fitted["over_small"] = gain[watched] / np.where(repeats, SMALL_BY_HABIT, SMALL)
    fitted = {name: array.astype(np.float32) for name, array in fitted.items()}

    streaks = _streaks(guards.FrozenGuard(fitted, dt), run, normalised, usable)
    least = np.repeat([steps_in(s, dt, LEAST_PATIENCE) for s in PATIENCE_SECONDS], len(watched))
    least = np.maximum(least, np.outer(USUAL_HOLDS, holds).ravel().round())
    # A level lies between two whole steps, so that rounding cannot decide.
    frozen, levels = np.full(len(run.link), -1), least + 0.5
    for column, found in streaks.items():
        *_, second, (highest, start, end) = sorted([(0.0, 0, 0), *found])
        if highest > LONE_PEAK * max(second[0], least[column]) and noisy[column % len(watched)]:
            highest, frozen[start:end] = second[0], watched[column % len(watched)]
        margin = FROZEN_MARGINS[column // len(watched)]
        levels[column] = max(levels[column], round(margin * highest) + 0.5)
    fitted["patience"] = (fitted["patience"] / levels.reshape(guards.WITNESSES, -1)).astype(
        np.float32
    )
    return fitted, frozen


def usual_hold(changes: np.ndarray) -> float:
    """Return the steps for which a channel usually holds a sample."""
    between = np.diff(np.flatnonzero(changes))
    return float(np.median(between)) if len(between) else 1.0


def _is_noisy(label: str, changes: np.ndarray) -> bool:
    """Say whether a channel moves by its own noise, so that time alone is a witness."""
    kind, moves = kinds.kind_of(label), changes[changes != 0]
    if kind in _NOISY or len(moves) < NEVER_RESTS * len(changes):
        return kind in _NOISY
    rough = np.mean(moves[1:] * moves[:-1] < 0) > ROUGH
    return bool(rough and kind in (kinds.SPEED, kinds.UNKNOWN))


def _witnesses(
    activity: np.ndarray,
    labels: Sequence[str],
    watched: list[int],
    noisy: np.ndarray,
    width: int,
    dt: float,
) -> np.ndarray:
    """Weigh, for each watched channel, its own joint's others and those that move when it does."""
    moves = activity.any(axis=0) & ~kinds.having(labels, kinds.COMMAND)
    kin = kin_of(labels)[:, watched] & moves[:, None]
    smooth = uniform_filter1d(activity, steps_in(COMPANY_SECONDS, dt, LEAST_COMPANY_STEPS), axis=0)
    smooth /= np.linalg.norm(smooth, axis=0) + 1e-9
    company = (smooth.T @ smooth[:, watched]) ** COMPANY_POWER * moves[:, None]
    company[watched, range(len(watched))] = 0
    # A joint with a target of its own may be held while the others move.
    company[:, kin[width:].any(axis=0) & ~noisy] = 0
    weights = np.hstack([kin, company * ~kin])
    return np.asarray(weights / np.maximum(weights.sum(axis=0), LEAST_COMPANY))


def _streaks(
    guard: guards.FrozenGuard, run: PowerUp, normalised: np.ndarray, usable: np.ndarray
) -> dict[int, list[tuple[float, int, int]]]:
    """Return, for each of the guard's sums, the peak, start and end of its highest streaks."""
    state, streaks = State(), dict[int, list[tuple[float, int, int]]]()
    for start in range(0, len(run.link), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        link = run.link[part, None]
        ops = Stretch(state, len(link), 1)
        sums = guard(ops, run.obs[part], normalised[part], usable[part, None], link)[1]
        if sums is None:
            continue
        for column in np.flatnonzero(sums.max(axis=0) > 1).tolist():
            edges = np.flatnonzero(np.diff(sums[:, column] > _BROKEN, prepend=False, append=False))
            peaks = np.maximum.reduceat(np.append(sums[:, column], 0), edges)[::2]
            found = streaks.setdefault(column, [])
            for peak, first, end in zip(
                peaks, edges[::2] + start, edges[1::2] + start, strict=True
            ):
                if found and found[-1][2] == first:  # it goes on from the piece before
                    earlier, first, _ = found.pop()
                    peak = max(peak, earlier)
                found.append((float(peak), int(first), int(end)))
            found[:-1] = sorted(found[:-1])[-2:]
    return streaks
