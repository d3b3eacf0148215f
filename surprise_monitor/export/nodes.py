"""Spell a recorded step in ONNX's operators, with all its state in one row of numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from surprise_monitor.graph.nodes import Node
from surprise_monitor.graph.recorder import Program

_OPERATORS = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "negative": "Neg"},
    **{"sqrt": "Sqrt", "exp": "Exp", "log": "Log", "tanh": "Tanh", "absolute": "Abs"},
    **{"minimum": "Min", "maximum": "Max", "rint": "Round", "where": "Where"},
    **{"less": "Less", "greater": "Greater", "equal": "Equal"},
    **{"logical_and": "And", "logical_or": "Or", "logical_not": "Not"},
}


class OnnxNodes:
    """A state of zeros is a power-up, so each part is kept less the value that it starts at.

    Attributes:
        places: Where each named part of the state lies in the row, as [start, stop].
    """

    def __init__(self, program: Program) -> None:
        self.nodes: list[Any] = []
        self.constants: dict[tuple[Any, ...], Any] = {}
        starts = np.concatenate(list(program.starts.values()), dtype=np.float32)
        ends = np.cumsum([0, *map(len, program.starts.values())]).tolist()
        self.places = {name: ends[n : n + 2] for n, name in enumerate(program.starts)}
        row = self._add("Add", "state", starts)
        self._state = {name: self._slice(row, *place) for name, place in self.places.items()}
        self._zeros = self._add("Mul", self._state["status"], np.float32(0))
        self._names: dict[Node, Any] = {}
        for node in program.nodes:
            self._names[node] = self._spelled(node)
        row = self._add("Concat", *self._state.values(), axis=1)
        self._output("next_state", self._add("Sub", row, starts))

    def _spelled(self, node: Node) -> Any:
        inputs = [self._names[one] for one in node.inputs]
        match node.op:
            case "constant":
                return node.data[None]
            case "input":  # one link may stand for all robots
                return self._add("Add", "link", self._zeros) if node.data == "link" else node.data
            case "output":
                return self._output(node.data, *inputs)
            case "read":
                value = self._state[node.data]
                return self._add("Greater", value, np.float32(0)) if node.is_flag else value
            case "write":
                self._state[node.data] = self._for_each_robot(node.inputs[0])
                return None
            case "pick":
                return self._picked(node)
            case "number":
                return self._add("Cast", *inputs, to=TensorProto.FLOAT)
            case "dot":
                return self._add("MatMul", *inputs, node.data)
            case "sum":
                return self._add("ReduceSum", *inputs, np.array([1]))
            case "max":
                return self._add("ReduceMax", *inputs, axes=[1])
            case "not_equal":
                return self._add("Not", self._add("Equal", *inputs))
            case "greater_equal" | "less_equal":
                # Runtimes may take "at least" as "not less", which NaN would pass.
                strictly = self._add(_OPERATORS[node.op.removesuffix("_equal")], *inputs)
                return self._add("Or", strictly, self._add("Equal", *inputs))
        return self._add(_OPERATORS[node.op], *inputs)

    def _picked(self, node: Node) -> str:
        row, channels = self._names[node.inputs[0]], node.data
        if len(node.inputs) > 1:
            row = self._add("Concat", *map(self._for_each_robot, node.inputs), axis=1)
        if np.array_equal(channels, np.arange(sum(one.width for one in node.inputs))):
            return row
        if span := node.span:
            return self._slice(row, span.start, span.stop)
        return self._add("Gather", row, channels.astype(np.int64), axis=1)

    def _for_each_robot(self, node: Node) -> str:
        value = self._names[node]
        if node.is_flag:
            value = self._add("Cast", value, to=TensorProto.FLOAT)
        return value if node.varies else self._add("Add", value, self._zeros)

    def _slice(self, row: str, start: int, stop: int) -> str:
        return self._add("Slice", row, *np.array([[start], [stop], [1]]))

    def _output(self, name: str, value: str) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))

    def _add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._constant(np.asarray(one)) for one in inputs]
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def _constant(self, array: np.ndarray) -> str:
        key = array.dtype, array.shape, array.tobytes()
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"constant_{len(self.constants)}")
        return str(self.constants[key].name)
