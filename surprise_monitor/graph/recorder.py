"""The engine that records the step as a graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from surprise_monitor.detector.engine import RowEngine, Value
from surprise_monitor.detector.step import Detector, Outputs
from surprise_monitor.graph.nodes import Graph, Node


class Program(NamedTuple):
    """The nodes that some outputs need.

    Attributes:
        starts: The value at power-up of each named part of the state that they read.
        phases: The parts that count steps for `every`.
    """

    nodes: list[Node]
    starts: dict[str, np.ndarray]
    phases: set[str]


class Recorder(RowEngine):
    """It takes no short cut that depends on the data, but marks what may be skipped, and where."""

    def __init__(self) -> None:
        super().__init__()
        self.graph = Graph()
        self._starts: dict[str, np.ndarray] = {}
        self._phases: set[str] = set()
        self._at_end: list[Callable[[], None]] = []

    def step(self, detector: Detector, latch: bool = False) -> Outputs:
        """Record a step on the inputs `observation`, `action` and `link`."""
        obs = detector.intake.width
        widths = {"observation": obs, "action": len(detector.intake.mean) - obs, "link": 1}
        inputs = (self.graph.add("input", (), width, data=name) for name, width in widths.items())
        return detector.acted(self, next(inputs), next(inputs), next(inputs), latch)

    def output(self, name: str, values: Sequence[Value], where: Value = None) -> None:
        """Record values, end to end, as an output. With `where`, only those robots need it."""

        def put() -> None:
            row = self.joined(values)
            self.graph.add("output", [row], row.width, data=name)

        self._within(where, put)

    def finish(self, *kept: str) -> Program:
        """Drop all that neither the outputs nor the `kept` parts of the state need."""
        for work in self._at_end:
            work()
        needed = {node for node in self.graph.nodes if node.op == "output"}
        read, size = set(kept), 0
        while size != len(needed):  # a write is needed by a read of the next step
            size = len(needed)
            for node in reversed(self.graph.nodes):
                if node in needed or (node.op == "write" and node.data in read):
                    needed |= {node, *node.inputs, node if node.region is None else node.region}
                    read |= {node.data} if node.op == "read" else set()
        nodes = [node for node in self.graph.nodes if node in needed]
        starts = {name: start for name, start in self._starts.items() if name in read}
        return Program(nodes, starts, self._phases & read)

    def _within(self, flag: Node | None, work: Callable[[], Value]) -> Value:
        self.graph.region = flag
        result = work()
        self.graph.region = None
        return result

    no, least, most, root = np.logical_not, np.minimum, np.maximum, np.sqrt

    def number(self, flag: Value) -> Value:
        return self.graph.number(flag)

    def ever(self, flag: Value) -> bool:
        return isinstance(flag, Node) or bool(flag)

    def always(self, flag: Value) -> bool:
        return not isinstance(flag, Node) and bool(flag)

    def where(self, flag: Value, yes: Value, otherwise: Value) -> Value:
        if not isinstance(flag, Node):
            return yes if flag else otherwise
        return np.where(cast(Any, flag), yes, otherwise)

    def joined(self, vectors: Sequence[Value]) -> Value:
        nodes = [self.graph.number(vector) for vector in vectors]
        return self.graph.picked(nodes, np.arange(sum(node.width for node in nodes)))

    def vector(self, numbers: Sequence[Value]) -> Value:
        return self.joined(numbers)

    def chosen(self, vector: Value, channels: np.ndarray) -> Value:
        return self.graph.picked([vector], channels)

    def picks(self, vector: Value, channels: np.ndarray) -> list[Value]:
        return [vector[..., channel : channel + 1] for channel in channels.tolist()]

    def inner(self, vector: Value, other: Value) -> Value:
        return self.tally(vector * other)

    def largest(self, vector: Value) -> Value:
        return self.graph.add("max", [vector], 1)

    def tally(self, flags: Value) -> Value:
        return self.graph.add("sum", [self.number(flags)], 1)

    def stored(self, name: str, initial: Value) -> Value:
        start = self._starts.setdefault(name, self.graph.node(initial).data)
        return self.graph.add("read", (), start.size, start.dtype == bool, name)

    def _zero_at_first(self, name: str, like: Value) -> Value:
        like = self.graph.node(like)
        return self.stored(name, np.zeros(like.width, "?" if like.is_flag else "f4"))

    def _write(self, name: str, value: Value) -> Value:
        value = self.graph.node(value)
        self.graph.add("write", [value], self._starts[name].size, data=name)
        return value

    def previous(self, name: str, value: Value, when: Value = True) -> Value:
        before = self._zero_at_first(name, value)
        self._write(name, self.where(when, value, before))
        return before

    def latest(self, name: str, value: Value, when: Value) -> Value:
        return self._write(name, self.where(when, value, self._zero_at_first(name, value)))

    def store(self, name: str, value: Value, when: Value = True) -> None:
        self.latest(name, value, when)

    def count(self, name: str, add: Value, clear: Value = False) -> Value:
        return self.leaky(name, add, 1.0, True, clear)

    def leaky(
        self, name: str, add: Value, decay: Value, when: Value = True, clear: Value = False
    ) -> Value:
        total = self.where(clear, 0.0, self._zero_at_first(name, self.number(add)))
        return self._write(name, self.where(when, total * decay + add, total))

    def gather(self, name: str, add: Value, when: Value) -> None:
        self.leaky(name, add, 1.0, when)

    def streak(self, name: str, add: Value, decay: Value, goes_on: Value) -> Value:
        return self._write(name, (self._zero_at_first(name, add) * decay + add) * goes_on)

    def every(self, name: str, period: int, counts: Value) -> Value:
        self._phases.add(name)
        ends = (phase := self.stored(name, 0.0) + counts) >= period
        self._write(name, self.where(ends, 0.0, phase))
        return ends

    def only_where(self, flag: Value, work: Callable[..., Value], *values: Value) -> Value:
        return self.where(flag, self._within(flag, partial(work, self, *values)), 0.0)

    def at_end(self, ends: Value, work: Callable[..., None], *values: Value) -> None:
        """It acts from the next step on, so it comes last, and nothing is copied to outlive it."""
        self._at_end.append(partial(self._within, ends, partial(work, self, ends, *values)))
