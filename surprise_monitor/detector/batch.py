"""Score many steps of many robots at once."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY, OK, AlarmState
from surprise_monitor.detector.diagnosis import WINDOW, Finding, Inquiry, diagnose
from surprise_monitor.detector.history import History, Stretch
from surprise_monitor.detector.leaky_sum import leaky_sum
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.modes import gated
from surprise_monitor.detector.timing import RESTART

ROWS_AT_ONCE = 1024  # keeps the intermediate arrays in the processor's cache


class Scores(NamedTuple):
    """Results as [T, N]. `surprise` and `score` are NaN where a step was not scored.

    `status` indexes `STATUS_NAMES`. `finding` is a `Finding` in an anomaly, and None elsewhere.
    `blame` is the evidence against each scored channel, if that was asked for.
    """

    surprise: np.ndarray
    score: np.ndarray
    status: np.ndarray
    alarm: np.ndarray
    finding: np.ndarray
    blame: np.ndarray


def accumulate(
    start: np.ndarray, drive: np.ndarray, decay: np.ndarray, scored: np.ndarray, entry: np.ndarray
) -> np.ndarray:
    """Return the evidence after each step, as [T, N, rows, features]."""
    sums = np.concatenate([start[None], drive.reshape(len(drive), *start.shape)])
    leaky_sum(sums, decay, held=~scored, cleared=entry == RESTART)
    return sums[1:]


class BatchScorer:
    """Keeps the state of N robots between calls."""

    def __init__(
        self,
        model: Model,
        robots: int,
        latch: bool = False,
        explain: bool = True,
        blame: bool = False,
    ) -> None:
        self.model, self.robots, self._explain = model, robots, explain
        self._blamed = len(model.scored) * blame
        self.alarms = [AlarmState(model.dt, latch) for _ in range(robots)]
        self._modes = [modes for _ in range(robots) if (modes := model.gain_modes())]
        self._inquiries = [Inquiry(model.dt) for _ in range(robots)]
        self._findings = [Finding()] * robots
        self._evidence = np.zeros((robots, *model.kernel.evidence_shape), np.float32)
        self._history = History(model.arrays, model.kernel.memory_decay, robots)
        self._recent: deque[Stretch] = deque()
        self._recent_steps = 0

    def score(self, obs: np.ndarray, action: np.ndarray, links: np.ndarray) -> Scores:
        """Score [T, N, channels] arrays in the model's channel order."""
        if self._modes:
            links = gated(self._modes, obs, action, links)
        scores = Scores(
            np.empty(links.shape, np.float32),
            np.empty(links.shape, np.float32),
            np.full(links.shape, OK, np.int8),
            np.zeros(links.shape, bool),
            np.empty(links.shape, object),
            np.empty((*links.shape, self._blamed), np.float32),
        )
        stride = max(ROWS_AT_ONCE // self.robots, 1)
        for start in range(0, len(links), stride):
            part = slice(start, start + stride)
            stretch = self._history.advance(obs[part], action[part], links[part])
            piece = Scores(*(array[part] for array in scores))
            evidence = self._assess(stretch, piece)
            if self._blamed:
                piece.blame[:] = self.model.kernel.blame(evidence)
            self._remember(stretch)
            quiet = (piece.score.max(axis=0) < 1).tolist()
            for robot, state in enumerate(self.alarms):
                if not (state.calm and quiet[robot]):
                    self._judge(robot, links[part, robot], piece, evidence)
        return scores

    def _assess(self, stretch: Stretch, out: Scores) -> np.ndarray:
        """Fill in the surprise and the score. Return the flat evidence after each step."""
        kernel, shape = self.model.kernel, stretch.scored.shape
        rows = stretch.scored.size
        forecast = kernel.forecast(stretch.memory.reshape(rows, -1))
        surprise, drive = kernel.compare(stretch.obs.reshape(rows, -1), forecast)
        evidence = accumulate(
            self._evidence,
            drive.reshape(*shape, -1),
            kernel.evidence_decay,
            stretch.scored,
            stretch.entry,
        )
        self._evidence = evidence[-1]
        out.surprise[:] = surprise.reshape(shape)
        out.score[:] = self.model.score(surprise, evidence.reshape(rows, -1)).reshape(shape)
        out.surprise[~stretch.scored] = out.score[~stretch.scored] = np.nan
        return evidence.reshape(*shape, -1)

    def _remember(self, stretch: Stretch) -> None:
        """Keep this stretch, and enough earlier ones to diagnose its first step."""
        while self._recent and self._recent_steps - len(self._recent[0].scored) >= 2 * WINDOW:
            self._recent_steps -= len(self._recent.popleft().scored)
        self._recent.append(stretch)
        self._recent_steps += len(stretch.scored)

    def _judge(self, robot: int, links: np.ndarray, out: Scores, evidence: np.ndarray) -> None:
        """Fill in one robot's statuses, alarms and findings."""
        state, inquiry = self.alarms[robot], self._inquiries[robot]
        if len(links) == 1:
            statuses = [state.update(links.item(), out.score.item(0, robot))]
            out.status[0, robot], out.alarm[0, robot] = statuses[0], state.alarm
        else:
            out.status[:, robot], out.alarm[:, robot] = state.run(links, out.score[:, robot])
            statuses = out.status[:, robot].tolist()
        if not (self._explain and (inquiry.steps or ANOMALY in statuses)):
            return
        for step, status in enumerate(statuses):
            if status <= ANOMALY and inquiry.due(status):
                steps = list(islice(self._scored_before(robot, step), WINDOW))[::-1]
                self._findings[robot] = diagnose(self.model, steps, evidence[step, robot])
            if status == ANOMALY:
                out.finding[step, robot] = self._findings[robot]

    def _scored_before(self, robot: int, last: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield a robot's scored steps, from step `last` of the newest stretch back."""
        for age, stretch in enumerate(reversed(self._recent)):
            for step in range(len(stretch.scored) - 1 if age else last, -1, -1):
                if stretch.entry[step, robot] == RESTART:
                    return
                if stretch.scored[step, robot]:
                    yield stretch.memory[step, robot], stretch.obs[step, robot]
