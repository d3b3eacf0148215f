"""Fit each fault to each part's misses, at every onset, and sum that up for the referee.

No symptom has a unit, so one referee serves every robot.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.diagnosis.naming.history import History
from surprise_monitor.diagnosis.naming.parts import Parts
from surprise_monitor.diagnosis.naming.signals import MISSES, Signals

BIN_SECONDS = 0.02  # faster steps are taken together
USUAL_BINS = 15  # the trained robot counts as this many, against those before an onset
LATEST_BINS, NEAR_BINS, LEAD_BINS = 12, 3, 40  # the spans at the end, and before the alarm
# Each fit takes one of the misses for a multiple of one of the causes.
FITS = (
    *(("motion", cause) for cause in ("one", "effort", "direction", "lateness", "drive")),
    *(("second", cause) for cause in ("one", "instant", "lateness")),
    *(("rate", cause) for cause in ("one", "effort", "direction")),
    ("main", "one"),
    ("force", "one"),
)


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


def _with_whole(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.concatenate([columns, (columns * weights).sum(axis=-1, keepdims=True)], axis=-1)


def _fitted(
    misses: np.ndarray, causes: np.ndarray, weights: np.ndarray, alarm: int
) -> tuple[np.ndarray, ...]:
    """Take [T, fits, parts]. Return each fit's symptoms, its best size, and the one to tell."""
    tamed = 3 * np.arcsinh(misses / 3)
    products = np.stack([causes * tamed, causes * misses, causes * causes, misses * misses], axis=1)
    # Each row holds the sums from that step on.
    after = _with_whole(products, weights)[::-1].cumsum(axis=0)[::-1]
    pull, _, weight, _ = after.swapaxes(0, 1)
    earlier = weight[0] * (1 + USUAL_BINS / len(after)) - weight + 1e-12
    change = pull - (pull[0] - pull) / earlier * weight
    gains = change / np.sqrt(weight * (1 + weight / earlier) + 1e-12)
    onset = np.abs(gains).argmax(axis=0)
    gain = np.take_along_axis(gains, onset[None], 0)[0]
    best = np.take_along_axis(after, onset[None, None], 0)[0]
    latest, since = after[max(len(after) - LATEST_BINS, 0)], after[alarm]
    sizes = [sums[1] / (sums[2] + 1e-12) for sums in (best, latest)]
    shares = [sums[1] / np.sqrt(sums[2] * sums[3] + 1e-12) for sums in (best, since)]
    typical = np.sqrt(weight[0] / len(after) / (_with_whole(np.ones_like(weights), weights) + 1e-9))
    lead = np.arcsinh((alarm - onset) / 10) * (weight[0] > 0)
    symptoms = [
        np.arcsinh(gain / 4),
        *(np.arcsinh(size * typical) for size in sizes),
        *shares,
        lead,
    ]
    # The best onset favours a short span that happens to be large, so this takes in the alarm.
    whole = np.take_along_axis(after, np.minimum(onset, alarm)[None, None], 0)[0]
    return np.concatenate(symptoms), sizes[0], whole[1] / (whole[2] + 1e-12)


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


def _swaps(parts: Parts, miss: np.ndarray, drive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A joint that gets another's drive misses by the difference between the two."""
    gram, pulls = drive.T @ drive, miss.T @ drive
    apart = np.diag(gram)[:, None] + np.diag(gram) - 2 * gram
    pulls = (np.diag(pulls)[:, None] - pulls) * np.outer(*[parts.motor != NONE] * 2)
    shares = pulls / np.sqrt(apart.clip(0) * np.square(miss).sum(axis=0)[:, None] + 1e-12)
    sizes = pulls / (apart.clip(0) + 1e-9)
    fit = shares.clip(0) * np.minimum(sizes, 1 / np.maximum(sizes, 1e-9)).clip(0)
    partner, rows = (fit + fit.T).argmax(axis=1), np.arange(len(gram))
    found = [table[pair] for table in (shares, fit) for pair in ((rows, partner), (partner, rows))]
    return np.pad(found, ((0, 0), (0, 1))), partner


def symptoms(
    parts: Parts, history: History, found: Signals, age: int, cases: np.ndarray
) -> Symptoms:
    """The incident is `age` steps old. `cases` has rows of what the detector holds of each part."""
    size = max(round(BIN_SECONDS / parts.model.dt), 1)
    misses = {name: _binned(series, size) for name, series in found.misses.items()}
    causes = {name: _binned(series, size) for name, series in found.causes.items()}
    count = len(misses["main"])
    alarm = max(count - 1 - (age - 1) // size, 0)

    # In the units of its miss, a cause weighs most where it shows best.
    scales = np.array([found.scales.get(miss, found.scales["motion"]) for miss, _ in FITS])
    scales[[cause in ("one", "direction") for _, cause in FITS]] = 1
    fits, *sizes = _fitted(
        np.stack([misses[miss] for miss, _ in FITS], axis=1),
        np.stack([causes[cause] for _, cause in FITS], axis=1) / scales,
        parts.carries,
        alarm,
    )
    units = np.array([found.scales.get(miss, scales[0] * 0) for miss, _ in FITS]) / scales
    in_units, to_tell = sizes * np.pad(units, ((0, 0), (0, 1)), constant_values=1)

    loud = np.arcsinh(np.abs(np.stack([misses[name] for name in MISSES], axis=1)))
    repeats = _binned(found.repeats, size)
    run = np.minimum.accumulate(repeats[::-1], axis=0).sum(axis=0, keepdims=True)
    series = np.concatenate([loud, 2 * repeats[:, None]], axis=1)
    evenly = np.full(len(parts.names), 1 / len(parts.names), np.float32)
    recent = slice(max(alarm - 1, 0), None)
    raw_miss = misses["motion"][recent] * found.scales["motion"]
    swaps, partner = _swaps(parts, raw_miss, causes["drive"][recent])

    scores = _binned(np.log1p(np.nan_to_num(history.score).clip(0)), size)[:, None, None]
    shared = [*_loudness(scores, alarm)[:, 0], np.log(age / size + 1) / 2, count / 100]
    rows = [
        fits,
        np.arcsinh(10 * in_units[[cause not in ("one", "direction") for _, cause in FITS]]),
        _loudness(_with_whole(series, evenly), alarm),
        _with_whole(np.log1p(run), evenly),
        swaps,
        np.arcsinh(cases),
        np.pad(parts.traits.T, ((0, 0), (0, 1))),
        np.outer(shared, np.ones(len(evenly) + 1)),
    ]
    table = np.nan_to_num(np.vstack(rows).T.astype(np.float32)).clip(-8, 8)
    return Symptoms(table, dict(zip(FITS, to_tell, strict=True)), partner)
