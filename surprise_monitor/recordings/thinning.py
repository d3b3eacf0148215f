"""Choose the steps among a file's rows, where they come faster than steps or repeat a sample."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from surprise_monitor.detector.channels import RATE_TOLERANCE
from surprise_monitor.detector.timing import RESET
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.recording import Chunk, Recording, Timeline
from surprise_monitor.recordings.stamps import Linker
from surprise_monitor.streams.repeats import FASTER, Thinner, held_interval

_FIRST_STEPS = 2048  # these show whether samples repeat


def changes(values: np.ndarray, before: np.ndarray | None = None) -> np.ndarray:
    """Say of each row whether it differs from the one before."""
    values = values.reshape(len(values), -1)
    first = before is None or (values[0] != before.ravel()).any()
    return np.append(first, (values[1:] != values[:-1]).any(axis=1))


def repeats_every(times: np.ndarray, values: np.ndarray) -> float:
    """Return the seconds between new samples, if these rows repeat each by habit; or else 0."""
    known = np.isfinite(times)
    if not (values.size and known.any()):
        return 0.0
    return float(f"{held_interval(times[known], changes(values[known])):.4g}")


def step_length(period: float, held: float, options: ReadOptions) -> float:
    """Rows are thinned on request, or to their own new samples. A model's rate is no request."""
    channel_map = options.channel_map
    if channel_map and channel_map.rate and (channel_map.thin or not channel_map.standard):
        return 1 / channel_map.rate if period * channel_map.rate <= FASTER else period
    asked = 1 / options.rate if options.rate else 0.0
    suits_repeats = held and asked >= (1 - RATE_TOLERANCE) * held
    if asked and (options.row_rate or suits_repeats):
        return asked if period <= FASTER * asked else period
    return held if held and not asked else period


def thinning_map(dt: float) -> dict[str, Any]:
    """Return the map with which a model goes on thinning what it reads, live too."""
    return {"rate": float(f"{1 / dt:.4g}"), "thin": True}


def thinning_notes(period: float, held: float, dt: float) -> list[str]:
    notes = []
    if held:
        notes.append(f"it repeats its samples: new ones come at only {1 / held:.4g} Hz")
    if period <= FASTER * dt:
        notes.append(f"its {1 / period:.4g} Hz are thinned to {1 / dt:.4g} Hz")
    return notes


class Thinning:
    """Takes every so many rows if that gives the rate, and else chooses as the live node does."""

    def __init__(self, dt: float, period: float, held: bool, actions: bool) -> None:
        self._period, self._stride = period, round(dt / period)
        even = not held and abs(self._stride * period / dt - 1) <= RATE_TOLERANCE / 2
        self._thinner = None if even else Thinner(dt, actions)
        self._rows, self._time = 0, math.nan
        self._values: np.ndarray | None = None

    def rows(self, times: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the rows of a block that are steps."""
        rows = np.flatnonzero((times != np.append(self._time, times[:-1])) & ~np.isnan(times))
        self._time, counted = times.item(-1), self._rows
        self._rows += len(rows)
        if not self._thinner or not len(rows):
            return rows[-counted % self._stride :: self._stride]
        changed, self._values = changes(values[rows], self._values), values[rows[-1]].copy()
        is_step, period = self._thinner.is_step, self._period
        pairs = zip(times[rows].tolist(), changed.tolist(), strict=True)
        return rows[np.array([is_step(time, period, new) for time, new in pairs], bool)]


def thinned(recording: Recording, options: ReadOptions) -> Recording:
    """Thin a recording of arrays, if it repeats its samples or a slower rate is asked for."""
    first, period = next(recording.chunks()).part(slice(_FIRST_STEPS)), recording.dt
    held = repeats_every(first.time, np.hstack([first.obs[:, 0], first.action[:, 0]]))
    dt = step_length(period, held, options)
    notes = [f"{recording.source}: {note}" for note in thinning_notes(period, held, dt)]
    recording = replace(recording, notes=[*recording.notes, *notes])
    if period > FASTER * dt:
        return recording

    def chunks() -> Iterator[Chunk]:
        thinning, linker, timeline = (
            Thinning(dt, period, bool(held), False),
            Linker(dt),
            Timeline(dt),
        )
        episode = episode_kept = np.zeros((1, recording.robots), int)
        for chunk in recording.chunks():
            episodes = episode + np.cumsum(chunk.link == RESET, axis=0)
            rows, episode = thinning.rows(chunk.time, chunk.obs[:, 0]), episodes[-1:]
            if len(rows):
                resets = np.diff(episodes[rows], axis=0, prepend=episode_kept) > 0
                link = linker.links(chunk.time[rows], np.flatnonzero(resets.all(axis=1)))
                links, episode_kept = np.where(resets, RESET, link[:, None]), episodes[rows[-1:]]
                steps = timeline.chunk(chunk.obs[rows], chunk.action[rows], links, chunk.time[rows])
                yield steps._replace(abnormal=chunk.abnormal[rows])

    return replace(recording, dt=dt, chunks=chunks, channel_map=thinning_map(dt))
