"""One whole step of the detector, from (state, observation, action) to (state, verdict)."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from surprise_monitor.detector import alarm
from surprise_monitor.detector.kernel import MAX_SQUARED_DEVIATION
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.timing import SHORT_GAP
from surprise_monitor.export.tracing import Graph, Traced
from surprise_monitor.files import atomic

OPSET, IR_VERSION = 13, 7  # old enough for the ONNX Runtime of Unitree's controllers


def _normalised(values: Any, mean: np.ndarray, gain: np.ndarray) -> tuple[Any, Any]:
    values = (values - mean) * gain
    usable = (values * values).sum(axis=-1, keepdims=True) < MAX_SQUARED_DEVIATION
    return np.where(usable, values, 0), usable


def _step(model: Model, obs: Any, action: Any, state: Any) -> dict[str, Any]:
    """The state is the memory, the evidence, and two counts of steps, all 0 at a start.

    `since` counts from the last step in the memory. `hold` counts down to an anomaly's end.
    """
    kernel = model.kernel
    (rows, channels), size = kernel.memory_shape, math.prod(kernel.memory_shape)
    memory, evidence = state[..., :size], state[..., size:-2]
    since, hold = state[..., -2:-1], state[..., -1:]
    obs, usable = _normalised(obs, kernel.obs_mean, kernel.obs_gain)
    scored, values = usable & (since == 1), [obs]
    if model.action.width:
        action, action_usable = _normalised(action, kernel.action_mean, kernel.action_gain)
        usable, values = usable & action_usable, [obs, action]

    surprise, drive = kernel.compare(obs, kernel.forecast(memory))
    evidence_decay = np.repeat(kernel.evidence_decay, kernel.features)
    evidence = np.where(scored, evidence * evidence_decay + drive, evidence)
    score: Any = np.where(scored, model.score(surprise, evidence)[:, None], np.nan)

    restart = usable & ((since == 0) | (since > SHORT_GAP + 1))
    markers = [0 * since + 1, np.where(restart, 1, since), restart.as_number() + 1]
    entry, decay = (
        np.concatenate([*values, *markers] * rows, axis=-1),
        np.repeat(kernel.memory_decay, channels),
    )
    memory = np.where(
        restart, entry / (1 - decay), np.where(usable, entry + memory * decay, memory)
    )

    ringing = hold > 0
    high = score >= np.where(ringing, alarm.RELEASE_LEVEL, 1)
    hold = np.where(
        high,
        np.maximum(hold - 1, round(alarm.RELEASE_SECONDS / model.dt)),
        hold - (ringing & scored).as_number(),
    )
    hold = np.where(restart & ringing, round(alarm.REBUILD_SECONDS / model.dt), hold)
    blind = (since == 0) | (since > (1 - alarm.MIN_SCORED_SHARE) / model.dt)
    since = np.where(usable, 1, since + (since > 0).as_number())
    return {
        "surprise": np.where(scored, surprise[:, None], np.nan),
        "score": score,
        "alarm": ((hold > 0) | blind).as_number(),
        "next_state": np.concatenate(
            [memory, np.where(restart, 0, evidence), since, hold], axis=-1
        ),
    }


def export(model: Model, path: Path) -> int:
    """Write the graph, and return the size of its state."""
    graph, kernel = Graph(), model.kernel
    size = math.prod(kernel.memory_shape) + math.prod(kernel.evidence_shape) + 2
    inputs = {"observation": model.obs.width, "action": model.action.width, "state": size}
    results = _step(model, *(Traced(graph, name) for name in inputs))
    graph.nodes += [helper.make_node("Identity", [v.name], [name]) for name, v in results.items()]

    def declared(widths: dict[str, int]) -> list[Any]:
        shapes: dict[str, Any] = {
            name: ["robots", width] for name, width in widths.items() if width
        }
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    outputs = declared(dict.fromkeys(results, 1) | {"next_state": size})
    whole = helper.make_graph(
        graph.nodes, "surprise_monitor", declared(inputs), outputs, graph.constants
    )
    built = helper.make_model(
        whole, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
    )
    notes = {"observation": model.obs.labels, "action": model.action.labels, "dt": model.dt}
    helper.set_model_props(built, {key: json.dumps(value) for key, value in notes.items()})
    onnx.checker.check_model(built, full_check=True)
    with atomic(path) as partial:
        partial.write_bytes(built.SerializeToString())
    return size
