"""Find, from the fitted forecast alone, which channels belong to each action's motor."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.detector.methods.default import DefaultMethod
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.training.dataset import Steps
from surprise_monitor.training.evidence.signatures import LONG_AGO, Signatures

_LEAST_LIKENESS = 0.3
_SAME_SLOPE = 0.7


def find_motors(
    steps: Steps,
    arrays: dict[str, np.ndarray],
    scored: list[int],
    names: tuple[tuple[str, ...], ...],
) -> np.ndarray:
    """Return rows of position channel, slope and echo channel, with a column for each action.

    A position-controlled joint feels only its tracking error, action - slope x position. So an
    offset on its position reading looks like the opposite offset on its action. `names` holds the
    observation's and the action's labels; where they share a joint's name, that narrows the search.
    """
    method, (obs, memory) = DefaultMethod(arrays), steps
    width, actions = obs.shape[1], len(arrays["action_mean"])
    motors = np.full((3, actions), NONE, np.float32)
    if not actions:
        return motors
    signatures = Signatures(method, memory, obs)

    action = memory[:, width : width + actions]
    distance = np.stack([np.median(np.abs(obs.T - values), axis=1) for values in action.T])
    echoes = np.where(distance.min(axis=1) < 0.02, distance.argmin(axis=1), NONE)
    echoes[arrays["action_gain"] == 0] = NONE
    settled = np.einsum("r,trcd->tcd", 1 / (1 - method.memory_decay), signatures.of_memory)
    of_action = settled[:, width:-3] + settled[:, echoes] * (echoes != NONE)[:, None]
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
    likeness *= 1 - 0.3 * (change > np.median(change))
    for _ in range(actions):
        motor, channel = np.unravel_index(likeness.argmax(), likeness.shape)
        if likeness[motor, channel] < _LEAST_LIKENESS:
            break
        motors[:2, motor] = scored[channel], overlap[motor, channel] / sizes[0][motor] ** 2
        likeness[motor] = likeness[:, channel] = 0
    motors[2] = echoes
    _pool_slopes(motors, arrays)
    return motors


def _pool_slopes(motors: np.ndarray, arrays: dict[str, np.ndarray]) -> None:
    """Robots mostly scale all their actions alike, and the median is surer than each estimate."""
    known = np.flatnonzero(motors[0] != NONE)
    if len(known):
        units = arrays["action_gain"][known] / arrays["obs_gain"][motors[0, known].astype(int)]
        slopes = motors[1, known] / units
        usual = np.median(slopes)
        # Where actions are angles, the slope is exactly 1.
        usual = 1.0 if abs(usual - 1) < _SAME_SLOPE / 2 else usual
        motors[1, known] = np.where(abs(slopes / usual - 1) < _SAME_SLOPE, usual, slopes) * units
