"""Train a model on nominal recordings, by either method."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from surprise_monitor.detector.batch import BatchScorer
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.paper_kernel import PaperKernel
from surprise_monitor.detector.threshold import Sensitivity, Threshold
from surprise_monitor.errors import InputError, choose
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.training import paper
from surprise_monitor.training.calibration import FOLDS, calibrate_evidence
from surprise_monitor.training.dataset import (
    GIGABYTES,
    Dataset,
    gather,
    joined,
    normalisation,
    stretches,
)
from surprise_monitor.training.evidence import jump_weights, measure
from surprise_monitor.training.forecaster import Recipe, fit_forecaster
from surprise_monitor.training.motors import find_motors
from surprise_monitor.training.roles import COMMAND, SCORED, find_roles
from surprise_monitor.training.tail import calibrated, with_rare_events

CROSS_FIT_BELOW = 60_000  # transitions
_Labels = tuple[tuple[str, ...], tuple[str, ...]]  # of the observation, and of the action


@dataclass(frozen=True)
class Settings:
    method: str = "default"
    seed: int = 0
    epochs: int | None = None
    sensitivity: Sensitivity = Sensitivity()
    gigabytes: float = GIGABYTES
    checkpoint: Path | None = None  # the paper's method, which is slow, goes on from it


class _Fit(NamedTuple):
    arrays: dict[str, np.ndarray]
    roles: list[str]
    threshold: Threshold
    record: dict[str, Any]


def train(recordings: Sequence[Recording], settings: Settings) -> Model:
    fit_method = choose("method", settings.method, {"default": _fit_default, "paper": _fit_paper})
    first = recordings[0]
    if len({bool(recording.action.width) for recording in recordings}) > 1:
        raise InputError(
            "only some of the files have actions; train on one kind, or use --no-actions"
        )
    data = gather(
        [recording.aligned(first.obs, first.action, first.dt) for recording in recordings],
        gigabytes=settings.gigabytes,
        seed=settings.seed,
    )
    fit = fit_method(data, (first.obs.labels, first.action.labels), settings)
    roles = dict(zip(first.obs.labels, fit.roles, strict=True))
    record = {
        "seed": settings.seed,
        "transitions": data.transitions,
        "notes": data.notes,
        "unscored": {label: role for label, role in roles.items() if role != SCORED},
        **fit.record,
    }
    model = Model(
        settings.method,
        first.dt,
        first.obs,
        first.action,
        _having(SCORED, fit.roles),
        fit.arrays | data.modes,
        fit.threshold,
        first.channel_map,
        record,
    )
    if settings.method == "default" and data.transitions >= CROSS_FIT_BELOW:
        model = _with_rare_events(model, data)
    return model.at(Sensitivity(preset="moderate")).at(settings.sensitivity)


def _with_rare_events(model: Model, data: Dataset) -> Model:
    pieces = []
    for run in map(joined, filter(None, data.everything())):
        scores = BatchScorer(model, 1, explain=False).score(*(array[:, None] for array in run))
        pieces.append((scores.score[:, 0] * model.threshold.level, run.link))
    statistic, links = map(np.concatenate, zip(*pieces, strict=True))
    return replace(model, threshold=with_rare_events(model.threshold, statistic, links, data.dt))


def _having(role: str, roles: list[str]) -> list[int]:
    return [channel for channel, found in enumerate(roles) if found == role]


def _fit_default(data: Dataset, labels: _Labels, settings: Settings) -> _Fit:
    everything = joined(data.runs)
    arrays = normalisation(everything)
    roles = find_roles(everything, arrays, labels[0])
    del everything
    scored = _having(SCORED, roles)
    if not scored:
        raise InputError("no channel can be scored: each is constant, or moves only in rare jumps")
    channels = sum(map(len, labels)) + 3

    # With little data every step must serve twice, so one forecast is fitted without each fold.
    cross_fit = data.transitions < CROSS_FIT_BELOW
    arrays["jumps"] = jump_weights(_having(COMMAND, roles), channels, cross_fit)
    folds = data.folds(FOLDS if cross_fit else 3 * FOLDS, np.random.default_rng(settings.seed))
    recipe = Recipe.for_data(data.transitions)
    if settings.epochs:
        recipe = replace(recipe, steps=max(settings.epochs * data.transitions // recipe.batch, 1))
    fits = FOLDS + 1 if cross_fit else 1
    with tqdm(total=fits * recipe.steps, desc="training", disable=None) as bar:

        def fit_without(held_out: range) -> tuple[dict[str, np.ndarray], dict[str, list[float]]]:
            runs = [run for n, fold in enumerate(folds) if n not in held_out for run in fold]
            watched = joined(folds[held_out.start])
            fitted, curves = fit_forecaster(
                joined(runs),
                watched,
                arrays,
                scored,
                _having(COMMAND, roles),
                recipe,
                settings.seed,
                bar.update,
            )
            return arrays | fitted, curves

        if cross_fit:
            forecasts = [fit_without(range(n, n + 1)) for n in range(FOLDS)]
            final, _ = fit_without(range(0))
        else:
            forecasts = [fit_without(range(FOLDS))] * FOLDS
            final = forecasts[0][0]
    misfits = [measure(joined(folds[n]), forecasts[n][0], scored) for n in range(FOLDS)]
    final, threshold = calibrate_evidence(misfits, final, scored, data.dt)
    final["motors"] = find_motors(joined(folds[0]), final, scored, labels)
    return _Fit(final, roles, threshold, {"curves": forecasts[0][1]})


def _fit_paper(data: Dataset, labels: _Labels, settings: Settings) -> _Fit:
    """Split 80 / 10 / 10 by episode. The last tenth, unseen until then, sets the threshold."""
    *rest, validation, test = data.folds(10, np.random.default_rng(settings.seed))
    training, held_out = joined([run for fold in rest for run in fold]), joined(test)
    arrays = normalisation(training, paper.LEAST_SPREAD)
    constant = np.flatnonzero(normalisation(training)["obs_gain"] == 0)
    epochs = settings.epochs or paper.MAX_EPOCHS
    with tqdm(total=epochs, desc="training", unit="epoch", disable=None) as bar:
        fitted, curves = paper.fit_paper_network(
            training,
            joined(validation),
            arrays,
            epochs,
            settings.seed,
            bar.update,
            settings.checkpoint,
        )
    arrays |= fitted
    kernel = PaperKernel(arrays)
    surprise = np.concatenate(
        [
            np.where(s.scored, kernel.compare(s.obs, kernel.forecast(s.memory))[0], np.nan)
            for s in stretches(held_out, arrays, kernel.memory_decay)
        ]
    )
    threshold = calibrated("surprise", surprise, surprise, held_out.link, data.dt)
    record = {"curves": curves, "constant": [labels[0][channel] for channel in constant]}
    return _Fit(arrays, [SCORED] * len(labels[0]), threshold, record)
