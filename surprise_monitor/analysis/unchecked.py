"""Keep account of the time in a recording that was not scored, and of why."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from surprise_monitor.detector import timing
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis import unscored
from surprise_monitor.monitoring.batch import Scores
from surprise_monitor.recordings.recording import Chunk

WORTH_LISTING_STEPS = 10  # shorter spans, as after each reset, are only added up
MOST_KEPT = 1000  # spans, the longest ones; bounds the memory


@dataclass
class Span:
    """Unscored steps in a row. `start` is in seconds from the recording's first step."""

    source: str
    env: int
    start: float
    cause: str
    seconds: float = 0.0


@dataclass
class Unchecked:
    """The time that was not scored.

    Attributes:
        causes: Its seconds, by their cause.
        spans: Its longest stretches.
        by_robot: `causes` again, for each source and environment.
    """

    scored_seconds: float = 0.0
    causes: Counter[str] = field(default_factory=Counter)
    spans: list[Span] = field(default_factory=list)
    by_robot: dict[tuple[str, int], Counter[str]] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return sum(self.causes.values())

    def merge(self, other: Unchecked) -> None:
        self.scored_seconds += other.scored_seconds
        self.causes.update(other.causes)
        self.by_robot |= other.by_robot
        self.spans = sorted([*self.spans, *other.spans], key=lambda span: -span.seconds)[:MOST_KEPT]


class UncheckedLog:
    """Follows one recording, a chunk at a time."""

    def __init__(self, model: Model, source: str) -> None:
        self._model, self._source, self._found = model, source, Unchecked()
        self._open: dict[int, Span] = {}
        self._dropped: dict[int, int] = {}  # the late or repeated steps that an open span ends in
        self._last_action: np.ndarray | None = None

    def add(self, chunk: Chunk, scores: Scores) -> None:
        dt, scored = self._model.dt, ~np.isnan(scores.surprise)
        self._found.scored_seconds += float(scored.sum() * dt)
        for env in {*np.flatnonzero(~scored.all(axis=0)).tolist(), *self._open}:
            edges = np.flatnonzero(np.diff(scored[:, env], prepend=True, append=True)).tolist()
            if scored[0, env]:
                self._close(env)
            for start, end in zip(edges[::2], edges[1::2], strict=True):
                self._extend(chunk, scores, env, start, end)
                if end < len(scored):
                    self._close(env)
        self._last_action = chunk.action[-1]

    def finish(self) -> Unchecked:
        for env in list(self._open):
            self._close(env)
        return self._found

    def _extend(self, chunk: Chunk, scores: Scores, env: int, start: int, end: int) -> None:
        links, dt = chunk.link[start:end, env], self._model.dt
        # Under a wrong rate, the first few steps only look like gaps.
        steps = np.ones(len(links)) if timing.INVALID in links else self._lengths(links, env)
        # A span goes by its commonest kind of step, which a gap is for each step that it lacks.
        modes = np.minimum(scores.mode[start:end, env], 1).astype(int)
        kinds = np.minimum(links, 2) * (np.ptp(modes) + 1) + modes
        usual = np.bincount(kinds - kinds.min(), steps).argmax() + kinds.min()
        cause = self._cause(chunk, scores, env, start + np.flatnonzero(kinds == usual))
        begins = max(chunk.elapsed.item(start) - (steps.item(0) - 1) * dt, 0)
        span = self._open.setdefault(env, Span(self._source, env, begins, cause))
        seconds = float(steps.sum() * dt)
        span.cause = cause if seconds > span.seconds else span.cause
        span.seconds += seconds

    def _lengths(self, links: np.ndarray, env: int) -> np.ndarray:
        """Return how many steps each stands for. Those that were dropped also leave a gap."""
        kept = np.flatnonzero(timing.has_arrived(links))
        dropped = np.diff(kept, prepend=-1 - self._dropped.get(env, 0), append=len(links)) - 1
        self._dropped[env], lengths = dropped.item(-1), np.ones(len(links))
        lengths[kept] = np.maximum(links[kept] - dropped[:-1], 1)
        return lengths

    def _cause(self, chunk: Chunk, scores: Scores, env: int, steps: np.ndarray) -> str:
        step = steps.item((len(steps) - 1) // 2)
        link, mode = chunk.link.item(step, env), scores.mode.item(step, env)
        if link in unscored.OF_LINKS or link > timing.NEXT:
            return unscored.OF_LINKS.get(link, unscored.GAP)
        if mode:
            return unscored.OF_MODES.get(mode, unscored.NEW_GAINS)
        before = chunk.action[step - 1] if step else self._last_action
        action = self._model.arrays["action_mean"] if before is None else before[env]
        readings = np.concatenate([chunk.obs[step, env], action])
        return unscored.bad_values(self._model, readings) or unscored.NOTHING_BEFORE

    def _close(self, env: int) -> None:
        self._dropped.pop(env, None)
        if span := self._open.pop(env, None):
            own = self._found.by_robot.setdefault((self._source, env), Counter())
            for causes in (self._found.causes, own):
                causes[span.cause] += span.seconds  # type: ignore[assignment]
            if span.seconds > WORTH_LISTING_STEPS * self._model.dt:
                self._found.spans.append(span)
            if len(self._found.spans) > 2 * MOST_KEPT:
                self._found.merge(Unchecked())
