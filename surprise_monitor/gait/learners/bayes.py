"""Bayesian optimisation for few, noisy trials. It recommends by its model, not by a lucky trial.

A distance's noise grows with the distance, and most gaits barely move. So the Gaussian process
models a Box-Cox power of the distance, and the data chooses that power.
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from scipy import linalg, optimize, special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from surprise_monitor.gait.learners.base import DIMENSIONS, Learner, Options, Search
from surprise_monitor.gait.sine import HIGH, LOW

DESIGN = 8  # trials before the model is used
REFIT_EVERY = 6
POWERS, JUDGED_FROM = (0.0, 0.5, 1.0), 0.75
MOST_POINTS = 300
DAMAGE_DISTANCE = 0.5  # between a gait and itself on the damaged robot, before its length scale
WIDE_CANDIDATES, NEAR_CANDIDATES = 1000, 600


_SPAN = HIGH[1] / LOW[1]


def _to_ratios(points: np.ndarray) -> np.ndarray:
    """Space the period's axis by ratio, as a gait depends on it."""
    return np.column_stack(
        [points[:, 0], np.log1p(points[:, 1] * (_SPAN - 1)) / np.log(_SPAN), points[:, 2:]]
    )


def _from_ratios(points: np.ndarray) -> np.ndarray:
    return np.column_stack(
        [points[:, 0], ((_SPAN ** points[:, 1] - 1) / (_SPAN - 1)).clip(0, 1), points[:, 2:]]
    )


class Bayes(Learner):
    """Its choice depends only on its trials so far, so a log is taken in without asking again."""

    def __init__(
        self, seed: int, options: Options = Options(), start: np.ndarray | None = None
    ) -> None:
        super().__init__(seed, options, start)
        self._damages: list[int] = []  # how many trials came before each
        self._fitted: tuple[int, float, Any] = (0, 0.0, None)

    def search(self, start: np.ndarray) -> Search:
        yield start

    def ask(self) -> np.ndarray:
        count = len(self.scores)
        if self._asked is None and 0 < count < DESIGN:
            design = stats.qmc.LatinHypercube(DIMENSIONS, seed=self.seed).random(DESIGN)
            self._asked = _from_ratios(design)[count]
        elif self._asked is None and count:
            self._asked = self.recommend() if count in self._damages else self._most_promising()
        return super().ask()

    def retell(self, point: np.ndarray | None, score: float) -> None:
        self._record(self.ask() if point is None else point, score)

    def note_damage(self) -> None:
        """Earlier trials stay, as those of a similar robot. The model learns how similar."""
        self._damages.append(len(self.scores))
        self._asked = self._asked if not self.scores else None

    def recommend(self) -> np.ndarray:
        if len(self.scores) < DESIGN:
            return super().recommend()
        model = self._model()
        tried = np.array(self.points)
        candidates = np.vstack([tried, self._near_best(model, np.random.default_rng(self.seed))])
        mean, doubt = self._predict(model, candidates)
        return np.asarray(candidates[np.argmax(mean - doubt)])

    def _most_promising(self) -> np.ndarray:
        """Return the candidate with the highest expected improvement on the model's best."""
        model, rng = self._model(), np.random.default_rng([self.seed, 2, len(self.scores)])
        wide = _from_ratios(rng.uniform(-0.15, 1.15, (WIDE_CANDIDATES, DIMENSIONS)).clip(0, 1))
        candidates = np.vstack([wide, self._near_best(model, rng)])
        mean, doubt = self._predict(model, candidates)
        lead = (mean - self._predict(model, np.array(self.points))[0].max()) / doubt
        return np.asarray(
            candidates[np.argmax(doubt * (lead * special.ndtr(lead) + stats.norm.pdf(lead)))]
        )

    def _near_best(self, model: Any, rng: np.random.Generator) -> np.ndarray:
        tried = np.array(self.points)
        best = tried[np.argsort(-self._predict(model, tried)[0])[:3]]
        widths = rng.choice([0.02, 0.06, 0.15], (NEAR_CANDIDATES, 1))
        return _from_ratios(
            rng.normal(rng.choice(_to_ratios(best), NEAR_CANDIDATES), widths).clip(0, 1)
        )

    def _inputs(self, points: np.ndarray, damages: Any) -> np.ndarray:
        """The period is given both ways, and the model learns which matters."""
        period = _to_ratios(points)[:, 1]
        return np.column_stack(
            [points, period, np.broadcast_to(damages, len(points)) * DAMAGE_DISTANCE]
        )

    def _predict(self, model: Any, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return model.predict(self._inputs(points, len(self._damages)), return_std=True)

    def _data(self, count: int, power: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the inputs, the standardised targets, and each one's log slope in its score."""
        scores, first = np.array(self.scores[:count]), max(count - MOST_POINTS, 0)
        scores = np.maximum(scores, scores[scores > 0].min() if (scores > 0).any() else 1)[first:]
        targets = special.boxcox(scores / scores.max(), power)
        spread = targets.std() or 1.0
        jacobian = (power - 1) * np.log(scores / scores.max()) - np.log(spread)
        damages = np.searchsorted(self._damages, np.arange(first, count), "right")
        inputs = self._inputs(np.array(self.points[first:count]), damages)
        return inputs, (targets - targets.mean()) / spread, jacobian

    def _model(self) -> Any:
        count = len(self.scores)
        every = REFIT_EVERY * (1 + count // 60)
        if self._fitted[0] != (last_refit := max(count // every * every, DESIGN)):
            _, power, kernel = max(
                (self._fit(last_refit, power) for power in POWERS), key=lambda f: f[0]
            )
            self._fitted = last_refit, power, kernel
        _, power, kernel = self._fitted
        model = GaussianProcessRegressor(kernel.k1, alpha=kernel.k2.noise_level, optimizer=None)
        return model.fit(*self._data(count, power)[:2])

    def _fit(self, count: int, power: float) -> tuple[float, float, Any]:
        inputs, targets, jacobian = self._data(count, power)
        shape = Matern(np.ones(inputs.shape[1]), (0.15, 20), nu=2.5)
        kernel = ConstantKernel(1, (0.1, 1e3)) * shape + WhiteKernel(0.05, (1e-4, 1))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # an axis that does not matter
            model = GaussianProcessRegressor(kernel, optimizer=_with_prior).fit(inputs, targets)
        # A power is judged by how well it predicts the best trials, each from all the others.
        precision = np.diag(linalg.cho_solve((model.L_, True), np.eye(len(targets))))
        density = (np.log(precision) - model.alpha_**2 / precision) / 2 + jacobian
        return (
            float(density[targets >= np.quantile(targets, JUDGED_FROM)].sum()),
            power,
            model.kernel_,
        )


def _with_prior(objective: Any, start: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, float]:
    """A few trials cannot fix seven length scales, so each is drawn toward its start."""

    def penalised(theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = objective(theta)
        return value + np.square(theta - start).sum() / 4, slope + (theta - start) / 2

    best = optimize.minimize(penalised, start, jac=True, bounds=bounds, options={"ftol": 1e-4})
    return best.x, float(best.fun)
