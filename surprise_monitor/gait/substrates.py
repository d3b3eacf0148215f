"""HyperNEAT's two substrates: three equal grids, fully linked, whose weights a CPPN paints."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surprise_monitor.errors import InputError, choose
from surprise_monitor.sim.servo_robot import ServoRobot

COLUMNS = {"open": 3, "closed": 5}
ROWS = 4
WAVE_HZ = 0.8  # of three saved QuadraTot gaits
CLOSED_WAVE_SECONDS = 0.12  # per radian
OVERSAMPLING, WARM_UP_STEPS, LARGEST_WEIGHT = 4, 1000, 3.0  # the authors'
REPEATS_WITHIN = 1e-9  # far below a servo's resolution
# The leg that each row of a grid drives.
_OPEN_LEGS, _CLOSED_LEGS = [0, 2, 1, 3], [1, 2, 3, 0]


def link_ends(substrate: str) -> list[np.ndarray]:
    """Return the source's x and y and the target's x and y, for each link between two grids."""
    columns = choose("substrate", substrate, COLUMNS)
    x, y = (
        axis.ravel() for axis in np.meshgrid(np.linspace(-1, 1, columns), np.linspace(-1, 1, ROWS))
    )
    return [
        *(np.repeat(axis, len(x)) for axis in (x, y)),
        *(np.tile(axis, len(x)) for axis in (x, y)),
    ]


@dataclass(frozen=True)
class NetworkGait:
    """`parameters` holds the weights into the hidden grid, and then those out of it."""

    parameters: tuple[float, ...]
    substrate: str = "open"

    def __post_init__(self) -> None:
        count = 2 * len(link_ends(self.substrate)[0])
        if len(self.parameters) != count or not np.abs(self.parameters).max() <= LARGEST_WEIGHT:
            raise InputError(f"the {self.substrate} substrate has {count} weights, from -3 to 3")

    @cached_property
    def _halved(self) -> np.ndarray:
        """A node's 2 / (1 + exp(-x)) - 1 is tanh(x / 2)."""
        nodes = ROWS * COLUMNS[self.substrate]
        return np.reshape(self.parameters, (2, nodes, nodes)) / 2

    def targets(self, robot: ServoRobot, ticks: int) -> np.ndarray:
        """Run the open substrate, whose joint inputs are its own last outputs."""
        outputs = self._run_open(
            WARM_UP_STEPS + ticks * OVERSAMPLING, round(OVERSAMPLING * robot.rate / WAVE_HZ)
        )
        grid = outputs[WARM_UP_STEPS:].reshape(ticks, OVERSAMPLING, ROWS, -1).mean(axis=1)
        low, high = robot.ranges
        shares = np.tile(2 * (robot.crouch - low) / np.maximum(high - low, 1e-9) - 1, (ticks, 1))
        shares[:, robot.leg_joints[_OPEN_LEGS, :2]] = grid[:, :, :2]
        spare = np.setdiff1d(np.arange(len(low)), robot.leg_joints)[:1]
        shares[:, spare] = grid[:, -1, -1:]
        return np.asarray(low + (shares + 1) / 2 * (high - low))

    def _run_open(self, steps: int, period: int) -> np.ndarray:
        first, second = self._halved
        angle = 2 * np.pi * (np.arange(period) - WARM_UP_STEPS) / period
        # The last column's inputs are the sine, the cosine, nothing, and the centre joint.
        waves = np.stack([np.sin(angle), np.cos(angle)], axis=1) @ first[[2, 5]]
        fed_back = first * ~np.isin(np.arange(len(first)), [2, 5, 8])[:, None]
        cycles, output = np.empty((-(-steps // period), *waves.shape)), np.zeros(len(first))
        for index, cycle in enumerate(cycles):
            before = output
            for wave, row in zip(waves, cycle, strict=True):
                output = np.tanh(np.tanh(wave + output.dot(fed_back)).dot(second), out=row)
            if (
                np.abs(output - before).max() < REPEATS_WITHIN
            ):  # most networks soon repeat with the wave
                cycles[index + 1 :] = cycle
                break
        return cycles.reshape(-1, len(first))[:steps]

    def respond(
        self,
        robot: ServoRobot,
        time: float,
        angles: np.ndarray,
        touches: list[bool],
        attitude: list[float],
    ) -> np.ndarray:
        """Run the closed substrate for one step. `attitude` is the roll, pitch and yaw."""
        joints, inputs = robot.leg_joints[_CLOSED_LEGS][:, [0, 2, 1]], np.empty((ROWS, 5))
        inputs[:, :3], inputs[:, 3] = (
            (angles - robot.crouch)[joints],
            np.take(touches, _CLOSED_LEGS),
        )
        inputs[:, 4] = *attitude, np.pi * np.sin(time / CLOSED_WAVE_SECONDS)
        outputs = np.tanh(np.tanh(inputs.ravel() @ self._halved[0]) @ self._halved[1])
        targets = robot.crouch.copy()
        targets[joints] += np.pi * outputs.reshape(ROWS, 5)[:, ::2]
        return targets
