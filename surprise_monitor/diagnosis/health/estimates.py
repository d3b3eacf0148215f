"""From a tally to each quantity's size and doubt, in the checks' own units."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis.health.inference import Belief, infer, least_squares, less
from surprise_monitor.diagnosis.health.tally import (
    BLOCK,
    DELAY,
    FRICTION,
    INSTANT,
    OFFSET,
    STRENGTH,
    Tally,
)
from surprise_monitor.diagnosis.mechanics import OBEDIENT, SHOWN_DELAY, SHOWN_STRENGTH
from surprise_monitor.diagnosis.tiny import TINY_DOUBLE

ALIKE_SECONDS = 0.2  # misses this close in time count as one
# Standard deviations, by the tally's columns: strength as a share, delay in seconds, offset in
# plays, damping in seconds, and friction in plays. First each motor's own, then what all share.
OWN = np.array([0.017, 0.0003, 1.0, 0.002, 0.4])
SHARED = np.array([0.15, 0.01, 0.3, 0.005, 2.0])
# A check's own error, for each unit of its misses' variance over its efforts'.
ERROR = np.array([0.75, 0.035, 55.0, 0.2, 60.0])
DELAY_ERROR = 0.02  # the same, of the whole robot's delay
HELD_ERROR = 0.1  # of the strength of a joint that does not follow its target at all
CROSSTALK = 0.12  # a weak joint changes the gait, which puts this share of it into the others
# Friction that sticks is in no column. It hides the more of a joint, the lighter that joint is.
STICKING_ERROR = 0.00035  # times the squared ratio of the largest effort to its own
# How much of a fault shows varies from joint to joint: these are shares of a reading.
SIZE_ERROR, DELAY_SIZE_ERROR, TORQUE_SIZE_ERROR = 0.35, 0.2, 0.05
BODY_ERROR, TURNING_ERROR = 0.35, 0.003  # of a sensor's usual miss, and in rad/s
ORDINARY_GAINS = 0.05  # a day's motors differ by this much as a whole; more may be a load
JITTER_SECONDS = 0.0002  # no delay is known better
LOAD_DOUBT = 2.0  # beside exact torques, all of the motion's error lands in the load
CLEARLY = 3.0  # standard deviations, since a robot has dozens of readings
TORQUE_JITTER_SECONDS = 2 * JITTER_SECONDS  # a torque is read at one instant, not over the step
NO_TORQUE = 1e3  # the `unclear` of a motor that measures none: so large that it has no say
MOST_LOST_TO_LOAD = 0.5  # a load is one over what is left of the strength, which must not near 0


class Estimate(NamedTuple):
    """A `size` is drawn toward the other joints', as far as its own data is in doubt.

    Attributes:
        doubt: Its standard deviation if it is really 0, and `spread` the one at its size.
        plain, noise: The size and doubt by its own data alone.
        or_else: The size if what the whole robot shows has another explanation.
    """

    size: np.ndarray
    plain: np.ndarray
    or_else: np.ndarray
    doubt: np.ndarray
    spread: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, size: np.ndarray, doubt: np.ndarray) -> Estimate:
        return cls(size, size, size, doubt, doubt, doubt)

    def times(self, factor: np.ndarray | float) -> Estimate:
        parts = [part * factor for part in self]
        return Estimate(*parts[:3], *np.abs(parts[3:]))

    def loosened(self, share: float) -> Estimate:
        return self._replace(spread=np.hypot(self.doubt, share * self.size))

    def unless(self, chosen: ArrayLike, other: Estimate) -> Estimate:
        return Estimate(*(np.where(chosen, new, old) for new, old in zip(other, self, strict=True)))


class MotorEstimates(NamedTuple):
    """Shares of strength `lost`, friction and offset in plays, and delay in steps.

    The last three are of the whole robot.
    """

    lost: Estimate
    friction: Estimate
    offset: Estimate
    all_lost: Estimate
    delay: Estimate
    load: Estimate


def _each(belief: Belief, *columns: int) -> Estimate:
    chosen = list(columns)
    doubt, noise = (
        np.sqrt(table[:, chosen][:, :, chosen].sum(axis=(1, 2)).clip(0))
        for table in (belief.covariances, belief.noises)
    )
    size, plain = (table[:, chosen].sum(axis=1) for table in (belief.sizes, belief.plain))
    return Estimate(size, plain, size, doubt, doubt, noise)


def _shared(belief: Belief, column: int) -> Estimate:
    return Estimate.of(belief.shared[[column]], np.sqrt(belief.shared_variance[[column]]))


def _samples(model: Model, tally: Tally) -> float:
    return max(tally.steps * min(model.dt / ALIKE_SECONDS, 1), 1)


def _belief(model: Model, tally: Tally, by_torque: bool) -> Belief:
    if by_torque:
        table = less(tally.by_torque, model.arrays["usual_torque"])
    else:
        table = less(tally.by_motion, model.arrays["usual_motion"])
    table += TINY_DOUBLE * np.eye(table.shape[1])
    left = less(table, least_squares(table))[:, -1, -1].clip(0)
    unclear = left / table[:, STRENGTH, STRENGTH]
    columns = [*range(INSTANT), STRENGTH if by_torque else FRICTION]
    if by_torque:
        unclear[~tally.mechanics.has_torque] = NO_TORQUE
    else:
        sizes = tally.mechanics.effort_size
        unclear = np.hypot(unclear, STICKING_ERROR * np.square(sizes.max() / sizes))
    in_steps = np.array([1, 1 / model.dt, 1, 1 / model.dt, 1])
    own, shared, error = ((spreads * in_steps)[columns] for spreads in (OWN, SHARED, ERROR))
    samples, errors = _samples(model, tally), error * unclear[:, None]
    if not by_torque:
        held = (1 - tally.mechanics.motors.obedience / OBEDIENT).clip(0)
        errors[:, STRENGTH] = np.hypot(errors[:, STRENGTH], HELD_ERROR * held)
    first = infer(table, samples, errors, own, shared)
    if by_torque:
        return first
    is_clear = errors[:, STRENGTH] < ORDINARY_GAINS
    faults = np.where(is_clear, (first.sizes - first.shared)[:, STRENGTH], 0)
    errors = np.hypot(errors, error / error[STRENGTH] * CROSSTALK * np.abs(faults).max())
    return infer(table, samples, errors, own, shared)


def _delay(model: Model, tally: Tally) -> Estimate:
    """Return the motors' mean. Friction is left out of it, since it looks much like a delay."""
    mechanics, kept = tally.mechanics, [STRENGTH, OFFSET, DELAY, -1]
    table = less(tally.by_motion, model.arrays["usual_motion"])[:, kept][:, :, kept]
    sizes = least_squares(table)
    each = sizes[:, -1]
    weights = mechanics.carries * table[:, 2, 2] / np.square(mechanics.effort_scale) + TINY_DOUBLE
    weights /= weights.sum()
    mean = weights @ each
    scatter = np.sqrt(weights @ np.square(each - mean) * (weights @ weights))
    unclear = less(table, sizes)[:, -1, -1].clip(0) / (table[:, 0, 0] + TINY_DOUBLE)
    seconds = np.hypot(JITTER_SECONDS * SHOWN_DELAY, DELAY_ERROR * (weights @ unclear))
    doubt = np.hypot(scatter, seconds / model.dt)
    return Estimate.of(np.array([mean]), np.array([doubt]))


def _beyond_ordinary(size: np.ndarray) -> np.ndarray:
    """Return nearly 0 within an ordinary day's gains and nearly all beyond, smoothly."""
    return np.asarray(size**5 / (size**4 + ORDINARY_GAINS**4))


def of_motors(model: Model, tally: Tally) -> MotorEstimates:
    motion = _belief(model, tally, by_torque=False)
    lost, friction, all_lost = (
        found.times(1 / SHOWN_STRENGTH).loosened(SIZE_ERROR)
        for found in (_each(motion, STRENGTH), _each(motion, FRICTION), _shared(motion, STRENGTH))
    )
    offset = _each(motion, OFFSET).loosened(SIZE_ERROR)
    delay = _delay(model, tally).times(1 / SHOWN_DELAY).loosened(DELAY_SIZE_ERROR)
    if not (known := tally.mechanics.has_torque).any():
        # Motion shows only weight over strength, so what is beyond an ordinary day may be either.
        extra = _beyond_ordinary(all_lost.size)
        left = 1 - extra.clip(max=MOST_LOST_TO_LOAD)
        load = all_lost._replace(size=extra, or_else=np.zeros_like(extra)).times(1 / left)
        lost, all_lost = (one._replace(or_else=one.size - extra) for one in (lost, all_lost))
        return MotorEstimates(lost, friction, offset, all_lost, delay, load)

    torque = _belief(model, tally, by_torque=True)
    exact = _each(torque, STRENGTH, INSTANT).loosened(TORQUE_SIZE_ERROR)
    common = Estimate(*(np.median(part[known], keepdims=True) for part in exact))
    doubt = LOAD_DOUBT * np.hypot(all_lost.doubt, common.doubt)
    load = Estimate.of(all_lost.size - common.size, doubt).loosened(SIZE_ERROR)
    lost = lost._replace(size=lost.size - load.size, or_else=lost.size - load.size)
    # A motor that turns its current into less torque looks sound by its own measure.
    worn = lost.size - exact.size > CLEARLY * np.hypot(lost.spread, exact.spread)
    # A torque that is read at the end of a step shows no delay that is over by then.
    late = _shared(torque, DELAY)
    late = Estimate.of(late.size, np.hypot(late.doubt, TORQUE_JITTER_SECONDS / model.dt))
    return MotorEstimates(
        lost.unless(known & ~worn, exact),
        friction,
        offset.unless(known, _each(torque, OFFSET).loosened(TORQUE_SIZE_ERROR)),
        common,
        delay.unless(np.abs(late.size) > CLEARLY * late.doubt, late.loosened(TORQUE_SIZE_ERROR)),
        load,
    )


def of_body(model: Model, tally: Tally) -> Estimate:
    """Return the bias of each of the body's sensors."""
    table = less(tally.of_body, model.arrays["usual_body"]) + TINY_DOUBLE * np.eye(2)
    bias, mechanics = least_squares(table, ridge=0), tally.mechanics
    spread = np.sqrt(less(table, bias)[:, 1, 1].clip(0) / table[:, 0, 0])
    by_limbs = np.maximum(spread, mechanics.body_scale)
    by_limbs *= math.sqrt(1 / _samples(model, tally) + BODY_ERROR**2)
    by_gravity = model.arrays["turning_wander"] * math.sqrt(BLOCK / max(tally.steps, 1))
    doubt = np.where(mechanics.turns, np.hypot(by_gravity, TURNING_ERROR), by_limbs)
    return Estimate.of(bias[:, 0], doubt)
