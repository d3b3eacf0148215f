"""Fit the model's forecast, and for each held-out fold one that has not seen it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tqdm import tqdm

from surprise_monitor.detector.intake import Arrays
from surprise_monitor.training.dataset import FOLDS, Dataset, Fold
from surprise_monitor.training.forecast.fitting import Curves, Fit
from surprise_monitor.training.forecast.recipe import Recipe
from surprise_monitor.training.layout import Layout, for_fitting
from surprise_monitor.training.side_by_side import side_by_side

CROSS_FIT_BELOW = 60_000  # transitions; a third of fewer would show too few peaks to set a level
HELD_OUT_EVERY = 3  # with more, one stretch in this many is never trained on


class Forecasts(NamedTuple):
    final: Arrays
    folds: list[Fold]
    curves: Curves


def has_little(data: Dataset) -> bool:
    """Say whether every step must serve twice: to fit a forecast, and to judge another."""
    return data.transitions < CROSS_FIT_BELOW


def fit_forecasts(data: Dataset, layout: Layout, epochs: int | None, seed: int) -> Forecasts:
    recipe = Recipe.for_data(data.transitions)
    if epochs:
        recipe = replace(recipe, steps=max(epochs * data.transitions // recipe.batch, 1))
    elif has_little(data):
        recipe = recipe.hurried()
    stretches = data.folds(FOLDS if has_little(data) else HELD_OUT_EVERY * FOLDS)
    held_out = list(range(FOLDS) if has_little(data) else range(1, len(stretches), HELD_OUT_EVERY))
    # What each fit leaves out. The first gives the learning curves, and the last is the model's.
    left_out = [*([n] for n in held_out), []] if has_little(data) else [held_out]
    with tqdm(total=len(left_out) * recipe.steps, desc="training", disable=None) as bar:

        def fit_without(unseen: Sequence[int]) -> tuple[Arrays, Curves]:
            runs = [
                run for n, stretch in enumerate(stretches) if n not in unseen for run in stretch
            ]
            watched = for_fitting(stretches[unseen[0]]) if unseen == left_out[0] else None
            fit = Fit(runs, layout, recipe, seed)
            curves = fit.run(bar.update, watched)
            return fit.arrays(), curves

        forecasts, curves = zip(*side_by_side(fit_without, left_out), strict=True)
    of_folds = forecasts[:-1] if has_little(data) else forecasts * FOLDS
    folds = [Fold(stretches[n], one) for n, one in zip(held_out, of_folds, strict=True)]
    return Forecasts(forecasts[-1], folds, curves[0])
