"""Sum up each part's misses, and the faults' fits to them, as a table for the referee.

No symptom has a unit, so one referee serves every robot.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.diagnosis.naming.fits import FITS, LATEST_BINS, fitted, swaps, with_whole
from surprise_monitor.diagnosis.naming.history import History, final_run
from surprise_monitor.diagnosis.naming.parts import Parts
from surprise_monitor.diagnosis.naming.signals import MISSES, Signals

# The referee was fitted with these numbers, so fit it again after a change to one.
BIN_SECONDS = 0.02  # faster steps are taken together
NEAR_BINS = 3  # either side of the alarm, where a knock shows
LEAD_BINS = 40  # before the alarm, where a mild fault's evidence grew
# What the referee gets as about 1: a fault's share, a bin's share of repeats, and a history's bins.
CLEAR_SHARE, MANY_REPEATS, MANY_BINS = 0.1, 0.5, 100
MOST_SYMPTOM = 8  # a network says nothing of use far beyond its training
_IS_SHARE = np.array([cause not in ("one", "direction") for _, cause in FITS])


class Symptoms(NamedTuple):
    """Each array has a row for each part, and a last one for the whole robot.

    Attributes:
        sizes: Each fit's multiple, from its onset on, in its miss's own unit.
        partner: For each part, the one whose drive it seems to follow.
    """

    table: np.ndarray
    sizes: dict[tuple[str, str], np.ndarray]
    partner: np.ndarray


def _binned(series: np.ndarray, size: int) -> np.ndarray:
    """The last bin ends with the last step."""
    if size == 1:
        return series
    padded = np.concatenate([np.zeros_like(series[:1]).repeat(-len(series) % size, 0), series])
    return np.asarray(padded.reshape(-1, size, *series.shape[1:]).mean(axis=1))


def _with_robot(columns: np.ndarray, value: float) -> np.ndarray:
    return np.hstack([columns, np.full((len(columns), 1), value, columns.dtype)])


def _loudness(series: np.ndarray, alarm: int) -> np.ndarray:
    """Take [T, kinds, rows] of sizes. Return their means over spans around the alarm."""
    lead, near = max(alarm - LEAD_BINS, 0), max(alarm - NEAR_BINS, 0)
    spans = (
        series[-1:],
        series[-LATEST_BINS:],
        series[alarm:],
        series[near : alarm + NEAR_BINS],
        series[lead : near + 1],
        series[: lead + 1],
    )
    return np.concatenate([*(span.mean(axis=0) for span in spans), series.max(axis=0)])


def _fits(
    parts: Parts,
    scales: dict[str, np.ndarray],
    misses: dict[str, np.ndarray],
    causes: dict[str, np.ndarray],
    alarm: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the fits' symptoms, and their sizes in their misses' own units."""
    # In the units of its miss, a cause weighs most where it shows best.
    of_causes = np.array([scales.get(miss, scales["motion"]) for miss, _ in FITS])
    of_causes[~_IS_SHARE] = 1
    found = fitted(
        np.stack([misses[miss] for miss, _ in FITS], axis=1),
        np.stack([causes[cause] for _, cause in FITS], axis=1) / of_causes,
        parts.carries,
        alarm,
    )
    no_unit = np.zeros_like(scales["motion"])
    units = _with_robot(np.array([scales.get(miss, no_unit) for miss, _ in FITS]) / of_causes, 1)
    shares = np.arcsinh((found.best * units)[_IS_SHARE] * (1 / CLEAR_SHARE))
    return np.vstack([found.symptoms, shares]), found.to_tell * units


def symptoms(
    parts: Parts, history: History, found: Signals, age: int, cases: np.ndarray
) -> Symptoms:
    """The incident is `age` steps old. `cases` has rows of what the detector holds of each part."""
    size = max(round(BIN_SECONDS / parts.model.dt), 1)
    misses = {name: _binned(series, size) for name, series in found.misses.items()}
    causes = {name: _binned(series, size) for name, series in found.causes.items()}
    count = len(misses["main"])
    alarm = max(count - 1 - (age - 1) // size, 0)

    fits, sizes = _fits(parts, found.scales, misses, causes, alarm)

    loud = np.arcsinh(np.abs(np.stack([misses[name] for name in MISSES], axis=1)))
    repeats = _binned(found.repeats, size)
    series = np.concatenate([loud, repeats[:, None] / MANY_REPEATS], axis=1)
    evenly = np.full(len(parts.names), 1 / len(parts.names), np.float32)
    recent = slice(max(alarm - 1, 0), None)
    raw_miss = misses["motion"][recent] * found.scales["motion"]
    swapped, partner = swaps(parts, raw_miss, causes["drive"][recent])

    scores = _binned(np.log1p(np.nan_to_num(history.score).clip(0)), size)[:, None, None]
    shared = [*_loudness(scores, alarm)[:, 0], np.log(age / size + 1) / 2, count / MANY_BINS]
    rows = [
        fits,
        _loudness(with_whole(series, evenly), alarm),
        with_whole(np.log1p(final_run(repeats)[None]), evenly),
        _with_robot(swapped, 0),
        np.arcsinh(cases),
        _with_robot(parts.traits.T, 0),
        np.outer(shared, np.ones(len(evenly) + 1)),
    ]
    table = np.nan_to_num(np.vstack(rows).T.astype(np.float32)).clip(-MOST_SYMPTOM, MOST_SYMPTOM)
    return Symptoms(table, dict(zip(FITS, sizes, strict=True)), partner)
