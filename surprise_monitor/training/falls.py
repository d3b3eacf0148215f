"""Find falls in data that should be nominal, from the robot's tilt alone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector.modes import TILT_LIMIT
from surprise_monitor.detector.timing import RESET
from surprise_monitor.recordings.recording import Chunk

TILT_AT_RESET = 0.5  # simulators end an episode as the body lands, often before the limit
MARGIN_SECONDS = 2.0


def tilt(obs: np.ndarray, labels: Sequence[str]) -> np.ndarray | None:
    """Return each step's angle from the usual posture, or None if no channel tells it."""
    sample = obs.reshape(-1, obs.shape[-1])
    sample = sample[:: max(len(sample) // 4000, 1)]
    sample = sample[np.isfinite(sample).all(axis=1)].astype(float)
    if not len(sample):
        return None
    for first, label in enumerate(labels):
        if label.endswith("orientation.x") and label[:-1] + "w" in labels:
            y = obs[..., labels.index(label[:-1] + "y")]
            upright = 1 - 2 * (obs[..., first] ** 2 + y**2)
            return np.abs((angle := np.arccos(upright.clip(-1, 1))) - np.nanmedian(angle))
    # Projected gravity, named or not, is three neighbours of length 1 that mostly point one way.
    for first in range(obs.shape[-1] - 2):
        vectors = sample[:, first : first + 3]
        usual = np.median(vectors, axis=0)
        unit = np.quantile(np.abs(np.linalg.norm(vectors, axis=1) - 1), 0.98) < 0.06
        if unit and np.linalg.norm(usual) > 0.9 and abs(usual[2]) > 0.5:
            with np.errstate(invalid="ignore", over="ignore"):
                along = obs[..., first : first + 3] @ (usual / np.linalg.norm(usual))
            return np.asarray(np.arccos(along.clip(-1, 1)))
    return None


def find_falls(data: Chunk, labels: Sequence[str], dt: float) -> np.ndarray:
    """Mark the steps in and around each fall. [T, N]"""
    angle = tilt(data.obs, labels)
    if angle is None:
        return np.zeros(data.link.shape, bool)
    fallen = angle > TILT_LIMIT
    fallen[:-1] |= (angle[:-1] > TILT_AT_RESET) & (data.link[1:] == RESET)
    return around(fallen, data.link, dt)


def around(marked: np.ndarray, link: np.ndarray, dt: float) -> np.ndarray:
    """Widen marks by a margin each way, but not into another episode."""
    if not marked.any():
        return marked
    steps = np.arange(len(marked))[:, None]
    episode = np.cumsum(link == RESET, axis=0)
    widened = np.zeros_like(marked)
    before = np.maximum.accumulate(np.where(marked, steps, 0))
    after = np.minimum.accumulate(np.where(marked, steps, len(marked) - 1)[::-1])[::-1]
    for nearest in (before, after):
        same = np.take_along_axis(episode, nearest, 0) == episode
        close = np.abs(nearest - steps) <= MARGIN_SECONDS / dt
        widened |= np.take_along_axis(marked, nearest, 0) & same & close
    return widened
