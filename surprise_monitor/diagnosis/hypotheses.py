"""Fit each kind of fault to the last second's misses, for several onsets.

A hypothesis's gain is the surprise that it explains, in nats.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.kinds import GYRO, JOINT, kind_of
from surprise_monitor.detector.methods.default import TAIL_EXPONENT, DefaultMethod
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.step import Outputs
from surprise_monitor.diagnosis.signatures import LONG_AGO, NONE, Signatures

WINDOW = 48
UNKNOWN = "unknown"
GAIN_TO_LOCATE, GAIN_TO_NAME = 12.0, 18.0
# An outside load mimics several faults at once, and each only in part.
LEAD_TO_NAME, SHARE_TO_NAME = 1.4, 0.6
_LENGTHS = (1, 2, 3, 5, 8, 13, 21, 34, 10 * WINDOW)
_LEAST_LENGTH_OF_BIAS = 10  # in its first steps, a push looks the same
_STEPS_BEFORE = 16  # the oldest in the window
_ANGLES = (np.arange(1000) + 0.5) * np.pi / 2000  # a miss is the tangent of one
_DENSITY = np.cos(_ANGLES) ** (2 * TAIL_EXPONENT - 2)
_USUAL_MISFIT = float(np.average(-2 * TAIL_EXPONENT * np.log(np.cos(_ANGLES)), weights=_DENSITY))


class _Fit(NamedTuple):
    gain: float
    kind: str
    channel: int
    size: float
    length: int


def explain(model: Model, steps: Sequence[Outputs], blamed: list[int]) -> tuple[int, str]:
    """Take the latest scored steps. Return the channel at fault or NONE, and the kind."""
    method = model.detector.method
    if not (steps and isinstance(method, DefaultMethod)):
        return NONE, UNKNOWN
    memory, obs = np.array([step.memory for step in steps]), np.array([step.obs for step in steps])
    if found := _frozen(obs == memory[:, : obs.shape[1]], blamed):
        return found
    corrections = np.array([step.assessment.correction for step in steps])
    return _best_explanation(model, Signatures(method, memory, obs, corrections), memory)


def _frozen(repeats: np.ndarray, blamed: list[int]) -> tuple[int, str] | None:
    """Find readings that repeat exactly, and did not do so by habit before."""
    all_repeat = repeats[:, blamed].min(axis=1)
    if all_repeat[-12:].any() and repeats[~all_repeat][:, blamed].sum() < repeats.size * 0.05:
        return NONE, "dropped_observations"
    moving_elsewhere = repeats[:, blamed].mean() < 0.25
    for channel in blamed[:4]:
        ever = np.flatnonzero(repeats[:, channel])
        if moving_elsewhere and len(ever) and ever[0] + len(ever) == len(repeats):
            return channel, "stuck_sensor"
    return None


def _best_explanation(model: Model, signatures: Signatures, memory: np.ndarray) -> tuple[int, str]:
    changes = _action_changes(model, memory)
    if changes and len(memory) > 2 * _STEPS_BEFORE:
        # Some lateness is part of any day, and would outweigh a fault that is a few steps old.
        echoes = model.arrays["motors"][2].astype(int)
        late = signatures.action(changes["action_delay"], echoes, LONG_AGO).sum(axis=1)
        usual = _explained(signatures.miss[:_STEPS_BEFORE], late[:_STEPS_BEFORE, None])[1]
        signatures.miss -= usual * late
    misfit = TAIL_EXPONENT * np.log1p(np.square(signatures.miss)).sum(axis=1)
    lengths = {length for length in _LENGTHS if not len(memory) < length < WINDOW}
    lengths.add(len(memory) - int(misfit.argmax()))
    fits = sorted(
        (fit for length in lengths for fit in _fits(model, signatures, changes, length)),
        reverse=True,
    )
    best = fits[0]
    rival = next((fit.gain for fit in fits if fit[1:3] != best[1:3]), 0.0)
    excess = (misfit[-best.length :] - _USUAL_MISFIT * len(model.scored)).sum()
    stands_out = best.gain >= max(GAIN_TO_NAME, LEAD_TO_NAME * rival, SHARE_TO_NAME * excess)
    return (
        best.channel if best.gain >= GAIN_TO_LOCATE else NONE,
        _name(model, best) if stands_out else UNKNOWN,
    )


def _action_changes(model: Model, memory: np.ndarray) -> dict[str, np.ndarray]:
    """Return, for each motor fault, the part of each commanded action that would be lost."""
    arrays, width = model.arrays, model.obs.width
    if not model.action.width:
        return {}
    rows = memory.reshape(len(memory), *model.detector.method.memory_shape)
    positions, slopes = model.arrays["motors"][0].astype(int), model.arrays["motors"][1]
    known = positions != NONE
    action = rows[:, 0, width:-3] + arrays["action_mean"] * arrays["action_gain"]
    position = (rows[:, 0, :width] + arrays["obs_mean"] * arrays["obs_gain"])[:, positions]
    # Twice the present less the short memory is a smoothed last change.
    recent = 2 * rows[:, 0] - rows[:, 1]
    return {
        "weak_motor": (action - slopes * position) * known,
        "joint_friction": np.tanh(20 * recent[:, positions]) * known,
        "action_delay": np.diff(action, axis=0, prepend=action[:1]),
        "wrong_action_scale": action,
    }


def _fits(
    model: Model, signatures: Signatures, changes: dict[str, np.ndarray], length: int
) -> Iterator[_Fit]:
    """Yield the two best fits of each family of hypotheses, for one onset."""
    miss = signatures.miss[-length:]
    families = {
        "offset": (model.scored, *_explained(miss, signatures.offset(model.scored, length)))
    }
    families["sensor_noise"] = (
        model.scored,
        *_noise(miss, signatures.of_obs[-length:, model.scored]),
    )
    for kind, change in changes.items():
        channels, echoes = model.arrays["motors"][[0, 2]].astype(int).tolist()
        signature = signatures.action(change, np.array(echoes), length)
        if kind in ("action_delay", "wrong_action_scale"):
            signature, channels = signature.sum(axis=1, keepdims=True), [NONE]
        families[kind] = (channels, *_explained(miss, signature))
    for kind, (channels, gains, sizes) in families.items():
        for n in np.argsort(-gains)[:2].tolist():
            yield _Fit(float(gains[n]), kind, channels[n], float(sizes[n]), length)


def _explained(miss: np.ndarray, signature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit each signature's size by reweighted least squares. Return the gains and the sizes."""
    miss, weighted = miss[:, None], signature
    for _ in range(2):
        moment = np.einsum("thd,thd->h", weighted, signature) + 1e-9
        sizes = np.einsum("thd,td->h", weighted, miss[:, 0]) / moment
        tail = 1 + np.square(miss - sizes[:, None] * signature)
        weighted = signature / tail
    return TAIL_EXPONENT * (np.log1p(np.square(miss)).sum() - np.log(tail).sum(axis=(0, 2))), sizes


def _noise(miss: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the gain of widening each channel's own noise, and the best widening."""
    along = np.einsum("tcd,td->tc", directions, miss) / np.linalg.norm(directions, axis=2)
    widths = np.array([2, 4], np.float32)[:, None, None]
    gains = TAIL_EXPONENT * (np.log1p(along**2) - np.log1p((along / widths) ** 2)) - np.log(widths)
    return gains.sum(axis=1).max(axis=0), widths[gains.sum(axis=1).argmax(axis=0), 0, 0]


def _name(model: Model, fit: _Fit) -> str:
    if fit.kind == "offset":
        kind = kind_of(model.obs.labels[fit.channel])
        if fit.channel in model.arrays["motors"][0] or kind is JOINT:
            return "encoder_offset"
        if fit.length < _LEAST_LENGTH_OF_BIAS:
            return UNKNOWN
        return "gyro_bias" if kind is GYRO else "sensor_offset"
    if fit.kind == "sensor_noise":
        return fit.kind if fit.length >= _LEAST_LENGTH_OF_BIAS else UNKNOWN
    return fit.kind if fit.size > 0 or fit.kind == "wrong_action_scale" else UNKNOWN
