"""Leaky sums along time, fast both for many robots and for one long run."""

from __future__ import annotations

from functools import cache
from itertools import pairwise

import numpy as np

_BLOCK = 32
_WIDE = 2048  # values per step, past which NumPy's cost per call no longer matters


@cache
def _transfer(decays: tuple[float, ...]) -> np.ndarray:
    """Return how much of step s is left at step t + 1, as [row, t, s]."""
    lag = np.arange(1, _BLOCK + 1)[:, None] - np.arange(_BLOCK + 1)
    return (np.array(decays)[:, None, None] ** lag.clip(0) * (lag >= 0)).astype(np.float32)


def leaky_sum(sums: np.ndarray, decay: np.ndarray, held: np.ndarray, cleared: np.ndarray) -> None:
    """In place over [1 + T, N, rows, channels]: sums[t + 1] += decay * sums[t].

    Row 0 is the starting state. Where `held` [T, N], the sum stays as it was. Where `cleared`, it
    forgets all earlier steps. Between such steps, a narrow series takes one product per block.
    """
    special = (held | cleared).any(axis=1)
    if len(special) == 1 and not special[0]:  # a live step, which the set-up below would double
        sums[1] += decay * sums[0]
        return
    block = _BLOCK if sums[0].size < _WIDE else 1
    marks = np.flatnonzero(special).tolist()
    edges = sorted({*range(0, len(held), block), len(held), *marks, *(mark + 1 for mark in marks)})
    transfer, by_robot = _transfer(tuple(decay[:, 0].tolist())), sums.transpose(1, 2, 0, 3)
    for start, end in pairwise(edges):
        if special[start]:
            sums[end, held[start]] = 0
            keep = np.where(held[start, :, None, None], np.float32(1), decay)
            sums[end] += keep * ~cleared[start, :, None, None] * sums[start]
        elif end - start == 1:
            sums[end] += decay * sums[start]
        else:
            weights = transfer[:, : end - start, : end - start + 1]
            by_robot[:, :, start + 1 : end + 1] = weights @ by_robot[:, :, start : end + 1]
