"""One view of every kind of data file: a stream of chunks that can be read again."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from surprise_monitor.detector.channels import Channels, check_rate
from surprise_monitor.detector.timing import JUMP, MAX_LINK, has_arrived
from surprise_monitor.errors import InputError

CHUNK_STEPS = 4096  # enough that the work for each chunk is small beside that for its steps


class Chunk(NamedTuple):
    """Steps as [T, N, ...]. `link` is as in `detector.timing`; `abnormal` is the file's label.

    Attributes:
        time: The data's own, which may jump.
        elapsed: Seconds from the file's first step, which never run back.
    """

    obs: np.ndarray
    action: np.ndarray
    link: np.ndarray
    time: np.ndarray
    abnormal: np.ndarray
    step: np.ndarray
    elapsed: np.ndarray

    @classmethod
    def joined(cls, chunks: Sequence[Chunk]) -> Chunk:
        return (
            chunks[0] if len(chunks) == 1 else cls(*map(np.concatenate, zip(*chunks, strict=True)))
        )

    def part(self, steps: slice) -> Chunk:
        return Chunk(*(array[steps] for array in self))


def evenly(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Yield CHUNK_STEPS at a time. A score's last digits depend on where its chunk ends."""
    waiting, steps = list[Chunk](), 0
    for chunk in chunks:
        start = 0
        while (end := start + CHUNK_STEPS - steps) <= len(chunk.time):
            yield Chunk.joined([*waiting, chunk.part(slice(start, end))])
            waiting, steps, start = [], 0, end
        if start < len(chunk.time):
            waiting, steps = (
                [*waiting, chunk.part(slice(start, None))],
                CHUNK_STEPS - end + len(chunk.time),
            )
    if waiting:
        yield Chunk.joined(waiting)


def _ordered(values: np.ndarray, order: np.ndarray | None) -> np.ndarray:
    return values if order is None else values[..., order]


class Timeline:
    """Numbers a file's steps, and adds up their time across clock jumps."""

    def __init__(self, dt: float) -> None:
        self._dt, self._steps, self._time, self._elapsed = dt, 0, math.nan, -dt

    def chunk(
        self, obs: np.ndarray, action: np.ndarray, link: np.ndarray, time: np.ndarray
    ) -> Chunk:
        kept = has_arrived(link[:, 0])
        times, pauses = time[kept], np.zeros(len(time))
        with np.errstate(over="ignore", invalid="ignore"):
            pauses[kept] = np.diff(times, prepend=self._time)
        plausible = (pauses > 0) & (pauses < MAX_LINK * self._dt) & (link[:, 0] != JUMP)
        pauses[kept & ~plausible] = self._dt
        elapsed, step = self._elapsed + np.cumsum(pauses), self._steps + np.arange(len(time))
        self._steps, self._elapsed = self._steps + len(time), elapsed[-1]
        self._time = times[-1] if len(times) else self._time
        return Chunk(obs, action, link, time, np.zeros(link.shape, bool), step, elapsed.clip(0))


@dataclass(frozen=True)
class Recording:
    """A file's channels and rate. `notes` gains what was wrong with it while it is read."""

    source: str
    obs: Channels
    action: Channels
    dt: float
    robots: int
    chunks: Callable[[], Iterator[Chunk]]
    channel_map: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)

    def whole(self) -> Chunk:
        chunks = list(self.chunks())
        if not chunks:
            raise InputError(f"{self.source} holds no steps")
        return Chunk.joined(chunks)

    def between(self, start: float, end: float) -> Recording:
        """Keep the steps from `start` until `end`, in seconds from the first."""

        def chunks() -> Iterator[Chunk]:
            found, seconds = False, 0.0
            for chunk in self.chunks():
                first, last = np.searchsorted(chunk.elapsed + 1e-6, [start, end])
                seconds, found = chunk.elapsed[-1], found or first < last
                if first < last:
                    yield chunk.part(slice(first, last))
                if seconds >= end:
                    break
            if not found:
                raise InputError(
                    f"{self.source} has no steps from {start:g} s; it reaches {seconds:.1f} s"
                )

        return self if (start, end) == (0, math.inf) else replace(self, chunks=chunks)

    def zeroed(self, channels: Sequence[int]) -> Recording:
        """Return this recording with zeros in these channels, counted across obs and action."""
        flags = np.split(
            np.isin(range(self.obs.width + self.action.width), channels), [self.obs.width]
        )

        def chunks() -> Iterator[Chunk]:
            for chunk in self.chunks():
                obs, action = map(np.where, flags, [np.float32(0)] * 2, chunk[:2])
                yield chunk._replace(obs=obs, action=action)

        return replace(self, chunks=chunks) if channels else self

    def aligned(self, obs: Channels, action: Channels, dt: float) -> Recording:
        """Return this recording in the given channel order, or refuse it."""
        try:
            check_rate(dt, self.dt)
            obs_order = obs.order_in(self.obs)
            action_order = action.order_in(self.action) if action.width else np.arange(0)
        except InputError as error:
            raise InputError(f"{self.source}: {error}") from None

        def chunks() -> Iterator[Chunk]:
            for chunk in self.chunks():
                ordered = _ordered(chunk.obs, obs_order), _ordered(chunk.action, action_order)
                yield chunk._replace(obs=ordered[0], action=ordered[1])

        return replace(self, obs=obs, action=action, chunks=chunks)
