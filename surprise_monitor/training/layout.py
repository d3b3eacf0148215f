"""Learn all that needs no forecast: how to read each channel, its role, and the guards."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.detector.intake import HUGE
from surprise_monitor.detector.ranges import STIR, plausible, stillness
from surprise_monitor.errors import InputError, listing
from surprise_monitor.training import cleaning, roles
from surprise_monitor.training.dataset import MIN_STEPS, Dataset
from surprise_monitor.training.frozen import HABIT, fit_frozen
from surprise_monitor.training.periods import dithered, find_periods
from surprise_monitor.training.runs import PowerUp, by_change, joined, without
from surprise_monitor.training.steps import Steps, normalisation
from surprise_monitor.training.tilt import fit_tilt


@dataclass(frozen=True)
class Layout:
    """What is known of the channels. `labels` are the observation's and then the action's.

    Attributes:
        repeaters: Which measurements hold their value by habit.
    """

    labels: tuple[str, ...]
    roles: list[str]
    arrays: dict[str, np.ndarray]
    repeaters: np.ndarray
    dt: float

    @property
    def scored(self) -> list[int]:
        return roles.having(roles.SCORED, self.roles)

    def fresh(self, steps: Steps) -> np.ndarray:
        """Say which of the scored values are not held samples."""
        held = (steps.obs == steps.memory[:, : steps.obs.shape[1]])[:, self.scored]
        return np.asarray(~(held & self.repeaters))


def for_fitting(runs: Sequence[PowerUp]) -> PowerUp:
    """Join runs, less their glitches. Those still count toward the false-alarm rate."""
    run = joined(runs)
    return cleaning.blanked(run, cleaning.glitches(run))


def lay_out(
    data: Dataset, labels: tuple[str, ...], given: Mapping[int, str], seed: int
) -> tuple[Layout, Dataset]:
    """Also return the data as it is to be learned."""
    ignored = [channel for channel, role in given.items() if role == roles.IGNORED]
    periods = find_periods([for_fitting([run]) for run in data.runs], labels, data.dt)
    periods[ignored] = 0
    run = for_fitting(data.runs)
    values = by_change(run, periods)
    arrays = {"periods": periods} | normalisation(values)
    found = roles.find_roles(values, arrays, labels, given, data.dt)
    if roles.SCORED not in found:
        raise InputError("no channel can be scored: each is constant, or moves only in rare jumps")
    rng = np.random.default_rng(seed)
    runs = [dithered(run, periods, data.dt, rng) for run in data.runs]
    runs = [cleaning.with_rough_torques(run, labels, arrays, rng) for run in runs]
    if periods.any():
        arrays |= normalisation(by_change(for_fitting(runs), periods))
    gain = np.concatenate([arrays["obs_gain"], arrays["action_gain"]])
    for channel in roles.having(roles.SCORED, found):  # a user may ask for a constant one
        if not gain[channel]:
            gain[channel] = 1 / (STIR * (kinds.kind_of(labels[channel]).reach or 1))
    unread = [*ignored, *roles.having(roles.GUARDED, found)]
    constant = (gain == 0) & ~np.isin(np.arange(len(gain)), unread)
    gain[unread] = 0
    arrays["obs_gain"], arrays["action_gain"] = np.split(gain, [run.obs.shape[1]])
    arrays["stillness"] = stillness(constant, labels)
    layout = Layout(labels, found, arrays, np.zeros(0), data.dt)
    return with_guards(layout, replace(data, runs=runs), run, ignored)


def with_guards(
    layout: Layout, data: Dataset, run: PowerUp, ignored: Sequence[int]
) -> tuple[Layout, Dataset]:
    """Fit the guards to `run`, which is all the data joined. Cut a frozen sensor's steps out."""
    labels, scored, width = layout.labels, layout.scored, run.obs.shape[1]
    values = by_change(run, layout.arrays["periods"])
    usable = np.append(values.transitions, False)
    ends = [np.concatenate([f(a[usable], axis=0) for a in values[:2]]) for f in (np.min, np.max)]
    ranges = plausible(ends[0], ends[1], labels)
    ranges[:, ignored] = [[-HUGE], [HUGE]]
    arrays, frozen = fit_frozen(run, values, layout.arrays, labels, scored, data.dt)
    arrays = {"range": ranges, **arrays, **fit_tilt(run, labels[:width], ignored, data.dt)}
    repeats = (run.obs[1:, scored] == run.obs[:-1, scored])[usable[:-1] & (frozen[1:] < 0)]
    arrays = layout.arrays | {name: array.astype(np.float32) for name, array in arrays.items()}
    layout = replace(layout, arrays=arrays, repeaters=repeats.mean(axis=0) > HABIT)
    if (frozen < 0).all() or (frozen < 0).sum() < max(MIN_STEPS, len(frozen) / 2):
        return layout, data
    names = listing(labels[channel] for channel in np.unique(frozen[frozen >= 0]))
    note = f"left out {(frozen >= 0).sum() * data.dt:.1f} s in which a sensor was frozen: {names}"
    edges = np.cumsum([len(one.link) for one in data.runs])[:-1]
    runs = list(map(without, data.runs, np.split(frozen >= 0, edges)))
    runs = [one for one in runs if len(one.link)]
    return layout, replace(data, runs=runs, notes=[*data.notes, note])
