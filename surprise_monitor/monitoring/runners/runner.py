"""What every runner gives for a stretch of steps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from surprise_monitor.detector.engine import State, Value
from surprise_monitor.detector.step import Outputs

MOST_ROWS = 2048  # in a run: enough to hide Python's part, and few enough to stay in the cache
SURPRISE, SCORE, STATUS, ALARM, GUARD, PAUSED_MODE = range(6)
_VECTORS = {"values", "obs", "memory", "frozen", "evidence", "miss", "spread", "findings", "jumps"}


def verdict_of(step: Outputs) -> list[Value]:
    return [*step[:4], step.guard, step.mode.code * step.mode.paused]


def one_row(values: Any, row: int, name: str = "") -> Any:
    """Return one row of a stretch's outputs, as one robot's own step would give them."""
    if isinstance(values, tuple):
        fields = values._fields  # type: ignore[attr-defined]
        return type(values)(*(one_row(v, row, n) for v, n in zip(values, fields, strict=True)))
    if np.ndim(values) < 2:
        return values
    return values[row].copy() if name in _VECTORS or values.shape[1] > 1 else values.item(row, 0)


class Results(NamedTuple):
    """Arrays are [steps x robots, ...]. All but the verdicts hold only until the next run.

    Attributes:
        verdicts: Its columns are `SURPRISE` to `PAUSED_MODE`.
        history: The fields of `History`, end to end, if the runner explains.
        blame: The evidence against each scored channel, if the runner blames.
        detail: Gives what a diagnosis reads of a row whose status is `anomaly` or `changed`.
    """

    verdicts: np.ndarray
    history: Any
    blame: Any
    detail: Callable[[int], Outputs]


class Wishes(NamedTuple):
    latch: bool = False
    explain: bool = True
    blame: bool = False


class Runner(ABC):
    """Keeps the state of its robots between runs.

    Attributes:
        state: Each part by name, with a row per robot.
        most_steps: The longest stretch that it takes.
    """

    state: State
    most_steps: int

    @abstractmethod
    def run(self, obs: Any, action: Any, links: np.ndarray) -> Results:
        """Take [T, N, channels] arrays in the model's channel order, and [T, N] links."""

    def parts(self, steps: int) -> Iterator[slice]:
        return (slice(at, at + self.most_steps) for at in range(0, steps, self.most_steps))

    def unlatch(self, robots: np.ndarray) -> None:
        if "latched" in self.state:
            self.state["latched"] = self.state["latched"] & ~robots[:, None]

    def rows_of(self, robots: list[int]) -> State:
        """Return a copy of these robots' state, as `Stretch` keeps it."""
        return {name: v[robots] if np.ndim(v) else v for name, v in self.state.items()}

    def empty(self, *shape: int) -> Any:
        """Return room for histories, where this runner keeps them."""
        return np.empty(shape, np.float32)

    def fetched(self, array: Any) -> np.ndarray:
        return np.asarray(array)
