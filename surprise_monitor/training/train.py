"""Train a model on nominal recordings, by either method."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from surprise_monitor.detector.memory import MARKERS
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.errors import InputError, choose
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.rehearsal import fingerprints
from surprise_monitor.training import roles
from surprise_monitor.training.coverage import coverage
from surprise_monitor.training.dataset import GIGABYTES, Dataset, gather
from surprise_monitor.training.evidence.calibration import HeldOut, calibrated
from surprise_monitor.training.evidence.weighting import damping_weights
from surprise_monitor.training.forecast.cross_fitting import fit_forecasts, has_little
from surprise_monitor.training.layout import Layout, for_fitting, lay_out
from surprise_monitor.training.own_data import (
    checked,
    levelled_on_surprise,
    rehearsed,
    with_rare_events,
)
from surprise_monitor.training.replay import UNSET
from surprise_monitor.training.runs import by_change
from surprise_monitor.training.setups import with_setups
from surprise_monitor.training.steps import normalisation

PAPER_STRETCHES = 10  # for its split of 80 / 10 / 10


@dataclass(frozen=True)
class TrainingOptions:
    """`roles` maps channels' names, or patterns of them, to the roles that a user gives them."""

    method: str = "default"
    seed: int = 0
    epochs: int | None = None
    sensitivity: Sensitivity = Sensitivity()
    gigabytes: float = GIGABYTES
    checkpoint: Path | None = None  # the paper's method, which is slow, goes on from it
    roles: Mapping[str, str] = field(default_factory=dict)
    limits: Mapping[str, float] = field(default_factory=dict)


def train(recordings: Sequence[Recording], settings: TrainingOptions) -> Model:
    fit = choose("method", settings.method, {"default": _fit_default, "paper": _fit_paper})
    first = recordings[0]
    if len({bool(recording.action.width) for recording in recordings}) > 1:
        raise InputError(
            "only some of the files have actions; train on one kind, or use --no-actions"
        )
    given = roles.given_roles(settings.roles, first.obs.labels, first.action.labels)
    if given and settings.method == "paper":
        raise InputError("--role needs the default method: the paper's scores every channel")
    model = Model(
        settings.method, first.dt, first.obs, first.action, [], {}, UNSET, first.channel_map
    )
    model = model.within(settings.limits)
    ignored = [channel for channel, role in given.items() if role == roles.IGNORED]
    aligned = [one.aligned(first.obs, first.action, first.dt).zeroed(ignored) for one in recordings]
    data = gather(aligned, gigabytes=settings.gigabytes, seed=settings.seed)
    as_recorded = [run.obs for run in data.runs]
    layout, data = lay_out(data, model.labels, given, settings.seed)
    by_label = dict(zip(first.obs.labels, layout.roles, strict=True))
    record = {
        "seed": settings.seed,
        "transitions": data.transitions,
        "notes": data.notes,
        "unscored": {label: role for label, role in by_label.items() if role != roles.SCORED},
        "coverage": coverage(data, layout),
    }
    model = replace(model, scored=layout.scored, arrays=layout.arrays, training=record)
    model, held_out = fit(model, data, layout, settings)
    record = model.training | fingerprints.taken(model, as_recorded)
    model = replace(model, arrays=model.arrays | data.modes, training=record)
    model = checked(model.at(Sensitivity(preset="moderate")).at(settings.sensitivity), data)
    return rehearsed(model, held_out, settings.seed)


def _fit_default(
    model: Model, data: Dataset, layout: Layout, settings: TrainingOptions
) -> tuple[Model, HeldOut]:
    commands, little = roles.having(roles.COMMAND, layout.roles), has_little(data)
    jumps = damping_weights(commands, len(layout.labels) + MARKERS, little)
    forecasts = fit_forecasts(data, layout, settings.epochs, settings.seed)
    arrays = {**layout.arrays, "jumps": jumps, **forecasts.final}
    model = replace(model, arrays=arrays, training=model.training | {"curves": forecasts.curves})
    model, unseen = calibrated(model, layout, forecasts.folds, data.runs, settings.seed)
    model = with_setups(model, data.runs)
    return model if little else with_rare_events(model, data), unseen


def _fit_paper(
    model: Model, data: Dataset, layout: Layout, settings: TrainingOptions
) -> tuple[Model, HeldOut]:
    """Split 80 / 10 / 10 into stretches. The last tenth, unseen until then, sets the threshold."""
    from surprise_monitor.training import paper  # only this method needs torch

    folds = data.folds(PAPER_STRETCHES)
    *rest, validation, test = (
        folds[n] for n in np.random.default_rng(settings.seed).permutation(PAPER_STRETCHES)
    )
    training = for_fitting([run for fold in rest for run in fold])
    values = by_change(training, layout.arrays["periods"])
    arrays = layout.arrays | normalisation(values, paper.LEAST_SPREAD)
    constant = np.flatnonzero(normalisation(values)["obs_gain"] == 0)
    epochs = settings.epochs or paper.MAX_EPOCHS
    with tqdm(total=epochs, desc="training", unit="epoch", disable=None) as bar:
        fitted, curves = paper.fit_paper_network(
            training,
            for_fitting(validation),
            arrays,
            epochs,
            settings.seed,
            bar.update,
            settings.checkpoint,
        )
    names = [layout.labels[channel] for channel in constant]
    record = model.training | {"curves": curves, "constant": names, "unscored": {}}
    everything = list(range(model.obs.width))
    model = replace(model, scored=everything, arrays=arrays | fitted, training=record)
    return levelled_on_surprise(model, test), [(model, test)]
