"""Repeat the surprise paper for one robot. Each stage leaves a file, so a stopped run goes on."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from surprise_monitor.analysis.figures import plot_learning_curves
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import PRESETS, Sensitivity
from surprise_monitor.detector.timing import is_break
from surprise_monitor.errors import InputError
from surprise_monitor.experiments.collection import Plan, collect_arrays, in_parallel, simulate
from surprise_monitor.experiments.evaluation import metrics
from surprise_monitor.experiments.evaluation.simulated import fault_plans, judge, nominal_plans
from surprise_monitor.experiments.paper import figures
from surprise_monitor.experiments.paper.measures import push_response
from surprise_monitor.experiments.paper.tables import PAPER_THRESHOLDS
from surprise_monitor.experiments.video.filming import film
from surprise_monitor.files import write_text
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.parallel import Workers
from surprise_monitor.recordings.arrays import from_arrays, read_arrays, write_arrays
from surprise_monitor.rollouts.faults import CATALOGUE, KICKS, Fault
from surprise_monitor.sim.robot import Robot
from surprise_monitor.training.train import TrainingOptions, train

PUSH_AT, PUSH_WINDOW, RUN_SECONDS = 4.0, 0.5, 10.0  # seconds, as in the paper
SMALLEST_PUSH, LARGEST_PUSH = 0.025, 10.0  # m/s
_SEED_OFFSET = 1 << 48  # past the seeds of collection and of evaluation
Judged = dict[str, tuple[list[metrics.FaultEpisode], list[metrics.ScoreSeries]]]


@dataclass(frozen=True)
class Sizes:
    """The paper's own, and then those of the experiments that it leaves open."""

    envs: int = 64
    steps: int = 10_000
    epochs: int = 100
    pushed: int = 128
    episodes: int = 32
    hours: float = 2.0
    seed: int = 0


def _judge_both(models: dict[str, Model], plan: Plan) -> Judged:
    simulation = simulate(plan)
    return {name: judge(model, *simulation, explain=False) for name, model in models.items()}


class Experiment:
    def __init__(self, robot: Robot, sizes: Sizes, folder: Path, workers: Workers) -> None:
        self._robot, self._sizes, self._folder, self._workers = robot, sizes, folder, workers
        self._base = Plan(robot, sizes.envs, sizes.steps, sizes.seed)
        settings = {"robot": robot.name, **asdict(sizes)}
        if (before := self._stage("settings", lambda: settings)) != settings:
            raise InputError(
                f"{folder} holds a run with other settings, {before}; use a new folder"
            )

    def run(self) -> dict[str, Any]:
        self._models = {method: self._trained(method) for method in ("paper", "default")}
        plot_learning_curves(
            self._models["paper"].training["curves"], self._folder / "learning_curves.png"
        )
        results = {"robot": self._robot.name, "push": self._robot.push, "model": self._model_row()}
        results["pushes"] = {kind: self._stage(kind, partial(self._pushed, kind)) for kind in KICKS}
        results["thresholds"] = self._stage("thresholds", self._thresholds)
        results["search"] = self._stage("search", self._search)
        return results

    def _stage(self, name: str, work: Callable[[], Any]) -> Any:
        path = self._folder / "stages" / f"{name}.json"
        if not path.exists():
            write_text(path, json.dumps(work()))
        return json.loads(path.read_text())

    def _trained(self, method: str) -> Model:
        data, path = self._folder / "data.npz", self._folder / f"{method}.npz"
        if not path.exists():
            if not data.exists():
                write_arrays(data, *collect_arrays(self._base, self._workers))
            checkpoint = self._folder / "stages" / "training.pt"
            epochs = self._sizes.epochs if method == "paper" else None
            settings = TrainingOptions(method, self._sizes.seed, epochs, checkpoint=checkpoint)
            train([replace(read_arrays(data), source=data.name)], settings).save(path)
        return Model.load(path)

    def _model_row(self) -> dict[str, Any]:
        model = self._models["paper"]
        curves = model.training["curves"]
        best = int(np.argmin(curves["validation"]))
        return {
            "sizes": [model.obs.width, model.action.width],
            "parameters": model.parameter_count,
            "transitions": model.training["transitions"],
            "nll": curves["validation"][best],
            "mse": curves["validation_mse"][best],
            "best_epoch": best + 1,
        }

    def _push_plan(self, kind: str) -> Plan:
        steps, seed = round(RUN_SECONDS * self._robot.rate), self._sizes.seed + _SEED_OFFSET
        plan = replace(self._base, envs=self._sizes.pushed, steps=steps, seed=seed)
        return replace(plan, fault=Fault(kind), onset=(PUSH_AT,) * 2)

    def _pushed(self, kind: str) -> dict[str, Any]:
        model, plan = self._models["paper"], self._push_plan(kind)
        arrays, _ = collect_arrays(plan, self._workers)
        data = from_arrays(arrays).whole()
        scores = BatchScorer(model, plan.envs, explain=False, blame=True).score(
            data.obs, data.action, data.link
        )
        # What follows a fall is a new episode, and no part of the answer to the push.
        surprise = np.where(np.cumsum(is_break(data.link), axis=0) > 0, np.nan, scores.surprise)
        window = (PUSH_AT, PUSH_AT + PUSH_WINDOW)
        title = f"{self._robot.name}: {kind} of {self._robot.push:g} m/s"
        figures.plot_push(surprise, model.dt, window, title, self._folder / f"{kind}_surprise.png")
        figures.plot_histogram(
            surprise, model.dt, window, title, self._folder / f"{kind}_histogram.png"
        )
        if kind == "push_repeated":
            film(model, plan).save(self._folder)
        echoes = [label.startswith("last_action") for label in model.scored_labels]
        return push_response(surprise, scores.blame[..., echoes].sum(axis=-1), model.dt, window)

    def _judged(self, plans: list[Plan], title: str) -> Judged:
        judged: Judged = {name: ([], []) for name in self._models}
        work = partial(_judge_both, self._models)
        for plan, result in zip(plans, in_parallel(work, plans, self._workers, title), strict=True):
            for name, (trials, series) in result.items():
                judged[name][0].extend(trials)
                judged[name][1].extend([] if plan.fault else series)
        return judged

    def _thresholds(self) -> list[dict[str, Any]]:
        """Each level's false alarms, and what it finds: at the paper's timing, and at random."""
        base, sizes = self._base, self._sizes
        faults = fault_plans(base, [Fault(kind) for kind in CATALOGUE], sizes.episodes)
        random = self._judged([*nominal_plans(base, sizes.hours), *faults], "faults")
        fixed = self._judged(
            [p for kind in KICKS for p in self._push_plan(kind).shards()], "pushes"
        )
        levels = [(method, preset, None) for method in self._models for preset in PRESETS]
        published = zip(PRESETS, PAPER_THRESHOLDS.get(self._robot.name, ()), strict=False)
        rows = []
        for method, preset, nats in [*(("paper", *pair) for pair in published), *levels]:
            model = self._models[method]
            own = model.threshold
            at = model.at(Sensitivity(preset=preset)).threshold.level if nats is None else nats
            level = max((at - own.baseline) / (own.level - own.baseline), 1e-9)
            alarms = metrics.false_alarms(random[method][1], level)
            rows.append(
                {"method": method, "preset": preset, "published": nats is not None, "level": at}
                | {"per_hour": alarms.rate, "in_alarm": alarms.alarm_share}
                | {
                    "at_4_s": _found(fixed[method][0], level),
                    "at_random": _found(random[method][0], level),
                }
            )
        return rows

    def _search(self) -> list[dict[str, float]]:
        """Raise the push by a factor of root 2 until most robots fall."""
        rungs: list[dict[str, float]] = []
        size = SMALLEST_PUSH
        while size < LARGEST_PUSH and not (rungs and rungs[-1]["survived"] < 0.5):
            base = replace(self._base, seed=self._sizes.seed + (len(rungs) + 2) * _SEED_OFFSET)
            plans = fault_plans(
                base, [Fault("push", size / self._robot.push)], self._sizes.episodes
            )
            judged = self._judged(plans, f"pushes of {size:.2g} m/s")
            survived = float(np.mean([trial.fall is None for trial in judged["paper"][0]]))
            found = {name: _found(trials, 1)["push"] for name, (trials, _) in judged.items()}
            rungs.append({"size": size, "survived": survived, **found})
            size *= math.sqrt(2)
        return rungs


def _found(trials: list[metrics.FaultEpisode], level: float) -> dict[str, float]:
    kinds = dict.fromkeys(trial.kind for trial in trials)
    delays = {kind: [t.delay(level) for t in trials if t.kind == kind] for kind in kinds}
    return {kind: float(np.isfinite(found).mean()) for kind, found in delays.items()}
