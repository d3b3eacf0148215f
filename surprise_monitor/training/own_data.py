"""Run a finished model over the data that made it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis.edits import Log
from surprise_monitor.diagnosis.suspects import suspicion
from surprise_monitor.errors import InputError, listing
from surprise_monitor.monitoring.runners.runner import one_row
from surprise_monitor.rehearsal import summary
from surprise_monitor.training import tail
from surprise_monitor.training.dataset import Dataset
from surprise_monitor.training.replay import UNSET, outputs
from surprise_monitor.training.runs import PowerUp

# Shares of the steps: far more than false alarms take, and so many that the alarm would be useless.
WORTH_A_NOTE, RINGS_THROUGH = 0.02, 0.2
_MOST_CHECKED = 100_000  # steps that tell that share well enough
_SUSPECT_EVERY = 50  # ringing steps; neighbours name the same suspect


def _statistic(model: Model, runs: Iterable[PowerUp]) -> np.ndarray:
    """Return the method's alarm statistic at each scored step."""
    steps = (piece for run in runs for piece in outputs(model, [run]))
    return np.concatenate(
        [step.assessment.strength[ops.rows(step.scored)] for ops, _, step in steps]
    )


def levelled_on_surprise(model: Model, runs: Iterable[PowerUp]) -> Model:
    surprise = _statistic(replace(model, threshold=UNSET), runs)
    above = surprise - np.median(surprise)
    found = tail.shared_tail([(tail.power_law(above, model.dt), above)], model.dt)
    return replace(model, threshold=tail.threshold_for("surprise", found, surprise, model.dt))


def with_rare_events(model: Model, data: Dataset) -> Model:
    values = _statistic(model, data.everything())
    return replace(model, threshold=tail.with_rare_events(model.threshold, values, model.dt))


def rehearsed(model: Model, held_out: Sequence[tuple[Model, list[PowerUp]]], seed: int) -> Model:
    """Record what each fold's model finds in its own held-out runs, at the final alarm level."""
    folds = [
        (replace(fold, threshold=model.threshold), [Log(*run) for run in runs])
        for fold, runs in held_out
    ]
    lines = summary.brief(folds, seed) if folds else []  # those of another level no longer hold
    return replace(model, training=model.training | {summary.KEY: lines})


def checked(model: Model, data: Dataset) -> Model:
    """Refuse a model that rings through its own data, and note one that rings in part of it."""
    steps = ringing = 0
    suspects = Counter[str]()
    for ops, link, step in outputs(model, data.runs):
        rows = np.flatnonzero(ops.rows(step.status) == ANOMALY)
        steps, ringing = steps + len(link), ringing + len(rows)
        for row in rows[::_SUSPECT_EVERY].tolist():
            suspects[model.labels[suspicion(model, one_row(step, row)).argmax()]] += 1
        if steps >= _MOST_CHECKED:
            break
    if (share := ringing / steps) <= WORTH_A_NOTE:
        return model
    names = listing(name for name, _ in suspects.most_common(3))
    said = f"the model rings on {share:.0%} of its own data, mostly for {names}"
    if share > RINGS_THROUGH:
        raise InputError(
            f"{said}, so it was not saved. Leave out what is not nominal with --start and --end, "
            "give a channel another --role, or ask for fewer false alarms"
        )
    return replace(model, training=model.training | {"notes": [*model.training["notes"], said]})
