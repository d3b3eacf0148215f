"""Score many recordings at once, into one scores.csv."""

from __future__ import annotations

import math
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from surprise_monitor.analysis.scoring import SCORES_HEADER, Summary, write_scores
from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.files import atomic
from surprise_monitor.parallel import Workers
from surprise_monitor.recordings.find import FileGroup, find_groups
from surprise_monitor.recordings.open import opened_for
from surprise_monitor.recordings.options import ReadOptions

BRIEF_BYTES = 20 << 20  # less is scored sooner than workers start, or the step is compiled


@dataclass(frozen=True)
class _Job:
    """`folder` is new for each job, so it tells them apart."""

    model: Model = field(compare=False)
    options: ReadOptions = field(compare=False)
    latch: bool
    other_rows: float
    folder: Path
    working_folder: Path

    def __call__(self, numbered: tuple[int, FileGroup]) -> Summary | str:
        """Write one part, or return why it cannot be read."""
        number, group = numbered
        os.chdir(self.working_folder)  # a cluster's worker starts elsewhere
        try:
            model, part = _first_model(self), self.folder / str(number)
            recordings = opened_for(model, group.sources(), self.options)
            return write_scores(model, recordings, part, self.latch, self.other_rows)
        except (InputError, OSError) as error:
            if not group.in_archive:
                raise
            return str(error)


@lru_cache(1)
def _first_model(job: _Job) -> Model:
    """A worker is sent a new copy with each part, and would compile the step again for each."""
    return job.model


def score_archive(
    model: Model,
    paths: Sequence[Path],
    options: ReadOptions,
    output: Path,
    latch: bool,
    workers: Workers,
) -> tuple[Summary, list[str]]:
    """Also return what could not be read. A bad bag, or file in a folder, stops nothing."""
    groups, total, failures = find_groups(paths), Summary(), []
    size = sum(file.stat().st_size for group in groups for file in group.files if file.exists())
    # It is decided here, so that the last digits do not depend on which worker has which part.
    other_rows = math.inf if size >= BRIEF_BYTES and len(groups) > 1 else 0
    workers = Workers(1) if size < BRIEF_BYTES and workers == Workers() else workers
    with (
        TemporaryDirectory(dir=output.parent.absolute(), prefix=".scores-") as scratch,
        atomic(output) as partial,
        partial.open("wb") as file,
    ):
        file.write(f"{SCORES_HEADER}\n".encode())
        job = _Job(model, options, latch, other_rows, Path(scratch), Path.cwd())
        for number, result in enumerate(workers.map(job, list(enumerate(groups)), "scoring")):
            if isinstance(result, str):
                failures.append(result)
                continue
            total.merge(result)
            with (job.folder / str(number)).open("rb") as part:
                part.readline()
                shutil.copyfileobj(part, file)
            (job.folder / str(number)).unlink()
        if len(failures) == len(groups):
            raise InputError("; ".join(failures))
    return total, failures
