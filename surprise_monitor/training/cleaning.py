"""Hide what in nominal data must not be learned: glitches, and one day's exact torques."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.training import roles
from surprise_monitor.training.runs import PowerUp

GLITCH_SIZE, LARGE_CHANGE = 10.0, 0.99  # a glitch leaps so many times this quantile of the changes
GLITCH_STEPS, COMES_BACK = 2, 0.25  # within so many steps, it is back within this share of the leap
GLITCH_SHARE = 0.001  # of the steps; a channel that leaps more often does so by nature
LEAST_STEPS, ENOUGH_STEPS = 100, 100_000  # to tell that quantile
DAY_TORQUES = 0.03  # of their spread, as a day changes the gains


def glitches(run: PowerUp) -> np.ndarray:
    """Mark the rare steps at which a channel leaves its course by far, and comes straight back."""
    found = np.zeros(len(run.link), bool)
    for values in (*run.obs.T, *run.action.T):
        finite = np.flatnonzero(np.isfinite(values))
        values = values[finite].astype(float)
        if len(values) < LEAST_STEPS:
            continue
        changes = np.abs(np.diff(values))
        usual = np.quantile(changes[: ENOUGH_STEPS - 1], LARGE_CHANGE)
        leaps = np.flatnonzero(changes > GLITCH_SIZE * usual)
        if not 0 < len(leaps) <= 2 * max(GLITCH_SHARE * len(values), 1):
            continue
        for start in leaps.tolist():
            away = np.abs(values[start + 1 : start + 2 + GLITCH_STEPS] - values[start])
            if len(back := np.flatnonzero(away < COMES_BACK * away[0])):
                found[finite[start + 1 : start + 1 + back[0]]] = True
    return found


def blanked(run: PowerUp, steps: np.ndarray) -> PowerUp:
    if not steps.any():
        return run
    return run.holding(np.where(steps[:, None], np.float32("nan"), np.hstack(run[:2])))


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
