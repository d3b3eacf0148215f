"""Fit each fault to each part's misses, at every onset."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.diagnosis.naming.parts import Parts
from surprise_monitor.diagnosis.tiny import TINY, TINY_SUM

# The referee was fitted with these numbers, so fit it again after a change to one.
USUAL_BINS = 15  # the trained robot counts as this many, against those before an onset
LATEST_BINS = 12  # a quarter of a second: all that an incident's second diagnosis has of it
WILD_MISS = 3  # usual sizes; beyond it a miss counts by its logarithm, so a spike sets no onset
# What the referee gets as about 1: a fit's gain in standard deviations, and its onset's lead.
CLEAR_GAIN, LONG_LEAD_BINS = 4, 10
# Each fit takes one of the misses for a multiple of one of the causes.
FITS = (
    *(("motion", cause) for cause in ("one", "effort", "direction", "lateness", "drive")),
    *(("second", cause) for cause in ("one", "instant", "lateness")),
    *(("rate", cause) for cause in ("one", "effort", "direction")),
    ("main", "one"),
    ("force", "one"),
)


class Fitted(NamedTuple):
    """Each has a column for each part, and a last one for the whole robot.

    Attributes:
        best: Each fit's size from its best onset on.
        to_tell: The same, but from the alarm at the latest. The best onset favours a short span
            that happens to be large.
    """

    symptoms: np.ndarray
    best: np.ndarray
    to_tell: np.ndarray


def with_whole(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Add the whole robot's column, as a weighted sum of the parts'."""
    return np.concatenate([columns, (columns * weights).sum(axis=-1, keepdims=True)], axis=-1)


def _sums_from(rows: np.ndarray) -> np.ndarray:
    """Make each row the sum of those from it on, in place. `cumsum` is slow across wide rows."""
    for row, later in zip(rows[-2::-1], rows[:0:-1], strict=True):
        row += later
    return rows


def _size(sums: np.ndarray) -> np.ndarray:
    _, pull, weight, _ = sums
    return np.asarray(pull / (weight + TINY_SUM))


def _share(sums: np.ndarray) -> np.ndarray:
    """Return the correlation of the misses with their cause."""
    _, pull, weight, squared_misses = sums
    return np.asarray(pull / np.sqrt(weight * squared_misses + TINY_SUM))


def fitted(misses: np.ndarray, causes: np.ndarray, weights: np.ndarray, alarm: int) -> Fitted:
    """Take [bins, fits, parts], each part's weight in the whole, and the alarm's bin."""
    tamed = WILD_MISS * np.arcsinh(misses / WILD_MISS)
    products = np.stack([causes * tamed, causes * misses, causes * causes, misses * misses], axis=1)
    after = _sums_from(with_whole(products, weights))

    def sums_at(onset: np.ndarray) -> np.ndarray:
        return np.asarray(np.take_along_axis(after, onset[None, None], 0)[0])

    pull, _, weight, _ = after.swapaxes(0, 1)
    earlier = weight[0] * (1 + USUAL_BINS / len(after)) - weight + TINY_SUM
    change = pull - (pull[0] - pull) / earlier * weight
    gains = change / np.sqrt(weight * (1 + weight / earlier) + TINY_SUM)
    onset = np.abs(gains).argmax(axis=0)
    best, latest = sums_at(onset), after[max(len(after) - LATEST_BINS, 0)]
    typical = np.sqrt(weight[0] / len(after) / (with_whole(np.ones_like(weights), weights) + TINY))
    symptoms = [
        np.arcsinh(np.take_along_axis(gains, onset[None], 0)[0] / CLEAR_GAIN),
        np.arcsinh(_size(best) * typical),
        np.arcsinh(_size(latest) * typical),
        _share(best),
        _share(after[alarm]),
        np.where(weight[0] > 0, np.arcsinh((alarm - onset) / LONG_LEAD_BINS), 0),
    ]
    return Fitted(np.concatenate(symptoms), _size(best), _size(sums_at(np.minimum(onset, alarm))))


def swaps(parts: Parts, miss: np.ndarray, drive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A joint that gets another's drive misses by the difference between the two.

    Return the parts' symptoms of that, and each one's likeliest partner.
    """
    gram, pulls, is_motor = drive.T @ drive, miss.T @ drive, parts.motor != NONE
    apart = (np.diag(gram)[:, None] + np.diag(gram) - 2 * gram).clip(0)
    pulls = (np.diag(pulls)[:, None] - pulls) * np.outer(is_motor, is_motor)
    shares = pulls / np.sqrt(apart * np.square(miss).sum(axis=0)[:, None] + TINY_SUM)
    sizes = pulls / (apart + TINY)
    fit = shares.clip(0) * np.minimum(sizes, 1 / np.maximum(sizes, TINY)).clip(0)
    partner, rows = (fit + fit.T).argmax(axis=1), np.arange(len(gram))
    found = [table[pair] for table in (shares, fit) for pair in ((rows, partner), (partner, rows))]
    return np.array(found), partner
