"""Score nominal logs once: count their false alarms, and keep a sample of their quiet spells."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY, is_decided
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.timing import NEXT, steps_in
from surprise_monitor.diagnosis.edits import Log
from surprise_monitor.monitoring.batch import BatchScorer, Scores

LEAD_SECONDS = 2.0  # before a fault, so that its diagnosis has healthy steps to compare with
FOUND_WITHIN_SECONDS = 2.0  # a later alarm is too late to act on, and counts as a miss
NAMING_SECONDS = 1.0  # into an alarm, at which its cause is judged


@dataclass(frozen=True, order=True)
class Spell:
    """Steps that follow on unbroken, and the monitor as it was before them."""

    key: float
    scorer: BatchScorer = field(compare=False)
    log: Log = field(compare=False)


class Survey:
    """Keeps a uniform sample of `count` spells, in memory that does not grow with the logs.

    Attributes:
        lead, watch: A spell's steps before a fault is edited in, and those in which it must ring.
    """

    def __init__(self, dt: float, count: int, seed: int) -> None:
        self.lead, self.watch = (
            steps_in(LEAD_SECONDS, dt, 3),
            steps_in(FOUND_WITHIN_SECONDS, dt) + 1,
        )
        self.length = self.lead + self.watch + steps_in(NAMING_SECONDS, dt)
        self.rng, self._count = np.random.default_rng([seed, 15]), count
        self.spells: list[Spell] = []  # a heap, with the least key first
        self.steps = self.scored = self.ringing = self.alarms = self.starts = 0

    def add(self, model: Model, robots: int, pieces: Iterable[tuple[Log, np.ndarray]]) -> None:
        """Take a recording as [T, N] pieces, each with the steps that it labels as abnormal."""
        scorer, rings = BatchScorer(model, robots, explain=False), np.zeros(robots, bool)
        for log, abnormal, ready in self._with_outlook(pieces):
            chosen = self._choose(log, abnormal, ready)
            for first, last in pairwise(sorted({0, ready, *chosen})):
                for key, robot in chosen.get(first, []):
                    if not rings[robot]:
                        self._keep(key, scorer, log, first, robot)
                scores = scorer.score(*(array[first:last] for array in log))
                self._count_alarms(scores, abnormal[first:last], rings)

    def _with_outlook(
        self, pieces: Iterable[tuple[Log, np.ndarray]]
    ) -> Iterator[tuple[Log, np.ndarray, int]]:
        """Yield steps, and how many to score now. The rest are a spell's length of outlook."""
        waiting: list[np.ndarray] = []
        for log, abnormal in pieces:
            arrays = [*log, abnormal]
            if waiting:
                arrays = [np.concatenate(pair) for pair in zip(waiting, arrays, strict=True)]
            ready = max(len(arrays[-1]) - self.length + 1, 0)
            yield Log(*arrays[:3]), arrays[3], ready
            waiting = [array[ready:] for array in arrays]
        if waiting:
            yield Log(*waiting[:3]), waiting[3], len(waiting[3])

    def _choose(
        self, log: Log, abnormal: np.ndarray, ready: int
    ) -> dict[int, list[tuple[float, int]]]:
        """Give each possible spell a random key. Return those that may be kept, by first step."""
        finite = np.isfinite(log.obs).all(axis=2) & np.isfinite(log.action).all(axis=2)
        unfit = ~finite | abnormal | (log.link != NEXT)
        breaks = np.cumsum(np.vstack([finite[:1], unfit]), axis=0)
        whole = (breaks[self.length :] == breaks[: -self.length])[:ready]
        self.starts += int(whole.sum())
        keys = np.where(whole, self.rng.random(whole.shape), 0).ravel()
        least = self.spells[0].key if len(self.spells) == self._count else 0
        chosen: dict[int, list[tuple[float, int]]] = {}
        # Some will turn out to lie in an anomaly.
        for place in np.argsort(-keys)[: 2 * self._count].tolist():
            if keys[place] > least:
                step, robot = divmod(place, whole.shape[1])
                chosen.setdefault(step, []).append((keys.item(place), robot))
        return chosen

    def _keep(self, key: float, scorer: BatchScorer, log: Log, first: int, robot: int) -> None:
        steps = Log(*(array[first : first + self.length, robot].copy() for array in log))
        heapq.heappush(self.spells, Spell(key, scorer.copied(robot), steps))
        if len(self.spells) > self._count:
            heapq.heappop(self.spells)

    def _count_alarms(self, scores: Scores, abnormal: np.ndarray, rings: np.ndarray) -> None:
        """`rings` says which robots were in an anomaly before these steps, and is updated."""
        self.steps += int((~abnormal).sum())
        self.scored += int((np.isfinite(scores.score) & ~abnormal).sum())
        anomalous = scores.status == ANOMALY
        self.ringing += int((anomalous & ~abnormal).sum())
        for robot in np.flatnonzero(rings | anomalous.any(axis=0)).tolist():
            decided = is_decided(scores.status[:, robot])
            series = np.append(rings[robot], anomalous[decided, robot])
            self.alarms += int((series[1:] & ~series[:-1] & ~abnormal[decided, robot]).sum())
            rings[robot] = series[-1]
