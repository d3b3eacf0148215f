"""Adapt a model to a little data from a changed robot. It needs no torch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surprise_monitor.detector.batch import BatchScorer
from surprise_monitor.detector.evidence_kernel import DEGREES_OF_FREEDOM, TAIL_EXPONENT
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity, Threshold
from surprise_monitor.errors import InputError
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.training.calibration import FOLDS, calibrate_evidence
from surprise_monitor.training.dataset import Dataset, Run, gather, joined, stretches
from surprise_monitor.training.evidence import measure, unweighted
from surprise_monitor.training.tail import calibrated

# How many steps of data it takes to outweigh the trained model.
CENTRE_PRIOR, SCALE_PRIOR = 300.0, 3000.0
MOST_STEPS = 40_000
INCIDENT_MARGIN = 1.05
_ROUNDS = 4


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
        refitted = _refit(model.arrays, joined([*others, *data.learned_only]))
        misfits.append(measure(joined(fold), refitted, model.scored))
    refitted = _refit(model.arrays, joined([*data.runs, *data.learned_only]))
    return calibrate_evidence(misfits, refitted, model.scored, data.dt)


def _adapt_threshold(
    model: Model, data: Dataset, _: np.random.Generator
) -> tuple[dict[str, np.ndarray], Threshold]:
    """The paper's method has nothing to adapt but its threshold."""
    run = joined(data.runs)
    surprise = BatchScorer(model, 1, explain=False).score(*(a[:, None] for a in run)).surprise[:, 0]
    return model.arrays, calibrated("surprise", surprise, surprise, run.link, data.dt)


def _refit(arrays: dict[str, np.ndarray], run: Run) -> dict[str, np.ndarray]:
    """Refit the forecast's last layer by reweighted ridge regression, toward its trained values."""
    kernel = unweighted(arrays)
    every = math.ceil(len(run.link) / MOST_STEPS)
    pieces = [
        (s.memory[s.scored][::every], s.obs[s.scored][::every])
        for s in stretches(run, arrays, kernel.memory_decay)
    ]
    memory, obs = map(np.concatenate, zip(*pieces, strict=True))
    forecast = kernel.forecast(memory)
    precision = forecast[1].astype(float)
    miss = kernel.residual(obs, forecast) / precision

    # The hidden layer and the present step; the longer memories would learn each run by heart.
    hidden = kernel.hidden(memory)[:, :-1]
    features = np.hstack([hidden, memory[:, : kernel.memory_shape[1] - 3]]).astype(float)
    mean, spread = features.mean(axis=0), np.maximum(features.std(axis=0), 0.05)
    features = np.hstack([(features - mean) / spread, np.ones((len(features), 1))])
    single = features.astype(np.float32)
    for_scale = np.hstack([features[:, : hidden.shape[1]], features[:, -1:]])
    shift, sharpen = (
        np.zeros((features.shape[1], miss.shape[1])),
        np.zeros((for_scale.shape[1], miss.shape[1])),
    )
    centre_prior, scale_prior = (
        np.diag([prior] * (len(weights) - 1) + [1e-3])
        for prior, weights in ((CENTRE_PRIOR, shift), (SCALE_PRIOR, sharpen))
    )
    fisher_information = 2 * DEGREES_OF_FREEDOM / (DEGREES_OF_FREEDOM + 3)
    scale_gram = fisher_information * for_scale.T @ for_scale + scale_prior
    for _ in range(_ROUNDS):
        for _ in range(3):
            sharpness = precision * np.exp(for_scale @ sharpen)
            squared = np.square((miss - features @ shift) * sharpness)
            slope = (
                for_scale.T @ (1 - 2 * TAIL_EXPONENT * squared / (1 + squared))
                - scale_prior @ sharpen
            )
            sharpen += 0.7 * np.linalg.solve(scale_gram, slope)
        weights = sharpness**2 / (1 + squared)
        weights /= weights.mean(axis=0)
        pulls = features.T @ (weights * miss)
        for channel, root in enumerate(np.sqrt(weights.T, dtype=np.float32)):
            # A symmetric product in single precision is several times faster.
            weighted = single * root[:, None]
            gram = weighted.T @ weighted + centre_prior
            shift[:, channel] = np.linalg.solve(gram, pulls[:, channel])

    units = hidden.shape[1]
    shifts, sharpens = shift[:-1] / spread[:, None], sharpen[:-1] / spread[:units, None]
    linear = arrays["linear"].copy()
    linear[: len(shifts) - units] += shifts[units:]
    bias = np.concatenate([shift[-1] - mean @ shifts, sharpen[-1] - mean[:units] @ sharpens])
    changed = {
        "linear": linear,
        "head_weight": arrays["head_weight"] + np.hstack([shifts[:units], sharpens]),
        "head_bias": arrays["head_bias"] + bias,
        "log_precision_range": arrays["log_precision_range"] + sharpen[-1],
    }
    return arrays | {name: array.astype(np.float32) for name, array in changed.items()}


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
