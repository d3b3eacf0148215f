"""Say in a few lines what a rehearsal found."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis.edits import Log
from surprise_monitor.errors import listing
from surprise_monitor.rehearsal.faults import Editor
from surprise_monitor.rehearsal.survey import FOUND_WITHIN_SECONDS, Survey
from surprise_monitor.rehearsal.trials import RANGES, Smallest, smallest, stages
from surprise_monitor.rollouts.faults import Fault

KEY = "rehearsal"
SPELLS, DRAWS, HALVINGS = 10, 4, 3  # few, so that training stays quick
BRIEF = ("weak_motor", "encoder_offset", "gyro_bias", "action_delay", "stuck_sensor")
SIZED = ("weak_motor", "encoder_offset")  # whose smallest size is looked for in each part
_UNITS = {
    "weak_motor": "{:.0%}",
    "encoder_offset": "{:.2g} rad",
    "gyro_bias": "{:.2g} rad/s",
    "action_delay": "{:.2g} s",
}


def size_of(kind: str, size: float) -> str:
    form = _UNITS[kind]
    return form.format(size) if math.isfinite(size) else f"over {form.format(RANGES[kind][1])}"


def describe_smallest(found: Sequence[Smallest]) -> list[str]:
    lines = []
    for kind in dict.fromkeys(one.kind for one in found):
        ranked = sorted((one for one in found if one.kind == kind), key=lambda one: one.size)
        line = f"  {kind}: {size_of(kind, ranked[(len(ranked) - 1) // 2].size)}"
        if blind := [str(one.target) for one in ranked if one.target and math.isinf(one.size)]:
            line += f"; blind to it in {len(blind)} of {len(ranked)}: {listing(blind, 4)}"
        elif len(ranked) > 1:
            line += f"; worst is {ranked[-1].target}, {size_of(kind, ranked[-1].size)}"
        lines.append(line)
    return ["smallest found nine times in ten, for the median part:", *lines] if lines else []


def brief(folds: Iterable[tuple[Model, Sequence[Log]]], seed: int) -> list[str]:
    """Take models that differ only in their weights, each with runs that it has not seen."""
    held_out = list(folds)
    model = held_out[0][0]
    survey, editor = Survey(model.dt, SPELLS, seed), Editor(model)
    for fold, runs in held_out:
        for run in runs:
            log = Log(*(array[:, None] for array in run))
            survey.add(fold, 1, [(log, np.zeros(log.link.shape, bool))])
    minutes = survey.steps * model.dt / 60
    lines = [
        f"on the {minutes:.1f} held-out minutes that set the level: {survey.alarms} false alarms"
    ]
    if not (staged := stages(survey, editor)):
        return [
            *lines,
            "no fault could be tried: those runs have no quiet spell that is long enough",
        ]
    faults = [Fault(kind) for kind in BRIEF if kind in editor.targets]
    found = [
        stage.rings([editor.draw(fault, survey.rng) for fault in faults * DRAWS])
        for stage in staged
    ]
    shares = np.reshape(found, (-1, len(faults))).mean(axis=0)
    told = ", ".join(f"{one.kind} {share:.0%}" for one, share in zip(faults, shares, strict=True))
    lines.append(f"mild faults edited into them, found within {FOUND_WITHIN_SECONDS:g} s: {told}")
    subjects = [(kind, target) for kind in SIZED for target in editor.targets.get(kind, ())]
    lines += describe_smallest(smallest(staged, subjects, HALVINGS))
    untried = [kind for kind in BRIEF if kind not in editor.targets]
    return lines + [f"not tried: {kind}, as {editor.why_not(kind)}" for kind in untried]
