"""What the robot's motion says that its motors and its IMU should read.

The forecast cannot tell a motor's effect from the controller's habits, since the action is a
function of the observation. So these checks run the other way, and never see an action. A faulty
part then shows in its own check alone, and an outside force in several.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis.motors import NONE, Motors, Terms
from surprise_monitor.diagnosis.network import Network
from surprise_monitor.diagnosis.tiny import TINY

HISTORY = 2  # rows before a step's own that its checks read
MOST_SPREADS = 20.0  # of an input; a network says nothing of use beyond
# A real fault changes the motion too, and the check takes part of that for an ordinary motion. So
# it shows about this share of a fault, as measured on simulated quadrupeds and humanoids.
SHOWN_STRENGTH, SHOWN_DELAY = 0.78, 0.58
LIGHT = 0.2  # of the largest effort; below it a joint's check is mostly friction and noise
OBEDIENT = 0.4  # a joint with less obedience shows much less than that


class Checks(NamedTuple):
    """The checks of some steps. Each miss is what was read, less what was expected.

    Attributes:
        effort_miss: Against the effort that the motion needed.
        torque_miss: Of the drive, against the one that the measured torque implies, or 0.
        torque_effort: The effort at the instant of that measurement.
        body_miss: Of each of the body's sensors, against the joints' motion.
        turning_miss: Of each gyro that gravity checks, against gravity's own turning, or 0.
    """

    terms: Terms
    effort_miss: np.ndarray
    torque_miss: np.ndarray
    torque_effort: np.ndarray
    body_miss: np.ndarray
    turning_miss: np.ndarray


def checkable(scored: np.ndarray) -> np.ndarray:
    """Return the rows of steps that were scored, as the step before them was."""
    return HISTORY + np.flatnonzero(scored[HISTORY:] & scored[HISTORY - 1 : -1])


def motion_of(values: np.ndarray, rows: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """Return these channels in the middle of each step, their change, and the change before."""
    chosen = values[:, channels]
    now, before, earlier = (chosen[rows - lag] for lag in range(HISTORY + 1))
    return np.hstack([(now + before) / 2, now - before, before - earlier])


def torque_inputs(motors: Motors, before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Return [T, motors, inputs]. A driver may read its torque before or after the new target."""
    pairs = (motors.torque, motors.position, motors.speed)
    inputs = [np.where(c == NONE, 0, row[:, c]) for c in pairs for row in (before, now)]
    return np.stack([*inputs, np.ones_like(inputs[0])], axis=2)


def turning(values: np.ndarray, rows: np.ndarray, imu: np.ndarray, dt: float) -> np.ndarray:
    """Take the gyro's and gravity's channels. Return the tilting rates by each, as [2, T, 3]."""
    middle, change, _ = np.hsplit(motion_of(values, rows, imu), HISTORY + 1)
    rates, down = np.hsplit(middle, 2)
    squared = np.square(down).sum(axis=1, keepdims=True) + TINY
    about_down = down * (rates * down).sum(axis=1, keepdims=True) / squared
    return np.array([rates - about_down, np.cross(change[:, 3:], down) / (dt * squared)])


class Mechanics:
    """`values` has a row for each step: its observation, and the action before it.

    Attributes:
        sensed: The channels that measure motion: first the `limbs`, and then the `body`.
        carries: Each motor's weight in a fit over all, where the light ones count for little.
        turns: Which of the body's channels gravity checks.
        effort_scale, torque_scale, body_scale, turning_scale: Each miss's usual size.
    """

    def __init__(self, arrays: Arrays, dt: float) -> None:
        self.motors = Motors.of(arrays)
        self.limbs, self.body = arrays["limbs"].astype(int), arrays["body"].astype(int)
        self.sensed = np.concatenate([self.limbs, self.body])
        self._mean, self._gain = arrays["motion_scaling"]
        self._networks = Network.of(arrays, "effort"), Network.of(arrays, "body")
        self._torque_law = arrays["torque_law"]
        self.effort_mean, self.effort_spread, self.effort_scale, self.torque_scale = arrays[
            "effort_sizes"
        ]
        self.body_mean, self.body_spread, self.body_scale, self.turning_scale = arrays["body_sizes"]
        self._imu, self._dt, self._tilts = arrays["imu"].astype(int), dt, arrays["tilts"]
        self.turns = self._tilts.any(axis=0)
        self.effort_size = np.hypot(self.effort_mean, self.effort_spread)
        self.carries = (
            np.minimum(self.effort_size / (LIGHT * self.effort_size.max(initial=0)), 1) ** 2
        )
        self.has_torque = self._torque_law.any(axis=1)

    def inputs(self, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the inputs of the efforts' network, and of the body's."""
        motion = (motion_of(values, rows, self.sensed) - self._mean) * self._gain
        motion = motion.clip(-MOST_SPREADS, MOST_SPREADS)
        of_limbs = np.tile(np.arange(len(self.sensed)) < len(self.limbs), HISTORY + 1)
        return motion, motion[:, of_limbs]

    def __call__(self, values: np.ndarray, rows: np.ndarray) -> Checks:
        motors, before, now = self.motors, values[rows - 1], values[rows]
        efforts, body = (
            network(inputs)
            for network, inputs in zip(self._networks, self.inputs(values, rows), strict=True)
        )
        firmness, terms = motors.firmness(now), motors.terms(before, now)
        parts = torque_inputs(motors, before, now) * self._torque_law
        torque = parts[..., :2].sum(axis=2)
        instant = (terms.drive - parts[..., 2:].sum(axis=2)) * firmness * self.has_torque
        terms = terms._replace(effort=terms.effort * firmness, lateness=terms.lateness * firmness)
        rates = np.zeros((2, len(rows), 3), np.float32)
        if len(self._imu):
            rates = turning(values, rows, self._imu, self._dt)
        return Checks(
            terms,
            terms.effort - self.effort_mean - efforts * self.effort_spread,
            instant - torque,
            instant,
            now[:, self.body] - self.body_mean - body * self.body_spread,
            (rates[0] - rates[1]) @ self._tilts,
        )


def mechanics_of(model: Model) -> Mechanics | None:
    """A model by the paper's method has none, nor has one of version 1."""
    return Mechanics(model.arrays, model.dt) if "limbs" in model.arrays else None
