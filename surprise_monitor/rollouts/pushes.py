"""When the push node pushes, and the kicks that make up one push."""

from __future__ import annotations

import math

import numpy as np

from surprise_monitor.errors import InputError
from surprise_monitor.rollouts.faults import KICKS, ActiveFault, Fault

KICK_SECONDS = 0.02  # the paper's step
MAX_PUSH_SECONDS = 60.0  # its kicks are all drawn beforehand


class PushTiming:
    """Waits: `first`, then `interval`. Random timing draws each from half to 1.5 times that."""

    def __init__(
        self, timing: str, first: float, interval: float, rng: np.random.Generator
    ) -> None:
        if timing not in ("fixed", "random", "manual"):
            raise InputError(f"timing must be fixed, random or manual, found {timing!r}")
        if not (first >= 0 and interval >= 0):
            raise InputError("first and interval must be 0 seconds or more")
        self._timing, self._interval, self._rng = timing, interval or math.inf, rng
        self._next = first

    def next_wait(self) -> float:
        wait, self._next = self._next, self._interval
        if self._timing == "manual":
            return math.inf
        return wait * self._rng.uniform(0.5, 1.5) if self._timing == "random" else wait


def kicks(fault: Fault, rng: np.random.Generator) -> list[np.ndarray]:
    """Return a push as the velocity to add at each step. Its severity is in m/s."""
    active = ActiveFault(fault.draw((), rng), 0, KICK_SECONDS)
    if active.steps * KICK_SECONDS > MAX_PUSH_SECONDS:
        raise InputError(f"a push may last at most {MAX_PUSH_SECONDS:g} s")
    return [KICKS[fault.kind](active, rng) for _ in range(int(active.steps))]
