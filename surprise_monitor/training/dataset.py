"""Nominal data for fitting: runs of steps, with falls left out, cut into folds."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import timing
from surprise_monitor.detector.engine import State
from surprise_monitor.detector.intake import Arrays, Changes, Intake
from surprise_monitor.detector.kinds import GAIN, having
from surprise_monitor.detector.memory import Memory
from surprise_monitor.detector.modes import FAULTY, GAINS_KEY, GainModes
from surprise_monitor.detector.stretch import Stretch
from surprise_monitor.errors import InputError
from surprise_monitor.recordings.recording import Chunk, Recording
from surprise_monitor.training.falls import around, find_falls
from surprise_monitor.training.modes import learnable_gains
from surprise_monitor.training.sampling import Reservoir, windows

MIN_SECONDS = 60.0
GIGABYTES = 4.0
VALUES_PER_GIGABYTE = 26_000_000  # steps x channels, at the peak of training
MIN_STEPS = 200
FOLDS = 4  # more would cost a forecast each, and with fewer each would see too little
PIECE_STEPS = 1000  # what is kept or dropped as a whole, when the data must be sampled
SPREAD_FLOOR = 1e-6
_ROWS_AT_ONCE, _SPELL = 4096, 48
_UNMONITORED = "in modes that are limp or too brief to learn; those are not monitored"


class PowerUp(NamedTuple):
    """Steps of one robot since it was powered up, as [T, ...]. Links mark its breaks."""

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
    if seen * dt < MIN_SECONDS * 0.98 or seen < MIN_STEPS:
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
    mode = gate(ops, data.action.reshape(len(flat), -1), flat != timing.DROPPED)
    return ops.rows(mode.paused | (mode.code == FAULTY)).reshape(data.link.shape)


def runs_of(data: Chunk) -> list[PowerUp]:
    robots = zip(*(array.swapaxes(0, 1) for array in data[:3]), strict=True)
    return [
        run for run in (without(PowerUp(*r), r[2] < timing.RESET) for r in robots) if len(run.link)
    ]


def without(run: PowerUp, unwanted: np.ndarray) -> PowerUp:
    """Cut steps out of a run, with a reset in their place. Repeated ones simply go."""
    link = np.where(np.append(False, unwanted[:-1]), timing.RESET, run.link)
    kept = ~unwanted & (link != timing.DROPPED)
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


class Steps(NamedTuple):
    """Scored steps as the forecast sees them: the normalised observation, and the flat memory."""

    obs: np.ndarray
    memory: np.ndarray


def remembered(run: PowerUp, arrays: Arrays, decay: np.ndarray) -> Iterator[Steps]:
    """Yield a run's scored steps, a piece at a time."""
    intake, memory = Intake(arrays), Memory(decay, run.obs.shape[1], run.action.shape[1])
    state, readings = State(), run.readings
    for start in range(0, len(run.link), _ROWS_AT_ONCE):
        link = run.link[start : start + _ROWS_AT_ONCE, None].astype(np.float32)
        ops = Stretch(state, len(link), 1)
        _, values, *usable, _, _ = intake(ops, readings[start : start + len(link)], link)
        obs, sums, scored, _ = memory(ops, values, usable[0], usable[1], link)
        scored = ops.rows(scored)[:, 0]
        yield Steps(obs[scored], sums[scored])


def sample_steps(run: PowerUp, arrays: Arrays, decay: np.ndarray, most: int) -> Steps:
    """Return up to about `most` scored steps, spread evenly over a run."""
    every = math.ceil(len(run.link) / most)
    pieces = [[a[::every].copy() for a in steps] for steps in remembered(run, arrays, decay)]
    return Steps(*map(np.concatenate, zip(*pieces, strict=True)))


def sample_spells(run: PowerUp, arrays: Arrays, decay: np.ndarray, count: int) -> list[Steps]:
    """Return up to `count` short spells of scored steps in a row, spread evenly over a run."""
    starts = np.unique(np.linspace(0, max(len(run.link) - 2 * _SPELL, 0), count).astype(int))
    pieces = (run.part(slice(start, start + 2 * _SPELL)) for start in starts.tolist())
    spells = (next(remembered(piece, arrays, decay)) for piece in pieces)
    return [Steps(*(array[-_SPELL:] for array in spell)) for spell in spells if len(spell.obs)]


def normalisation(run: PowerUp, least_spread: float = 0.0) -> dict[str, np.ndarray]:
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
