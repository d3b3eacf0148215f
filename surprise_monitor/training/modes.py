"""Find which of the commanded gains in nominal data hold long enough to be learned."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from surprise_monitor.detector.kinds import GAIN, having
from surprise_monitor.detector.modes import same_gains

STEADY_SECONDS = 1.0  # gains that are held for less are on their way to others
LEAST_SECONDS, LEAST_SHARE = 30.0, 0.25  # a forecast needs either much of a mode to learn it


def learnable_gains(actions: Iterable[np.ndarray], labels: Sequence[str], dt: float) -> np.ndarray:
    """Return a row of gains for each mode to monitor, or none if the gains keep changing."""
    channels = np.flatnonzero(having(labels, GAIN)).tolist()
    stiffness = np.array([labels[channel].startswith("kp.") for channel in channels])
    modes, total = np.zeros((0, len(channels)), np.float32), 0.0
    seconds: list[float] = []
    for action in actions:
        gains = action[:, channels]
        gains = gains[np.isfinite(gains).all(axis=1) & gains[:, stiffness].any(axis=1)]
        total += len(gains) * dt
        changes = 1 + np.flatnonzero(~same_gains(gains[1:], gains[:-1]))
        for start, end in pairwise([0, *changes, len(gains)]):
            if (end - start) * dt < STEADY_SECONDS or not same_gains(gains[start], gains[end - 1]):
                continue
            if not same_gains(gains[start], modes).any():
                modes, seconds = np.vstack([modes, gains[start]]), [*seconds, 0.0]
            seconds[same_gains(gains[start], modes).argmax()] += (end - start) * dt
    if sum(seconds) <= total / 2:
        return modes[:0]
    learnable = np.array(seconds) >= min(LEAST_SECONDS, LEAST_SHARE * total)
    return modes[learnable]
