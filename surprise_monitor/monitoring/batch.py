"""Score many steps of many robots at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY, CHANGED, is_decided
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis.finding import Diagnoser, Finding
from surprise_monitor.diagnosis.naming.history import Moment
from surprise_monitor.diagnosis.readings import what_changed
from surprise_monitor.monitoring.incidents import Incidents
from surprise_monitor.monitoring.recent import Recent
from surprise_monitor.monitoring.runners.choice import runner_for
from surprise_monitor.monitoring.runners.runner import (
    GUARD,
    PAUSED_MODE,
    SCORE,
    STATUS,
    Results,
    Wishes,
)

Findings = dict[int, Callable[[], Finding]]


class Scores(NamedTuple):
    """Results as [T, N]. `surprise` and `score` are NaN where a step was not scored.

    Attributes:
        status: It indexes `STATUS_NAMES`.
        finding: A `Finding` in an anomaly, and None elsewhere.
        begins: Where an incident begins.
        mode: The mode by the gains, where that paused the monitor, and otherwise 0.
        change: What differs from training, at some of the `changed` steps, and None elsewhere.
        blame: The evidence against each scored channel, if that was asked for.
    """

    surprise: np.ndarray
    score: np.ndarray
    status: np.ndarray
    alarm: np.ndarray
    finding: np.ndarray
    begins: np.ndarray
    mode: np.ndarray
    change: np.ndarray
    blame: np.ndarray

    @classmethod
    def blank(cls, shape: tuple[int, ...], blamed: int) -> Scores:
        return cls(
            surprise=np.empty(shape, np.float32),
            score=np.empty(shape, np.float32),
            status=np.empty(shape, np.int8),
            alarm=np.empty(shape, bool),
            finding=np.empty(shape, object),
            begins=np.zeros(shape, bool),
            mode=np.empty(shape, np.int8),
            change=np.empty(shape, object),
            blame=np.empty((*shape, blamed), np.float32),
        )


class BatchScorer:
    """Keeps the state of N robots between calls. Each robot has just been powered up.

    `rows` is how many steps of all robots are to come, if that is known.
    """

    _last: Results

    def __init__(
        self,
        model: Model,
        robots: int,
        latch: bool = False,
        explain: bool = True,
        blame: bool = False,
        rows: float = 0,
    ) -> None:
        self.model, self.robots, self._wishes = model, robots, Wishes(latch, explain, blame)
        self.runner = runner_for(model, robots, self._wishes, rows)
        self.diagnoser = Diagnoser(model)
        self._incidents: dict[int, Incidents] = {}  # of the robots that are in an anomaly
        self._recent: Recent | None = None
        self._rows = 0

    def move_to(self, device: Any) -> None:
        """Take torch tensors on a device, from the first step on."""
        from surprise_monitor.monitoring.runners.tensors import TensorRunner

        self.runner = TensorRunner(self.model, self.robots, self._wishes, device)

    def score(self, obs: np.ndarray, action: np.ndarray, links: np.ndarray) -> Scores:
        """Score [T, N, channels] arrays in the model's channel order."""
        self._rows += links.size
        self.runner = runner_for(self.model, self.robots, self._wishes, self._rows, self.runner)
        scores = Scores.blank(links.shape, len(self.model.scored) * self._wishes.blame)
        for part in self.runner.parts(len(links)):
            piece = Scores(*(array[part] for array in scores))
            results = self._run(obs[part], action[part], links[part])
            columns = results.verdicts.T.reshape(-1, *piece.status.shape)
            for array, values in zip(piece[:4], columns, strict=False):
                array[:] = values
            piece.mode[:] = columns[PAUSED_MODE]
            if self._wishes.blame:
                piece.blame[:] = self.runner.fetched(results.blame).reshape(piece.blame.shape)
            if not self._wishes.explain:
                continue
            if len(rows := np.flatnonzero(piece.status == CHANGED)):
                piece.change.flat[rows[-1]] = what_changed(self.model, results.detail(rows[-1]))
            for step, robot, begins, finding in self._follow(piece.status):
                piece.begins[step, robot], piece.finding[step, robot] = begins, finding()
        return scores

    def step(self, obs: Any, action: Any, links: np.ndarray) -> tuple[np.ndarray, Any, Findings]:
        """Take [1, N, ...]. Return the verdicts, the statuses, and what diagnoses each anomaly."""
        verdicts = self._run(obs, action, links).verdicts
        statuses = verdicts[:, STATUS].astype(int)
        return verdicts, statuses, {one[1]: one[3] for one in self._follow(statuses[None])}

    def copied(self, robot: int, count: int = 1, explain: bool = False) -> BatchScorer:
        """Return a scorer of `count` robots, each of which is as this one is now."""
        copy = BatchScorer(self.model, count, self._wishes.latch, explain)
        copy.runner.state, copy.diagnoser = self.runner.rows_of([robot] * count), self.diagnoser
        return copy

    def what_changed(self, robot: int) -> str:
        """Describe a robot that is `changed` at the last step."""
        row = len(self._last.verdicts) - self.robots + robot
        return what_changed(self.model, self._last.detail(row))

    def _run(self, obs: Any, action: Any, links: np.ndarray) -> Results:
        results = self._last = self.runner.run(obs, action, links)
        if self._wishes.explain:
            if self._recent is None:
                width = results.history.shape[1]
                self._recent = Recent(self.model, self.runner, self.robots, width)
            self._recent.add(results.history, links)
        return results

    def _follow(
        self, statuses: np.ndarray
    ) -> Iterator[tuple[int, int, bool, Callable[[], Finding]]]:
        """Yield each anomalous step and robot, whether an incident begins, and its finding."""
        rings, (verdicts, _, _, detail) = statuses == ANOMALY, self._last
        if not (self._incidents or np.count_nonzero(rings)):
            return
        assert self._recent
        followed = rings.any(axis=0)
        followed[list(self._incidents)] = True
        robots, steps = np.nonzero((is_decided(statuses) & followed).T)
        # Of the quiet steps, only one that ends an anomaly matters.
        ringing, is_first = rings[steps, robots], np.diff(robots, prepend=-1) != 0
        matters = ringing | np.roll(ringing, 1) | is_first
        rows = (steps * self.robots + robots)[matters]
        found = verdicts[rows][:, [STATUS, SCORE, GUARD]].tolist()
        for row, (status, score, guard) in zip(rows.tolist(), found, strict=True):
            step, robot = divmod(row, self.robots)
            if status != ANOMALY:
                self._incidents.pop(robot, None)
                continue
            if (incidents := self._incidents.get(robot)) is None:
                incidents = self._incidents[robot] = Incidents(self.model)
            begins = incidents.update(ANOMALY, score, int(guard), partial(detail, row))
            if incidents.diagnosis_due(score):
                moment = Moment(detail(row), self._recent.up_to(step, robot), incidents.steps)
                incidents.diagnose(partial(self.diagnoser, moment))
            yield step, robot, begins, incidents.finding
