"""Score recordings, and write scores.csv."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
from tqdm import tqdm

from surprise_monitor.analysis.incidents import Incident, IncidentLog
from surprise_monitor.analysis.unchecked import Unchecked, UncheckedLog
from surprise_monitor.detector.alarm import CHANGED, STATUS_NAMES
from surprise_monitor.detector.channels import MAX_CHANNELS
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.timing import RESET
from surprise_monitor.diagnosis.finding import Finding
from surprise_monitor.diagnosis.unscored import NOTHING_BEFORE
from surprise_monitor.errors import InputError
from surprise_monitor.files import as_text, atomic
from surprise_monitor.monitoring.batch import BatchScorer, Scores
from surprise_monitor.monitoring.runners.choice import WORTH_COMPILING
from surprise_monitor.recordings.recording import Chunk, Recording

SCORES_HEADER = "source,env,episode,step,time,surprise,score,alarm,status,channel,cause,fault"
_ROWS_AT_ONCE = 1 << 16  # bounds the memory, however many robots a file has


@dataclass
class Summary:
    statuses: Counter[str] = field(default_factory=Counter)
    incidents: list[Incident] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unchecked: Unchecked = field(default_factory=Unchecked)

    def merge(self, other: Summary) -> None:
        self.statuses += other.statuses
        self.incidents += other.incidents
        self.notes += other.notes
        self.unchecked.merge(other.unchecked)

    def require_scores(self) -> None:
        """Silence is no all-clear."""
        if not self.unchecked.scored_seconds:
            raise InputError("\n  ".join(["nothing was checked:", *self.notes]))


class Account:
    """Follows one recording as it is scored, and sums it up."""

    def __init__(self, model: Model, recording: Recording) -> None:
        self._recording, self.statuses = recording, Counter[str]()
        self._change = ""
        self.log, self._unchecked = (
            IncidentLog(recording.source),
            UncheckedLog(model, recording.source),
        )

    def add(self, chunk: Chunk, scores: Scores) -> list[Incident]:
        """Return the incidents that begin in this chunk."""
        counts = np.bincount(scores.status.ravel(), minlength=len(STATUS_NAMES))
        self.statuses += Counter(dict(zip(STATUS_NAMES, counts.tolist(), strict=True)))
        if counts[CHANGED]:
            self._change = next(filter(None, scores.change.ravel()[::-1]), self._change)
        self._unchecked.add(chunk, scores)
        return self.log.add(chunk, scores)

    def finish(self) -> Summary:
        source, unchecked = self._recording.source, self._unchecked.finish()
        notes = [*self._recording.notes]
        if self.statuses["changed"]:
            notes.append(f"{source}: {self._change}")
        if not unchecked.scored_seconds:
            why = max(unchecked.causes, key=unchecked.causes.__getitem__, default="it has no steps")
            if why == NOTHING_BEFORE:
                why += "; is time the first axis, and each episode longer than a step?"
            notes.append(f"{source}: no step could be scored: {why}")
        return Summary(self.statuses, self.log.incidents, notes, unchecked)


def sized(recording: Recording, other_rows: float = 0) -> tuple[float, Iterator[Chunk]]:
    """Count the rows until they are worth compiling for. Return that count, and all the chunks.

    `other_rows` are those of the job's other recordings, since one compilation serves them all.
    """
    chunks, first, rows = recording.chunks(), [], other_rows
    while rows < WORTH_COMPILING and (chunk := next(chunks, None)):
        first.append(chunk)
        rows += chunk.link.size
    return rows, chain(first, chunks)


def score_recording(
    model: Model,
    recording: Recording,
    latch: bool = False,
    blame: bool = False,
    other_rows: float = 0,
) -> Iterator[tuple[Chunk, Scores]]:
    rows, chunks = sized(recording, other_rows)
    scorer = BatchScorer(model, recording.robots, latch, blame=blame, rows=rows)
    stride = max(_ROWS_AT_ONCE // recording.robots, 1)
    with tqdm(desc="scoring", unit=" steps", unit_scale=True, disable=None, delay=1) as bar:
        for chunk in chunks:
            for start in range(0, len(chunk.time), stride):
                piece = chunk.part(slice(start, start + stride))
                yield piece, scorer.score(piece.obs, piece.action, piece.link)
                bar.update(piece.link.size)


def write_scores(
    model: Model,
    recordings: Iterable[Recording],
    path: Path,
    latch: bool = False,
    other_rows: float = 0,
) -> Summary:
    summary = Summary()
    with atomic(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        file.write(f"{SCORES_HEADER}\n")
        for recording in recordings:
            account, episodes = Account(model, recording), np.zeros((1, recording.robots), int)
            for chunk, scores in score_recording(model, recording, latch, other_rows=other_rows):
                episodes = episodes[-1] + np.cumsum(chunk.link == RESET, axis=0)
                file.write("".join(_lines(recording.source, episodes, chunk, scores)))
                account.add(chunk, scores)
            summary.merge(account.finish())
    return summary


def _lines(source: str, episodes: np.ndarray, chunk: Chunk, scores: Scores) -> Iterator[str]:
    """Only names need quoting, so the numbers skip the CSV writer, which would double the time."""
    steps, robots = scores.status.shape
    columns = zip(
        list(range(robots)) * steps,
        episodes.ravel().tolist(),
        np.repeat(chunk.step, robots).tolist(),
        [text for time in chunk.time.tolist() for text in [f"{time:.6f}"] * robots],
        *(array.ravel().tolist() for array in scores[:5]),
        strict=True,
    )
    source = _quoted(source)
    for env, episode, step, time, surprise, score, status, alarm, found in columns:
        numbers = f"{surprise:.7g},{score:.7g}"
        if surprise != surprise:  # a guard can give a score to a step that has no forecast
            numbers = numbers.replace("nan", "")
        verdict = f"{int(alarm)},{STATUS_NAMES[status]},{_cells(found) if found else ',,'}"
        yield f"{source},{env},{episode},{step},{time},{numbers},{verdict}\n"


@lru_cache(MAX_CHANNELS)
def _cells(found: Finding) -> str:
    return _quoted(found.channels[0], found.cause, found.fault)


def _quoted(*cells: str) -> str:
    csv.writer(text := io.StringIO()).writerow(map(as_text, cells))
    return text.getvalue().removesuffix("\r\n")
