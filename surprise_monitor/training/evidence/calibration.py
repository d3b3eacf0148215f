"""Finish a model from its held-out folds, by running each through the real step three times.

The first pass gives the clues' usual mean, the second how far the gauges stray, and the third, on
other days, the evidence's weights and the alarm level.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.detector.gauges import Gauge
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis import edits
from surprise_monitor.diagnosis.motors import NONE, Motors
from surprise_monitor.training.dataset import Fold, PowerUp
from surprise_monitor.training.evidence import gauging, ways
from surprise_monitor.training.evidence.assembly import Assembly
from surprise_monitor.training.evidence.levels import Levels
from surprise_monitor.training.evidence.weighting import Replayed
from surprise_monitor.training.layout import Layout
from surprise_monitor.training.mechanics.checks import fit_mechanics
from surprise_monitor.training.replay import outputs

HeldOut = list[tuple[Model, list[PowerUp]]]
DAY_SECONDS, MANY_DAYS = 120.0, 10  # so many runs this long are taken to show the days themselves
# What an edited day differs by: all motors' gains and each one's, and some sensors' zeros.
ALL_GAINS, EACH_GAIN = 0.03, 0.02
ZEROS = {kinds.JOINT: 0.002, kinds.GYRO: 0.005, kinds.GRAVITY: 0.005}


def fit_gauges(built: Assembly, unbiased: bool = False) -> list[Gauge]:
    """With `unbiased`, a steady pull on the forecast is a difference, and is not usual."""
    model, folds = built.model, built.folds
    arrays, rest = built.arrays, built.clues - built.pulls
    arrays["clue_mean"] = _clue_mean(built)
    if unbiased:
        arrays["clue_mean"][: built.pulls] = 0
    board = gauging.with_strengths(built, gauging.lay_out(built))
    arrays |= board.arrays(np.ones((2, len(board.gauges))))
    arrays["fit"] = np.pad(ways.fit_matrix(built.moves), ((0, rest), (0, 0)))
    arrays["sensitivity"] = np.pad(built.moves, ((0, 0), (0, rest)))
    arrays["follows"] = np.array(True)
    seen = gauging.read(built, board)
    arrays["usual_unrest"] = gauging.usual_unrest(board, seen, built.channels)
    if unbiased:
        seen = seen._replace(whole=seen.within_runs)
    hours = sum(len(run.link) for fold in folds for run in fold.runs) * model.dt / 3600
    has_motors = bool((arrays["motors"][0] != NONE).any())
    board, doubt = gauging.trusted(board, seen, hours, _has_many_days(built), has_motors)
    arrays |= board.arrays(doubt)
    return board.gauges


def calibrated(
    model: Model, layout: Layout, folds: Sequence[Fold], everything: Sequence[PowerUp], seed: int
) -> tuple[Model, HeldOut]:
    """Also return that model with each fold's own forecast."""
    built = Assembly(model, layout, folds)
    built.arrays |= fit_mechanics(everything, layout, built.arrays["motors"], seed)
    gauges = fit_gauges(built)
    rng, series = np.random.default_rng([seed, 13]), []
    for number, fold in enumerate(folds):
        runs = (
            fold.runs if _has_many_days(built) else [_another_day(built, r, rng) for r in fold.runs]
        )
        series.append(_series(built.assembled(number, gauges), runs))
    threshold = Levels(built, series).threshold()
    built.arrays["unrest"] = gauging.blunting(built.arrays)
    final = replace(built.assembled(None, gauges), threshold=threshold)
    return final, [(replace(final, arrays=final.arrays | dict(f.forecast)), f.runs) for f in folds]


def _has_many_days(built: Assembly) -> bool:
    seconds = (
        np.array([len(run.link) for fold in built.folds for run in fold.runs]) * built.model.dt
    )
    long = seconds[seconds >= DAY_SECONDS]
    return bool(len(long) >= MANY_DAYS and long.sum() > 0.8 * seconds.sum())


def _another_day(built: Assembly, run: PowerUp, rng: np.random.Generator) -> PowerUp:
    obs, action, arrays = run.obs.copy(), run.action.copy(), built.arrays
    shared = rng.uniform(1 - ALL_GAINS, 1 + ALL_GAINS)
    each = rng.uniform(1 - EACH_GAIN, 1 + EACH_GAIN, len(Motors.of(arrays).drive))
    edits.strength(edits.Log(obs, action, run.link), arrays, shared * each)
    for channel in built.model.scored:
        label = built.layout.labels[channel]
        # Gravity keeps its length, so a tilted zero hardly moves its vertical part.
        if not (kinds.kind_of(label) is kinds.GRAVITY and label.endswith("z")):
            edits.offset(obs, channel, rng.normal(0, ZEROS.get(kinds.kind_of(label), 0)))
    return PowerUp(obs, action, run.link)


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
        settled = scored & (found.findings[:, -1] > 1e-5)
        pieces.append(
            Replayed(settled, restarts, surprise, found.news, found.spread, np.sqrt(jumps))
        )
    return Replayed(*map(np.concatenate, zip(*pieces, strict=True)))
