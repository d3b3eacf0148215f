"""Nominal data for fitting: runs of steps, with falls left out, dealt into folds."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import timing
from surprise_monitor.detector.history import History, Stretch
from surprise_monitor.detector.modes import GAINS_KEY, GainModes, gain_channels, gated
from surprise_monitor.errors import InputError
from surprise_monitor.recordings.recording import Chunk, Recording
from surprise_monitor.training.falls import around, find_falls
from surprise_monitor.training.modes import learnable_gains

MIN_SECONDS = 60.0
MAX_VALUES = 400_000_000  # steps x channels
RUN_SECONDS = 20.0
MIN_RUNS = 12
SPREAD_FLOOR = 1e-6
_ROWS_AT_ONCE = 4096


class Run(NamedTuple):
    """Consecutive steps of one robot, as [T, ...]. A run is scored from a cold start."""

    obs: np.ndarray
    action: np.ndarray
    link: np.ndarray

    @property
    def transitions(self) -> np.ndarray:
        """Say for each step but the last whether it leads straight to a usable next one."""
        finite = np.isfinite(self.obs).all(axis=1)
        return (
            (self.link[1:] == 1) & finite[1:] & (finite & np.isfinite(self.action).all(axis=1))[:-1]
        )


@dataclass(frozen=True)
class Dataset:
    """`learned_only` runs were picked for their scores, so they must not shape the tail."""

    runs: list[Run]
    dt: float
    transitions: int
    notes: list[str]
    learned_only: list[Run]
    modes: dict[str, np.ndarray]

    def folds(self, count: int, rng: np.random.Generator) -> list[list[Run]]:
        """Deal whole runs into folds of about equal length, so that no episode leaks."""
        folds: list[list[Run]] = [[] for _ in range(count)]
        sizes = np.zeros(count)
        for index in rng.permutation(len(self.runs)):
            folds[sizes.argmin()].append(self.runs[index])
            sizes[sizes.argmin()] += len(self.runs[index].link)
        return folds


def gather(recordings: Sequence[Recording], learned_only: Sequence[Recording] = ()) -> Dataset:
    """Read recordings that have the same channels. Nothing is left out for its score."""
    dt = recordings[0].dt
    episodes: list[Run] = []
    notes: list[str] = []
    wholes, values = [], 0
    for recording in recordings:
        wholes.append(recording.whole())
        values += wholes[-1].obs.size + wholes[-1].action.size
        if values > MAX_VALUES:
            raise InputError(
                f"the data holds over {MAX_VALUES:,} values (steps x channels); use less"
            )
    modes, labels = {}, (recordings[0].obs.labels, recordings[0].action.labels)
    if gain_channels(labels[1]):
        actions = [action for data in wholes for action in data.action.swapaxes(0, 1)]
        modes[GAINS_KEY] = learnable_gains(actions, labels[1], dt)
    for recording, data in zip(recordings, wholes, strict=True):
        if modes:
            gates = [GainModes(modes[GAINS_KEY], *labels, dt) for _ in range(recording.robots)]
            link = gated(gates, data.obs, data.action, data.link)
            if paused := (link != data.link).sum() * dt:
                why = "in modes that are limp or too brief to learn; those are not monitored"
                notes.append(f"{recording.source}: left out {paused:.1f} s {why}")
            data = data._replace(link=link)
        falls = find_falls(data, labels[0], dt) & (data.link != timing.PAUSED)
        labelled = around(data.abnormal, data.link, dt) & ~falls
        for mask, why in ((falls, "around falls"), (labelled, "labelled as faults or falls")):
            if mask.any():
                notes.append(f"{recording.source}: left out {mask.sum() * dt:.1f} s {why}")
        notes += recording.notes
        link = np.where(falls | labelled, timing.PAUSED, data.link)
        episodes += _episodes(data._replace(link=link))
    transitions = int(sum(episode.transitions.sum() for episode in episodes))
    if transitions * dt < MIN_SECONDS * 0.98:
        found = "; ".join([f"found {transitions * dt:.1f} s", *notes])
        raise InputError(f"at least {MIN_SECONDS:g} s of usable nominal data is needed; {found}")
    length = min(RUN_SECONDS / dt, transitions / MIN_RUNS)
    runs = [run for episode in episodes for run in _cut(episode, length)]
    extra = [run for recording in learned_only for run in _episodes(recording.whole())]
    return Dataset(runs, dt, transitions, notes, extra, modes)


def _episodes(data: Chunk) -> list[Run]:
    robots = (
        Run(data.obs[:, n], data.action[:, n], data.link[:, n]) for n in range(data.link.shape[1])
    )
    return [episode for run in robots for episode in _split_at_breaks(run)]


def _split_at_breaks(run: Run) -> list[Run]:
    unusable = np.isin(run.link, (timing.PAUSED, timing.INVALID))
    starts = np.flatnonzero((run.link < 0) | np.roll(unusable, 1))
    edges = np.unique([0, *starts, len(run.link)])
    return [
        Run(*(array[start:end] for array in run))
        for start, end in itertools.pairwise(edges)
        if end - start > 1 and not unusable[start]
    ]


def _cut(run: Run, length: float) -> list[Run]:
    pieces = max(round(len(run.link) / length), 1)
    return [Run(*parts) for parts in zip(*(np.array_split(a, pieces) for a in run), strict=True)]


def joined(runs: Sequence[Run]) -> Run:
    """Join runs end to end, with a reset between them."""
    run = Run(*map(np.concatenate, zip(*runs, strict=True)))
    run.link[np.cumsum([0, *(len(r.link) for r in runs[:-1])])] = timing.RESET
    return run


def stretches(run: Run, arrays: dict[str, np.ndarray], decay: np.ndarray) -> Iterator[Stretch]:
    """Yield a run's steps, with the memory before each, as [T, ...] pieces."""
    history = History(arrays, decay, robots=1)
    for start in range(0, len(run.link), _ROWS_AT_ONCE):
        stretch = history.advance(*(array[start : start + _ROWS_AT_ONCE, None] for array in run))
        yield Stretch(*(array[:, 0] for array in stretch))


def normalisation(run: Run, least_spread: float = 0.0) -> dict[str, np.ndarray]:
    """Return each channel's mean and gain. With no least spread, a constant channel's gain is 0."""
    arrays = {}
    usable = np.append(run.transitions, False)
    for role, values in (("obs", run.obs), ("action", run.action)):
        values = values[usable]
        mean = values.mean(axis=0, dtype=float)
        values -= mean.astype(np.float32)
        spread = np.sqrt(np.einsum("tc,tc->c", values, values, dtype=float) / len(values))
        spread = np.maximum(spread, least_spread)
        varies = (spread > SPREAD_FLOOR * np.maximum(np.abs(mean), 1)) | (least_spread > 0)
        arrays[f"{role}_mean"] = mean.astype(np.float32)
        arrays[f"{role}_gain"] = (varies / np.maximum(spread, SPREAD_FLOOR)).astype(np.float32)
    return arrays
