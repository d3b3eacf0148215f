"""Adapt a model to a little data from a changed robot. It needs no torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from surprise_monitor.detector.intake import HUGE
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.modes import GAINS_KEY, same_gains
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.errors import InputError
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.rehearsal import fingerprints
from surprise_monitor.training import differences, roles
from surprise_monitor.training.cleaning import with_rough_torques
from surprise_monitor.training.coverage import coverage
from surprise_monitor.training.dataset import FOLDS, Dataset, Fold, gather
from surprise_monitor.training.evidence.calibration import HeldOut, calibrated
from surprise_monitor.training.forecast.head import refit_head
from surprise_monitor.training.layout import Layout, for_fitting, with_guards
from surprise_monitor.training.own_data import checked, levelled_on_surprise, rehearsed
from surprise_monitor.training.replay import outputs
from surprise_monitor.training.runs import PowerUp, runs_of
from surprise_monitor.training.setups import with_setups
from surprise_monitor.training.side_by_side import side_by_side

INCIDENT_MARGIN = 1.05  # over its peak, since it will not come again quite alike
MOST_RISE = 1.1  # of the alarm level, without --force: more would hide mild faults


def adapt(
    model: Model,
    recordings: Sequence[Recording],
    normal: Sequence[Recording],
    sensitivity: Sensitivity,
    seed: int = 0,
    force: bool = False,
    limits: Mapping[str, float] | None = None,
) -> Model:
    """Return a new model. `normal` holds incidents that the user wants not to ring.

    Unless `force`, it refuses what would hide faults: a part past its limit, or a higher level.
    """
    if sensitivity == Sensitivity():
        if not (recordings or normal or limits):
            raise InputError("give nominal data, --normal incidents, a new alarm level or a limit")
        rate = model.threshold.false_alarms_per_hour
        sensitivity = Sensitivity(rate, None, None if rate else model.threshold.level)
    model = model.within(limits or {})
    ignored = np.flatnonzero(model.arrays["range"][1] >= HUGE).tolist()
    ignored = [
        channel for channel in ignored if not model.labels[channel].startswith(("kp.", "kd."))
    ]
    incidents = [run for one in normal for run in runs_of(one.zeroed(ignored).whole())]
    held_out: HeldOut = []
    if recordings:
        data = gather([recording.zeroed(ignored) for recording in recordings])
        known = fingerprints.taken(model, (run.obs for run in data.runs))
        model, data, held_out = _adapted(model, data, incidents, ignored, seed, force)
        model = replace(model, channel_map=recordings[0].channel_map)
        model = checked(replace(model, training=model.training | known).at(sensitivity), data)
    return rehearsed(_above_incidents(model.at(sensitivity), incidents, force), held_out, seed)


def _adapted(
    old: Model, data: Dataset, incidents: list[PowerUp], ignored: list[int], seed: int, force: bool
) -> tuple[Model, Dataset, HeldOut]:
    unscored = old.training.get("unscored", {})
    known = [unscored.get(label, roles.IGNORED) for label in old.obs.labels]
    for channel in old.arrays["watched"].astype(int).tolist():
        known[channel] = roles.SCORED
    layout = Layout(old.labels, known, old.arrays, np.zeros(0), old.dt)
    layout, data = with_guards(layout, data, for_fitting([*data.runs]), ignored)
    arrays = layout.arrays | _still_allowed(old, layout, data)
    notes = [f"calibrated on {data.transitions * data.dt / 60:.1f} minutes", *data.notes]
    record = {"notes": notes, "coverage": coverage(data, layout)}
    model = replace(old, arrays=arrays, training=old.training | record)
    if old.method == "paper":  # it has nothing to adapt but its threshold
        return levelled_on_surprise(model, data.runs), data, [(model, data.runs)]

    rng = np.random.default_rng(seed)
    data = replace(
        data, runs=[with_rough_torques(run, old.labels, arrays, rng) for run in data.runs]
    )
    folds, layout = data.folds(FOLDS), replace(layout, arrays=arrays)
    found = differences.measure(old, layout, folds)
    notes.append(found.summary)
    if found.faults and not force:
        raise InputError(
            f"this robot may be faulty, and the model would learn that as normal: {found.faults}. "
            "Mend it and record again, or give --force"
        )

    def refitted(kept: list[list[PowerUp]]) -> dict[str, np.ndarray]:
        runs = for_fitting([*(run for fold in kept for run in fold), *incidents])
        return refit_head(arrays, runs, layout)

    all_but_one = [[other for other in folds if other is not fold] for fold in folds]
    *heads, final = side_by_side(refitted, [*all_but_one, folds])
    held_out = [Fold(fold, head) for fold, head in zip(folds, heads, strict=True)]
    model = replace(model, arrays=arrays | final)
    model, unseen = calibrated(model, layout, held_out, data.runs, seed)
    return with_setups(model, data.runs, old), data, unseen


def _still_allowed(old: Model, layout: Layout, data: Dataset) -> dict[str, np.ndarray]:
    """Return guards and modes that allow all that either the old or the new data showed."""
    before, now = old.arrays, layout.arrays
    run = for_fitting(data.runs)
    moved = np.nanmax(np.abs(np.hstack(run[:2]) - old.detector.intake.mean), axis=0)
    arrays = {
        "range": np.sort(np.vstack([before["range"], now["range"]]), axis=0)[[0, -1]],
        "stillness": np.where(moved > before["stillness"], np.float32(HUGE), before["stillness"]),
    }
    if np.array_equal(before["tilt_channels"], now["tilt_channels"]):
        arrays["tilt_limit"] = np.append(
            now["tilt_limit"][:3], min(before["tilt_limit"][3], now["tilt_limit"][3])
        )
    if before["witnesses"].any():
        arrays["patience"] = np.minimum(before["patience"], now["patience"])
    if GAINS_KEY in data.modes:
        rows, earlier = data.modes[GAINS_KEY], before.get(GAINS_KEY, data.modes[GAINS_KEY])
        kept = [row for row in earlier if not same_gains(row, rows).any()]
        # A model with no rows monitors every mode.
        arrays[GAINS_KEY] = np.vstack([rows, *kept]) if len(rows) and len(earlier) else rows[:0]
    return arrays


def _above_incidents(model: Model, incidents: list[PowerUp], force: bool) -> Model:
    """Raise the alarm level, if it must be, until none of the incidents rings."""
    peak = 0.0
    for ops, _, step in outputs(model, incidents):
        if np.any(step.guard) or np.max(step.assessment.past_limit) >= 1:
            raise InputError(
                "a --normal incident trips a guard or a limit, which no alarm level quiets; "
                "give it to `train` as nominal data, or move the limit with --limit"
            )
        peak = max(peak, float(step.score[ops.rows(step.scored)].max(initial=0)))
    factor = peak * INCIDENT_MARGIN
    if factor <= 1:
        return model
    cost = f"{factor:.2f}x higher to clear the incidents, so milder faults will be missed"
    if factor > MOST_RISE and not force:
        raise InputError(
            f"the level would be {cost}. Give more of that motion as nominal data, or --force"
        )
    old = model.threshold
    level = old.baseline + factor * (old.level - old.baseline)
    threshold = replace(old, level=level, tail=[(rate, factor * at) for rate, at in old.tail])
    notes = [*model.training.get("notes", []), f"the level is {cost}"]
    return replace(model, threshold=threshold, training=model.training | {"notes": notes})
