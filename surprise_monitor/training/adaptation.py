"""Adapt a model to a little data from a changed robot. It needs no torch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surprise_monitor.detector.batch import BatchScorer
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity, Threshold
from surprise_monitor.errors import InputError
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.training.calibration import FOLDS, calibrate_evidence
from surprise_monitor.training.dataset import Dataset, gather, joined
from surprise_monitor.training.evidence import measure
from surprise_monitor.training.head import refit_head
from surprise_monitor.training.tail import calibrated

INCIDENT_MARGIN = 1.05


def adapt(
    model: Model,
    recordings: Sequence[Recording],
    normal: Sequence[Recording],
    sensitivity: Sensitivity,
    seed: int,
) -> Model:
    """Return a new model. `normal` holds incidents that the user wants not to ring."""
    if sensitivity == Sensitivity():
        if not (recordings or normal):
            raise InputError("give nominal data, --normal incidents, or a new alarm level")
        rate = model.threshold.false_alarms_per_hour
        sensitivity = Sensitivity(rate, None, None if rate else model.threshold.level)
    normal = [recording.in_memory() for recording in normal]
    if recordings:
        data = gather(recordings, learned_only=normal)
        adapter = _adapt_default if model.method == "default" else _adapt_threshold
        arrays, threshold = adapter(model, data, np.random.default_rng(seed))
        notes = [f"calibrated on {data.transitions * data.dt / 60:.1f} minutes", *data.notes]
        model = replace(
            model,
            arrays=arrays | data.modes,
            threshold=threshold,
            channel_map=recordings[0].channel_map,
            training=model.training | {"notes": notes},
        )
    return _above_incidents(model.at(sensitivity), normal)


def _adapt_default(
    model: Model, data: Dataset, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], Threshold]:
    folds = data.folds(FOLDS, rng)
    misfits = []
    for fold in folds:
        others = [run for other in folds if other is not fold for run in other]
        refitted = refit_head(model.arrays, joined([*others, *data.learned_only]))
        misfits.append(measure(joined(fold), refitted, model.scored))
    refitted = refit_head(model.arrays, joined([*data.runs, *data.learned_only]))
    return calibrate_evidence(misfits, refitted, model.scored, data.dt)


def _adapt_threshold(
    model: Model, data: Dataset, _: np.random.Generator
) -> tuple[dict[str, np.ndarray], Threshold]:
    """The paper's method has nothing to adapt but its threshold."""
    run = joined(data.runs)
    surprise = BatchScorer(model, 1, explain=False).score(*(a[:, None] for a in run)).surprise[:, 0]
    return model.arrays, calibrated("surprise", surprise, surprise, run.link, data.dt)


def _above_incidents(model: Model, normal: Sequence[Recording]) -> Model:
    """Raise the alarm level, if it must be, until none of the incidents rings."""
    peak = 0.0
    for recording in normal:
        data = recording.whole()
        scorer = BatchScorer(model, recording.robots, explain=False)
        peak = max(peak, np.nan_to_num(scorer.score(data.obs, data.action, data.link).score).max())
    factor = float(peak * INCIDENT_MARGIN)
    if factor <= 1:
        return model
    old = model.threshold
    level = old.baseline + factor * (old.level - old.baseline)
    threshold = replace(old, level=level, tail=[(rate, factor * at) for rate, at in old.tail])
    note = (
        f"the level is {factor:.2f}x higher to clear the incidents, so milder faults will be missed"
    )
    notes = [*model.training.get("notes", []), note]
    return replace(model, threshold=threshold, training=model.training | {"notes": notes})
