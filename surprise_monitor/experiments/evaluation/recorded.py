"""Evaluate a model on a user's own recordings, with faults edited into them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis.edits import Log
from surprise_monitor.errors import InputError, listing
from surprise_monitor.experiments.evaluation.metrics import FalseAlarms, FaultEpisode, ScoreSeries
from surprise_monitor.experiments.evaluation.report import Evaluation
from surprise_monitor.experiments.video.clip import Clip
from surprise_monitor.monitoring.batch import Scores
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.rehearsal import fingerprints
from surprise_monitor.rehearsal.faults import Edit, Editor
from surprise_monitor.rehearsal.survey import Survey
from surprise_monitor.rehearsal.trials import RANGES, Stage, smallest, stages
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.training.falls import around

MOST_SPELLS = 200  # stretches of data that are kept to edit; more episodes use them again
LADDER_SPELLS = 20  # enough to tell "nine times in ten"
HALVINGS = 4  # of the range of sizes, in the search for the smallest fault found
SEEN_SHARE = 0.05  # less may be a resting robot's readings, met again by chance


@dataclass(frozen=True)
class Request:
    """`named` are the kinds that were asked for by name, and `hours` the most to read."""

    faults: Sequence[Fault]
    named: Sequence[str]
    episodes: int
    hours: float
    seed: int


def _surveyed(
    model: Model, recordings: Iterable[Recording], request: Request
) -> tuple[Survey, list[str]]:
    survey, notes, trained_on = (
        Survey(model.dt, min(request.episodes, MOST_SPELLS), request.seed),
        [],
        [],
    )
    left = request.hours * 3600 / model.dt

    def pieces(recording: Recording, seen: np.ndarray) -> Iterator[tuple[Log, np.ndarray]]:
        nonlocal left
        for chunk in recording.chunks():
            chunk = chunk.part(slice(math.ceil(min(left / recording.robots, len(chunk.time)))))
            left -= chunk.link.size
            seen[:2] += fingerprints.recognised(model, chunk.obs)
            seen[2] += chunk.abnormal.sum()
            yield Log(*chunk[:3]), around(chunk.abnormal, chunk.link, model.dt)
            if left <= 0:
                return

    for recording in itertools.takewhile(lambda _: left > 0, recordings):
        counts = np.zeros(3, int)
        survey.add(model, recording.robots, pieces(recording, counts))
        checked, known, labelled = counts.tolist()
        notes += recording.notes
        if known > SEEN_SHARE * checked:
            trained_on.append(f"{recording.source} (about {known / checked:.0%} of it)")
        if labelled:
            notes.append(f"{recording.source}: left out the steps around its labelled faults")
    if trained_on:
        notes.append(
            f"The model was trained on {listing(trained_on)}, so these figures flatter it. "
            "Evaluate it on other recordings, best of other days."
        )
    if not survey.scored:
        raise InputError("\n  ".join(["nothing was checked: no step could be scored", *notes]))
    return survey, notes


def _trial(model: Model, survey: Survey, edit: Edit, scores: Scores, robot: int) -> FaultEpisode:
    series = ScoreSeries(scores.score[:, robot], np.ones(len(scores.score)), model.dt)
    trial = FaultEpisode(edit.kind, edit.severity, edit.target, series, survey.lead)
    return trial.diagnosed(scores.finding[:, robot])


def _clip(model: Model, survey: Survey, edit: Edit, scores: Scores) -> Clip:
    times = np.arange(survey.length) * model.dt
    window = times.item(survey.lead), times.item(-1)
    return Clip(
        f"edited in: {edit.kind}", times, scores.surprise[:, 0], scores.score[:, 0], [window]
    )


def evaluate_recordings(
    model: Model, recordings: Iterable[Recording], request: Request
) -> tuple[Evaluation, Clip | None]:
    editor = Editor(model)
    untried = {one.kind: why for one in request.faults if (why := editor.why_not(one.kind))}
    faults = [fault for fault in request.faults if fault.kind not in untried]
    if not faults:
        reasons = "; ".join(f"{kind}: {why}" for kind, why in untried.items())
        raise InputError(f"no such fault can be edited into these recordings. {reasons}")
    if target := faults[0].target:
        having = [fault for fault in faults if target in editor.targets[fault.kind]]
        for fault in faults if not having else (f for f in faults if f.kind in request.named):
            editor.check(fault)
    for fault in faults:
        editor.check(Fault(fault.kind, fault.severity))

    survey, notes = _surveyed(model, recordings, request)
    staged: list[Stage] = stages(survey, editor)
    trials, clip, seconds = [], None, survey.length * model.dt
    rounds = itertools.islice(itertools.cycle(staged), request.episodes)
    for stage in tqdm(rounds, "editing", request.episodes, disable=None, delay=1):
        edits = [editor.draw(fault, survey.rng) for fault in faults]
        scores = stage.diagnosed(edits)
        trials += [_trial(model, survey, edit, scores, n) for n, edit in enumerate(edits)]
        clip = clip or _clip(model, survey, edits[0], scores)
    if not staged:
        why = f"that takes {seconds:.0f} s in a row with no gap, reset or alarm"
        untried |= dict.fromkeys((fault.kind for fault in faults), why)
    elif survey.starts < request.episodes * survey.watch:
        notes.append("The trials share so few seconds that their intervals are too narrow.")
    subjects = [
        (fault.kind, one)
        for fault in faults
        if fault.kind in RANGES
        for one in editor.targets[fault.kind]
        if target in (None, one) or target not in editor.targets[fault.kind]
    ]
    steps = max(survey.steps, 1)
    hours = steps * model.dt / 3600
    found = Evaluation(
        trials,
        [ScoreSeries(one.unedited.score[:, 0], np.ones(survey.watch), model.dt) for one in staged],
        FalseAlarms(survey.alarms, hours, survey.scored / steps, survey.ringing / steps),
        smallest(staged[:LADDER_SPELLS], subjects, HALVINGS),
        untried,
        notes,
    )
    return found, clip
