"""Find, from the fitted forecast alone, which position each action steers.

This needs no names. `mechanics.laws` starts from it, and fits each motor's law to the motion.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.memory import MARKERS
from surprise_monitor.detector.methods.default import DefaultMethod
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.training.evidence.signatures import LONG_AGO, Signatures
from surprise_monitor.training.steps import Steps

KEY = "motors"
LEAST_LIKENESS = 0.3  # of the two offsets' effects; a joint that the floor holds shows little more
ROUGH_DISCOUNT = 0.3  # of a rough channel's likeness, so that a position wins over its own rate
ECHO_WITHIN = 0.02  # spreads; clipping may shift an echo's mean and spread a little
SAME_SLOPE = 0.7  # the share by which the forecast's estimate of a slope may be off


class Steering(NamedTuple):
    """An entry for each action. A model stores them as the rows of one array.

    Attributes:
        position: The observation channel that it steers, or NONE.
        slope: Normalised action per normalised position, where it steers one.
        echo: The observation channel that repeats it a step later, or NONE.
    """

    position: np.ndarray
    slope: np.ndarray
    echo: np.ndarray

    @classmethod
    def of(cls, arrays: Arrays) -> Steering:
        position, slope, echo = arrays[KEY]
        return cls(position.astype(int), slope, echo.astype(int))

    def arrays(self) -> dict[str, np.ndarray]:
        return {KEY: np.array(self, np.float32)}

    @property
    def actions(self) -> np.ndarray:
        """Those that steer a position."""
        return np.flatnonzero(self.position != NONE)


def find_steering(
    steps: Steps,
    arrays: dict[str, np.ndarray],
    scored: list[int],
    names: tuple[tuple[str, ...], ...],
) -> Steering:
    """Match each action with the position whose offset the forecast takes for its opposite.

    A position-controlled joint feels only its tracking error, action - slope x position. So an
    offset on its position reading looks like the opposite offset on its action. `names` holds the
    observation's and the action's labels; where they share a joint's name, that narrows the search.
    """
    method, (obs, memory) = DefaultMethod(arrays), steps
    width, actions = obs.shape[1], len(arrays["action_mean"])
    positions, slopes = np.full(actions, NONE), np.full(actions, NONE, np.float32)
    if not actions:
        return Steering(positions, slopes, positions)
    signatures = Signatures(method, memory, obs)

    action = memory[:, width : width + actions]
    distance = np.stack([np.median(np.abs(obs.T - values), axis=1) for values in action.T])
    echoes = np.where(distance.min(axis=1) < ECHO_WITHIN, distance.argmin(axis=1), NONE)
    echoes[arrays["action_gain"] == 0] = NONE
    settled = np.einsum("r,trcd->tcd", 1 / (1 - method.memory_decay), signatures.of_memory)
    of_action = settled[:, width:-MARKERS] + settled[:, echoes] * (echoes != NONE)[:, None]
    of_reading = signatures.offset(scored, LONG_AGO)
    overlap = -np.einsum("tad,tcd->ac", of_action, of_reading, optimize=True)
    sizes = [np.sqrt(np.square(s).sum(axis=(0, 2))) + 1e-9 for s in (of_action, of_reading)]
    likeness = overlap / np.outer(*sizes)

    parts = [np.array([label.rpartition(".")[2] for label in labels]) for labels in names]
    namesakes = (parts[1][:, None] == parts[0][scored]) & ~np.char.isdigit(parts[1])[:, None]
    likeness[~namesakes & namesakes.any(axis=1, keepdims=True)] = 0
    named = [kinds.kind_of(names[0][channel]) for channel in scored]
    likeness[:, [kind not in (kinds.JOINT, kinds.PART, kinds.UNKNOWN) for kind in named]] = 0
    # A rate is no position, though its offset resists a motor too: positions change more smoothly.
    change = (obs - memory[:, :width])[:, scored].std(axis=0)
    likeness *= np.where(change > np.median(change), 1 - ROUGH_DISCOUNT, 1)
    for _ in range(actions):
        motor, channel = np.unravel_index(likeness.argmax(), likeness.shape)
        if likeness[motor, channel] < LEAST_LIKENESS:
            break
        positions[motor] = scored[channel]
        slopes[motor] = overlap[motor, channel] / sizes[0][motor] ** 2
        likeness[motor] = likeness[:, channel] = 0
    if len(known := np.flatnonzero(positions != NONE)):
        units = arrays["action_gain"][known] / arrays["obs_gain"][positions[known]]
        slopes[known] = _pooled(slopes[known] / units) * units
    return Steering(positions, slopes, echoes)


def _pooled(slopes: np.ndarray) -> np.ndarray:
    """Robots mostly scale all their actions alike, and the median is surer than each estimate."""
    usual = np.median(slopes)
    if abs(usual - 1) < SAME_SLOPE / 2:  # where actions are angles, the slope is exactly 1
        usual = 1.0
    return np.where(abs(slopes / usual - 1) < SAME_SLOPE, usual, slopes)
