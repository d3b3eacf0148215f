"""Run a recorded step on torch tensors, on whichever device they are."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch

from surprise_monitor.graph.nodes import Node
from surprise_monitor.graph.recorder import Program

Tensors = dict[str, torch.Tensor]
# The other operations have the same names in torch as in NumPy.
_OPERATIONS: dict[str, Callable[..., torch.Tensor]] = {
    "equal": torch.eq,
    "rint": torch.round,
    "number": torch.Tensor.float,
    "sum": partial(torch.sum, dim=1, keepdim=True),
    "max": partial(torch.amax, dim=1, keepdim=True),
}


class TensorProgram:
    """Every value is [robots, channels]. Only whether a region is needed leaves the device."""

    def __init__(self, program: Program, robots: int, device: torch.device) -> None:
        self._robots, self._device = robots, device
        self.state = {name: self._rows(start) for name, start in program.starts.items()}
        runs = [list(run) for _, run in groupby(program.nodes, key=lambda node: id(node.region))]
        self._runs = [(run[0].region, [(node, self._work(node)) for node in run]) for run in runs]
        # What a region gives the rest of the step when it is skipped, and every constant.
        self._given = {
            used: self._rows(np.zeros(used.width, "?" if used.is_flag else "f4"))
            for node in program.nodes
            for used in node.inputs
            if used.region is not None and used.region is not node.region
        }
        self._last_user = {used: node for node in program.nodes for used in node.inputs}
        self._flags = {region for region, _ in self._runs}

    def __call__(self, inputs: Mapping[str, torch.Tensor]) -> Tensors:
        """Take float32 inputs that no one changes afterwards. Skipped outputs are left out."""
        self._ends, values = dict(inputs), dict(self._given)
        # Isaac Lab's scripts step under inference mode or autocast, or under neither.
        with torch.no_grad(), torch.autocast("cuda", enabled=False):
            for region, run in self._runs:
                if region is not None and not values[region].any():
                    continue
                for node, work in run:
                    values[node] = work(*(values[used] for used in node.inputs))
                    for used in node.inputs:
                        if self._last_user[used] is node and used not in self._flags:
                            values.pop(used, None)
        return self._ends

    def _on_device(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self._device)

    def _rows(self, values: np.ndarray) -> torch.Tensor:
        return self._on_device(values).expand(self._robots, -1)

    def _work(self, node: Node) -> Callable[..., Any]:
        match node.op:
            case "constant":
                constant = self._rows(node.data)
                return lambda: constant
            case "input":
                return lambda: self._ends[node.data]
            case "output":
                return lambda value: self._ends.update({node.data: value})
            case "read":
                return lambda: self.state[node.data]
            case "write":
                return lambda value: self.state.update({node.data: value})
            case "dot":
                return partial(torch.mm, mat2=self._on_device(node.data))
            case "pick":
                channels = self._on_device(node.data) if node.span is None else node.span
                return lambda *parts: (torch.cat(parts, 1) if parts[1:] else parts[0])[:, channels]
        return _OPERATIONS.get(node.op) or getattr(torch, node.op)
