"""Know data again that a model was trained on, under any name and in any cut.

A model keeps the smallest hashes of its steps. Those are a uniform sample, and any step with a
hash that small is either among them, or new.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from surprise_monitor.detector.model import Model

KEY = "fingerprints"
KEPT = 2048  # about 40 kB, and still a step from every few seconds of an hour
_BITS = np.uint64(12)  # the rest fit a number in JSON
_ODD = np.uint64(0x9E3779B97F4A7C15)  # the golden ratio, as usual for mixing bits
_FOLD = np.uint64(29)  # brings the high bits, which are mixed best, down again


def _hashes(obs: np.ndarray, scored: list[int]) -> np.ndarray:
    """Take [..., channels]. Return the distinct hashes of its usable rows, in order."""
    rows = np.ascontiguousarray(obs[..., scored], np.float32).reshape(-1, len(scored))
    words = rows[np.isfinite(rows).all(axis=1)].view(np.uint32).astype(np.uint64)
    mixed = words @ np.cumprod(np.full(len(scored), _ODD))
    return np.unique((mixed ^ (mixed >> _FOLD)) * _ODD >> _BITS)


def taken(model: Model, observations: Iterable[np.ndarray]) -> dict[str, list[int]]:
    """Return the entry for the model's `training`: of these, and of what it already knew."""
    known = np.array(model.training.get(KEY, []), np.uint64)
    for obs in observations:
        known = np.union1d(known, _hashes(obs, model.scored)[:KEPT])[:KEPT]
    return {KEY: known.tolist()}


def recognised(model: Model, obs: np.ndarray) -> np.ndarray:
    """Return how many of these steps could be checked, and how many of those the model has seen."""
    known = np.array(model.training.get(KEY, [0]), np.uint64)
    hashes = _hashes(obs, model.scored)
    hashes = hashes[hashes <= known.max(initial=0)]
    return np.array([len(hashes), np.isin(hashes, known).sum()])
