"""Faults as edits of a log. The motion stays as it was, and the record becomes what would cause it.

Each takes one robot's [T, channels] arrays, and changes them in place from step `start` on.
"""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector.intake import Arrays
from surprise_monitor.diagnosis.signatures import NONE


def offset(obs: np.ndarray, channel: int, size: float, start: int = 0) -> None:
    obs[start:, channel] += size


def stick(obs: np.ndarray, channel: int, start: int) -> None:
    obs[start:, channel] = obs[start - 1, channel]


def strength(
    obs: np.ndarray, action: np.ndarray, arrays: Arrays, motor: int, factor: float, start: int = 0
) -> None:
    """A motor with this share of its gains needs that much more tracking error for its torque."""
    position, slope, echo = arrays["motors"][:, motor].tolist()
    position, echo = int(position), int(echo)
    slope *= arrays["obs_gain"][position] / arrays["action_gain"][motor]
    change = (1 / factor - 1) * (action[start:, motor] - slope * obs[start:, position])
    action[start:, motor] += change
    if echo != NONE:
        scale = arrays["action_gain"][motor] / arrays["obs_gain"][echo]
        obs[start + 1 :, echo] += np.nan_to_num(change[:-1] * scale)
