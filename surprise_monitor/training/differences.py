"""Measure how the robot in some new data differs from the one that a model knows."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import limits
from surprise_monitor.detector.gauges import LIMIT
from surprise_monitor.detector.kinds import part_of
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis import readings
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.training.dataset import Fold
from surprise_monitor.training.evidence.assembly import Assembly
from surprise_monitor.training.evidence.calibration import fit_gauges
from surprise_monitor.training.layout import Layout
from surprise_monitor.training.runs import PowerUp
from surprise_monitor.training.setups import usual_findings

STANDS_OUT = 1.7  # times as far toward its limit as the third part, since a neighbour shares in it
MOST_TOLD = 5  # differences, to keep the line short
_LIMB = re.compile(r"left|right|(?<![a-z])([fhr]?[lr]|[lr][fh])(?![a-z])", re.IGNORECASE)


class Differences(NamedTuple):
    """`faults` names a part that stands out from the rest past its limit, if one does."""

    summary: str
    faults: str


def measure(old: Model, layout: Layout, folds: list[list[PowerUp]]) -> Differences:
    if not old.arrays["follows"]:  # a version 1 model has no gauges, but its forecast gives some
        built = Assembly(old, layout, [Fold(fold, {}) for fold in folds])
        old = built.assembled(None, fit_gauges(built, unbiased=True))
    unusual = readings.unusual(old, usual_findings(old, [run for fold in folds for run in fold]))
    told = "; ".join(one.words for one in unusual[:MOST_TOLD]) or "nothing beyond an ordinary day"
    return Differences(f"what changed: {told}", _standing_out(old, unusual))


def _standing_out(model: Model, unusual: list[readings.GaugeReading]) -> str:
    """A gap between simulation and a robot puts many parts past their limits, and a fault few."""
    parts = dict.fromkeys(map(part_of, model.scored_labels), 0.0)
    # A lone sensor's noise is what a simulator gets most wrong, so only its offset counts.
    joints = {
        part_of(model.obs.labels[channel]) for channel in model.arrays["positions"].astype(int)
    }
    found = [
        one
        for one in unusual
        if one.gauge.channel != NONE
        and (
            one.gauge.quantity != "misfit" or part_of(model.obs.labels[one.gauge.channel]) in joints
        )
    ]
    allowed = limits.bounds([one.gauge for one in found], model.limits)[LIMIT, 1]
    ratios = np.abs([one.value for one in found]) / allowed
    for one, ratio in zip(found, ratios.tolist(), strict=True):
        part = part_of(model.obs.labels[one.gauge.channel])
        parts[part] = max(parts[part], ratio)
    third = sorted([0.0, 0.0, *parts.values()])[-3]
    return "; ".join(
        one.words
        for one, ratio in zip(found, ratios.tolist(), strict=True)
        if ratio >= max(1, STANDS_OUT * max(third, _of_twins(model, one, parts)))
    )


def _of_twins(model: Model, one: readings.GaugeReading, parts: dict[str, float]) -> float:
    """A simulator that gets one knee wrong gets the other wrong too, and a fault does not."""
    if one.gauge.quantity != "misfit":
        return 0.0
    part = part_of(model.obs.labels[one.gauge.channel])
    twins = [p for p in parts if p != part and _LIMB.sub("", p) == _LIMB.sub("", part)]
    return max((parts[twin] for twin in twins), default=0.0)
