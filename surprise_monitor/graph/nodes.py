"""A stand-in for an array that records what NumPy code does to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
LOGIC = ("logical_and", "logical_or", "logical_not")
_SYNONYMS = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "invert": "logical_not",
    "true_divide": "divide",
}


class Graph:
    """Its nodes are in the order in which they must run.

    Attributes:
        region: The flag that new nodes are needed under, or None if they always are.
    """

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.region: Node | None = None

    def add(
        self, op: str, inputs: Sequence[Node], width: int, is_flag: bool = False, data: Any = None
    ) -> Node:
        # A model may lack a kind of channel. What is left of those is a constant.
        filled = [node for node in inputs if node.width]
        if op != "constant" and (not width or (inputs and not filled)):
            return self.node(np.zeros(width, "?" if is_flag else "f4"))
        self.nodes.append(Node(self, op, tuple(filled), width, is_flag, data))
        return self.nodes[-1]

    def node(self, value: Any) -> Node:
        if isinstance(value, Node):
            return value
        array = np.ravel(value)
        is_flag = array.dtype == bool
        return self.add("constant", (), array.size, is_flag, array.astype("?" if is_flag else "f4"))

    def number(self, value: Any) -> Node:
        if not isinstance(value, Node):
            return self.node(np.asarray(value, np.float32))
        return self.add("number", [value], value.width) if value.is_flag else value

    def each(self, op: str, inputs: Sequence[Node], is_flag: bool = False) -> Node:
        """Add work on each channel. An input of one channel stands for all."""
        (width,) = np.broadcast_shapes(*((node.width,) for node in inputs))
        return self.add(op, inputs, width, is_flag)

    def picked(self, vectors: Sequence[Node], channels: np.ndarray) -> Node:
        """Add some channels of the vectors, as counted along all of them."""
        return self.add("pick", vectors, len(channels), vectors[0].is_flag, channels)


class Node(NDArrayOperatorsMixin):
    """A row of float32 numbers, or of flags, for each robot. An operation in place makes a new one.

    Attributes:
        op: The name of a NumPy ufunc, or else where, number, sum, max or one of those below.
        data: For a constant its values, for dot the matrix, for pick the channels, and for an
            input, an output, or a read or write of the state, its name.
        region: Where this flag is false, the node need not run, and its value is not used.
        varies: Whether it can differ between robots.
    """

    __hash__ = object.__hash__

    def __init__(
        self, graph: Graph, op: str, inputs: tuple[Node, ...], width: int, is_flag: bool, data: Any
    ) -> None:
        self.graph, self.op, self.inputs, self.data = graph, op, inputs, data
        self.width, self.is_flag, self.region = width, is_flag, graph.region
        self.varies: bool = op in ("input", "read") or any(node.varies for node in inputs)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **_: Any) -> Node:
        op, graph = _SYNONYMS.get(ufunc.__name__, ufunc.__name__), self.graph
        if op == "square":
            return self * self
        if op == "power":
            root = graph.each("sqrt", [self])
            return {0.5: root, 0.25: graph.each("sqrt", [root])}[inputs[1]]
        if op in LOGIC:
            return graph.each(op, [graph.node(value) for value in inputs], is_flag=True)
        return graph.each(op, [graph.number(value) for value in inputs], op in COMPARISONS)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Node:
        if function is not np.where:
            return NotImplemented
        flag, yes, otherwise = map(self.graph.node, arguments)
        if yes.is_flag and otherwise.is_flag:
            return (flag & yes) | (~flag & otherwise)
        return self.graph.each("where", [flag, *map(self.graph.number, (yes, otherwise))])

    def __getitem__(self, index: tuple[Any, slice]) -> Node:
        """Take `[..., start:stop]`."""
        return self.graph.picked([self], np.arange(self.width)[index])

    @property
    def span(self) -> slice | None:
        """A pick's channels, if they lie side by side."""
        if len(self.data) and (np.diff(self.data) == 1).all():
            return slice(int(self.data[0]), int(self.data[-1]) + 1)
        return None

    def __bool__(self) -> bool:
        raise TypeError("the step must branch only through its engine")

    def dot(self, matrix: np.ndarray) -> Node:
        return self.graph.add("dot", [self], matrix.shape[1], data=matrix.astype(np.float32))

    def clip(self, low: float, high: float) -> Any:
        return np.minimum(np.maximum(cast(Any, self), low), high)

    def mean(self, axis: int, keepdims: bool) -> Node:
        return self.graph.add("sum", [self], 1) / self.width

    def astype(self, _: type) -> Node:
        return self.graph.number(self)
