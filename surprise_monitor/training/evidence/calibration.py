"""Finish a model from its held-out folds, by running each through the real step three times.

The first pass gives the clues' usual mean, the second how far the gauges stray, and the third, on
other days, the evidence's weights and the alarm level.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surprise_monitor.detector.gauges import Gauge
from surprise_monitor.detector.model import Model
from surprise_monitor.training.dataset import Fold
from surprise_monitor.training.evidence import gauging, readout, trust, unrest
from surprise_monitor.training.evidence.assembly import Assembly
from surprise_monitor.training.evidence.levels import Levels
from surprise_monitor.training.evidence.other_days import another_day, has_many_days
from surprise_monitor.training.evidence.steering import Steering
from surprise_monitor.training.evidence.weighting import Replayed
from surprise_monitor.training.layout import Layout
from surprise_monitor.training.mechanics.checks import fit_mechanics
from surprise_monitor.training.replay import outputs
from surprise_monitor.training.runs import PowerUp

HeldOut = list[tuple[Model, list[PowerUp]]]
_EMPTY_MEAN = 1e-5  # the condition's mean is less full only until its first period ends


def fit_gauges(built: Assembly, unbiased: bool = False) -> list[Gauge]:
    """With `unbiased`, a steady pull on the forecast is a difference, and is not usual."""
    model, folds = built.model, built.folds
    arrays, rest = built.arrays, built.clues - built.pulls
    arrays["clue_mean"] = _clue_mean(built)
    if unbiased:
        arrays["clue_mean"][: built.pulls] = 0
    board = gauging.with_strengths(built, gauging.lay_out(built))
    arrays |= board.arrays(np.ones((2, len(board.gauges))))
    arrays["fit"] = np.pad(readout.fit_matrix(built.moves), ((0, rest), (0, 0)))
    arrays["sensitivity"] = np.pad(built.moves, ((0, 0), (0, rest)))
    arrays["follows"] = np.array(True)
    seen = trust.read(built, board)
    arrays["usual_unrest"] = unrest.usual_unrest(board, seen, built.channels)
    if unbiased:
        seen = seen._replace(whole=seen.within_runs)
    hours = sum(len(run.link) for fold in folds for run in fold.runs) * model.dt / 3600
    has_motors = len(Steering.of(arrays).actions) > 0
    board, doubt = trust.trusted(board, seen, hours, has_many_days(built), has_motors)
    arrays |= board.arrays(doubt)
    return board.gauges


def calibrated(
    model: Model, layout: Layout, folds: Sequence[Fold], everything: Sequence[PowerUp], seed: int
) -> tuple[Model, HeldOut]:
    """Also return that model with each fold's own forecast."""
    built = Assembly(model, layout, folds)
    built.arrays |= fit_mechanics(everything, layout, Steering.of(built.arrays), seed)
    gauges = fit_gauges(built)
    rng, series = np.random.default_rng([seed, 13]), []
    for number, fold in enumerate(folds):
        runs = fold.runs
        if not has_many_days(built):
            runs = [another_day(built, run, rng) for run in runs]
        series.append(_series(built.assembled(number, gauges), runs))
    threshold = Levels(built, series).threshold()
    built.arrays["unrest"] = unrest.blunting(built.arrays)
    final = replace(built.assembled(None, gauges), threshold=threshold)
    return final, [(replace(final, arrays=final.arrays | dict(f.forecast)), f.runs) for f in folds]


def _clue_mean(built: Assembly) -> np.ndarray:
    total, weight = np.zeros(built.clues), np.full(built.clues, 1e-9)
    for number, fold in enumerate(built.folds):
        for ops, _, step in outputs(built.assembled(number), fold.runs):
            scored = ops.rows(step.scored)[:, 0]
            total += step.assessment.news[scored].sum(axis=0)
            weight += ops.rows(step.assessment.weight)[scored].sum(axis=0)
    return total / weight


def _series(model: Model, runs: Sequence[PowerUp]) -> Replayed:
    pieces, positions = [], len(model.arrays["positions"])
    for ops, link, step in outputs(model, runs):
        found = step.assessment
        jumps = np.zeros((len(link), positions), np.float32) if found.jumps is None else found.jumps
        scored, restarts, surprise = (
            ops.rows(column)[:, 0] for column in (step.scored, step.restarts, found.surprise)
        )
        # Until the first period has ended, the step itself makes little of its evidence.
        settled = scored & (found.findings[:, -1] > _EMPTY_MEAN)
        pieces.append(
            Replayed(settled, restarts, surprise, found.news, found.spread, np.sqrt(jumps))
        )
    return Replayed(*map(np.concatenate, zip(*pieces, strict=True)))
