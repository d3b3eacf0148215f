"""A robot's health in each of its recordings, and how that moves from one to the next."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from surprise_monitor.analysis.health.trends import Trend, trends
from surprise_monitor.analysis.scoring import sized
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.timing import has_arrived
from surprise_monitor.diagnosis.health.readings import HealthReading, read
from surprise_monitor.diagnosis.health.tally import Tally, usable
from surprise_monitor.diagnosis.mechanics import Mechanics, mechanics_of
from surprise_monitor.errors import InputError
from surprise_monitor.monitoring.runners.choice import runner_for
from surprise_monitor.monitoring.runners.runner import GUARD, SURPRISE, Wishes
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.recordings.stamps import as_date

__all__ = ["Health", "Measurement", "Source", "Trend", "assess"]
NO_CHECKS = (
    "this model cannot read health: that takes one by the default method. If it is from an earlier "
    "release, run `surprise-monitor calibrate` on a few minutes of the healthy robot"
)


@dataclass(frozen=True)
class Source:
    """A recording. `start` is a Unix time, where its stamps are such."""

    name: str
    start: float | None
    seconds: float


@dataclass(frozen=True)
class Measurement:
    """A `HealthReading` of one robot in one recording."""

    source: str
    env: int
    part: str
    quantity: str
    value: float
    low: float
    high: float
    unit: str
    usual: float
    stands_out: float
    words: str


@dataclass(frozen=True)
class Health:
    """The sources are in time order."""

    sources: list[Source]
    measurements: list[Measurement]
    trends: list[Trend]
    notes: list[str]


def _measure(
    model: Model, mechanics: Mechanics, recording: Recording, other_rows: float
) -> tuple[Source, list[list[HealthReading]]]:
    tallies = [Tally(mechanics) for _ in range(recording.robots)]
    rows, chunks = sized(recording, other_rows)
    runner, start, steps = runner_for(model, recording.robots, Wishes(), rows), np.nan, 0
    for chunk in chunks:
        start, steps = start if steps else chunk.time.item(0), steps + len(chunk.time)
        pieces = []
        for part in runner.parts(len(chunk.time)):
            verdicts, history, *_ = runner.run(*chunk.part(part)[:3])
            good = usable(~np.isnan(verdicts[:, SURPRISE]), verdicts[:, GUARD])
            pieces.append((history[:, : len(model.labels)].copy(), good))
        values, good = (
            np.concatenate(one).reshape(*chunk.link.shape, -1) for one in zip(*pieces, strict=True)
        )
        for robot, tally in enumerate(tallies):
            arrived = has_arrived(chunk.link[:, robot])
            tally.add(values[arrived, robot], good[arrived, robot, 0])
    source = Source(recording.source, as_date(start), steps * model.dt)
    return source, [read(model, one) for one in tallies]


def _by_numbers(name: str) -> list[int | str]:
    """Put day 2 before day 10."""
    return [int(piece) if n % 2 else piece for n, piece in enumerate(re.split(r"(\d{1,30})", name))]


def assess(model: Model, recordings: Iterable[Recording]) -> Health:
    if not (mechanics := mechanics_of(model)):
        raise InputError(NO_CHECKS)
    found, notes, names, rows = [], [], Counter[str](), 0.0
    for recording in recordings:
        names[recording.source] += 1
        if names[recording.source] == 1:
            source, robots = _measure(model, mechanics, recording, rows)
            found.append((source, robots))
            rows += len(robots) * source.seconds / model.dt
            notes += recording.notes
    if all(source.start for source, _ in found):
        found.sort(key=lambda one: one[0].start or 0)
    elif len(found) > 1:
        found.sort(key=lambda one: _by_numbers(one[0].name))
        notes.append(
            "not every recording's stamps give a date, so they are in order of their names"
        )
    if not model.obs.names:
        notes.append("the channels have no names, so the IMU is not known, and joints are guessed")
    measurements = [
        Measurement(
            source.name, env, *reading[:6], reading.usual, reading.stands_out, reading.words
        )
        for source, robots in found
        for env, readings in enumerate(robots)
        for reading in readings
    ]
    moving = [
        trend
        for env in range(max(len(robots) for _, robots in found))
        for trend in trends(env, [robots[env] for _, robots in found if env < len(robots)])
    ]
    return Health([source for source, _ in found], measurements, moving, notes)
