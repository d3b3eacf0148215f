"""Sum up the checks of any number of steps, in a fixed amount of memory."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector.engine import Value
from surprise_monitor.detector.guards import NO_GUARD
from surprise_monitor.diagnosis.mechanics import HISTORY, Checks, Mechanics, checkable
from surprise_monitor.diagnosis.tiny import TINY_SUM

# What a motor's check is regressed on. The last column of its sums is the miss itself.
STRENGTH, DELAY, OFFSET, DAMPING, FRICTION = range(5)
INSTANT = FRICTION  # the torque's check has no friction, but a second kind of effort
PLAY = 0.02  # of a robot's larger efforts: about an ordinary day's friction, or its encoders' zeros
LARGER = 0.75  # the quantile of the motors' efforts that stands for the larger ones
WILD = 4.0  # a miss of this many medians counts half, so that a stumble is not taken for wear
BLOCK = 250  # steps: enough for a median, and few enough to sum up between a live robot's steps


def usable(scored: Value, guard: Value) -> Value:
    """A robot that has fallen, or whose sensor is wild or frozen, says nothing of its health."""
    return scored & (guard == NO_GUARD)


def _play(mechanics: Mechanics) -> float:
    """Return the unit of friction and offset, in units of drive."""
    spreads = mechanics.effort_spread
    return PLAY * float(np.quantile(spreads, LARGER)) if len(spreads) else 1.0


def _regressors(mechanics: Mechanics, checks: Checks, unit: float) -> tuple[np.ndarray, np.ndarray]:
    """Return [motors, T, columns], for the check against motion and that against torque."""
    terms = checks.terms
    shared = [
        terms.effort,
        terms.lateness,
        np.full_like(terms.effort, unit),
        terms.moved * mechanics.motors.slope,
    ]
    by_motion = np.array([*shared, terms.direction * unit, checks.effort_miss])
    by_torque = np.array([*shared, checks.torque_effort, checks.torque_miss])
    return by_motion.transpose(2, 1, 0), by_torque.transpose(2, 1, 0)


def _products(columns: np.ndarray) -> np.ndarray:
    """Return each part's sums of products, with little weight on its wild misses."""
    columns = columns.astype(float)
    size = np.abs(columns[..., -1:])
    weight = 1 / (1 + np.square(size / (WILD * np.median(size, axis=1, keepdims=True) + TINY_SUM)))
    return np.asarray((columns * weight).transpose(0, 2, 1) @ columns)


class Tally:
    """Feed it one robot's steps in order. With a finite `memory`, in steps, it forgets."""

    def __init__(self, mechanics: Mechanics, memory: float = np.inf) -> None:
        self.mechanics, self._memory, count = mechanics, memory, len(mechanics.effort_mean)
        self.by_motion, self.by_torque = np.zeros((2, count, 6, 6))
        self.of_body, self.steps = np.zeros((len(mechanics.body), 2, 2)), 0.0
        self.play = _play(mechanics)
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def add(self, values: np.ndarray, good: np.ndarray) -> None:
        if self._last:
            values, good = map(np.concatenate, zip(self._last, (values, good), strict=True))
        self._last = values[-HISTORY:].copy(), good[-HISTORY:].copy()
        self.add_rows(values, checkable(good))

    def add_rows(self, values: np.ndarray, rows: np.ndarray) -> None:
        for block in np.array_split(rows, len(rows) // BLOCK + 1) if len(rows) else ():
            first = block[0] - HISTORY
            checks = self.mechanics(values[first : block[-1] + 1], block - first)
            # A gyro's misses against gravity cancel from step to step, so none may be left out.
            misses = np.where(self.mechanics.turns, checks.turning_miss, checks.body_miss).T
            body = np.stack([np.ones_like(misses), misses], axis=2)
            kept = np.exp(-len(block) / self._memory)
            by_motion, by_torque = _regressors(self.mechanics, checks, self.play)
            self.by_motion = self.by_motion * kept + _products(by_motion)
            if self.mechanics.has_torque.any():
                self.by_torque = self.by_torque * kept + _products(by_torque)
            self.of_body = self.of_body * kept + body.transpose(0, 2, 1) @ body
            self.steps = self.steps * kept + len(block)
