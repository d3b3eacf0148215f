"""How large the forecast's network and its training are, for an amount of data."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

LITTLE_DATA, MUCH_DATA = 9_000, 400_000  # transitions at which the best recipes were searched for
# With fewer transitions, a long memory lets the network learn each run by heart.
LONG_MEMORY_FROM, LONG_IMU_MEMORY_FROM = 100_000, 20_000
LEARNING_RATE = 6e-3  # at its peak, from which it falls to 0
# This share of the steps, at a rate higher by as much, forecasts other days as well. Fewer than the
# least do not.
HURRY, LEAST_STEPS = 0.7, 800
WIDTH_STEP, BATCH_STEP = 16, 128  # products run fastest on multiples of these


@dataclass(frozen=True)
class Recipe:
    """The forecast is the mean of its `members`."""

    members: int
    hidden: int
    batch: int
    steps: int
    weight_decay: float
    whitening_floor: float
    long_memory: bool
    long_imu_memory: bool
    learning_rate: float = LEARNING_RATE

    @classmethod
    def for_data(cls, transitions: int) -> Recipe:
        """Slide between what was best with little data and with much."""

        def between(little: float, much: float) -> float:
            ends = np.log([LITTLE_DATA, MUCH_DATA])
            return math.exp(np.interp(math.log(transitions), ends, np.log([little, much])))

        return cls(
            members=max(round(between(little=3, much=0.5)), 1),
            # The method adds a constant unit.
            hidden=WIDTH_STEP * round(between(little=48, much=128) / WIDTH_STEP) - 1,
            batch=BATCH_STEP * round(between(little=256, much=1024) / BATCH_STEP),
            steps=round(between(little=LEAST_STEPS, much=10_000)),
            weight_decay=between(little=0.7, much=0.02),
            whitening_floor=between(little=0.3, much=0.01),
            long_memory=transitions > LONG_MEMORY_FROM,
            long_imu_memory=transitions > LONG_IMU_MEMORY_FROM,
        )

    def hurried(self) -> Recipe:
        """Return the recipe for data that is fitted five times over."""
        steps = max(round(HURRY * self.steps), LEAST_STEPS)
        return replace(self, steps=steps, learning_rate=self.learning_rate * self.steps / steps)
