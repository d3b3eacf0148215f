"""Fit one forecast to some runs, and watch its learning curves."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from surprise_monitor.training.descent import rate_at
from surprise_monitor.training.forecast import examples
from surprise_monitor.training.forecast.folding import folded
from surprise_monitor.training.forecast.network import Ensemble
from surprise_monitor.training.forecast.recipe import Recipe
from surprise_monitor.training.forecast.ridge import Ridge
from surprise_monitor.training.forecast.soap import Soap
from surprise_monitor.training.layout import Layout
from surprise_monitor.training.runs import PowerUp

CURVE_POINTS, CURVE_ROWS = 20, 2048  # enough for a smooth plot
Curves = dict[str, list[float]]


class Fit:
    """A forecast in training."""

    def __init__(self, runs: Sequence[PowerUp], layout: Layout, recipe: Recipe, seed: int) -> None:
        self._layout, self._recipe, self._rng = layout, recipe, np.random.default_rng(seed)
        found = examples.for_training(runs, layout, self._rng)
        self._ridge = Ridge(found, examples.visible(layout, recipe), recipe.whitening_floor)
        self._examples = self._ridge.remainder(found)
        # All folds start alike. What is learned of their misses must hold for the final forecast.
        start = np.random.default_rng([seed, 1])
        self.network = Ensemble(recipe, self._examples, layout.repeaters, start)

    def run(self, progress: Callable[[int], object], watched: PowerUp | None = None) -> Curves:
        """Return the learning curves, if there is a run to be `watched`. It changes nothing."""
        recipe, count = self._recipe, len(self._examples.inputs)
        optimiser = Soap(self.network.weights, recipe.weight_decay)
        samples = {}
        if watched is not None:
            unseen = self._ridge.remainder(examples.for_watching(watched, self._layout))
            samples = {"training": _sample(self._examples), "validation": _sample(unseen)}
        curves: Curves = {name: [] for name in ("epoch", *samples)}
        for step in range(1, recipe.steps + 1):
            rows = self._rng.integers(count, size=(recipe.members, recipe.batch))
            rate = rate_at(step, recipe.steps, recipe.learning_rate)
            optimiser.step(self.network.slopes(self._examples.rows(rows)), rate)
            progress(1)
            if step * CURVE_POINTS % recipe.steps < CURVE_POINTS:
                curves["epoch"].append(step * recipe.batch / count)
                for name, sample in samples.items():
                    curves[name].append(self.network.loss(sample))
        return curves

    def arrays(self) -> dict[str, np.ndarray]:
        return folded(self.network, self._ridge, self._layout.scored, len(self._layout.roles))


def _sample(found: examples.Examples) -> examples.Examples:
    """Return a batch, spread evenly, that all members share."""
    count = len(found.inputs)
    return found.rows(np.linspace(0, count - 1, min(CURVE_ROWS, count)).astype(int)[None])
