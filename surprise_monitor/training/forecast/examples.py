"""What the forecast learns from: memories, and the observations that followed them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import kinds, timing
from surprise_monitor.detector.memory import MARKERS
from surprise_monitor.detector.methods.default import DefaultMethod
from surprise_monitor.training import roles
from surprise_monitor.training.forecast.recipe import Recipe
from surprise_monitor.training.layout import Layout, for_fitting
from surprise_monitor.training.runs import PowerUp
from surprise_monitor.training.steps import remembered

GAPS_PER_STEP, RESTARTS_PER_STEP = 0.004, 0.002  # dozens of each in minutes, for 1% of the data
MEAN_GAP = 2  # steps; most gaps on a real link are one lost message
OWN_BIAS_SECONDS = 60.0  # a shorter run would be learned by heart through biases of its own
LEAST_BIASED_RUNS = 4  # fewer do not tell the usual day from their own
MOST_WATCHED = 20_000  # steps; they only draw a curve


class Examples(NamedTuple):
    """A row for each scored step.

    Attributes:
        fresh: Which of the `targets`, the next scored values, are not held samples.
        day: The run's number among those that have biases of their own, or 0.
    """

    inputs: np.ndarray
    targets: np.ndarray
    fresh: np.ndarray
    day: np.ndarray

    def rows(self, chosen: np.ndarray) -> Examples:
        return Examples(*(array.take(chosen, axis=0) for array in self))


def for_training(runs: Sequence[PowerUp], layout: Layout, rng: np.random.Generator) -> Examples:
    long = np.array([len(run.link) * layout.dt >= OWN_BIAS_SECONDS for run in runs])
    days = np.zeros(len(runs), int)
    if long.sum() >= LEAST_BIASED_RUNS:
        days[long] = 1 + np.arange(long.sum())
    return _examples([_with_breaks(for_fitting([run]), rng) for run in runs], days, layout)


def for_watching(run: PowerUp, layout: Layout) -> Examples:
    return _examples([run.part(slice(MOST_WATCHED))], np.zeros(1, int), layout)


def visible(layout: Layout, recipe: Recipe) -> np.ndarray:
    """Mark the entries of the memory that the forecast may see, as [rows, channels]."""
    seen = np.ones((len(DefaultMethod.memory_decay), len(layout.labels) + MARKERS), bool)
    if not recipe.long_memory:
        # A gyro's bias shows only as it adds up against gravity.
        imu = kinds.having(layout.labels, kinds.GRAVITY, kinds.GYRO)
        seen[-1, :-MARKERS] = imu & recipe.long_imu_memory
    # Physics does not depend on a command, and a forecast that leans on one fails at new ones.
    seen[:, roles.having(roles.COMMAND, layout.roles)] = False
    seen[:, np.flatnonzero(roles.planned(layout.labels, layout.arrays["action_gain"]))] = False
    return seen


def _with_breaks(run: PowerUp, rng: np.random.Generator) -> PowerUp:
    """Add gaps and cold starts, so that the model learns how little it knows after them."""
    link, obs = run.link.copy(), run.obs.copy()
    link[rng.random(len(link)) < RESTARTS_PER_STEP] = timing.JUMP
    for start in np.flatnonzero(rng.random(len(link)) < GAPS_PER_STEP):
        obs[start : start + min(rng.geometric(1 / MEAN_GAP), timing.SHORT_GAP)] = np.nan
    return PowerUp(obs, run.action, link)


def _examples(runs: Sequence[PowerUp], days: np.ndarray, layout: Layout) -> Examples:
    decay, size = DefaultMethod.memory_decay, sum(len(run.link) for run in runs)
    memory = np.empty((size, len(decay) * (len(layout.labels) + MARKERS)), np.float32)
    targets, count = np.empty((size, len(layout.scored)), np.float32), 0
    fresh, of_day = np.empty(targets.shape, bool), np.empty(size, np.int64)
    for run, day in zip(runs, days, strict=True):
        for steps in remembered(run, layout.arrays, decay):
            rows = slice(count, count + len(steps.obs))
            memory[rows], targets[rows] = steps.memory, steps.obs[:, layout.scored]
            fresh[rows], of_day[rows] = layout.fresh(steps), day
            count = rows.stop
    return Examples(memory[:count], targets[:count], fresh[:count], of_day[:count])
