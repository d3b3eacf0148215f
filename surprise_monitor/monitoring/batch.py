"""Score many steps of many robots at once."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY, CHANGED, is_decided
from surprise_monitor.detector.engine import State
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.step import Outputs
from surprise_monitor.detector.stretch import ROWS_AT_ONCE, Stretch
from surprise_monitor.detector.timing import DROPPED
from surprise_monitor.diagnosis.finding import Diagnoser, Moment
from surprise_monitor.diagnosis.naming.history import History, window
from surprise_monitor.diagnosis.readings import what_changed
from surprise_monitor.monitoring.incidents import Incidents

_VECTORS = {"values", "obs", "memory", "frozen", "evidence", "miss", "spread", "findings", "jumps"}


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


def one_row(values: Any, row: int, name: str = "") -> Any:
    """Return one row of a stretch's outputs, as one robot's own step would give them."""
    if isinstance(values, tuple):
        fields = values._fields  # type: ignore[attr-defined]
        return type(values)(*(one_row(v, row, n) for v, n in zip(values, fields, strict=True)))
    if np.ndim(values) < 2:
        return values
    return values[row] if name in _VECTORS or values.shape[1] > 1 else values.item(row, 0)


class BatchScorer:
    """Keeps the state of N robots between calls. Each robot has just been powered up."""

    _last: Outputs

    def __init__(
        self,
        model: Model,
        robots: int,
        latch: bool = False,
        explain: bool = True,
        blame: bool = False,
    ) -> None:
        self.model, self.robots, self._latch, self._explain = model, robots, latch, explain
        self._blamed = len(model.scored) * blame
        self._state: State = {}
        self._incidents: dict[int, Incidents] = {}  # of the robots that are in an anomaly
        self.diagnoser = Diagnoser(model)
        self._recent: deque[tuple[History, np.ndarray]] = deque()  # with which steps arrived
        self._recent_steps, self._window = 0, window(model.dt)

    def score(self, obs: np.ndarray, action: np.ndarray, links: np.ndarray) -> Scores:
        """Score [T, N, channels] arrays in the model's channel order."""
        scores = Scores.blank(links.shape, self._blamed)
        for part, ops, step in stretches(self.model, self._state, obs, action, links, self._latch):
            piece = Scores(*(array[part] for array in scores))
            for array, values in zip(piece[:4], step[:4], strict=True):
                array.reshape(-1, 1)[:] = values
            piece.mode.reshape(-1, 1)[:] = step.mode.code * step.mode.paused
            if self._blamed:
                blame = self.model.detector.blame(step.assessment.evidence)
                piece.blame[:] = blame.reshape(piece.blame.shape)
            self._last = step
            if self._explain:
                self._remember(ops, step, links[part] != DROPPED)
            if (
                self._explain
                and len(links) > 1
                and len(rows := np.flatnonzero(piece.status == CHANGED))
            ):
                piece.change.flat[rows[-1]] = what_changed(self.model, one_row(step, rows[-1]))
            if self._explain and (self._incidents or np.count_nonzero(step.ringing)):
                ringing = np.flatnonzero((piece.status == ANOMALY).any(axis=0)).tolist()
                for robot in {*ringing, *self._incidents}:
                    self._follow(robot, step, piece)
        return scores

    def copied(self, robot: int, count: int = 1, explain: bool = False) -> BatchScorer:
        """Return a scorer of `count` robots, each of which is as this one is now."""

        def rows(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(rows, value))
            return value[[min(robot, len(value) - 1)] * count] if np.ndim(value) == 2 else value

        copy = BatchScorer(self.model, count, self._latch, explain)
        copy._state = {name: rows(value) for name, value in self._state.items()}
        copy.diagnoser = self.diagnoser
        return copy

    def unlatch(self, robots: np.ndarray) -> None:
        if "latched" in self._state:
            self._state["latched"] = self._state["latched"] & ~robots[:, None]

    def what_changed(self, robot: int) -> str:
        """Describe a robot that is `changed` at the last step."""
        last = self._last
        return what_changed(self.model, one_row(last, len(last.obs) - self.robots + robot))

    def _remember(self, ops: Stretch, step: Outputs, arrived: np.ndarray) -> None:
        """Keep this stretch, and enough earlier ones to diagnose its first step."""
        recent, enough = self._recent, self._window
        if recent and not np.count_nonzero(recent[-1][1]):
            recent.pop()  # frozen time stamps must not crowd out the rest
        while recent and self._recent_steps - (oldest := recent[0][1].any(axis=1).sum()) >= enough:
            self._recent_steps -= oldest
            recent.popleft()
        rows = (ops.rows(column).reshape(*arrived.shape, -1) for column in History.of(step))
        recent.append((History(*rows), arrived))
        self._recent_steps += arrived.any(axis=1).sum()

    def _follow(self, robot: int, steps: Outputs, out: Scores) -> None:
        """Fill in where one robot's incidents begin, and its findings."""
        incidents = self._incidents.pop(robot, None) or Incidents(self.model)
        statuses = out.status[:, robot]
        guards = np.broadcast_to(steps.guard, (out.score.size, 1))[robot :: self.robots, 0]
        decided = np.flatnonzero(is_decided(statuses))
        rings = statuses[decided] == ANOMALY
        for step in decided[rings | np.append(True, rings[:-1])[: len(rings)]].tolist():
            status, score = statuses.item(step), out.score.item(step, robot)
            this = partial(one_row, steps, step * self.robots + robot)
            out.begins[step, robot] = incidents.update(status, score, int(guards[step]), this)
            if incidents.diagnosis_due(score):
                moment = Moment(this(), self._history(robot, step), incidents.steps)
                incidents.diagnose(partial(self.diagnoser, moment))
            if status == ANOMALY:
                out.finding[step, robot] = incidents.finding()
        if incidents.steps:
            self._incidents[robot] = incidents

    def _history(self, robot: int, last: int) -> History:
        """Return a robot's steps up to step `last` of the newest stretch."""
        pieces = []
        for age, (steps, arrived) in enumerate(reversed(self._recent)):
            rows = np.flatnonzero(arrived[: None if age else last + 1, robot])[-self._window :]
            pieces.append([column[rows, robot] for column in steps])
        columns = [np.concatenate(one)[-self._window :] for one in zip(*pieces[::-1], strict=True)]
        return History(*columns[:3], *(column[:, 0] for column in columns[3:]))
