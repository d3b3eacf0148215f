"""Say where a recording of any kind has holes, and how long they are."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from surprise_monitor.detector.timing import DROPPED
from surprise_monitor.recordings.recording import Chunk, Recording

MOST_LISTED = 5


class Holes:
    def __init__(self) -> None:
        self._count, self._seconds = 0, 0.0
        self._longest: list[tuple[float, float]] = []

    def add(self, starts: np.ndarray, lengths: np.ndarray) -> None:
        self._count, self._seconds = self._count + len(starts), self._seconds + lengths.sum()
        found = [*self._longest, *zip(starts.tolist(), lengths.tolist(), strict=True)]
        self._longest = sorted(found, key=lambda hole: -hole[1])[:MOST_LISTED]

    @property
    def notes(self) -> list[str]:
        listed = ", ".join(f"{length:.2f} s at {at:.2f} s" for at, length in sorted(self._longest))
        if self._count < 2:
            return [f"a hole of {listed}"] * self._count
        some = "the longest: " * (self._count > MOST_LISTED)
        return [f"{self._count} holes, {self._seconds:.2f} s in all; {some}{listed}"]


def with_holes_noted(recording: Recording) -> Recording:
    notes, dt = list(recording.notes), recording.dt

    def chunks() -> Iterator[Chunk]:
        holes, time, elapsed = Holes(), math.nan, 0.0
        try:
            for chunk in recording.chunks():
                link = chunk.link.max(axis=1) if recording.robots > 1 else chunk.link[:, 0]
                kept = slice(None) if link.all() else link != DROPPED
                if link.max() > 1:
                    after = np.flatnonzero(link[kept] > 1)
                    times = np.append(time, chunk.time[kept])
                    starts = np.append(elapsed, chunk.elapsed[kept])[after] + dt
                    lengths = times[after + 1] - times[after]
                    holes.add(starts, np.where(lengths > 0, lengths, link[kept][after] * dt) - dt)
                if len(times := chunk.time[kept]):
                    time, elapsed = times[-1], chunk.elapsed[-1]
                yield chunk
        finally:
            notes[:] = [*recording.notes, *(f"{recording.source}: {n}" for n in holes.notes)]

    return replace(recording, chunks=chunks, notes=notes)
