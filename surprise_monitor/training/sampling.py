"""Keep a uniform sample of runs when the data would not fit in memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np

from surprise_monitor.errors import InputError
from surprise_monitor.recordings.recording import Chunk, Recording

T = TypeVar("T")


def windows(recording: Recording, most_values: int) -> Iterator[Chunk]:
    """Yield a recording in as few pieces as that size allows."""
    chunks, values, seen = list[Chunk](), 0, False
    for chunk in recording.chunks():
        chunks.append(chunk)
        values, seen = values + chunk.obs.size + chunk.action.size, True
        if values >= most_values:
            whole, chunks, values = Chunk.joined(chunks), [], 0
            yield whole
    if not seen:
        raise InputError(f"{recording.source} holds no steps")
    if chunks:
        whole, chunks = Chunk.joined(chunks), []
        yield whole


class Reservoir(Generic[T]):
    """Each item draws a lot, and those with the lowest stay, in the order in which they came."""

    def __init__(self, capacity: int, seed: int) -> None:
        self._capacity, self._rng, self._highest = capacity, np.random.default_rng([seed, 8]), 1.0
        self._size = 0  # of all that was ever added
        self._entries: list[tuple[float, int, T]] = []

    def add(self, items: list[tuple[T, int]]) -> None:
        """Take items, each with its size."""
        lots = self._rng.random(len(items)).tolist()
        self._entries += [(lot, size, item) for lot, (item, size) in zip(lots, items, strict=True)]
        self._size += sum(size for _, size in items)
        if self._size <= self._capacity:
            return
        self._entries = [entry for entry in self._entries if entry[0] < self._highest]
        if sum(size for _, size, _ in self._entries) <= self._capacity:
            return
        lowest = np.array(sorted(entry[:2] for entry in self._entries))
        too_much = lowest[np.cumsum(lowest[:, 1]) > self._capacity, 0]
        self._highest = too_much.min(initial=self._highest)
        self._entries = [entry for entry in self._entries if entry[0] < self._highest]

    @property
    def is_partial(self) -> bool:
        return self._highest < 1

    @property
    def items(self) -> list[T]:
        return [item for _, _, item in self._entries]
