"""Gather nominal data for fitting: leave out falls and pauses, and cut it into folds."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import timing
from surprise_monitor.detector.engine import State
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.kinds import GAIN, having
from surprise_monitor.detector.modes import FAULTY, GAINS_KEY, GainModes
from surprise_monitor.detector.stretch import Stretch
from surprise_monitor.errors import InputError
from surprise_monitor.recordings.recording import Chunk, Recording
from surprise_monitor.training.falls import around, find_falls
from surprise_monitor.training.modes import learnable_gains
from surprise_monitor.training.runs import PowerUp, runs_of
from surprise_monitor.training.sampling import Reservoir, windows

MIN_SECONDS, MIN_STEPS = 60.0, 200  # with less, a fold shows too little to set any level
FOLDS = 4  # more would cost a forecast each, and with fewer each would see too little
GIGABYTES = 4.0  # what a laptop can spare
VALUES_PER_GIGABYTE = 26_000_000  # steps x channels, at the peak of training
PIECE_STEPS = 1000  # what is kept or dropped as a whole, when the data must be sampled
_USABLE_SHARE = 0.98  # of a recording that is just long enough, since each break costs a step
_UNMONITORED = "in modes that are limp or too brief to learn; those are not monitored"


class Fold(NamedTuple):
    """Held-out runs, and the arrays of a forecast that has not seen them."""

    runs: list[PowerUp]
    forecast: Arrays


@dataclass(frozen=True)
class Dataset:
    """Nominal data, with a run for each power-up.

    Attributes:
        everything: Reads all the nominal runs again, where `runs` may be only a sample.
    """

    runs: list[PowerUp]
    dt: float
    transitions: int
    notes: list[str]
    modes: dict[str, np.ndarray]
    everything: Callable[[], Iterator[PowerUp]]

    def folds(self, count: int) -> list[list[PowerUp]]:
        """Cut the data into stretches of equal length, in its own order.

        Neighbouring seconds are too much alike: a fold made of them would flatter the level.
        """
        starts = np.cumsum([0, *(len(run.link) for run in self.runs)]).tolist()
        edges = np.linspace(0, starts[-1], count + 1).round().astype(int).tolist()
        return [
            [
                run.part(slice(max(first - start, 0), last - start))
                for run, (start, end) in zip(self.runs, itertools.pairwise(starts), strict=True)
                if min(last, end) - max(first, start) > 1
            ]
            for first, last in itertools.pairwise(edges)
        ]


def gather(
    recordings: Sequence[Recording],
    gigabytes: float = GIGABYTES,
    seed: int = 0,
) -> Dataset:
    """Read recordings that have the same channels. Nothing is left out for its score.

    Of more than `gigabytes` allow, a uniform sample is kept.
    """
    dt, most_values = recordings[0].dt, round(gigabytes * VALUES_PER_GIGABYTE)
    modes, labels = {}, recordings[0].action.labels
    if having(labels, GAIN).any():
        actions = (
            a for r in recordings for chunk in r.chunks() for a in chunk.action.swapaxes(0, 1)
        )
        modes[GAINS_KEY] = learnable_gains(actions, labels, dt)
    notes: list[str] = []
    sample, seen = Reservoir[tuple[int, int, PowerUp]](most_values, seed), 0
    for number, run in enumerate(nominal_runs(recordings, modes, most_values, notes)):
        seen += int(run.transitions.sum())
        for start in range(0, len(run.link), PIECE_STEPS):
            # A copy lets go of the window that a piece was cut from.
            piece = PowerUp(*map(np.copy, run.part(slice(start, start + PIECE_STEPS))))
            sample.add([((number, start, piece), piece.obs.size + piece.action.size)])
    if seen * dt < MIN_SECONDS * _USABLE_SHARE or seen < MIN_STEPS:
        found = "; ".join([f"found {seen * dt:.1f} s", *notes])
        needed = max(MIN_SECONDS, MIN_STEPS * dt)
        raise InputError(f"at least {needed:g} s of usable nominal data is needed; {found}")
    runs = [_rejoined(list(group)) for _, group in itertools.groupby(sample.items, itemgetter(0))]
    transitions = int(sum(run.transitions.sum() for run in runs))
    if sampled := sample.is_partial:
        hours = f"{transitions * dt / 3600:.3g} of the {seen * dt / 3600:.3g} hours"
        notes.append(f"to stay within {gigabytes:g} GB, the forecast is fitted to a random {hours}")

    def everything() -> Iterator[PowerUp]:
        return nominal_runs(recordings, modes, most_values, []) if sampled else iter(runs)

    return Dataset(runs, dt, transitions, notes, modes, everything)


def _rejoined(pieces: list[tuple[int, int, PowerUp]]) -> PowerUp:
    for (_, before, _), (_, start, piece) in itertools.pairwise(pieces):
        if start != before + PIECE_STEPS:
            piece.link[0] = timing.RESET
    return PowerUp(*map(np.concatenate, zip(*(piece for *_, piece in pieces), strict=True)))


def nominal_runs(
    recordings: Sequence[Recording], modes: Arrays, most_values: int, notes: list[str]
) -> Iterator[PowerUp]:
    """Yield each robot's steps in a window at a time, and note what is left out of them."""
    for recording in recordings:
        dt, left_out, state = recording.dt, Counter[str](), State()
        gates = [GainModes(rows, recording.action.labels, dt) for rows in modes.values()]
        for data in windows(recording, most_values):
            link = data.link
            for gate in gates:
                link = np.where(_unmonitored(gate, state, data), timing.UNMONITORED, link)
            falls = find_falls(data, recording.obs.labels, dt) & (link >= timing.RESET)
            labelled = around(data.abnormal, link, dt) & ~falls
            left_out[_UNMONITORED] += (link != data.link).sum()
            left_out["around falls"] += falls.sum()
            left_out["labelled as faults or falls"] += labelled.sum()
            yield from runs_of(data._replace(link=np.where(falls | labelled, timing.PAUSED, link)))
        notes += [
            f"{recording.source}: left out {n * dt:.1f} s {why}" for why, n in left_out.items() if n
        ]
        notes += recording.notes


def _unmonitored(gate: GainModes, state: State, data: Chunk) -> np.ndarray:
    ops, flat = Stretch(state, *data.link.shape), data.link.reshape(-1, 1)
    mode = gate(ops, data.action.reshape(len(flat), -1), timing.has_arrived(flat))
    return ops.rows(mode.paused | (mode.code == FAULTY)).reshape(data.link.shape)
