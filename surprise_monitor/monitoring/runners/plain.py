"""The runner that needs only NumPy."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from surprise_monitor.detector.engine import State
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.step import Outputs
from surprise_monitor.detector.stretch import ROWS_AT_ONCE, Stretch
from surprise_monitor.diagnosis.naming.history import History
from surprise_monitor.monitoring.runners.runner import Results, Runner, Wishes, one_row, verdict_of


def stretches(
    model: Model,
    state: State,
    obs: np.ndarray,
    action: np.ndarray,
    links: np.ndarray,
    latch: bool = False,
) -> Iterator[tuple[slice, Stretch, Outputs]]:
    """Run the step over [T, N, channels] arrays, and carry `state` along."""
    robots = links.shape[1]
    stride = max(ROWS_AT_ONCE // robots, 1)
    for start in range(0, len(links), stride):
        part = slice(start, start + stride)
        ops, rows = Stretch(state, len(links[part]), robots), links[part].size
        seen, chosen, link = (
            array[part].reshape(rows, array[part].size // rows).astype(np.float32)
            for array in (obs, action, links)
        )
        yield part, ops, model.detector.acted(ops, seen, chosen, link, latch)


class PlainRunner(Runner):
    def __init__(self, model: Model, robots: int, wishes: Wishes) -> None:
        self._model, self._wishes = model, wishes
        self.state, self.most_steps = {}, max(ROWS_AT_ONCE // robots, 1)

    def run(self, obs: np.ndarray, action: np.ndarray, links: np.ndarray) -> Results:
        latch, explain, blame = self._wishes
        ((_, ops, step),) = stretches(self._model, self.state, obs, action, links, latch)
        return Results(
            ops.vector(verdict_of(step)),
            ops.vector(History.of(step)) if explain else None,
            self._model.detector.blame(step.assessment.evidence) if blame else None,
            partial(one_row, step),
        )
