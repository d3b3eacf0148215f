"""Search a simulator for good gaits that differ from each other."""

from __future__ import annotations

from collections.abc import Generator

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from surprise_monitor.gait.simulated.trials import SimulatedTrials
from surprise_monitor.gait.sine import (
    AMPLITUDE,
    PERIOD,
    SineGait,
    from_ratios,
    scattered,
    to_ratios,
)

BROOD = 20  # trials for each fit of the forest
FIRST_PARENTS, LAST_PARENTS = 12, 3  # many ways of walking at first, and the best few at last
PARENTS_APART = 0.25  # of each range; nearer gaits mostly walk in the same way
STEP_WIDTHS = (0.05, 0.12, 0.3)  # of each range: from polishing a peak to leaving it
SIBLINGS, TREES = 12, 25  # a forest picks one sibling, in under a tenth of its trial's time
HOPELESS = 0.6  # of the best distance; a glimpse of a gait can be a third too low


def brisk_gaits(count: int, rng: np.random.Generator) -> np.ndarray:
    """Short or slow strides go nowhere, so draw from the better half of those two ranges."""
    spaced = to_ratios(scattered(count, rng))
    spaced[:, AMPLITUDE], spaced[:, PERIOD] = (1 + spaced[:, AMPLITUDE]) / 2, spaced[:, PERIOD] / 2
    return from_ratios(spaced)


def search(
    simulator: SimulatedTrials,
    form: str,
    brood: np.ndarray,
    generations: int,
    rng: np.random.Generator,
) -> Generator[None, None, tuple[np.ndarray, np.ndarray]]:
    """Evolve gaits from a first brood, and yield after each simulated trial.

    Return every point that was tried, and its distance.
    """
    points, distances = list[np.ndarray](), list[float]()
    for parents in (*np.linspace(FIRST_PARENTS, LAST_PARENTS, generations).round(), 0):
        for point in brood:
            gait, seed = SineGait.at(point, form), [int(rng.integers(1 << 32))]
            distances.append(simulator.estimate(gait, seed, HOPELESS * max(distances, default=0)))
            points.append(point)
            yield
        if parents:
            brood = _offspring(np.array(points), np.array(distances), int(parents), rng)
    return np.array(points), np.array(distances)


def leaders(points: np.ndarray, distances: np.ndarray, count: int, apart: float) -> list[int]:
    """Return the best points' indices, leaving out any that is near a better one."""
    spaced, chosen = to_ratios(points), list[int]()
    for index in np.argsort(-distances, kind="stable").tolist():
        if len(chosen) == count:
            break
        if np.all(np.linalg.norm(spaced[chosen] - spaced[index], axis=1) > apart):
            chosen.append(index)
    return chosen


def _offspring(
    points: np.ndarray, distances: np.ndarray, parents: int, rng: np.random.Generator
) -> np.ndarray:
    spaced = to_ratios(points)
    chosen = rng.choice(leaders(points, distances, parents, PARENTS_APART), BROOD)
    widths = rng.choice(STEP_WIDTHS, (BROOD, 1, 1))
    siblings = rng.normal(spaced[chosen, None], widths, (BROOD, SIBLINGS, spaced.shape[1]))
    siblings = siblings.clip(0, 1)
    forest = ExtraTreesRegressor(TREES, random_state=0).fit(spaced, distances)
    guesses = np.array([tree.predict(np.concatenate(siblings)) for tree in forest.estimators_])
    promise = (guesses.mean(axis=0) + guesses.std(axis=0)).reshape(BROOD, SIBLINGS)
    return from_ratios(siblings[np.arange(BROOD), promise.argmax(axis=1)])
