"""Faults as edits of a log. The motion stays as it was, and the record becomes what would cause it.

Each changes one robot's [T, channels] arrays in place, from step `start` on. A motor's fault takes
one of its `Terms` from the drive, so the edit finds the drive from which the logged one is left.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.intake import Arrays
from surprise_monitor.diagnosis.motors import NONE, Motors, Terms

STABLE_DELAY = 0.45  # of a step; undoing half a step or more would make the actions ring


class Log(NamedTuple):
    """An action is chosen from the observation of its row. A `link` of 1 follows the row before."""

    obs: np.ndarray
    action: np.ndarray
    link: np.ndarray


def offset(obs: np.ndarray, channel: int, size: float, start: int = 0) -> None:
    obs[start:, channel] += size


def stick(obs: np.ndarray, channel: int, start: int) -> None:
    obs[start:, channel] = obs[start - 1, channel]


def noise(obs: np.ndarray, channel: int, size: float, start: int, rng: np.random.Generator) -> None:
    obs[start:, channel] += rng.normal(0, size, len(obs) - start)


def repeat(
    obs: np.ndarray, channels: list[int], share: float, start: int, rng: np.random.Generator
) -> None:
    for step in start + np.flatnonzero(rng.random(len(obs) - start) < share):
        obs[step, channels] = obs[step - 1, channels]


def strength(log: Log, arrays: Arrays, factors: np.ndarray, start: int = 0) -> None:
    """Each motor keeps its share of its gains, and so needs that much more effort."""
    _add(log, arrays, (1 / factors - 1) * _terms(log, arrays).effort, start)


def swap(log: Log, arrays: Arrays, pair: list[int], start: int = 0) -> None:
    drive = _terms(log, arrays).drive
    swapped = drive.copy()
    swapped[:, pair] = drive[:, pair[::-1]]
    _add(log, arrays, swapped - drive, start)


def delay(log: Log, arrays: Arrays, steps: float, start: int = 0) -> None:
    """Whole steps are a shift, and the rest undoes a mix of each drive with the one before."""
    drive = _terms(log, arrays).drive
    whole, share = divmod(steps, 1)
    ahead = whole + (share if share > STABLE_DELAY else 0)
    rows = np.arange(len(drive))
    early = np.column_stack([np.interp(rows + ahead, rows, column) for column in drive.T])
    if share <= STABLE_DELAY:
        for step in range(max(start, 1), len(early)):
            if log.link[step] == 1 and np.isfinite(early[step - 1]).all():
                early[step] = (early[step] - share * early[step - 1]) / (1 - share)
    _add(log, arrays, early - drive, start)


def _terms(log: Log, arrays: Arrays) -> Terms:
    """Return each step's terms. Before a break, the joint is taken to stay where it is."""
    follows = np.append(log.link[1:] == 1, False)[:, None]
    after = np.roll(log.obs, -1, axis=0)
    after = np.where(follows & np.isfinite(after), after, log.obs)
    before = np.hstack([log.obs, np.vstack([log.action[:1], log.action[:-1]])])
    return Motors.of(arrays).terms(before, np.hstack([after, log.action]))


def _add(log: Log, arrays: Arrays, changes: np.ndarray, start: int) -> None:
    """Change each motor's drive, and its echo in the next observation."""
    motors, width = Motors.of(arrays), log.obs.shape[1]
    changes = np.nan_to_num(changes[start:])
    seen = changes[:-1] * (log.link[start + 1 :, None] == 1)
    for motor in np.flatnonzero(changes.any(axis=0)).tolist():
        drive, echo = motors.drive[motor], motors.echo[motor]
        if drive < width:
            log.obs[start + 1 :, drive] += seen[:, motor]
            continue
        log.action[start:, drive - width] += changes[:, motor]
        if echo != NONE:
            units = arrays["action_gain"][drive - width] / arrays["obs_gain"][echo]
            log.obs[start + 1 :, echo] += seen[:, motor] * units
