"""Find falls in data that should be nominal, from the robot's tilt alone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector import guards, kinds
from surprise_monitor.detector.timing import RESET
from surprise_monitor.recordings.recording import Chunk

TILT_LIMIT = 1.0  # rad; where Unitree's own controller drops the robot into damping
TILT_AT_RESET = 0.5  # simulators end an episode as the body lands, often before the limit
MARGIN_SECONDS = 2.0
SWINGS_FREELY = 0.15  # a sensor that spends this share of its time half tipped is not on a trunk
_SENSORS = (kinds.GRAVITY, kinds.QUATERNION, kinds.ACCELERATION)


def tilt_sensor(obs: np.ndarray, labels: Sequence[str]) -> tuple[int, list[int]]:
    """Return the kind of sensor that best tells the vertical, and its channels."""
    sample = obs.reshape(-1, obs.shape[-1])
    sample = sample[:: max(len(sample) // 4000, 1)]
    sample = sample[np.isfinite(sample).all(axis=1)].astype(float)
    lower = [label.lower() for label in labels]
    named = {kind: np.flatnonzero(kinds.having(labels, kind)).tolist() for kind in _SENSORS}
    if not len(sample):
        return guards.NO_SENSOR, []
    if len(named[kinds.GRAVITY]) >= 3:
        return guards.GRAVITY, named[kinds.GRAVITY][:3]
    for first in named[kinds.QUATERNION]:
        if set(wanted := [lower[first][:-1] + axis for axis in "xyzw"]) <= set(lower):
            return guards.QUATERNION, [lower.index(name) for name in wanted]
    # Unnamed projected gravity is three neighbours of length 1 that mostly point one way.
    for first in range(obs.shape[-1] - 2):
        vectors = sample[:, first : first + 3]
        usual = np.median(vectors, axis=0)
        unit = np.quantile(np.abs(np.linalg.norm(vectors, axis=1) - 1), 0.98) < 0.06
        unnamed = kinds.having(labels[first : first + 3], kinds.UNKNOWN).all()
        if unit and unnamed and np.linalg.norm(usual) > 0.9 and abs(usual[2]) > 0.5:
            return guards.GRAVITY, [first, first + 1, first + 2]
    three = named[kinds.ACCELERATION][:3]
    if len(three) == 3 and 8 < np.linalg.norm(np.median(sample[:, three], axis=0)) < 11.5:
        return guards.ACCELEROMETER, three
    return guards.NO_SENSOR, []


def tilts(vertical: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the usual direction of some [..., 3] vectors, and each one's angle from it."""
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        unit = vertical / np.linalg.norm(vertical, axis=-1, keepdims=True)
        flat = unit.reshape(-1, 3)
        flat = flat[np.isfinite(flat).all(axis=1)]
        usual = np.median(flat, axis=0) if len(flat) else np.zeros(3)
        usual = usual / np.linalg.norm(usual)
        return usual, np.arccos((unit @ usual).clip(-1, 1))


def tilt(obs: np.ndarray, labels: Sequence[str]) -> np.ndarray | None:
    """Return each step's angle from the usual posture, or None if no channel tells it at once."""
    sensor, channels = tilt_sensor(obs, labels)
    if sensor not in (guards.GRAVITY, guards.QUATERNION):
        return None
    parts = [obs[..., channel] for channel in channels]
    with np.errstate(invalid="ignore", over="ignore"):
        return tilts(np.stack(guards.vertical(*parts) if len(parts) == 4 else parts, axis=-1))[1]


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
