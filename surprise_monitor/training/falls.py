"""Find falls in data that should be nominal, from the robot's tilt alone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector.timing import RESET
from surprise_monitor.recordings.recording import Chunk
from surprise_monitor.training.tilt import tilt

TILT_LIMIT = 1.0  # rad; where Unitree's own controller drops the robot into damping
TILT_AT_RESET = 0.5  # simulators end an episode as the body lands, often before the limit
MARGIN_SECONDS = 2.0  # a robot stumbles before it falls, and is unsteady after it gets up
SWINGS_FREELY = 0.15  # a sensor that spends this share of its time half tipped is not on a trunk


def find_falls(data: Chunk, labels: Sequence[str], dt: float) -> np.ndarray:
    """Mark the steps in and around each fall. [T, N]"""
    angle = tilt(data.obs, labels)
    if angle is None or np.mean((angle > TILT_AT_RESET) & (angle <= TILT_LIMIT)) > SWINGS_FREELY:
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
