"""Fit what the other channels say of each position's change, so that a jump in it shows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.training.evidence.basis import Basis
from surprise_monitor.training.evidence.joints import Joints
from surprise_monitor.training.evidence.regression import RIDGE, ROUNDS, robust_fit
from surprise_monitor.training.layout import Layout
from surprise_monitor.training.steps import Steps

MORE_TERMS, LEAST_GAIN = 8, 0.02  # beyond its own joint's, and the share that each must explain
LEAST_LEFT = 1e-4  # of a term's variance; what the chosen ones leave below that is rounding
SETTLED = 0.1  # what is left of a break in the memory, once a step is fit to learn from
# Held samples are left out, if that leaves this many moves: for each term, and for a variance.
MOVES_PER_TERM, LEAST_MOVES = 20, 100
HELD_STEPS = 3.0  # of its target's motion, that a held position may make up at once
FLOOR_SHARE = 0.25  # of its mean square, that a miss is allowed however still the robot is
BREAK_CHANGES = 1.5  # how far a position may be off just after a break, in its large changes
LARGE_CHANGE = 0.99  # the quantile of those
LARGEST_MISS = 0.998  # larger ones are cut to this quantile, so that glitches widen nothing
VARIANCE_RIDGE = 1e-3  # keeps the factorisation defined where terms repeat each other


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
    inputs = inputs[np.abs(inputs @ basis.breaks).sum(axis=1) < SETTLED]
    moments, scored = np.cov(inputs.T), np.array(layout.scored)
    misses, predicted, agitation = np.zeros((3, inputs.shape[1], count))
    for column, (channel, speed) in enumerate(zip(joints.positions, joints.speeds, strict=True)):
        own, kin = basis.change[:, channel], np.flatnonzero(joints.kin[:, column])
        others = scored[scored != channel]
        known = [
            basis.terms(kin, basis.change),
            basis.recent[:, [channel]],
            basis.last[:, [channel]],
        ]
        # Another position's present change is left out, or a jump in it would show here too.
        more = np.hstack(
            [basis.change[:, np.setdiff1d(others, joints.positions)], basis.recent[:, others]]
        )
        terms = np.column_stack([_with_best(moments, np.hstack(known), more, own), basis.one])
        seen, change = inputs @ terms, inputs @ own
        if np.count_nonzero(change) > MOVES_PER_TERM * terms.shape[1]:
            seen, change = seen[change != 0], change[change != 0]
        predicted[:, column] = terms @ robust_fit(seen, change)
        misses[:, column] = own - predicted[:, column]
        agitation[:, column] = basis.recent[:, channel] if speed == NONE else basis.change[:, speed]
    held = _held_behind_targets(basis, layout, joints)
    widening = np.hstack([predicted, agitation, *held.values()])
    squares, floor = np.square(inputs @ widening), np.zeros(count)
    weights = np.zeros((widening.shape[1] + 2, count))
    for column, channel in enumerate(joints.positions):
        change = inputs @ basis.change[:, channel]
        moved = (
            change != 0 if np.count_nonzero(change) > LEAST_MOVES else np.ones(len(change), bool)
        )
        floor[column], weights[:-2, column] = _fit_variance(
            np.square((inputs @ misses[:, column])[moved]), squares[moved]
        )
        weights[-2:, column] = (BREAK_CHANGES * np.quantile(np.abs(change), LARGE_CHANGE)) ** 2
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
        gram = terms.T @ moments @ terms + RIDGE * np.eye(terms.shape[1])
        left = rest - terms @ np.linalg.solve(gram, terms.T @ moments @ rest)
        spread = moments @ left
        variances = np.einsum("ik,ik->k", left, spread) + LEAST_LEFT * size + 1e-12
        gains = (left[:, -1] @ spread[:, :-1]) ** 2 / variances[:-1] / variances[-1]
        if gains.max(initial=0) < LEAST_GAIN:
            break
        terms = np.column_stack([terms, more[:, gains.argmax()]])
    return terms


def _fit_variance(misses: np.ndarray, terms: np.ndarray) -> tuple[float, np.ndarray]:
    """Fit squared misses as a floor and a sum of squared terms, with no weight below 0."""
    misses = np.minimum(misses, np.quantile(misses, LARGEST_MISS))
    usual, scales = misses.mean() + 1e-8, np.append(terms.mean(axis=0) + 1e-12, 1)
    terms = np.column_stack([terms, np.ones(len(terms))]) / scales
    variance = np.full(len(misses), usual)
    for _ in range(ROUNDS):
        weighted = terms / variance[:, None] * usual
        root = np.linalg.cholesky(weighted.T @ weighted + VARIANCE_RIDGE * np.eye(terms.shape[1]))
        pulls = np.linalg.solve(root, weighted.T @ (misses / variance))
        weights = usual * nnls(root.T, pulls)[0]
        variance = terms @ weights + FLOOR_SHARE * usual
    return weights[-1] + FLOOR_SHARE * usual, (weights / scales)[:-1]
