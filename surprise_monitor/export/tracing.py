"""A stand-in for an array that records, as ONNX nodes, what NumPy code does to it.

So the kernels are exported by running them, and are not written twice.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import TensorProto, helper, numpy_helper

_OPERATORS = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "true_divide": "Div"},
    **{"power": "Pow", "negative": "Neg", "sqrt": "Sqrt", "exp": "Exp", "log": "Log"},
    **{"tanh": "Tanh", "minimum": "Min", "maximum": "Max"},
    **{"less": "Less", "greater": "Greater", "greater_equal": "GreaterOrEqual", "equal": "Equal"},
    **{"bitwise_and": "And", "bitwise_or": "Or", "invert": "Not"},
}


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> Traced:
        names = [
            value.name if isinstance(value, Traced) else self._constant(value) for value in inputs
        ]
        result = Traced(self, f"{operator}_{len(self.nodes)}")
        self.nodes.append(helper.make_node(operator, names, [result.name], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        """A tuple is a list of indices. Anything else is float32."""
        array = np.array(value, np.int64 if isinstance(value, tuple) else np.float32)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return str(self.constants[-1].name)


class Traced(NDArrayOperatorsMixin):
    """It is [robots] or [robots, values]. An operation in place makes a new one."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **_: Any) -> Traced:
        if method == "reduce" and ufunc is np.maximum:
            return self.graph.add("ReduceMax", self, axes=[0], keepdims=0)
        if ufunc is np.square:
            return self.graph.add("Mul", self, self)
        return self.graph.add(_OPERATORS[ufunc.__name__], *inputs)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Traced:
        if function is np.concatenate:
            return self.graph.add("Concat", *arguments[0], axis=options["axis"])
        return self.graph.add({np.where: "Where"}[function], *arguments)

    def __getitem__(self, index: tuple[Any, slice | None]) -> Traced:
        """Take `[..., start:stop]` or `[:, None]`."""
        if (part := index[-1]) is None:
            return self.graph.add("Unsqueeze", self, (1,))
        return self.graph.add("Slice", self, (part.start or 0,), (part.stop or 1 << 30,), (1,))

    @property
    def T(self) -> Traced:
        return self.graph.add("Transpose", self)

    def copy(self) -> Traced:
        return self

    def dot(self, matrix: np.ndarray) -> Traced:
        return self.graph.add("MatMul", self, matrix)

    def clip(self, low: float, high: float) -> Traced:
        return self.graph.add("Clip", self, low, high)

    def sum(self, axis: int, keepdims: bool = False) -> Traced:
        return self.graph.add("ReduceSum", self, (axis,), keepdims=keepdims)

    def mean(self, axis: int, keepdims: bool = False) -> Traced:
        return self.graph.add("ReduceMean", self, axes=[axis], keepdims=keepdims)

    def as_number(self) -> Traced:
        return self.graph.add("Cast", self, to=TensorProto.FLOAT)
