"""Runs of nominal steps, and how they are cut and joined."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import timing
from surprise_monitor.detector.intake import Changes
from surprise_monitor.detector.stretch import Stretch
from surprise_monitor.recordings.recording import Chunk


class PowerUp(NamedTuple):
    """Steps of one robot since it was powered up, as [T, ...]. Links mark its breaks."""

    obs: np.ndarray
    action: np.ndarray
    link: np.ndarray

    @property
    def transitions(self) -> np.ndarray:
        """Say for each step but the last whether it leads straight to a usable next one."""
        finite = np.isfinite(self.obs).all(axis=1)
        acted = finite & np.isfinite(self.action).all(axis=1)
        return (self.link[1:] == timing.NEXT) & finite[1:] & acted[:-1]

    @property
    def readings(self) -> np.ndarray:
        """Each observation and the action before it, as the step sees them."""
        before = np.vstack([np.full_like(self.action[:1], np.nan), self.action[:-1]])
        return np.hstack([self.obs, before])

    def holding(self, values: np.ndarray) -> PowerUp:
        """Return this run with other values: each observation and its action, end to end."""
        obs, action = np.hsplit(values, [self.obs.shape[1]])
        return PowerUp(obs, action, self.link)

    def part(self, steps: slice) -> PowerUp:
        return PowerUp(*(array[steps] for array in self))


def runs_of(data: Chunk) -> list[PowerUp]:
    robots = zip(*(array.swapaxes(0, 1) for array in data[:3]), strict=True)
    return [
        run for run in (without(PowerUp(*r), r[2] < timing.RESET) for r in robots) if len(run.link)
    ]


def without(run: PowerUp, unwanted: np.ndarray) -> PowerUp:
    """Cut steps out of a run, with a reset in their place. Repeated ones simply go."""
    link = np.where(np.append(False, unwanted[:-1]), timing.RESET, run.link)
    kept = ~unwanted & timing.has_arrived(link)
    return run if kept.all() else PowerUp(run.obs[kept], run.action[kept], link[kept])


def joined(runs: Sequence[PowerUp]) -> PowerUp:
    """Join runs end to end, with a reset between them."""
    run = PowerUp(*map(np.concatenate, zip(*runs, strict=True)))
    run.link[np.cumsum([0, *(len(r.link) for r in runs[:-1])])] = timing.RESET
    return run


def by_change(run: PowerUp, periods: np.ndarray) -> PowerUp:
    """Return a run with each channel that grows or wraps replaced by its change per step."""
    if not periods.any():
        return run
    ops, link = Stretch({}, len(run.link), 1), run.link[:, None].astype(np.float32)
    values = Changes({"periods": periods})(ops, np.hstack([run.obs, run.action]), link)
    return run.holding(values)
