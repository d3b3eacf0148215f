"""What defines a run of a learner. A log goes on only under the same."""

from __future__ import annotations

import importlib
from dataclasses import dataclass

import numpy as np

from surprise_monitor.errors import InputError, choose
from surprise_monitor.gait.learners.base import Learner, Options
from surprise_monitor.gait.sine import FORMS, SineGait, point_of
from surprise_monitor.gait.substrates import COLUMNS, NetworkGait
from surprise_monitor.gait.trial import Gait

TEST_FUNCTION = "test-function"
DEFAULT_TRIALS = 120  # as in the authors' runs on the test function
CENTIMETRES_PER_PIXEL = 0.177  # the authors' scores were in pixels
MOST_POPULATION = 10_000  # the draft has 150
LEARNERS = {
    "bayes": "bayes.Bayes",
    "random": "climbers.RandomSearch",
    "uniform-hill": "climbers.UniformHill",
    "gaussian-hill": "climbers.GaussianHill",
    "policy-gradient": "climbers.PolicyGradient",
    "nelder-mead": "nelder_mead.NelderMead",
    "linear": "regression.Linear",
    "svr": "regression.SupportVectors",
    "hyperneat": "hyperneat.HyperNeat",
}


@dataclass(frozen=True)
class Setup:
    """`start` is SineModel5's first parameters, or empty to draw them."""

    robot: str
    learner: str = "bayes"
    seed: int = 0
    noise: float = 0.0
    form: str = "code"
    substrate: str = "open"
    population: int = Options.population
    bump_by: float = Options.bump_by
    start: tuple[float, ...] = ()
    speed: float | None = None
    monitored: bool = False

    def __post_init__(self) -> None:
        choose("learner", self.learner, LEARNERS)
        choose("form", self.form, FORMS)
        choose("substrate", self.substrate, COLUMNS)
        if self.start:
            point_of(self.start)
        if not (self.seed >= 0 and 2 <= self.population <= MOST_POPULATION and self.bump_by >= 0):
            raise InputError(
                f"seed and bump_by must be 0 or more, and population from 2 to {MOST_POPULATION:,}"
            )
        if self.robot == TEST_FUNCTION and not self.is_sine:
            raise InputError(
                "hyperneat does not use the test function's five parameters; give a robot"
            )

    @property
    def is_sine(self) -> bool:
        return self.learner != "hyperneat"

    def new_learner(self) -> Learner:
        module, name = LEARNERS[self.learner].split(".")
        kind = getattr(importlib.import_module(f"{__package__}.learners.{module}"), name)
        low_score = Options.low_score * (
            1 if self.robot == TEST_FUNCTION else CENTIMETRES_PER_PIXEL
        )
        options = Options(self.bump_by, low_score, self.substrate, self.population)
        learner: Learner = kind(self.seed, options, point_of(self.start) if self.start else None)
        return learner

    def gait(self, point: np.ndarray) -> Gait:
        if self.is_sine:
            return SineGait.at(point, self.form)
        return NetworkGait(tuple(point.tolist()), self.substrate)
