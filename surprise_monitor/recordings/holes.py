"""Say where a recording of any kind has holes, how long they are, and what it mostly lacks."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from surprise_monitor.detector.timing import NEXT, has_arrived
from surprise_monitor.errors import listing
from surprise_monitor.recordings.recording import Chunk, Recording

MOST_LISTED = 5  # on one line
_SAMPLED_EVERY = 61  # steps, for missing values; a prime, so as not to fall in with a slow sensor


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
            return [f"a hole of {listed}"] if self._count else []
        some = "the longest: " if self._count > MOST_LISTED else ""
        return [f"{self._count} holes, {self._seconds:.2f} s in all; {some}{listed}"]


def with_holes_noted(recording: Recording) -> Recording:
    notes, dt = list(recording.notes), recording.dt
    labels = recording.obs.labels + recording.action.labels

    def chunks() -> Iterator[Chunk]:
        holes, time, elapsed = Holes(), math.nan, 0.0
        sampled, missing = 0, np.zeros(len(labels), int)
        try:
            for chunk in recording.chunks():
                some = np.concatenate([part[::-_SAMPLED_EVERY] for part in chunk[:2]], axis=-1)
                sampled += len(some) * recording.robots
                missing += np.isnan(some).sum(axis=(0, 1))
                link = chunk.link.max(axis=1) if recording.robots > 1 else chunk.link[:, 0]
                kept = slice(None) if link.all() else has_arrived(link)
                if link.max() > NEXT:
                    after = np.flatnonzero(link[kept] > NEXT)
                    times = np.append(time, chunk.time[kept])
                    starts = np.append(elapsed, chunk.elapsed[kept])[after] + dt
                    lengths = times[after + 1] - times[after]
                    holes.add(starts, np.where(lengths > 0, lengths, link[kept][after] * dt) - dt)
                if len(times := chunk.time[kept]):
                    time, elapsed = times[-1], chunk.elapsed[-1]
                yield chunk
        finally:
            lacking = [labels[channel] for channel in np.flatnonzero(missing > sampled / 2)]
            found = holes.notes
            if lacking:
                found.insert(0, f"most steps lack a value for {listing(lacking)}")
            notes[:] = [*recording.notes, *(f"{recording.source}: {note}" for note in found)]

    return replace(recording, chunks=chunks, notes=notes)
