"""Find the sensor that tells the robot's tilt, and fit the guard against tipping over."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector import guards, kinds
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.stretch import Stretch
from surprise_monitor.training.runs import PowerUp

TILT_MARGIN, LEAST_TILT = 0.5, 0.9  # rad; a walking robot leans far less, and one on a slope too
NEVER_TIPPED = -2  # a cosine that no tilt falls below
# Unnamed projected gravity is three neighbours of length 1, but for noise and a few glitches.
UNIT_WITHIN, UNIT_SHARE = 0.06, 0.98
STEADY, UPRIGHT = 0.9, 0.5  # the least length of their median, and of its last part
GRAVITY_RANGE = (8.0, 11.5)  # m/s^2; an accelerometer that reads otherwise has had it taken out
_SAMPLE = 4000  # steps that tell the sensor well enough
_SENSORS = (kinds.GRAVITY, kinds.QUATERNION, kinds.ACCELERATION)


def tilt_sensor(obs: np.ndarray, labels: Sequence[str]) -> tuple[int, list[int]]:
    """Return the kind of sensor that best tells the vertical, and its channels."""
    sample = obs.reshape(-1, obs.shape[-1])
    sample = sample[:: max(len(sample) // _SAMPLE, 1)]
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
    for first in range(obs.shape[-1] - 2):
        vectors = sample[:, first : first + 3]
        usual = np.median(vectors, axis=0)
        unit = np.quantile(np.abs(np.linalg.norm(vectors, axis=1) - 1), UNIT_SHARE) < UNIT_WITHIN
        unnamed = kinds.having(labels[first : first + 3], kinds.UNKNOWN).all()
        if unit and unnamed and np.linalg.norm(usual) > STEADY and abs(usual[2]) > UPRIGHT:
            return guards.GRAVITY, [first, first + 1, first + 2]
    three, (least, most) = named[kinds.ACCELERATION][:3], GRAVITY_RANGE
    if len(three) == 3 and least < np.linalg.norm(np.median(sample[:, three], axis=0)) < most:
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


def fit_tilt(run: PowerUp, labels: Sequence[str], ignored: Sequence[int], dt: float) -> Arrays:
    sensor, channels = tilt_sensor(run.obs, labels)
    arrays = {
        "tilt_channels": np.array([sensor, *channels]),
        "tilt_limit": np.array([0, 0, 0, NEVER_TIPPED]),
    }
    if sensor == guards.NO_SENSOR or set(channels) & set(ignored):
        return arrays | {"tilt_channels": np.array([guards.NO_SENSOR])}
    ops = Stretch({}, len(run.link), 1)
    *parts, known = guards.TiltGuard(arrays, dt).direction(ops, run.obs, True)
    usual, angles = tilts(np.hstack(parts)[known[:, 0]])
    if not np.isfinite(angles).any():
        return arrays | {"tilt_channels": np.array([guards.NO_SENSOR])}
    limit = max(np.nanmax(angles) + TILT_MARGIN, LEAST_TILT)
    return arrays | {
        "tilt_limit": np.array([*usual, math.cos(limit) if limit < math.pi else NEVER_TIPPED])
    }
