"""Run a model against simulated faults and fresh nominal walking."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.experiments.collection import ENVS_PER_SHARD, Plan, in_parallel, simulate
from surprise_monitor.experiments.evaluation.metrics import FaultEpisode, ScoreSeries
from surprise_monitor.experiments.video.clip import Clip
from surprise_monitor.experiments.video.filming import film
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.parallel import Workers
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts.collect import ONSET_SECONDS
from surprise_monitor.rollouts.faults import WEAR_SECONDS, Fault
from surprise_monitor.rollouts.loop import LAYOUTS, EnvironmentMaker
from surprise_monitor.training.falls import TILT_LIMIT
from surprise_monitor.training.tilt import tilt

WATCH_SECONDS = 3.0  # after the latest onset
_SHARED_FROM_HOURS = 0.2  # less, shared among a shard's robots, would leave each under an episode
CLIP_SECONDS = 10.0  # as long as the paper's runs
_SEED_OFFSET = 1 << 32  # past every --seed, so an evaluation never replays collected training data


def applicable(
    robot: EnvironmentMaker, faults: Sequence[Fault], named: Sequence[str]
) -> list[Fault]:
    """Drop the faults that the simulator cannot apply, unless they were asked for by name."""
    injector = Plan(robot, 0, 0, 0).probe().faults
    return [fault for fault in faults if fault.kind in named or injector.supports(fault)]


def fault_plans(base: Plan, faults: Sequence[Fault], episodes: int) -> list[Plan]:
    plans, probe = [], base.probe()
    for index, fault in enumerate(faults, 1):
        probe.faults.check(fault)
        watch = WEAR_SECONDS if fault.kind == "slow_wear" else WATCH_SECONDS
        seconds = ONSET_SECONDS[1] + watch
        plan = replace(base, envs=episodes, steps=round(seconds * base.robot.rate), fault=fault)
        plans += replace(
            plan, episode_seconds=math.inf, seed=base.seed + index * _SEED_OFFSET
        ).shards()
    return plans


def nominal_plans(base: Plan, hours: float) -> list[Plan]:
    """Half is 20 s episodes. The other half is unbroken runs, of an hour where there is time."""
    half = hours * 3600 * base.robot.rate / 2
    long_runs = base.robot.batch or max(math.floor(hours / 2), 1)
    short_runs = ENVS_PER_SHARD * math.ceil(hours / 2) if hours > _SHARED_FROM_HOURS else 1
    short_runs = base.robot.batch or short_runs
    seed = base.seed + 1000 * _SEED_OFFSET  # past every fault's
    unbroken = replace(base, envs=long_runs, steps=math.ceil(half / long_runs), seed=seed)
    episodic = replace(
        base, envs=short_runs, steps=math.ceil(half / short_runs), seed=seed + _SEED_OFFSET
    )
    return [*replace(unbroken, episode_seconds=math.inf).shards(), *episodic.shards()]


def trials_of(
    arrays: dict[str, Any], labels: list[dict[str, Any]], series: Sequence[ScoreSeries]
) -> list[tuple[int, FaultEpisode]]:
    """Return each environment's first fault, over the episode that it began in."""
    angle = tilt(arrays["obs"], arrays["obs_names"])
    trials = []
    for label in {label["env"]: label for label in reversed(labels)}.values():
        env, onset = label["env"], label["step"]
        falls = onset + np.flatnonzero(arrays["fell"][onset:, env])
        end = int(falls[0]) + 1 if len(falls) else len(arrays["fell"])
        tilted = (
            [] if angle is None else np.flatnonzero(angle[onset:end, env] > TILT_LIMIT).tolist()
        )
        score, link, dt = series[env]
        trial = FaultEpisode(
            label["kind"],
            label["severity"],
            label["target"],
            ScoreSeries(score[:end], link[:end], dt),
            onset,
            end if len(falls) else None,
            onset + tilted[0] if tilted else None,
        )
        trials.append((env, trial))
    return trials


def judge(
    model: Model, arrays: dict[str, Any], labels: list[dict[str, Any]], explain: bool = True
) -> tuple[list[FaultEpisode], list[ScoreSeries]]:
    """Score one simulation. Return its trials, and each environment's whole series."""
    data = from_arrays(arrays, "the simulation").aligned(model.obs, model.action, model.dt).whole()
    robots = data.link.shape[1]
    scorer = BatchScorer(model, robots, explain=explain and bool(labels))
    scores = scorer.score(data.obs, data.action, data.link)
    series = [ScoreSeries(scores.score[:, n], data.link[:, n], model.dt) for n in range(robots)]
    names = dict(zip(model.obs.labels, model.obs.names or arrays["obs_names"], strict=True))
    trials = []
    for env, trial in trials_of(arrays, labels, series):
        if explain:
            trial = trial.diagnosed(scores.finding[:, env])
            trial = replace(trial, suspects=tuple(names.get(n, n) for n in trial.suspects))
        trials.append(trial)
    return trials, series


def _simulate_and_judge(model: Model, plan: Plan) -> tuple[list[FaultEpisode], list[ScoreSeries]]:
    return judge(model, *simulate(plan))


def _layout_of(robot: EnvironmentMaker, model: Model) -> str:
    problems = []
    for layout in LAYOUTS:
        try:
            arrays, _ = simulate(Plan(robot, robot.batch or 1, 2, 0, layout))
            from_arrays(arrays, layout).aligned(model.obs, model.action, model.dt)
        except InputError as error:
            problems.append(f"layout {error}")
        else:
            return layout
    raise InputError(
        f"the model is not for {robot.name}, so train one that is. {'. '.join(problems[:2])}"
    )


def example_clip(robot: EnvironmentMaker, model: Model, fault: Fault, seed: int) -> Clip:
    plan = Plan(
        robot, 1, round(CLIP_SECONDS * robot.rate), seed + _SEED_OFFSET, _layout_of(robot, model)
    )
    return film(model, replace(plan, fault=fault))


def evaluate(
    robot: EnvironmentMaker,
    model: Model,
    faults: Sequence[Fault],
    episodes: int,
    hours: float,
    seed: int,
    workers: Workers = Workers(),
    day: int | None = None,
) -> tuple[list[FaultEpisode], list[ScoreSeries]]:
    base = Plan(robot, 0, 0, seed, _layout_of(robot, model), day=day)
    plans = [*nominal_plans(base, hours), *fault_plans(base, faults, episodes)]
    work: Callable[[Plan], tuple[list[FaultEpisode], list[ScoreSeries]]] = partial(
        _simulate_and_judge, model
    )
    trials, nominal = [], []
    for plan, (found, series) in zip(
        plans, in_parallel(work, plans, workers, "evaluating"), strict=True
    ):
        trials += found
        nominal += [] if plan.fault else series
    return trials, nominal
