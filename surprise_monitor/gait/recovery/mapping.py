"""Make the map: match the simulator to the earlier trials, kill the named servo, and search."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from surprise_monitor.gait.recovery.gait_map import GaitMap
from surprise_monitor.gait.recovery.search import PARENTS_APART, brisk_gaits, leaders, search
from surprise_monitor.gait.simulated.trials import SimulatedTrials
from surprise_monitor.gait.sine import SineGait
from surprise_monitor.sim.servo_robot import ServoRobot

# Factors on the description. It comes first, so it is kept where the trials cannot tell.
MASSES, FRICTIONS = (1, 0.75, 1.33), (1, 0.67, 1.5, 0.45)
MATCHED_TRIALS = 6  # the best; gaits that barely move say little about the floor
STARTS, GENERATIONS = 160, 22  # on QuadraTot, about as long as one trial on the robot takes
MAP_GAITS, MAP_APART = 20, 0.15  # twice as many as can be tried, and no two much alike
MAP_REPEATS = 2  # fresh trials of each, since the search keeps the lucky
LEAST_DISTANCE = 1.0  # cm; errors are shares of a distance, so none may be 0


class Earlier(NamedTuple):
    """The trials before the damage, and the servos that were dead in them already."""

    points: np.ndarray
    distances: np.ndarray
    dead: Sequence[str]


def make_map(
    robot: ServoRobot, form: str, earlier: Earlier, dead: Sequence[str], seed: list[int]
) -> Generator[None, None, GaitMap]:
    """Yield after each simulated trial, so that a caller can go on tending the robot."""
    best = leaders(earlier.points, earlier.distances, MATCHED_TRIALS, PARENTS_APART)
    earlier = Earlier(earlier.points[best], earlier.distances[best], earlier.dead)
    robot = yield from matched(robot, form, earlier, seed)
    rough = SimulatedTrials(replace(robot, timestep=robot.search_timestep or robot.timestep), dead)
    rng = np.random.default_rng(seed)
    starts = np.vstack([earlier.points, brisk_gaits(STARTS, rng)])
    found, distances = yield from search(rough, form, starts, GENERATIONS, rng)
    points = found[leaders(found, distances, MAP_GAITS, MAP_APART)]
    simulator = SimulatedTrials(robot, dead)
    repeats = []
    for repeat in range(MAP_REPEATS):
        repeats.append((yield from _walked(simulator, form, points, [*seed, repeat])))
    return GaitMap(points, np.mean(repeats, axis=0).clip(LEAST_DISTANCE))


def matched(
    robot: ServoRobot, form: str, earlier: Earlier, seed: list[int]
) -> Generator[None, None, ServoRobot]:
    """Return the robot with the mass and friction that best repeat the earlier trials."""
    variants = [
        replace(robot, mass_scale=robot.mass_scale * mass, friction=robot.friction * friction)
        for mass, friction in product(MASSES, FRICTIONS)
    ]
    misses = []
    for variant in variants:
        simulator = SimulatedTrials(variant, earlier.dead)
        walked = yield from _walked(simulator, form, earlier.points, seed)
        # Roots, because a distance's noise grows with it.
        misses.append(np.abs(np.sqrt(walked) - np.sqrt(earlier.distances)).sum())
    return variants[int(np.argmin(misses))]


def _walked(
    simulator: SimulatedTrials, form: str, points: np.ndarray, seed: list[int]
) -> Generator[None, None, np.ndarray]:
    distances = []
    for number, point in enumerate(points):
        distances.append(simulator.run(SineGait.at(point, form), [*seed, number]).distance)
        yield
    return np.array(distances)
