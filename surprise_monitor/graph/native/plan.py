"""Divide a program into stages, and give each value that outlasts its stage a place in memory.

A stage runs a row at a time, in registers. It ends at a matrix product, which takes all at once.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from surprise_monitor.graph.nodes import Node
from surprise_monitor.graph.recorder import Program

LINE = 16  # floats in a cache line, which is also the widest vector


def whole_lines(floats: int) -> int:
    return floats + -floats % LINE


class Stage(NamedTuple):
    """It runs for the rows where `region` holds. Only its last node can be a product."""

    region: Node | None
    nodes: list[Node]


class Plan:
    """Each row has a *frame* of floats for its values, and each robot a row of state.

    Attributes:
        places: Where a kept value, or a product's result, lies in the frame.
        factors: Where a product's input lies in the frame.
        parts: Where each named part of the state lies.
        first_state: A robot's state at power-up.
    """

    def __init__(self, program: Program) -> None:
        self.stages = _staged(program.nodes)
        self.stage_of = {node: n for n, stage in enumerate(self.stages) for node in stage.nodes}
        self.places: dict[Node, int] = {}
        self.factors: dict[Node, int] = {}
        self._taken: list[tuple[int, int, int]] = []
        self.frame = LINE
        self._place(program.nodes)
        # An odd number of lines spreads the rows over the cache.
        self.frame |= LINE
        self.parts: dict[str, slice] = {}
        end = 0
        for name, start in sorted(program.starts.items(), key=lambda item: item[1].size == 1):
            self.parts[name] = slice(end, end + start.size)
            end += whole_lines(start.size) if start.size > 1 else 1
        self.first_state = np.zeros(whole_lines(end), np.float32)
        for name, part in self.parts.items():
            self.first_state[part] = program.starts[name]

    def _place(self, nodes: list[Node]) -> None:
        last_use: dict[Node, int] = {}
        writes = defaultdict(list)
        for node in nodes:
            for used in (*node.inputs, *([] if node.region is None else [node.region])):
                last_use[used] = self.stage_of[node]
            if node.op == "write":
                writes[node.data].append(self.stage_of[node])
        for node in nodes:
            born = self.stage_of[node]
            last = last_use.get(node, born)
            if node.op == "dot":
                self.factors[node] = self._take(node.inputs[0].width, born, born)
            unchanged = node.op == "read" and all(stage > last for stage in writes[node.data])
            if last > born and node.op not in ("constant", "input") and not unchanged:
                width = whole_lines(node.width) if node.op == "dot" else node.width
                self.places[node] = self._take(width, born, last)

    def _take(self, width: int, born: int, last: int) -> int:
        """Return the first room in the frame that is free from stage `born` to stage `last`."""
        start, width = 0, whole_lines(width) if width > 1 else 1
        for first, end, until in sorted(self._taken):
            if until >= born and first < start + width and start < end:
                start = whole_lines(end) if width > 1 else end
        self._taken.append((start, start + width, last))
        self.frame = max(self.frame, whole_lines(start + width))
        return start


def _staged(nodes: list[Node]) -> list[Stage]:
    stages = [Stage(None, [])]
    for node in nodes:
        region, earlier = stages[-1]
        if node.region is not region or (earlier and earlier[-1].op == "dot"):
            stages.append(Stage(node.region, []))
        stages[-1].nodes.append(node)
    return stages
