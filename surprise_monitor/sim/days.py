"""The harmless ways in which a robot differs at each power-up. The sizes are estimates."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass

import mujoco
import numpy as np

from surprise_monitor.rollouts.day_sizes import (
    ALL_GAINS,
    EACH_GAIN,
    GRAVITY_ZERO,
    GYRO_ZERO,
    JOINT_ZERO,
)

BASE_MASS = 0.02  # plus or minus, as a share
COLD_FRICTION = 0.002  # rad x the median stiffness, at most: 0.3 N m on an H1
FRICTION_BETWEEN_JOINTS = 0.3  # plus or minus, as a share
FLOOR_SECONDS = (0.017, 0.024)  # the contact's time constant
MOST_LATENESS = 0.001  # seconds, from the computer's load
BIASES = {  # standard deviations, by the start of a channel's name
    "joint_pos.": JOINT_ZERO,
    "base_ang_vel.": GYRO_ZERO,
    "projected_gravity.x": GRAVITY_ZERO,
    "projected_gravity.y": GRAVITY_ZERO,
}
# Warm grease runs freer, and warm magnets are weaker.
WARM_UP_SECONDS, WARM_FRICTION, MOST_GAIN_LOST_WARM = 300.0, 0.5, 0.02


@dataclass(frozen=True)
class Day:
    """One power-up. `gain` and `friction` are each joint's when cold."""

    gain: np.ndarray
    friction: np.ndarray
    gain_lost_warm: float
    base_mass: float
    floor_seconds: float
    lateness: float
    bias: np.ndarray

    @classmethod
    def draw(cls, rng: np.random.Generator, stiffness: np.ndarray, names: tuple[str, ...]) -> Day:
        def about_one(share: float, count: int = len(stiffness)) -> np.ndarray:
            return rng.uniform(1 - share, 1 + share, count)

        friction = rng.uniform(0, COLD_FRICTION) * np.median(stiffness)
        spreads = [sum(sd for start, sd in BIASES.items() if n.startswith(start)) for n in names]
        return cls(
            gain=about_one(ALL_GAINS, 1) * about_one(EACH_GAIN),
            friction=friction * about_one(FRICTION_BETWEEN_JOINTS),
            gain_lost_warm=rng.uniform(0, MOST_GAIN_LOST_WARM),
            base_mass=about_one(BASE_MASS, 1).item(),
            floor_seconds=rng.uniform(*FLOOR_SECONDS),
            lateness=rng.uniform(0, MOST_LATENESS),
            bias=rng.normal(0, spreads),
        )

    def model(self, described: mujoco.MjModel) -> mujoco.MjModel:
        """Return the robot with this day's mass and floor."""
        model = copy.copy(described)
        model.body_mass[model.jnt_bodyid[0]] *= self.base_mass
        model.geom("floor").solref[0] = model.geom("bumps").solref[0] = self.floor_seconds
        mujoco.mj_setConst(model, mujoco.MjData(model))
        return model

    def motors(self, seconds: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each joint's gain factor and added friction, this long after power-up."""
        warm = 1 - math.exp(-seconds / WARM_UP_SECONDS)
        gain = self.gain * (1 - warm * self.gain_lost_warm)
        return gain, self.friction * (1 - warm * (1 - WARM_FRICTION))
