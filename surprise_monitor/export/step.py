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
from surprise_monitor.export.nodes import OnnxNodes
from surprise_monitor.files import atomic
from surprise_monitor.graph.recorder import Recorder

OPSET, IR_VERSION = 13, 7  # old enough for the ONNX Runtime of Unitree's controllers
_RESULTS = ("surprise", "score", "alarm")


def _declared(widths: dict[str, int]) -> list[Any]:
    return [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["robots", width])
        for name, width in widths.items()
        if width
    ]


def export(model: Model, path: Path) -> int:
    """Write the graph, and return the size of its state."""
    ops = Recorder()
    ops.stored("status", 0.0)  # so that it comes first
    step = ops.step(model.detector)
    ops.store("status", step.status)
    for name in _RESULTS:
        ops.output(name, [getattr(step, name)])
    graph = OnnxNodes(ops.finish("status"))
    size = max(stop for _, stop in graph.places.values())

    # An input that has an initial value may be left out.
    link = numpy_helper.from_array(np.ones((1, 1), np.float32), "link")
    optional = helper.make_tensor_value_info("link", TensorProto.FLOAT, ["links", 1])
    widths = {"observation": model.obs.width, "action": model.action.width, "state": size}
    inputs, constants = [*_declared(widths), optional], [*graph.constants.values(), link]
    outputs = _declared(dict.fromkeys(_RESULTS, 1) | {"next_state": size})
    built = helper.make_model(
        helper.make_graph(graph.nodes, "surprise_monitor", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )
    notes = {
        "observation": model.obs.labels,
        "action": model.action.labels,
        "dt": model.dt,
        "statuses": STATUS_NAMES,
        "state": graph.places,
    }
    helper.set_model_props(built, {key: json.dumps(value) for key, value in notes.items()})
    onnx.checker.check_model(built, full_check=True)
    with atomic(path) as partial:
        partial.write_bytes(built.SerializeToString())
    return size
