"""Nominal data for fitting: runs of steps, with falls left out, dealt into folds."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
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
from surprise_monitor.training.sampling import Reservoir, windows

MIN_SECONDS = 60.0
GIGABYTES = 4.0
VALUES_PER_GIGABYTE = 26_000_000  # steps x channels, at the peak of training
RUN_SECONDS = 20.0
MIN_RUNS = 12
SPREAD_FLOOR = 1e-6
_ROWS_AT_ONCE = 4096
_UNMONITORED = "in modes that are limp or too brief to learn; those are not monitored"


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
    """`learned_only` runs were picked for their scores, so they must not shape the tail.

    Attributes:
        everything: Reads all the nominal runs again, where `runs` may be only a sample.
    """

    runs: list[Run]
    dt: float
    transitions: int
    notes: list[str]
    learned_only: list[Run]
    modes: dict[str, np.ndarray]
    everything: Callable[[], Iterator[list[Run]]]

    def folds(self, count: int, rng: np.random.Generator) -> list[list[Run]]:
        """Deal whole runs into folds of about equal length, so that no episode leaks."""
        folds: list[list[Run]] = [[] for _ in range(count)]
        sizes = np.zeros(count)
        for index in rng.permutation(len(self.runs)):
            folds[sizes.argmin()].append(self.runs[index])
            sizes[sizes.argmin()] += len(self.runs[index].link)
        return folds


def gather(
    recordings: Sequence[Recording],
    learned_only: Sequence[Recording] = (),
    gigabytes: float = GIGABYTES,
    seed: int = 0,
) -> Dataset:
    """Read recordings that have the same channels. Nothing is left out for its score.

    Of more than `gigabytes` allow, a uniform sample is kept.
    """
    dt, most_values = recordings[0].dt, round(gigabytes * VALUES_PER_GIGABYTE)
    modes, labels = {}, recordings[0].action.labels
    if gain_channels(labels):
        actions = (
            a for r in recordings for chunk in r.chunks() for a in chunk.action.swapaxes(0, 1)
        )
        modes[GAINS_KEY] = learnable_gains(actions, labels, dt)
    notes: list[str] = []
    sample, seen = Reservoir[Run](most_values, seed), 0
    for episodes in nominal_episodes(recordings, modes, most_values, notes):
        seen += sum(episode.transitions.sum() for episode in episodes)
        runs = (run for episode in episodes for run in _cut(episode, RUN_SECONDS / dt))
        # A copy lets go of the window that a run was cut from.
        sample.add([(Run(*map(np.copy, run)), run.obs.size + run.action.size) for run in runs])
    if seen * dt < MIN_SECONDS * 0.98:
        found = "; ".join([f"found {seen * dt:.1f} s", *notes])
        raise InputError(f"at least {MIN_SECONDS:g} s of usable nominal data is needed; {found}")
    transitions = int(seen)
    if sampled := sample.is_partial:
        transitions = int(sum(run.transitions.sum() for run in sample.items))
        hours = f"{transitions * dt / 3600:.3g} of the {seen * dt / 3600:.3g} hours"
        notes.append(f"to stay within {gigabytes:g} GB, the forecast is fitted to a random {hours}")
    length = min(RUN_SECONDS / dt, transitions / MIN_RUNS)
    runs_kept = [piece for run in sample.items for piece in _cut(run, length)]
    extra = [run for recording in learned_only for run in _episodes(recording.whole())]

    def everything() -> Iterator[list[Run]]:
        return (
            nominal_episodes(recordings, modes, most_values, []) if sampled else iter([runs_kept])
        )

    return Dataset(runs_kept, dt, transitions, notes, extra, modes, everything)


def nominal_episodes(
    recordings: Sequence[Recording],
    modes: dict[str, np.ndarray],
    most_values: int,
    notes: list[str],
) -> Iterator[list[Run]]:
    """Yield the episodes of a window at a time, and note what is left out of them."""
    for recording in recordings:
        dt, left_out = recording.dt, Counter[str]()
        labels = recording.obs.labels, recording.action.labels
        gates = [
            GainModes(rows, *labels, dt) for rows in modes.values() for _ in range(recording.robots)
        ]
        for data in windows(recording, most_values):
            link = gated(gates, data.obs, data.action, data.link)
            falls = find_falls(data, labels[0], dt) & (link != timing.PAUSED)
            labelled = around(data.abnormal, link, dt) & ~falls
            left_out[_UNMONITORED] += (link != data.link).sum()
            left_out["around falls"] += falls.sum()
            left_out["labelled as faults or falls"] += labelled.sum()
            yield _episodes(data._replace(link=np.where(falls | labelled, timing.PAUSED, link)))
        notes += [
            f"{recording.source}: left out {n * dt:.1f} s {why}" for why, n in left_out.items() if n
        ]
        notes += recording.notes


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
