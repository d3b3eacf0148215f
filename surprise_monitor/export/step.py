"""Write the detector's step as an ONNX graph, by running it with an engine that records."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from surprise_monitor.detector.alarm import STATUS_NAMES
from surprise_monitor.detector.model import Model
from surprise_monitor.export.engine import Recorder
from surprise_monitor.export.tracing import Graph, Traced, as_number
from surprise_monitor.files import atomic

OPSET, IR_VERSION = 13, 7  # old enough for the ONNX Runtime of Unitree's controllers
_MOST_STATE = 1 << 22


def _declared(widths: dict[str, int]) -> list[Any]:
    return [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["robots", width])
        for name, width in widths.items()
        if width
    ]


def _needed(graph: Graph, outputs: list[str]) -> tuple[list[Any], list[Any]]:
    """Drop what only a diagnosis would read, and what the step computes but never uses."""
    names, nodes = set(outputs), []
    for node in reversed(graph.nodes):
        if node.output[0] in names:
            nodes.append(node)
            names.update(node.input)
    return nodes[::-1], [constant for constant in graph.constants if constant.name in names]


def export(model: Model, path: Path) -> int:
    """Write the graph, and return the size of its state."""
    graph = Graph()
    widths = {"observation": model.obs.width, "action": model.action.width, "state": _MOST_STATE}
    obs, action, state, link = (
        Traced(graph, name, np.zeros((1, width), np.float32))
        for name, width in (widths | {"link": 1}).items()
    )
    ops = Recorder(state)
    ops.stored("status", 0.0)  # so that it comes first
    step = model.detector.acted(ops, obs, action, link + ops.vector([0]))
    ops.store("status", step.status)
    results = {"surprise": step.surprise, "score": step.score, "alarm": as_number(step.alarm)}
    results["next_state"] = row = ops.next_row()
    size = row.example.shape[1]
    graph.nodes += [helper.make_node("Identity", [v.name], [name]) for name, v in results.items()]

    # An input that has an initial value may be left out.
    nodes, constants = _needed(graph, list(results))
    constants.append(numpy_helper.from_array(np.ones((1, 1), np.float32), "link"))
    optional = helper.make_tensor_value_info("link", TensorProto.FLOAT, ["links", 1])
    inputs = [*_declared(widths | {"state": size}), optional]
    outputs = _declared(dict.fromkeys(results, 1) | {"next_state": size})
    built = helper.make_model(
        helper.make_graph(nodes, "surprise_monitor", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )
    notes = {
        "observation": model.obs.labels,
        "action": model.action.labels,
        "dt": model.dt,
        "statuses": STATUS_NAMES,
        "state": {name: [place.start, place.stop] for name, place in ops.places.items()},
    }
    helper.set_model_props(built, {key: json.dumps(value) for key, value in notes.items()})
    onnx.checker.check_model(built, full_check=True)
    with atomic(path) as partial:
        partial.write_bytes(built.SerializeToString())
    return size
