"""Score recordings, write scores.csv, and list the anomalies."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from surprise_monitor.detector.alarm import ANOMALY, OK, STATUS_NAMES, anomalies
from surprise_monitor.detector.batch import BatchScorer, Scores
from surprise_monitor.detector.diagnosis import UNKNOWN, Finding
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.timing import RESET
from surprise_monitor.files import atomic
from surprise_monitor.recordings.recording import Chunk, Recording

HEADER = "source,env,episode,step,time,surprise,score,alarm,status,channel"
_ROWS_AT_ONCE = 1 << 16


@dataclass
class Incident:
    """An anomaly. Its finding is the first one that named a fault, or else the first."""

    source: str
    env: int
    step: int
    time: float
    finding: Finding
    peak: float = 0.0


@dataclass
class Summary:
    statuses: Counter[str] = field(default_factory=Counter)
    incidents: list[Incident] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from reading a name as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def score_recording(
    model: Model, recording: Recording, latch: bool = False
) -> Iterator[tuple[Chunk, Scores]]:
    scorer = BatchScorer(model, recording.robots, latch)
    stride = max(_ROWS_AT_ONCE // recording.robots, 1)
    for chunk in recording.chunks():
        for start in range(0, len(chunk.time), stride):
            piece = Chunk(*(array[start : start + stride] for array in chunk))
            yield piece, scorer.score(piece.obs, piece.action, piece.link)


def write_scores(
    model: Model, recordings: Iterable[Recording], path: Path, latch: bool = False
) -> Summary:
    summary = Summary()
    with (
        atomic(path) as partial,
        partial.open("w", newline="", encoding="utf-8") as file,
        tqdm(desc="scoring", unit=" steps", unit_scale=True, disable=None, delay=1) as bar,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(HEADER.split(","))
        for recording in recordings:
            first_step, episodes = 0, np.zeros((1, recording.robots), int)
            in_progress: dict[int, Incident] = {}
            for chunk, scores in score_recording(model, recording, latch):
                episodes = episodes[-1] + np.cumsum(chunk.link == RESET, axis=0)
                writer.writerows(_rows(recording.source, first_step, episodes, chunk, scores))
                counts = np.bincount(scores.status.ravel(), minlength=len(STATUS_NAMES))
                summary.statuses += Counter(dict(zip(STATUS_NAMES, counts.tolist(), strict=True)))
                summary.incidents += _incidents(
                    recording.source, first_step, chunk, scores, in_progress
                )
                first_step += len(chunk.time)
                bar.update(scores.status.size)
            summary.notes += recording.notes
    return summary


def _rows(
    source: str, first_step: int, episodes: np.ndarray, chunk: Chunk, scores: Scores
) -> Iterator[tuple[Any, ...]]:
    steps, robots = scores.status.shape
    return zip(
        repeat(as_text(source)),
        list(range(robots)) * steps,
        episodes.ravel().tolist(),
        np.repeat(first_step + np.arange(steps), robots).tolist(),
        [text for time in chunk.time.tolist() for text in [f"{time:.6f}"] * robots],
        _numbers(scores.surprise),
        _numbers(scores.score),
        scores.alarm.ravel().astype(int).tolist(),
        [STATUS_NAMES[status] for status in scores.status.ravel().tolist()],
        [as_text(found.channels[0]) if found else "" for found in scores.finding.ravel().tolist()],
        strict=False,
    )


def _numbers(values: np.ndarray) -> list[str]:
    return [f"{value:.7g}" if value == value else "" for value in values.ravel().tolist()]


def _incidents(
    source: str, first_step: int, chunk: Chunk, scores: Scores, in_progress: dict[int, Incident]
) -> Iterator[Incident]:
    """Yield the anomalies that begin in this chunk, and update those that go on from the last."""
    for env in {*np.flatnonzero((scores.status == ANOMALY).any(axis=0)).tolist(), *in_progress}:
        statuses = scores.status[:, env]
        for start, end in anomalies(statuses):
            findings = [found for found in scores.finding[start:end, env] if found]
            if env not in in_progress or OK in statuses[:start]:
                time = float(chunk.time[start])
                yield (new := Incident(source, env, first_step + start, time, findings[0]))
                in_progress[env] = new
            incident = in_progress[env]
            incident.peak = max(incident.peak, float(np.nanmax(scores.score[start:end, env])))
            if incident.finding.fault == UNKNOWN:
                incident.finding = next(
                    (f for f in findings if f.fault != UNKNOWN), incident.finding
                )
        decided = statuses[statuses <= ANOMALY]
        if len(decided) and decided[-1] == OK:
            in_progress.pop(env, None)
