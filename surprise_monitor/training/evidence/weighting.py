"""Fit how the evidence weighs the clues, on steps that the forecast has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.intake import HUGE
from surprise_monitor.detector.memory import MARKERS, decays
from surprise_monitor.detector.methods.default import DEGREES_OF_FREEDOM, DefaultMethod
from surprise_monitor.detector.stretch import Stretch
from surprise_monitor.detector.timing import steps_in
from surprise_monitor.training.tail import second_highest

# Per squared standard deviation of a command's jump. A little data has seen few of the jumps.
COMMAND_DAMPING, COMMAND_DAMPING_WITH_LITTLE_DATA = 2.0, 8.0
START_DAMPING, GAP_DAMPING = 15.0, 1.0  # a cold start empties the memory, and a gap only ages it
JOLT = 7.2 / DEGREES_OF_FREEDOM**0.5  # a miss of fewer Student-t scales is never a jolt
COMMON, RARE = 0.99, 0.9999  # quantiles of a channel's misses
LIGHT_TAIL = 1.62  # the rare one over the common one; a Gaussian has 1.51
# A heavier tail has more to come, so the level rises with this power of it, up to three times.
MOST_HEAVINESS, HEAVINESS_POWER = 1.15, 8
# The level lies this far past the worst misses, and further if fewer steps have been seen.
JOLT_MARGIN, STEPS_TO_SHOW_A_TAIL, SCARCITY_POWER = 1.2, 50_000, 0.3
LEAST_SPREAD = 1e-6  # of the largest; a sum with less is rounding, and must not be scaled up
_THINNING = 3  # neighbouring sums are nearly the same


class Span(NamedTuple):
    """How long a sum remembers. Slow data needs the `least_steps`."""

    seconds: float
    least_steps: int


SHORT = Span(0.12, 2)  # a push or an impact
MIDDLE = Span(0.32, 3)  # an offset that other channels tell at once
LONG = Span(0.96, 6)  # a stride or two, in which a lasting fault shows
SLOW = Span(5.0, 24)  # a mild weakness


class SumGroup(NamedTuple):
    """Sums over one span, which are judged together.

    Attributes:
        clues: Those that it reads.
        targets: What each sum looks for in them, as [clues, sums], or None for a sum per clue.
        mixing: How far it may lean on the clues' correlations: the least variance that it trusts.
        owners: The scored channel that each sum speaks against, or -1.
        least: The mean of a clue that is too small to ring, however steady that clue was.
        share: Of the false alarms, against the other groups.
    """

    span: Span
    clues: slice
    owners: np.ndarray
    mixing: float | None = None
    targets: np.ndarray | None = None
    only_rises: bool = False
    least: np.ndarray | float = 0.0
    share: float = 1.0


class Replayed(NamedTuple):
    """What the step made of some runs, as [T, ...]."""

    scored: np.ndarray
    restarts: np.ndarray
    surprise: np.ndarray
    news: np.ndarray
    spread: np.ndarray
    jumps: np.ndarray


def damping_weights(commands: Sequence[int], channels: int, little_data: bool) -> np.ndarray:
    """Return the map from memory to the recent jumps in commands and timing."""
    settle = 1 - DefaultMethod.memory_decay
    one, gap, start = range(channels - MARKERS, channels)
    short, long = 1, 2  # rows of the memory
    jump = COMMAND_DAMPING_WITH_LITTLE_DATA if little_data else COMMAND_DAMPING
    sources = [(channel, long, jump) for channel in commands]
    sources += [(start, long, START_DAMPING), (gap, short, GAP_DAMPING)]
    weights = np.zeros((len(settle), channels, len(sources)), np.float32)
    for column, (channel, row, damping) in enumerate(sources):
        present = min(channel, one)  # a marker rests at 1
        scale = damping**0.5 / (settle[row] if channel == gap else 1)
        weights[0, present, column] = scale
        weights[row, channel, column] = -scale * settle[row]
    return weights.reshape(-1, weights.shape[2])


def span_steps(group: SumGroup, dt: float) -> int:
    return steps_in(group.span.seconds, dt, group.span.least_steps)


def sums_of(series: Replayed, group: SumGroup, dt: float) -> np.ndarray:
    """Return a group's leaky sums of its clues, at the scored steps."""
    ops, decay = Stretch({}, len(series.scored), 1), decays([span_steps(group, dt)])
    flags = series.scored[:, None], series.restarts[:, None]
    return np.asarray(ops.leaky("sums", series.news[:, group.clues], decay, *flags)[series.scored])


def moments_of(sums: np.ndarray) -> np.ndarray:
    thinned = sums[::_THINNING].astype(float)
    return np.asarray(thinned.T @ thinned / max(len(thinned), 1))


def weights_of(group: SumGroup, moments: np.ndarray) -> np.ndarray:
    """Return the map from a group's summed clues to its entries, each of unit spread."""
    spread = np.sqrt(np.diag(moments))
    spread = np.maximum(spread, 1e-9 + LEAST_SPREAD * spread.max(initial=0))
    weights = np.diag(1 / spread)
    if group.mixing:
        # This whitening keeps each output closest to its own channel.
        variances, axes = np.linalg.eigh(moments / np.outer(spread, spread))
        weights = weights @ (axes / np.sqrt(variances.clip(0) + group.mixing)) @ axes.T
    if group.targets is not None:
        weights = weights @ weights.T @ group.targets
        weights /= np.sqrt(np.einsum("ck,ck->k", weights, moments @ weights)) + 1e-12
    return np.asarray(weights, np.float32)


def norms_of(group: SumGroup, entries: np.ndarray) -> np.ndarray:
    entries = np.maximum(entries, 0) if group.only_rises else entries
    return np.asarray(np.square(np.square(entries, dtype=float)).sum(axis=1) ** 0.25)


def jolt_gains(spreads: np.ndarray, dt: float) -> np.ndarray:
    """Set each channel's level for one step: past its worst misses, more so if those say little."""
    rarest = second_highest(spreads, dt)
    common, rare = np.quantile(np.minimum(spreads, rarest), [COMMON, RARE], axis=0)
    common, rare, rarest = np.sqrt(np.expm1([common, rare, rarest], dtype=float))
    heaviness = np.clip(rare / (LIGHT_TAIL * common + 1e-9), 1, MOST_HEAVINESS) ** HEAVINESS_POWER
    margin = JOLT_MARGIN * max(STEPS_TO_SHOW_A_TAIL / len(spreads), 1) ** SCARCITY_POWER
    return np.asarray(1 / np.log1p((np.maximum(JOLT, margin * rarest) * heaviness) ** 2))


def evidence_arrays(
    groups: Sequence[SumGroup], weights: Sequence[np.ndarray], clues: int, channels: int, dt: float
) -> dict[str, np.ndarray]:
    """Lay the groups side by side, and after them the jolts."""
    counts = [len(group.owners) for group in groups]
    rows = np.zeros((clues, sum(counts)))
    for group, weight, end in zip(groups, weights, np.cumsum(counts), strict=True):
        rows[group.clues, end - weight.shape[1] : end] = weight
    owners = np.concatenate([*(group.owners for group in groups), range(channels)])
    return {
        "evidence_rows": rows,
        "evidence_decay": np.repeat(decays([span_steps(group, dt) for group in groups]), counts),
        "evidence_floor": np.repeat([0 if g.only_rises else -HUGE for g in groups], counts),
        "evidence_groups": np.repeat(range(len(groups) + 1), [*counts, channels]),
        "evidence_gains": np.ones(len(owners)),
        "evidence_blame": owners[:, None] == np.arange(channels),
    }
