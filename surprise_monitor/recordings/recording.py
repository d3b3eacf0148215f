"""One view of every kind of data file: a stream of chunks that can be read again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from surprise_monitor.detector.channels import Channels, check_rate
from surprise_monitor.errors import InputError

CHUNK_STEPS = 8192


class Chunk(NamedTuple):
    """Steps as [T, N, ...]. `link` is as in `detector.timing`; `abnormal` is the file's label."""

    obs: np.ndarray
    action: np.ndarray
    link: np.ndarray
    time: np.ndarray
    abnormal: np.ndarray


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
        return (
            chunks[0]
            if len(chunks) == 1
            else Chunk(*map(np.concatenate, zip(*chunks, strict=True)))
        )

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
                yield chunk._replace(
                    obs=chunk.obs if obs_order is None else chunk.obs[..., obs_order],
                    action=chunk.action
                    if action_order is None
                    else chunk.action[..., action_order],
                )

        return replace(self, obs=obs, action=action, chunks=chunks)
