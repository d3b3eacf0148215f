"""Build the code that takes one row through one stage."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from surprise_monitor.graph.native.lanes import FLAG, FLOAT, Lanes, lanes_of, typed
from surprise_monitor.graph.native.plan import LINE, Plan
from surprise_monitor.graph.native.products import column_order
from surprise_monitor.graph.nodes import Node

_AHEAD = 3  # robots whose state is asked for early, since thousands do not fit in any cache
_REDUCTIONS = {"sum": ("add", 0.0), "max": ("maximum", -np.inf)}


class Row:
    """Values are built when first needed, a *piece* of channels at a time, so few leave registers.

    `memory` has the addresses of this row's `frame`, `state`, inputs and outputs. Products take
    the rows of a region side by side, so theirs is another frame, `packed`.
    """

    def __init__(
        self,
        code: Lanes,
        plan: Plan,
        stage: int,
        lanes: int,
        memory: Mapping[str, Any],
        constant: Callable[[np.ndarray], Any],
    ) -> None:
        self._code, self._plan, self._stage, self._lanes = code, plan, stage, lanes
        self._memory, self._constant = memory, constant
        self._size = 4 * lanes  # four vectors side by side hide each other's latency
        self._built: dict[tuple[Node, int], Any] = {}

    def build(self) -> None:
        plan, nodes = self._plan, self._plan.stages[self._stage].nodes
        for position, node in enumerate(nodes):
            if node.op == "write":
                reads = [n for n in nodes[:position] if n.op == "read" and n.data == node.data]
                for start in self._starts(node):
                    for read in reads:
                        self.piece(read, start)
                    self._store(node.inputs[0], start, "state", plan.parts[node.data].start)
            elif node.op == "output":
                self._store_all(node.inputs[0], node.data, 0, padded=False)
            elif node.op == "dot":
                self._store_all(node.inputs[0], "packed", plan.factors[node])
            elif node in plan.places:
                self._store_all(node, "frame", plan.places[node])

    def piece(self, node: Node, start: int) -> Any:
        start = start if node.width > 1 else 0
        if (node, start) not in self._built:
            self._built[node, start] = self._computed(node, start)
        return self._built[node, start]

    def _starts(self, node: Node) -> range:
        return range(0, node.width, self._size)

    def _count(self, node: Node, start: int) -> int:
        return min(node.width - start, self._size)

    def _lanes_at(self, node: Node, start: int) -> int:
        """Spare lanes hold any number, and are left out of sums and outputs."""
        count = self._count(node, start)
        return count + -count % self._lanes if node.width > 1 else 1

    def _home(self, node: Node) -> Any:
        """Return the address of a value that this stage finds in memory, or else None."""
        plan, at = self._plan, self._code.at
        if node in plan.places and plan.stage_of[node] < self._stage:
            return at(self._memory["packed" if node.op == "dot" else "frame"], plan.places[node])
        if node.op == "constant" and node.width > 1:
            return self._constant(node.data.astype(np.float32))
        return None

    def _computed(self, node: Node, start: int) -> Any:
        code, lanes = self._code, self._lanes_at(node, start)
        if node.op == "dot" and node.width > 1:
            return self._picked([node], np.arange(start, start + self._count(node, start)), lanes)
        if (home := self._home(node)) is not None:
            return self._load(node, code.at(home, start), lanes)
        match node.op:
            case "constant":
                return (FLAG if node.is_flag else FLOAT)(node.data.item())
            case "read":
                address = code.at(self._memory["state"], self._plan.parts[node.data].start + start)
                for line in range(0, lanes, LINE) if lanes > 1 else ():
                    code.prefetch(code.at(address, line + _AHEAD * self._plan.first_state.size))
                return self._load(node, address, lanes)
            case "input":
                count = self._count(node, start)
                value = self._load(node, code.at(self._memory[node.data], start), count)
                return code.shuffled(value, np.minimum(range(lanes), count - 1).tolist())
            case "pick":
                return self._picked(node.inputs, node.data[start : start + self._size], lanes)
            case "sum" | "max":
                return self._reduced(node.inputs[0], *_REDUCTIONS[node.op])
        return code.apply(node.op, *(self.piece(one, start) for one in node.inputs))

    def _load(self, node: Node, address: Any, lanes: int) -> Any:
        value = self._code.load(address, align=4, typ=typed(FLOAT, lanes))
        return self._code.apply("not_equal", value, 0.0) if node.is_flag else value

    def _store(self, node: Node, start: int, name: str, offset: int, padded: bool = True) -> None:
        code, value = self._code, self.piece(node, start)
        value = code.apply("number", value) if node.is_flag else value
        if not padded:
            value = code.shuffled(value, range(self._count(node, start)))
        code.store(value, code.at(self._memory[name], offset + start), align=4)

    def _store_all(self, node: Node, name: str, offset: int, padded: bool = True) -> None:
        for start in self._starts(node):
            self._store(node, start, name, offset, padded)

    def _picked(self, nodes: Sequence[Node], channels: np.ndarray, lanes: int) -> Any:
        code, firsts = self._code, np.cumsum([0, *(node.width for node in nodes)])
        sources = np.searchsorted(firsts, channels, "right") - 1
        channels, result = channels - firsts[sources], None
        spare = (0, lanes - len(channels))
        for source in np.unique(sources):
            wanted = sources == source
            for value, order, taken in self._runs(nodes[source], channels * wanted, wanted):
                # A spare lane keeps what is there, since moving it would cost an instruction.
                unmoved = np.arange(lanes) % lanes_of(value)
                order = np.where(np.pad(taken, spare), np.pad(order, spare), unmoved)
                value = code.shuffled(value, order.tolist())
                blend = np.arange(lanes) + lanes * np.pad(taken, spare, "edge")
                result = value if result is None else code.shuffled(result, blend.tolist(), value)
        return result

    def _runs(self, node: Node, channels: np.ndarray, wanted: np.ndarray) -> Iterator[Any]:
        """Yield values that hold the wanted channels, each with its lanes and which it serves."""
        lanes = np.arange(len(channels))
        if node.width > 1 and (home := self._home(node)) is not None:
            # A load at any address costs less than moving lanes.
            places = column_order(node.data).argsort()[channels] if node.op == "dot" else channels
            for shift in np.unique((places - lanes)[wanted]):
                size = len(lanes) + -len(lanes) % self._lanes
                value = self._load(node, self._code.at(home, shift), size)
                yield value, lanes, wanted & (places - lanes == shift)
            return
        for number in np.unique(channels[wanted] // self._size).tolist():
            value = self.piece(node, number * self._size)
            yield value, channels % self._size, wanted & (channels // self._size == number)

    def _reduced(self, node: Node, op: str, neutral: float) -> Any:
        code, vectors = self._code, []
        if node.width == 1:
            return self.piece(node, 0)
        for first in range(0, node.width, self._lanes):
            piece, lanes = self.piece(node, first - first % self._size), np.arange(self._lanes)
            order = first % self._size + lanes
            order[first + lanes >= node.width] = lanes_of(piece)
            spare = code.spread(neutral, lanes_of(piece))
            vectors.append(code.shuffled(piece, order.tolist(), spare))
        return code.reduced(op, reduce(partial(code.apply, op), vectors))
