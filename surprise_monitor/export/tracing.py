"""A stand-in for an array that records, as ONNX nodes, what NumPy code does to it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import TensorProto, helper, numpy_helper

_ARITHMETIC = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "true_divide": "Div"},
    **{"power": "Pow", "negative": "Neg", "sqrt": "Sqrt", "exp": "Exp", "log": "Log"},
    **{"tanh": "Tanh", "minimum": "Min", "maximum": "Max", "absolute": "Abs", "rint": "Round"},
    **{"less": "Less", "greater": "Greater", "equal": "Equal"},
}
_LOGIC = {"bitwise_and": "And", "bitwise_or": "Or", "invert": "Not", "logical_not": "Not"}


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._names: dict[tuple[Any, ...], str] = {}

    def add(self, operator: str, example: Any, *inputs: Any, **attributes: Any) -> Traced:
        """`example` has the result's type and shape, for one robot."""
        names = [one.name if isinstance(one, Traced) else self._constant(one) for one in inputs]
        result = Traced(self, f"{operator}_{len(self.nodes)}", np.asarray(example))
        self.nodes.append(helper.make_node(operator, names, [result.name], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        """A tuple is a list of indices."""
        array = np.array(value, np.int64) if isinstance(value, tuple) else example_of(value)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._names:
            self._names[key] = f"constant_{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, self._names[key]))
        return self._names[key]


def example_of(value: Any) -> np.ndarray:
    array = value.example if isinstance(value, Traced) else np.asarray(value)
    return array if array.dtype == bool else array.astype(np.float32)


def as_number(value: Any) -> Any:
    if not isinstance(value, Traced):
        return np.asarray(value, np.float32)
    return value.astype(np.float32)


class Traced(NDArrayOperatorsMixin):
    """It is [robots, values] of float32 or bool. An operation in place makes a new one."""

    def __init__(self, graph: Graph, name: str, example: np.ndarray) -> None:
        self.graph, self.name, self.example = graph, name, example

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **_: Any) -> Traced:
        name, (first, *rest) = ufunc.__name__, inputs
        # Runtimes may take "at least" as "not less", which NaN would pass.
        if name in ("greater_equal", "less_equal"):
            return (np.greater if name[0] == "g" else np.less)(*inputs) | np.equal(*inputs)
        if name == "not_equal":
            return ~np.equal(first, *rest)
        if name == "square":
            return first * first
        inputs = inputs if name in _LOGIC else tuple(map(as_number, inputs))
        with np.errstate(all="ignore"):
            example = ufunc(*map(example_of, inputs))
        return self.graph.add((_LOGIC | _ARITHMETIC)[name], example, *inputs)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Traced:
        if function is not np.where:
            return NotImplemented
        flag, yes, otherwise = arguments
        example = np.where(*map(example_of, arguments))
        if example.dtype == bool:  # runtimes choose only between numbers
            return (flag & yes) | (np.logical_not(flag) & otherwise)
        return self.graph.add("Where", example, flag, as_number(yes), as_number(otherwise))

    def __getitem__(self, index: tuple[Any, slice]) -> Traced:
        """Take `[..., start:stop]`."""
        start, stop, _ = index[-1].indices(self.example.shape[1])
        return self.graph.add("Slice", self.example[index], self, (start,), (stop,), (1,))

    def __bool__(self) -> bool:
        raise TypeError("the step must branch only through its engine")

    def dot(self, matrix: np.ndarray) -> Traced:
        example = np.zeros((1, matrix.shape[1]), np.float32)
        return self.graph.add("MatMul", example, self, matrix)

    def clip(self, low: float, high: float) -> Traced:
        return self.graph.add("Clip", self.example, self, low, high)

    def mean(self, axis: int, keepdims: bool) -> Traced:
        return self.graph.add("ReduceMean", self.example[:, :1], self, axes=[axis])

    def astype(self, _: type) -> Traced:
        if self.example.dtype != bool:
            return self
        return self.graph.add("Cast", self.example.astype(np.float32), self, to=TensorProto.FLOAT)
