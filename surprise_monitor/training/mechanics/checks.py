"""Fit the checks of `diagnosis.mechanics` to nominal runs."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.diagnosis import motors
from surprise_monitor.diagnosis.health.inference import least_squares
from surprise_monitor.diagnosis.health.tally import BLOCK, Tally
from surprise_monitor.diagnosis.mechanics import HISTORY, Mechanics, checkable, motion_of, turning
from surprise_monitor.diagnosis.motors import NONE, Motors
from surprise_monitor.diagnosis.network import Network
from surprise_monitor.training.evidence.steering import Steering
from surprise_monitor.training.layout import Layout, for_fitting
from surprise_monitor.training.mechanics.laws import fit_laws
from surprise_monitor.training.mechanics.network import fit_network
from surprise_monitor.training.runs import PowerUp, by_change

MOST_VALUES = 20_000_000  # steps x inputs, which bounds the memory
LEAST_STEPS, MOST_STEPS, ROWS_PER_STEP = 1200, 6000, 10  # the optimiser sees each row 25 times
SAME_TURNING, LEVEL = 0.3, 0.4  # how far two rates may differ, and an axis lean, as shares
PIECES, HELD_OUT_EVERY = 20, 5  # stretches of the data, of which every fifth sets the scales
BUSY = 0.8  # the quantile of its kind's spreads, from which a channel is fully heeded
LEAST_NEEDED = 0.5  # of an effort; a network that finds less is too unsure to be scaled up further
_IMU = (kinds.GYRO, kinds.GRAVITY)


def _sensors(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Return the channels that measure the limbs' motion, and those of the body's."""
    scored, labels = np.array(layout.scored), layout.labels
    has_axis = np.array([kinds.part_of(label) == label for label in labels])
    body = kinds.having(labels, kinds.GYRO, kinds.GRAVITY, kinds.ACCELERATION, kinds.SPEED)
    body &= has_axis & np.array([not label.startswith("joint") for label in labels])
    body &= layout.arrays["periods"] == 0  # a channel that counts by its change has no bias
    forces = kinds.having(labels, kinds.TORQUE, kinds.FORCE, kinds.CURRENT)
    return scored[~(body | forces)[scored]], scored[body[scored]]


def _imu(
    values: np.ndarray, rows: np.ndarray, layout: Layout, body: np.ndarray
) -> dict[str, np.ndarray]:
    """Gravity checks the level axes of a gyro in its own frame, in rad/s."""
    named = [kinds.kind_of(label) for label in layout.labels[: len(layout.roles)]]
    gyro, gravity = ([n for n, one in enumerate(named) if one is kind] for kind in _IMU)
    if (len(gyro), len(gravity)) != (3, 3):
        return {"imu": np.zeros(0), "tilts": np.zeros((3, len(body)))}
    imu = np.array(
        [n for three in (gyro, gravity) for n in sorted(three, key=layout.labels.__getitem__)]
    )
    by_gyro, by_gravity = turning(values, rows, imu, layout.dt)
    agreement = (by_gyro * by_gravity).sum(axis=0) / (np.square(by_gyro).sum(axis=0) + 1e-12)
    down = np.abs(values[rows][:, imu[3:]].mean(axis=0))
    checked = (np.abs(agreement - 1) < SAME_TURNING) & (down < LEVEL * down.max())
    return {"imu": imu, "tilts": (imu[:3, None] == body) & checked[:, None]}


def _own_inputs(found: Motors, sensed: np.ndarray) -> np.ndarray:
    """Return each joint's motion, its speed's change, its speed, and its motion before."""
    place, count = {channel: n for n, channel in enumerate(sensed.tolist())}, len(sensed)
    own = []
    for position, speed in zip(found.position.tolist(), found.speed.tolist(), strict=True):
        moved, before = count + place[position], 2 * count + place[position]
        rates = (moved, before) if speed == NONE else (count + place[speed], place[speed])
        own.append((moved, *rates, before))
    return np.reshape(own, (-1, 4)).astype(int)


def _sizes(targets: np.ndarray) -> np.ndarray:
    return np.array([targets.mean(axis=0), targets.std(axis=0) + 1e-9], np.float32)


def _standard(targets: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.asarray((targets - sizes[0]) / sizes[1], np.float32)


def _heed(spreads: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """Scale channels of one kind alike. A finger that hardly moves then counts for little."""
    heed, named = np.ones_like(spreads), [kinds.kind_of(label) for label in labels]
    for kind in (kinds.JOINT, kinds.SPEED):
        alike = np.array(
            [one is kind and kinds.part_of(n) != n for one, n in zip(named, labels, strict=True)]
        )
        if alike.any():
            usual = np.quantile(spreads[:, alike], BUSY, axis=1, keepdims=True)
            heed[:, alike] = np.minimum(spreads[:, alike] / usual, 1)
    return heed


def _scale(misses: np.ndarray) -> np.ndarray:
    return np.asarray(math.sqrt(math.pi / 2) * np.abs(misses).mean(axis=0) + 1e-9)


def fit_mechanics(
    runs: Sequence[PowerUp], layout: Layout, steering: Steering, seed: int
) -> dict[str, np.ndarray]:
    """Return the arrays that `Mechanics` takes."""
    run = by_change(for_fitting(runs), layout.arrays["periods"])
    values, (limbs, body) = run.readings, _sensors(layout)
    sensed, rng = np.concatenate([limbs, body]), np.random.default_rng([seed, 14])
    rows = checkable(np.append(False, run.transitions))
    rows = rows[:: math.ceil(len(rows) * (HISTORY + 1) * values.shape[1] / MOST_VALUES) or 1]
    if len(rows) < PIECES * HELD_OUT_EVERY or not len(sensed):
        return {}
    found, torque_law = fit_laws(values, rows, layout, steering, limbs)
    now = values[rows]
    efforts = found.terms(values[rows - 1], now).effort * found.firmness(now)
    mean, spread = _sizes(motion_of(values, rows, sensed))
    unfitted = Network(*np.zeros((4, 1, 1)))
    arrays = {
        motors.KEY: np.array(found),
        "limbs": limbs,
        "body": body,
        "motion_scaling": np.array([mean, 1 / spread]),
        "torque_law": torque_law,
        "effort_sizes": np.pad(_sizes(efforts), ((0, 2), (0, 0))),
        "body_sizes": np.pad(_sizes(now[:, body]), ((0, 2), (0, 0))),
        **_imu(values, rows, layout, body),
        **unfitted.arrays("effort"),
        **unfitted.arrays("body"),
    }
    held_out = np.arange(len(rows)) * PIECES // len(rows) % HELD_OUT_EVERY == HELD_OUT_EVERY // 2
    motion, of_limbs = Mechanics(arrays, layout.dt).inputs(values, rows[~held_out])
    steps = int(np.clip(len(rows) / ROWS_PER_STEP, LEAST_STEPS, MOST_STEPS))

    heed = _heed(spread.reshape(HISTORY + 1, -1), [layout.labels[n] for n in sensed])
    targets = _standard(efforts[~held_out], arrays["effort_sizes"])
    own = _own_inputs(found, sensed)
    arrays |= fit_network(motion, targets, own, heed.ravel(), steps, rng).arrays("effort")
    targets, own = (
        _standard(now[~held_out][:, body], arrays["body_sizes"]),
        np.zeros((len(body), 0)),
    )
    heed = heed[:, : len(limbs)].ravel()
    arrays |= fit_network(of_limbs, targets, own.astype(int), heed, steps // 2, rng).arrays("body")
    arrays = {name: np.array(array, np.float32) for name, array in arrays.items()}
    unseen = Mechanics(arrays, layout.dt)(values, rows[held_out])
    arrays["effort_sizes"][2:] = _scale(unseen.effort_miss), _scale(unseen.torque_miss)
    arrays["body_sizes"][2:] = _scale(unseen.body_miss), _scale(unseen.turning_miss)
    blocks = np.array_split(unseen.turning_miss, max(len(unseen.turning_miss) // BLOCK, 2))
    means = [block.mean(axis=0) * math.sqrt(len(block) / BLOCK) for block in blocks]
    arrays["turning_wander"] = np.std(means, axis=0, ddof=1, dtype=np.float32)
    effort = unseen.terms.effort - unseen.terms.effort.mean(axis=0)
    needed = (effort * (effort - unseen.effort_miss)).mean(axis=0) / (effort.var(axis=0) + 1e-18)
    arrays["effort_caution"] = 1 / needed.clip(LEAST_NEEDED)
    tally = Tally(Mechanics(arrays, layout.dt))
    tally.add_rows(values, rows)
    sums = {"motion": tally.by_motion, "torque": tally.by_torque, "body": tally.of_body}
    return arrays | {f"usual_{name}": least_squares(one).astype("f4") for name, one in sums.items()}
