"""Leaky sums along time, fast both for many robots and for one long run."""

from __future__ import annotations

import numpy as np

_LANE = 32


def leaky_sum(sums: np.ndarray, keep: np.ndarray) -> None:
    """In place along axis 0: sums[t] += keep[t - 1] * sums[t - 1]. Row 0 is the starting state.

    A long, narrow series is cut into lanes that are summed side by side and then joined.
    """
    lanes = len(keep) // _LANE
    done = 0
    if lanes >= 2 and sums[0].size < 4096:
        done = lanes * _LANE
        blocks = sums[1 : done + 1].reshape(lanes, _LANE, *sums.shape[1:])
        keeps = keep[:done].reshape(lanes, _LANE, *keep.shape[1:])
        for step in range(1, _LANE):
            blocks[:, step] += keeps[:, step] * blocks[:, step - 1]
        reach = np.cumprod(keeps, axis=1)
        carried = np.concatenate([sums[:1], blocks[:-1, -1]])
        leaky_sum(carried, reach[:-1, -1])
        blocks += reach * carried[:, None]
    for step in range(done, len(keep)):
        sums[step + 1] += keep[step] * sums[step]
