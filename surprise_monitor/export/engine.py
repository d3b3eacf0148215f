"""The engine that records the step as a graph, with all its state in one row of numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from surprise_monitor.detector.engine import RowEngine, Value
from surprise_monitor.export.tracing import Traced, as_number, example_of


class Recorder(RowEngine):
    """A state of zeros is a fresh start, so each value is kept less the one that it starts at.

    Attributes:
        places: Where each named part of the state lies in the row.
    """

    def __init__(self, row: Value) -> None:
        super().__init__()
        self._row, self._graph = row, row.graph
        self._zero = np.where(row[..., :1] > 0, 0.0, 0.0)  # it gives a constant a row per robot
        self._starts: dict[str, Any] = {}
        self.places: dict[str, slice] = {}

    def _read(self, name: str, like: Value, start: Value = 0.0) -> Value:
        if name not in self.state:
            first = max((place.stop for place in self.places.values()), default=0)
            place = self.places[name] = slice(first, first + example_of(like).size)
            self._starts[name] = start = as_number(start)
            value = self._row[..., place] + start if start.any() else self._row[..., place]
            self.state[name] = value > 0 if example_of(like).dtype == bool else value
        return self.state[name]

    def next_row(self) -> Traced:
        parts = [(as_number(self.state[name]), self._starts[name]) for name in self.places]
        return self.joined([value - start if start.any() else value for value, start in parts])

    no, least, most, root = np.logical_not, np.minimum, np.maximum, np.sqrt
    number = staticmethod(as_number)

    def ever(self, flag: Value) -> bool:
        return isinstance(flag, Traced) or bool(flag)

    def always(self, flag: Value) -> bool:
        return not isinstance(flag, Traced) and bool(flag)

    def where(self, flag: Value, yes: Value, otherwise: Value) -> Value:
        if not isinstance(flag, Traced):
            return yes if flag else otherwise
        return np.where(cast(Any, flag), yes, otherwise)

    def joined(self, vectors: Sequence[Value]) -> Traced:
        rows = [v if isinstance(v, Traced) else self._zero + v for v in map(as_number, vectors)]
        return self._graph.add("Concat", np.hstack([row.example for row in rows]), *rows, axis=1)

    def vector(self, numbers: Sequence[Value]) -> Value:
        return self.joined(numbers)

    def chosen(self, vector: Value, channels: np.ndarray) -> Value:
        example = vector.example[:, channels]
        return self._graph.add("Gather", example, vector, tuple(channels.tolist()), axis=1)

    def picks(self, vector: Value, channels: np.ndarray) -> list[Value]:
        return [vector[..., channel : channel + 1] for channel in channels.tolist()]

    def inner(self, vector: Value, other: Value) -> Value:
        return self.tally(vector * other)

    def largest(self, vector: Value) -> Value:
        return self._graph.add("ReduceMax", vector.example[:, :1], vector, axes=[1])

    def tally(self, flags: Value) -> Value:
        numbers = as_number(flags)
        return self._graph.add("ReduceSum", numbers.example[:, :1], numbers, (1,))

    def previous(self, name: str, value: Value, when: Value = True) -> Value:
        before = self._read(name, value)
        self.store(name, value, when)
        return before

    def latest(self, name: str, value: Value, when: Value) -> Value:
        self.store(name, value, when)
        return self.state[name]

    def count(self, name: str, add: Value, clear: Value = False) -> Value:
        return self.leaky(name, add, 1.0, True, clear)

    def leaky(
        self, name: str, add: Value, decay: Value, when: Value = True, clear: Value = False
    ) -> Value:
        total = self.where(clear, 0.0, self._read(name, as_number(add)))
        self.state[name] = self.where(when, total * decay + add, total)
        return self.state[name]

    def gather(self, name: str, add: Value, when: Value) -> None:
        self.leaky(name, add, 1.0, when)

    def streak(self, name: str, add: Value, decay: Value, goes_on: Value) -> Value:
        self.state[name] = self.leaky(name, add, decay) * goes_on
        return self.state[name]

    def stored(self, name: str, initial: Value) -> Value:
        return self._read(name, initial, initial)

    def store(self, name: str, value: Value, when: Value = True) -> None:
        self.state[name] = self.where(when, value, self._read(name, value))

    def every(self, name: str, period: int, counts: Value) -> Value:
        ends = (phase := self._read(name, 0.0) + counts) >= period
        self.state[name] = self.where(ends, 0.0, phase)
        return ends

    def only_where(self, flag: Value, work: Callable[..., Value], *values: Value) -> Value:
        return self.where(flag, work(self, *values), 0.0)
