"""Fit what the channels say of each position in the same step: its level, and its change.

Each result is a column of weights on [observation, memory].
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from surprise_monitor.detector import kinds
from surprise_monitor.detector.memory import MARKERS
from surprise_monitor.detector.methods.default import DefaultMethod
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.training import roles
from surprise_monitor.training.dataset import Steps
from surprise_monitor.training.guards import kin_of
from surprise_monitor.training.layout import Layout

SMOOTH = 0.35  # an unnamed position changes by less of its spread in a step
LEVEL_RIDGE, CHANGE_RIDGE = 3e-3, 1e-6
MORE_TERMS, LEAST_GAIN = 8, 0.02  # beyond its own joint's, and the share that each must explain
HELD_STEPS = 3.0
LEAST_TURNING = 0.1  # of the changes in a part of gravity, that a gyro must explain
FLOOR_SHARE = 0.25  # of its mean square, that a miss is allowed however still the robot is
BREAK_CHANGES = 1.5  # how far a position may be off just after a break, in its large changes


class Basis:
    """Columns that pick quantities out of [observation, memory]. Each has one per channel."""

    def __init__(self, width: int, channels: int) -> None:
        size = channels + MARKERS
        unit = np.eye(width + len(DefaultMethod.memory_decay) * size)
        last, short, long = (
            unit[:, width + row * size :][:, :size] * (1 - decay)
            for row, decay in enumerate(DefaultMethod.memory_decay.tolist())
        )
        self.now, self.last, self.short, self.long = unit[:, :width], last, short, long
        self.change = self.now - last[:, :width]
        self.recent = 2 * (last - short)  # the changes before the last step, smoothed
        self.one = last[:, channels]
        self.breaks = np.stack([last[:, -2] - self.one, short[:, -1] - self.one], axis=1)


class Joints(NamedTuple):
    """The position channels, and for each its speed's channel or NONE, and its joint's others.

    The `levelled` ones have their offset told by other channels: better than by the forecast if
    there is a torque, and in its place if there is no motor or no speed.
    """

    positions: list[int]
    speeds: list[int]
    kin: np.ndarray
    levelled: list[int]


def find_joints(steps: Steps, layout: Layout, motors: np.ndarray) -> Joints:
    width, scored = steps.obs.shape[1], layout.scored
    changes = steps.obs - steps.memory[:, :width]
    positions = []
    for channel, repeats in zip(scored, layout.repeaters, strict=True):
        kind = kinds.kind_of(layout.labels[channel])
        maybe = kind in (kinds.UNKNOWN, kinds.PART) or (kind is kinds.SPEED and repeats)
        smooth = maybe and changes[:, channel].std() < SMOOTH
        is_position = kind is kinds.JOINT or channel in motors[0] or smooth
        if is_position and not layout.arrays["periods"][channel]:
            positions.append(channel)
    kin, speeds = kin_of(layout.labels)[:, positions], []
    middle = (steps.obs + steps.memory[:, :width])[:, scored]
    middle = (middle - middle.mean(axis=0)) / (middle.std(axis=0) + 1e-9)
    for column, channel in enumerate(positions):
        likeness = middle.T @ changes[:, channel] / (changes[:, channel].std() + 1e-9) / len(middle)
        likeness *= kin[scored, column] if kin[scored, column].any() else 1
        speeds.append(scored[likeness.argmax()] if likeness.max() > 0.6 else NONE)
        kin[speeds[-1], column] |= speeds[-1] != NONE
        kin[width:, column] |= motors[0] == channel
        kin[channel, column] = False
    usable = np.concatenate([np.isin(range(width), scored), layout.arrays["action_gain"] > 0])
    has_torque = kin[scored][kinds.having(layout.labels, kinds.TORQUE)[scored]].any(axis=0)
    levelled = [
        channel
        for channel, speed, torque in zip(positions, speeds, has_torque, strict=True)
        if torque or speed == NONE or channel not in motors[0]
    ]
    return Joints(positions, speeds, kin & usable[:, None], levelled)


def _terms(basis: Basis, channels: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Return the columns for all that is known of these channels."""
    present = now[:, channels[channels < now.shape[1]]]
    return np.hstack(
        [present, *(rows[:, channels] for rows in (basis.last, basis.short, basis.long))]
    )


def fit_levels(steps: Steps, layout: Layout, joints: Joints, broad: Sequence[bool]) -> np.ndarray:
    """Return each position less what others say that it is: its own joint's, or if `broad` all.

    Other joints' actions are left out. They tell only what the controller makes of a reading.
    """
    inputs = np.hstack(steps).astype(float)
    basis, mean = Basis(steps.obs.shape[1], len(layout.labels)), inputs.mean(axis=0)
    moments = np.cov(inputs.T)
    measured = np.isin(range(len(layout.labels)), roles.having(roles.SCORED, layout.roles))
    columns = np.zeros((len(mean), len(joints.levelled)))
    for column, channel in enumerate(joints.levelled):
        others = joints.kin[:, joints.positions.index(channel)] | (measured & broad[column])
        others[channel] = False
        terms = _terms(basis, np.flatnonzero(others), basis.now)
        own = (basis.now[:, channel] + basis.last[:, channel]) / 2
        gram = terms.T @ moments @ terms + LEVEL_RIDGE * np.eye(terms.shape[1])
        miss = own - terms @ np.linalg.solve(gram, terms.T @ moments @ own)
        columns[:, column] = miss - (mean @ miss) * basis.one
    return columns


def fit_turning(steps: Steps, layout: Layout) -> tuple[list[int], np.ndarray]:
    """Return the gyro channels that gravity checks, and each one less what gravity says of it."""
    scored, inputs = np.array(layout.scored), np.hstack(steps).astype(float)
    gravity, gyros = (
        scored[kinds.having(layout.labels, kind)[scored]] for kind in (kinds.GRAVITY, kinds.GYRO)
    )
    basis, found = Basis(steps.obs.shape[1], len(layout.labels)), {}
    rates = np.column_stack([basis.now[:, gyros], basis.last[:, gyros], basis.one])
    for channel in gravity.tolist() if len(gyros) == 3 else ():
        turned = inputs @ basis.change[:, channel]
        weights = _robust_fit(inputs @ rates, turned)
        effects = weights[:3] + weights[3:6]
        # In a sum, gravity's own noise cancels and the gyro's part does not, so little is enough.
        if (inputs @ rates @ weights).var() > LEAST_TURNING * turned.var():
            axis = np.abs(effects).argmax()
            found[int(gyros[axis])] = (rates @ weights - basis.change[:, channel]) / effects[axis]
    return list(found), np.reshape([*found.values()], (-1, len(basis.one))).T


class PositionChanges(NamedTuple):
    """The columns for each position's miss and for the terms that widen it, and their weights."""

    columns: np.ndarray
    floor: np.ndarray
    widening: np.ndarray
    least_widening: np.ndarray
    lasting: np.ndarray


def fit_changes(steps: Steps, layout: Layout, joints: Joints) -> PositionChanges:
    """Regress each position's change on a few terms. Few terms hold in motions not yet seen."""
    inputs, width = np.hstack(steps).astype(float), steps.obs.shape[1]
    basis, count = Basis(width, len(layout.labels)), len(joints.positions)
    inputs = inputs[np.abs(inputs @ basis.breaks).sum(axis=1) < 0.1]
    moments, scored = np.cov(inputs.T), np.array(layout.scored)
    misses, predicted, agitation = np.zeros((3, inputs.shape[1], count))
    for column, (channel, speed) in enumerate(zip(joints.positions, joints.speeds, strict=True)):
        own, kin = basis.change[:, channel], np.flatnonzero(joints.kin[:, column])
        others = scored[scored != channel]
        known = [
            _terms(basis, kin, basis.change),
            basis.recent[:, [channel]],
            basis.last[:, [channel]],
        ]
        # Another position's present change is left out, or a jump in it would show here too.
        more = np.hstack(
            [basis.change[:, np.setdiff1d(others, joints.positions)], basis.recent[:, others]]
        )
        terms = np.column_stack([_with_best(moments, np.hstack(known), more, own), basis.one])
        moved = inputs[inputs @ own != 0]
        moved = moved if len(moved) > 20 * terms.shape[1] else inputs
        predicted[:, column] = terms @ _robust_fit(moved @ terms, moved @ own)
        misses[:, column] = own - predicted[:, column]
        agitation[:, column] = basis.recent[:, channel] if speed == NONE else basis.change[:, speed]
    held = _held_behind_targets(basis, layout, joints)
    widening = np.hstack([predicted, agitation, *held.values()])
    squares, floor = np.square(inputs @ widening), np.zeros(count)
    weights = np.zeros((widening.shape[1] + 2, count))
    for column, channel in enumerate(joints.positions):
        change = inputs @ basis.change[:, channel]
        moved = change != 0 if np.count_nonzero(change) > 100 else np.ones(len(change), bool)
        floor[column], weights[:-2, column] = _fit_variance(
            np.square(inputs[moved] @ misses[:, column]), squares[moved]
        )
        weights[-2:, column] = (BREAK_CHANGES * np.quantile(np.abs(change), 0.99)) ** 2
    least = np.zeros(weights.shape)
    least[2 * count + np.arange(len(held)), list(held)] = 1
    # What a step in one position leaves in the next miss, less what a glitch would leave.
    stepped = basis.now[:, joints.positions] + sum(
        (rows > 0)[:, joints.positions] for rows in (basis.last, basis.short, basis.long)
    )
    lasting = 1 - np.einsum("ip,ip->p", stepped, misses)
    return PositionChanges(
        np.hstack([misses, widening, basis.breaks]), floor, weights, least, lasting
    )


def _held_behind_targets(basis: Basis, layout: Layout, joints: Joints) -> dict[int, np.ndarray]:
    """Return, by its place, how far each held position may have fallen behind a moving target."""
    gain = np.concatenate([layout.arrays["obs_gain"], layout.arrays["action_gain"]])
    width, found = basis.now.shape[1], {}
    for place, channel in enumerate(joints.positions):
        targets = width + np.flatnonzero(joints.kin[width:, place])[:1]
        if len(targets) and layout.repeaters[layout.scored.index(channel)]:
            found[place] = HELD_STEPS * basis.recent[:, targets] * gain[channel] / gain[targets]
    return found


def _with_best(
    moments: np.ndarray, terms: np.ndarray, more: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Add, one at a time, the terms that explain most of what is left of the target."""
    rest = np.column_stack([more, target])
    size = np.einsum("ik,ik->k", rest, moments @ rest)
    for _ in range(MORE_TERMS):
        gram = terms.T @ moments @ terms + CHANGE_RIDGE * np.eye(terms.shape[1])
        left = rest - terms @ np.linalg.solve(gram, terms.T @ moments @ rest)
        spread = moments @ left
        variances = np.einsum("ik,ik->k", left, spread) + 1e-4 * size + 1e-12
        gains = (left[:, -1] @ spread[:, :-1]) ** 2 / variances[:-1] / variances[-1]
        if gains.max(initial=0) < LEAST_GAIN:
            break
        terms = np.column_stack([terms, more[:, gains.argmax()]])
    return terms


def _robust_fit(terms: np.ndarray, target: np.ndarray) -> np.ndarray:
    trust = np.ones(len(target))
    for _ in range(3):
        gram = (terms.T * trust) @ terms + CHANGE_RIDGE * len(target) * np.eye(terms.shape[1])
        weights = np.linalg.solve(gram, (terms.T * trust) @ target)
        miss = np.abs(target - terms @ weights)
        trust = 1 / (1 + (miss / (np.quantile(miss, 0.99) + 1e-9)) ** 2)
    return weights


def _fit_variance(misses: np.ndarray, terms: np.ndarray) -> tuple[float, np.ndarray]:
    """Fit squared misses as a floor and a sum of squared terms, with no weight below 0."""
    misses = np.minimum(misses, np.quantile(misses, 0.998))
    usual, scales = misses.mean() + 1e-8, np.append(terms.mean(axis=0) + 1e-12, 1)
    terms = np.column_stack([terms, np.ones(len(terms))]) / scales
    variance = np.full(len(misses), usual)
    for _ in range(3):
        weighted = terms / variance[:, None] * usual
        root = np.linalg.cholesky(weighted.T @ weighted + 1e-3 * np.eye(terms.shape[1]))
        pulls = np.linalg.solve(root, weighted.T @ (misses / variance))
        weights = usual * nnls(root.T, pulls)[0]
        variance = terms @ weights + FLOOR_SHARE * usual
    return weights[-1] + FLOOR_SHARE * usual, (weights / scales)[:-1]
