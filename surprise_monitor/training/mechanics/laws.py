"""Find each motor's channels, and fit its law. Logs seldom hold the scale, zero or gains."""

from __future__ import annotations

from typing import Any

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.diagnosis.mechanics import motion_of, torque_inputs
from surprise_monitor.diagnosis.motors import NONE, Motors
from surprise_monitor.training.evidence.steering import Steering
from surprise_monitor.training.kin import kin_of
from surprise_monitor.training.layout import Layout

STICKING = 0.2  # dry friction turns over within this share of the motion's spread
SAME_SLOPE, CLEAR = 1.6, 0.8  # a joint keeps a slope of its own if it differs so, this clearly
ANGLES_WITHIN = 1.35  # a slope this near to 1 means that the actions are angles
UNKNOWN_ZERO = 2.0  # most joints' mean efforts this many spreads from 0 show a hidden pose
TORQUE_EXPLAINS = 0.9  # of the effort's variance, or it is not the motor's own
USUAL_GAIN_WITHIN = 0.01  # a torque's law holds under one stiffness, so others are left out
SLOPE_RIDGE = 1e-4  # only keeps the fit defined, since a speed repeats its position's change


def _channels(layout: Layout, steering: Steering) -> np.ndarray:
    """Return the channel rows of `Motors`: by the joints' names or, with none, by the forecast."""
    labels, width = layout.labels, len(layout.roles)
    kin, scored = kin_of(labels), np.isin(range(len(labels)), layout.scored)
    plain = layout.arrays["periods"] == 0
    varies = np.append(np.zeros(width, bool), layout.arrays["action_gain"] > 0) & plain
    wanted = (
        varies & kinds.having(labels, kinds.JOINT, kinds.PART, kinds.UNKNOWN),
        varies & kinds.having(labels, kinds.TORQUE),
        scored & kinds.having(labels, kinds.SPEED),
        scored & kinds.having(labels, kinds.TORQUE),
        np.array([label.startswith("kp.") for label in labels]),
    )
    has_actions, rows = width < len(labels), list[tuple[Any, ...]]()
    for position in np.flatnonzero(scored & plain).tolist():
        target, commanded, speed, torque, gain = (
            next(iter(np.flatnonzero(kin[position] & of_kind)), NONE) for of_kind in wanted
        )
        guessed = width + np.flatnonzero(steering.position == position)
        named = [target, commanded] if kinds.kind_of(labels[position]) is kinds.JOINT else []
        measured = [torque] if named and not has_actions else []
        drive = next((c for c in (*named, *guessed, *measured) if c != NONE), NONE)
        if drive != NONE and drive not in (row[0] for row in rows):
            echo = steering.echo[drive - width] if drive >= width else NONE
            rows.append((drive, position, speed, torque, echo, gain))
    return np.array(rows, int).reshape(-1, 6).T


def _with_slopes(
    values: np.ndarray, rows: np.ndarray, motors: Motors, limbs: np.ndarray, steered: np.ndarray
) -> Motors:
    """What the speeds and accelerations leave of a target is its position, times the slope."""
    motion = motion_of(values, rows, limbs)
    others = np.delete(motion, np.flatnonzero(np.isin(limbs, motors.position)), axis=1)
    others = (others - others.mean(axis=0)) / (others.std(axis=0) + 1e-9)
    middles = motion_of(values, rows, motors.position)[:, : len(steered)]
    pairs = np.hstack([values[rows][:, motors.drive], middles]).astype(float)
    pairs -= pairs.mean(axis=0)
    gram = others.T @ others + SLOPE_RIDGE * len(rows) * np.eye(others.shape[1])
    drives, positions = np.hsplit(pairs - others @ np.linalg.solve(gram, others.T @ pairs), 2)
    sizes = drives.std(axis=0) + 1e-12, positions.std(axis=0) + 1e-12
    likeness = (drives * positions).mean(axis=0) / (sizes[0] * sizes[1])
    slopes, clarity = np.sign(likeness) * sizes[0] / sizes[1], np.abs(likeness)
    # Robots mostly scale all their actions alike, and the clearer joints tell that scale best.
    usual = np.median(slopes[steered & (clarity >= np.median(clarity[steered]))])
    usual = 1.0 if 1 / ANGLES_WITHIN < usual < ANGLES_WITHIN else usual
    alike = (slopes / usual > 1 / SAME_SLOPE) & (slopes / usual < SAME_SLOPE)
    slopes = np.where(alike | (clarity < CLEAR), usual, slopes)
    return motors._replace(
        slope=np.where(steered, slopes, 0), obedience=np.where(steered, clarity, 1)
    )


def _torque_laws(motors: Motors, before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Return the weights that give each drive from `torque_inputs`, or zeros."""
    inputs, effort = torque_inputs(motors, before, now), motors.terms(before, now).effort
    laws = np.zeros(inputs.shape[1:])
    for motor in np.flatnonzero((motors.torque != NONE) & (motors.slope != 0)).tolist():
        usual = np.abs(motors.firmness(now)[:, motor] - 1) < USUAL_GAIN_WITHIN
        known, drive = inputs[usual, motor].astype(float), now[usual, motors.drive[motor]]
        law = np.linalg.lstsq(known, drive, rcond=1e-9)[0]
        without = np.linalg.lstsq(known[:, 2:], drive, rcond=1e-9)[0]
        left = min((drive - known[:, 2:] @ without).var(), effort[:, motor].var())
        if (drive - known @ law).var() < (1 - TORQUE_EXPLAINS) * left and law[:2].sum():
            laws[motor] = law
    return laws


def fit_laws(
    values: np.ndarray,
    rows: np.ndarray,
    layout: Layout,
    steering: Steering,
    limbs: np.ndarray,
) -> tuple[Motors, np.ndarray]:
    """Return the motors, and the laws of those that measure their torque."""
    channels, before, now = _channels(layout, steering), values[rows - 1], values[rows]
    zeros = np.zeros(channels.shape[1])
    motors = Motors._make([*channels, zeros + 1, zeros, zeros, zeros, zeros + 1, zeros, zeros + 1])
    moved = motors.terms(before, now).moved
    usual_gain = np.where(motors.gain == NONE, 1, np.median(now[:, motors.gain], axis=0))
    steered = ~kinds.having(layout.labels, kinds.TORQUE)[motors.drive]
    motors = motors._replace(
        usual_gain=np.maximum(usual_gain, 1e-6),
        sticking=STICKING * moved.std(axis=0) + 1e-9,
        stiffness=np.where(steered, 0.0, 1.0),
    )
    if steered.any():
        motors = _with_slopes(values, rows, motors, limbs, steered)
        errors = motors.terms(before, now).effort
        centre = errors.mean(axis=0)
        hidden = np.median((np.abs(centre) / (errors.std(axis=0) + 1e-9))[steered]) > UNKNOWN_ZERO
        # A joint does little net work, so whatever part of the error follows its speed is damping.
        lags = ((errors - centre) * moved).mean(axis=0) / (moved.var(axis=0) + 1e-12)
        lag = max(np.median(lags[steered] / motors.slope[steered]), 0)
        motors = motors._replace(damping=lag * motors.slope)
        if hidden:
            motors = motors._replace(zero=np.where(steered, centre, 0))
    laws = _torque_laws(motors, before, now)
    return _by_torque(motors, laws, layout.dt), laws


def _by_torque(motors: Motors, laws: np.ndarray, dt: float) -> Motors:
    """A measured torque gives the law exactly."""
    known, (torque, slope, speed) = laws.any(axis=1), (laws[:, 0:6:2] + laws[:, 1:6:2]).T
    damping = speed / dt + np.where(motors.speed == NONE, (laws[:, 3] - laws[:, 2]) / 2, 0)
    return motors._replace(
        slope=np.where(known, slope, motors.slope),
        zero=np.where(known, laws[:, -1], motors.zero),
        damping=np.where(known, damping, motors.damping),
        stiffness=np.where(known, 1 / np.where(known, torque, 1), motors.stiffness),
    )
