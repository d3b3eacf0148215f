"""Compare detectors on the same simulated data, at equal measured false-alarm rates.

    python benchmarks/detection.py --robot benchmarks/robots/h1_10dof.yaml -o runs/h1 default paper

Each is trained on ten minutes of one day, and tested on that day and on others, as in days.py.
Data, models and scores are kept in the output folder, so a stopped run goes on. To add a peer that
runs elsewhere, train it on `train.npz` and have it write `NAME/FILE.npy`: a [T, N] score for each
`data/FILE.npz`, rising with suspicion and positive near its alarm level. Then give NAME as a
detector.
"""

import argparse
import json
import math
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from days import ONSET, QUIET_SECONDS, RATE, TRIAL_SECONDS, row

from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.experiments.collection import Plan, collect_arrays, in_parallel, simulate
from surprise_monitor.experiments.evaluation import metrics
from surprise_monitor.experiments.evaluation.simulated import trials_of
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.parallel import Workers
from surprise_monitor.recordings.arrays import from_arrays, write_arrays
from surprise_monitor.rollouts.faults import SUBTLE, Fault
from surprise_monitor.sim.robot import load_robot

TRAINING_SECONDS = 600
TESTS = ("same-day", "other-days")


def plans_for(base, args):
    """Healthy power-ups, half of them with an episode every 20 s, and then each subtle fault."""
    runs = math.ceil(args.hours * 3600 / QUIET_SECONDS / 2)
    quiet = replace(base, envs=runs, steps=round(QUIET_SECONDS * base.robot.rate))
    unbroken = replace(quiet, episode_seconds=math.inf)
    steps = round(TRIAL_SECONDS * base.robot.rate)
    trial = replace(unbroken, envs=args.episodes, steps=steps, onset=ONSET)
    plans = [quiet, unbroken, *(replace(trial, fault=Fault(kind)) for kind in SUBTLE)]
    seeded = (replace(plan, seed=base.seed + (n << 32)) for n, plan in enumerate(plans, 1))
    return [shard for plan in seeded for shard in plan.shards()]


def make_data(args):
    if (args.output / "train.npz").exists():
        return
    robot = load_robot(args.robot)
    base = Plan(robot, 1, round(TRAINING_SECONDS * robot.rate), args.seed, "sensors", day=args.seed)
    for test, day in zip(TESTS, (base.day, None), strict=True):
        plans = plans_for(replace(base, day=day), args)
        for number, result in enumerate(in_parallel(simulate, plans, Workers(args.jobs), test)):
            write_arrays(args.output / "data" / f"{test}-{number:03}.npz", *result)
    write_arrays(args.output / "train.npz", *collect_arrays(base))


def training_data(args):
    return from_arrays(dict(np.load(args.output / "train.npz")))


def our_detector(args, name):
    from surprise_monitor.training.train import TrainingOptions, train

    path = args.output / f"{name}.npz"
    if not path.exists():
        settings = TrainingOptions(name, sensitivity=Sensitivity(RATE))
        train([training_data(args)], settings).save(path)
    model = Model.load(path)

    def score(recording):
        data = recording.aligned(model.obs, model.action, model.dt).whole()
        scorer = BatchScorer(model, recording.robots, explain=False)
        return scorer.score(data.obs, data.action, data.link).score

    return score


def cheap_detector(args, name):
    recording = training_data(args)
    sensed = [not n.startswith(("command", "last_action", "phase")) for n in recording.obs.names]
    nominal = recording.whole().obs[..., sensed].reshape(-1, sum(sensed))
    if name == "range":
        low, high = nominal.min(axis=0), nominal.max(axis=0)
        rule = lambda x: (np.abs(2 * x - high - low) / (high - low)).max(axis=1)  # noqa: E731
    elif name == "mahalanobis":
        mean, root = nominal.mean(axis=0), np.linalg.cholesky(np.linalg.inv(np.cov(nominal.T)))
        rule = lambda x: np.linalg.norm((x - mean) @ root, axis=1)  # noqa: E731
    else:
        from sklearn.ensemble import IsolationForest

        forest = IsolationForest(random_state=0).fit(nominal)
        usual = np.median(forest.score_samples(nominal[::100]))
        rule = lambda x: usual - forest.score_samples(x)  # noqa: E731

    def score(recording):
        obs = recording.whole().obs[..., sensed]
        return rule(obs.reshape(-1, obs.shape[-1])).reshape(obs.shape[:2])

    return score


def measure(args, name, test):
    @cache
    def detector():
        if name in ("default", "paper"):
            return our_detector(args, name)
        if name in ("range", "mahalanobis", "forest"):
            return cheap_detector(args, name)
        raise SystemExit(f"{args.output / name} lacks some of that peer's scores")

    (args.output / name).mkdir(exist_ok=True)
    nominal, trials = [], []
    for path in sorted((args.output / "data").glob(f"{test}-*.npz")):
        arrays, kept = dict(np.load(path)), args.output / name / f"{path.stem}.npy"
        recording, labels = from_arrays(arrays), json.loads(arrays["faults"].item())
        if not kept.exists():
            np.save(kept, detector()(recording))
        columns = zip(np.load(kept).T, recording.whole().link.T, strict=True)
        series = [metrics.ScoreSeries(score, link, recording.dt) for score, link in columns]
        nominal += [] if labels else series
        trials += [trial for _, trial in trials_of(arrays, labels, series)]
    return nominal, trials


def cells(nominal, trials):
    level = metrics.level_at(nominal, RATE)
    alarms = metrics.false_alarms(nominal, level)
    delays = np.array([trial.delay(level) for trial in trials])
    kinds, found = np.array([trial.kind for trial in trials]), np.isfinite(delays)
    return [
        f"{found.mean():.1%}",
        *(f"{found[kinds == kind].mean():.0%}" for kind in SUBTLE),
        f"{metrics.auroc(trials, nominal):.3f}",
        f"{1000 * np.nanmedian(delays):.0f} ms" if found.any() else "-",
        f"{alarms.rate:.1f}",
        f"{alarms.scored_share:.1%}",
        f"{alarms.alarm_share:.2%}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detectors", nargs="*", help="default, paper, range, mahalanobis, forest")
    parser.add_argument("--robot", default="go2")
    parser.add_argument("--hours", type=float, default=4, help="of healthy data, per test")
    parser.add_argument("--episodes", type=int, default=32)
    parser.add_argument("--seed", type=int, default=3000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    make_data(args)
    for test in TESTS:
        row(test, "mean", *SUBTLE, "AUROC", "delay", "false alarms an hour", "scored", "in alarm")
        for name in args.detectors:
            row(name, *cells(*measure(args, name, test)))


if __name__ == "__main__":
    main()
