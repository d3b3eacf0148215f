"""Bayesian optimisation for few, noisy trials. It recommends by its model, not by a lucky trial."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special, stats

from surprise_monitor.gait.learners import surrogate
from surprise_monitor.gait.learners.base import DIMENSIONS, Learner, Options, Search
from surprise_monitor.gait.recovery.gait_map import GaitMap
from surprise_monitor.gait.sine import PERIOD, from_ratios, scattered, to_ratios

DESIGN = 8  # trials before the model is used
MAP_TRIALS = 10  # after damage; by then a map has little more to offer
REFIT_EVERY, REFITS_SLOW_AFTER = 6, 60  # trials; a fit is slow, and many trials change it little
MOST_POINTS = 300  # the latest trials; a fit's time grows with their cube
DAMAGE_DISTANCE = 0.5  # between a gait and itself on the damaged robot, before its length scale
WIDE_CANDIDATES, NEAR_CANDIDATES = 1000, 600  # scoring these takes some milliseconds
LEADERS = 3  # the best trials, about which the near candidates are drawn
NEAR_WIDTHS = (0.02, 0.06, 0.15)  # of each range: from polishing a peak to leaving it


class Bayes(Learner):
    """Its choice depends only on its trials so far, so a log is taken in without asking again."""

    def __init__(
        self, seed: int, options: Options = Options(), start: np.ndarray | None = None
    ) -> None:
        super().__init__(seed, options, start)
        self._damages: list[int] = []  # how many trials came before each
        self._fits: dict[int, surrogate.Fit] = {}  # by how many trials each was fitted to
        self._map: GaitMap | None = None

    def search(self, start: np.ndarray) -> Search:
        yield start

    def ask(self) -> np.ndarray:
        count = len(self.scores)
        if self._asked is None and self._map and self._since_damage < MAP_TRIALS:
            self._asked = self._map.next_to_try(*self._trials_since_damage())
        elif self._asked is None and 0 < count < DESIGN:
            design = stats.qmc.LatinHypercube(DIMENSIONS, seed=self.seed).random(DESIGN)
            self._asked = from_ratios(design[count])
        elif self._asked is None and count:
            self._asked = self.recommend() if count in self._damages else self._most_promising()
        return super().ask()

    def retell(self, point: np.ndarray | None, score: float) -> None:
        self._record(self.ask() if point is None else point, score)

    def note_damage(self) -> None:
        """Earlier trials stay, as those of a similar robot. The model learns how similar."""
        self._damages.append(len(self.scores))
        self._map = None
        if self.scores:
            self._asked = None

    @property
    def wants_map(self) -> bool:
        return bool(self._damages) and not self._map and self._since_damage < MAP_TRIALS

    def follow(self, gait_map: GaitMap) -> None:
        self._map, self._asked = gait_map, None

    @property
    def _since_damage(self) -> int:
        return len(self.scores) - self._damages[-1]

    def _trials_since_damage(self) -> tuple[np.ndarray, np.ndarray]:
        first = self._damages[-1]
        return np.reshape(self.points[first:], (-1, DIMENSIONS)), np.array(self.scores[first:])

    def recommend(self) -> np.ndarray:
        if self._map and self._since_damage <= MAP_TRIALS:
            return self._map.best(*self._trials_since_damage())
        if len(self.scores) < DESIGN:
            return super().recommend()
        model = self._model()
        if self._damages and self._since_damage:
            # Few trials are of this robot, and one step from a good gait can be a useless one.
            candidates = self._trials_since_damage()[0]
        else:
            near = self._near_best(model, np.random.default_rng(self.seed))
            candidates = np.vstack([self.points, near])
        mean, doubt = self._predict(model, candidates)
        return np.asarray(candidates[np.argmax(mean - doubt)])

    def _most_promising(self) -> np.ndarray:
        """Return the candidate with the highest expected improvement on the model's best.

        That is scaled down where noise would drown what a trial can add (the augmented form).
        Otherwise a noisy robot repeats one middling gait, and never looks around.
        """
        model, rng = self._model(), np.random.default_rng([self.seed, 2, len(self.scores)])
        candidates = np.vstack([scattered(WIDE_CANDIDATES, rng), self._near_best(model, rng)])
        mean, doubt = self._predict(model, candidates)
        lead = (mean - self._predict(model, np.array(self.points))[0].max()) / doubt
        improvement = doubt * (lead * special.ndtr(lead) + stats.norm.pdf(lead))
        noise = self._fit().noise
        telling = 1 - np.sqrt(noise / (noise + doubt**2))
        return np.asarray(candidates[np.argmax(improvement * telling)])

    def _near_best(self, model: Any, rng: np.random.Generator) -> np.ndarray:
        tried = np.array(self.points)
        best = tried[np.argsort(-self._predict(model, tried)[0])[:LEADERS]]
        widths = rng.choice(NEAR_WIDTHS, (NEAR_CANDIDATES, 1))
        return from_ratios(
            rng.normal(rng.choice(to_ratios(best), NEAR_CANDIDATES), widths).clip(0, 1)
        )

    def _inputs(self, points: np.ndarray, damages: Any) -> np.ndarray:
        """The period is given both ways, and the model learns which matters."""
        period = to_ratios(points)[:, PERIOD]
        return np.column_stack(
            [points, period, np.broadcast_to(damages, len(points)) * DAMAGE_DISTANCE]
        )

    def _predict(self, model: Any, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return model.predict(self._inputs(points, len(self._damages)), return_std=True)

    def _data(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the model's inputs and the scores, as they were after `count` trials."""
        first = max(count - MOST_POINTS, 0)
        damages = np.searchsorted(self._damages, np.arange(first, count), "right")
        inputs = self._inputs(np.array(self.points[first:count]), damages)
        return inputs, np.maximum(self.scores[first:count], 0.0)

    def _model(self) -> Any:
        return surrogate.conditioned(self._fit(), *self._data(len(self.scores)))

    def _fit(self) -> surrogate.Fit:
        count = len(self.scores)
        every = REFIT_EVERY * (1 + count // REFITS_SLOW_AFTER)
        last_refit = max(count // every * every, DESIGN)
        if last_refit not in self._fits:
            self._fits = {last_refit: surrogate.best_fit(*self._data(last_refit))}
        return self._fits[last_refit]
