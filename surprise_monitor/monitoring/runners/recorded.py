"""The step as a graph whose outputs are a runner's results."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY, CHANGED
from surprise_monitor.detector.step import Detector, Outputs
from surprise_monitor.diagnosis.naming.history import History
from surprise_monitor.graph.nodes import Node
from surprise_monitor.graph.recorder import Recorder
from surprise_monitor.monitoring.runners.runner import Wishes, one_row, verdict_of


def _nodes(values: Any) -> Iterator[Node]:
    if isinstance(values, Node):
        yield values
    elif isinstance(values, tuple):
        for value in values:
            yield from _nodes(value)


def _replaced(values: Any, by: Callable[[Node], Any]) -> Any:
    if isinstance(values, tuple):
        return type(values)(*(_replaced(value, by) for value in values))
    return by(values) if isinstance(values, Node) else values


class RecordedStep:
    """Its outputs are `verdicts`, and as wished `history`, `details` and `blame`."""

    def __init__(self, detector: Detector, wishes: Wishes) -> None:
        ops = Recorder()
        step = ops.step(detector, wishes.latch)
        ops.output("verdicts", verdict_of(step))
        if wishes.blame:
            ops.output("blame", [detector.blame(step.assessment.evidence)])
        # Only training and the health page read these, and they are wide.
        found = step.assessment._replace(news=None, weight=None)
        self._details = step._replace(obs=None, memory=None, assessment=found)
        nodes = sorted(dict.fromkeys(_nodes(self._details)), key=lambda node: node.width == 1)
        ends = np.cumsum([node.width for node in nodes]).tolist()
        self._places = {n: slice(end - n.width, end) for n, end in zip(nodes, ends, strict=True)}
        if wishes.explain:
            ops.output("history", History.of(step))
            ops.output("details", nodes, (step.status == ANOMALY) | (step.status == CHANGED))
        self.program = ops.finish()

    def detail(self, row: np.ndarray) -> Outputs:
        """Unpack a row of `details`."""

        def value(node: Node) -> np.ndarray:
            return row[None, self._places[node]].astype("?" if node.is_flag else "f4", copy=False)

        return one_row(_replaced(self._details, value), 0)
