"""The one interface of all learners."""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from surprise_monitor.errors import InputError

if TYPE_CHECKING:
    from surprise_monitor.gait.recovery.gait_map import GaitMap

DIMENSIONS = 5
Search = Generator[np.ndarray, float, None]  # yields each point, and is sent its score


@dataclass(frozen=True)
class Options:
    """The settings that only some learners have.

    Attributes:
        low_score: SVR explores more when it predicts less than this.
    """

    # All are the authors' values.
    bump_by: float = 0.01
    low_score: float = 5.0
    substrate: str = "open"
    population: int = 9


class Learner:
    """A subclass writes its algorithm as `search`. A point of SineModel5 is in the unit cube."""

    def __init__(
        self, seed: int, options: Options = Options(), start: np.ndarray | None = None
    ) -> None:
        self.seed, self.options, self.rng = seed, options, np.random.default_rng([seed, 1])
        self.points: list[np.ndarray] = []
        self.scores: list[float] = []
        drawn = self.rng.random(DIMENSIONS)
        self._search = self.search(drawn if start is None else start)
        self._asked: np.ndarray | None = None
        self._told: float | None = None

    def search(self, start: np.ndarray) -> Search:
        raise NotImplementedError

    def ask(self) -> np.ndarray:
        """Return the next point to try. It stays the same until `tell`."""
        if self._asked is None:
            told = self._told
            self._asked = next(self._search) if told is None else self._search.send(told)
        return self._asked

    def tell(self, score: float) -> None:
        self._record(self.ask(), score)

    def retell(self, point: np.ndarray | None, score: float) -> None:
        """Take a trial from a log. Asking again puts the random numbers where they were."""
        if point is not None and not np.allclose(point, self.ask(), atol=1e-6):
            raise InputError("this learner and seed would not have tried those parameters")
        self.tell(score)

    def recommend(self) -> np.ndarray:
        return self.points[int(np.argmax(self.scores))] if self.scores else self.ask()

    def note_damage(self) -> None:
        """The old scores no longer hold, so search again from the best that is known."""
        self._search = self.search(self.recommend())
        self.points, self.scores, self._asked, self._told = [], [], None, None

    @property
    def wants_map(self) -> bool:
        """Whether it would use a map of the damaged robot's gaits now."""
        return False

    def follow(self, gait_map: GaitMap) -> None:
        raise NotImplementedError

    def _record(self, point: np.ndarray, score: float) -> None:
        if not math.isfinite(score):
            raise InputError(f"a distance must be a finite number, found {score}")
        self.points.append(point)
        self.scores.append(score)
        self._asked, self._told = None, score
