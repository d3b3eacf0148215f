"""Compare detectors on the same simulated data, at equal measured false-alarm rates.

    python benchmarks/detection.py --robot benchmarks/robots/h1_10dof.yaml -o runs/h1 default paper

Data, models and scores are kept in the output folder, so a stopped run goes on. To add a peer that
runs elsewhere, have it write `NAME/FILE.npy` there: a [T, N] score for each `data/FILE.npz`, rising
with suspicion and positive near its alarm level. Then give NAME as a detector.
"""

import argparse
import json
from functools import cache
from pathlib import Path

import numpy as np

from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity, level_for
from surprise_monitor.experiments.collection import Plan, collect_arrays, in_parallel, simulate
from surprise_monitor.experiments.evaluation import metrics
from surprise_monitor.experiments.evaluation.simulated import fault_plans, nominal_plans, trials_of
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.parallel import Workers
from surprise_monitor.recordings.arrays import from_arrays, write_arrays
from surprise_monitor.rollouts.faults import SUBTLE, Fault
from surprise_monitor.sim.robot import load_robot

RATE = 5.0
THREE_MINUTES = 9000


def make_data(args):
    folder = args.output / "data"
    if (args.output / "train.npz").exists():
        return
    base = Plan(load_robot(args.robot), 64, 10_000, args.seed, "sensors")
    faults = [Fault(kind) for kind in (*SUBTLE, "push")]
    plans = [*nominal_plans(base, args.hours), *fault_plans(base, faults, args.episodes)]
    for number, result in enumerate(in_parallel(simulate, plans, Workers(args.jobs), "simulating")):
        write_arrays(folder / f"{number:03}.npz", *result)
    write_arrays(args.output / "train.npz", *collect_arrays(base, Workers(args.jobs)))


def training_data(args, name):
    """A name such as default-3min-2 takes three minutes from environment 2."""
    arrays = dict(np.load(args.output / "train.npz"))
    for key in ("obs", "actions", "dones", "fell", "fault_active"):
        if "-3min-" in name:
            arrays[key] = arrays[key][:THREE_MINUTES, [int(name.rpartition("-")[2])]]
    dropped = {"times"}
    if "-bare" in name:  # no names and no actions
        dropped |= {"obs_names", "action_names", "actions"}
    return from_arrays({key: value for key, value in arrays.items() if key not in dropped})


def our_detector(args, name):
    from surprise_monitor.training.train import TrainingOptions, train

    path = args.output / f"{name}.npz"
    if not path.exists():
        settings = TrainingOptions(name.partition("-")[0], sensitivity=Sensitivity(RATE))
        train([training_data(args, name)], settings).save(path)
    model = Model.load(path)

    def score(recording):
        data = recording.aligned(model.obs, model.action, model.dt).whole()
        scorer = BatchScorer(model, recording.robots, explain=False)
        return scorer.score(data.obs, data.action, data.link).score

    return score


def cheap_detector(args, name):
    recording = training_data(args, name)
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

        forest = IsolationForest(random_state=0).fit(nominal[::4])
        usual = np.median(forest.score_samples(nominal[::100]))
        rule = lambda x: usual - forest.score_samples(x)  # noqa: E731

    def score(recording):
        obs = recording.whole().obs[..., sensed]
        return rule(obs.reshape(-1, obs.shape[-1])).reshape(obs.shape[:2])

    return score


def measure(args, name):
    @cache
    def detector():
        if name.startswith(("default", "paper")):
            return our_detector(args, name)
        if name in ("range", "mahalanobis", "forest"):
            return cheap_detector(args, name)
        raise SystemExit(f"{args.output / name} lacks some of that peer's scores")

    (args.output / name).mkdir(exist_ok=True)
    nominal, trials = [], []
    for path in sorted((args.output / "data").glob("*.npz")):
        arrays, kept = dict(np.load(path)), args.output / name / f"{path.stem}.npy"
        recording, labels = from_arrays(arrays), json.loads(arrays["faults"].item())
        if not kept.exists():
            np.save(kept, detector()(recording))
        columns = zip(np.load(kept).T, recording.whole().link.T, strict=True)
        series = [metrics.ScoreSeries(score, link, recording.dt) for score, link in columns]
        nominal += [] if labels else series
        trials += [trial for _, trial in trials_of(arrays, labels, series)]
    return nominal, trials


def row(args, name):
    nominal, trials = measure(args, name)
    level = metrics.level_at(nominal, RATE)

    def delays(kinds, level):
        return np.array([trial.delay(level) for trial in trials if trial.kind in kinds])

    found = [np.isfinite(delays([kind], level)).mean() for kind in SUBTLE]
    alarms, subtle = metrics.false_alarms(nominal, level), delays(SUBTLE, level)
    cells = [name, f"{np.mean(found):.1%}", *(f"{share:.0%}" for share in found)]
    cells += [f"{1000 * np.nanmedian(subtle):.0f} ms" if np.isfinite(subtle).any() else "-"]
    cells += [f"{np.mean(delays(['push'], level) < 2.5 * nominal[0].dt):.0%}"]
    cells += [f"{alarms.rate:.1f}", f"{alarms.scored_share:.1%}", f"{alarms.alarm_share:.2%}"]
    if (args.output / f"{name}.npz").exists():
        tail = Model.load(args.output / f"{name}.npz").threshold.tail
        levels = (1, level_for(tail, 1) / level_for(tail, RATE))
        cells += [" / ".join(f"{metrics.false_alarms(nominal, at).rate:.1f}" for at in levels)]
        cells += [f"{np.isfinite(delays(SUBTLE, 1)).mean():.1%}"]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detectors", nargs="*", help="default, paper, range, mahalanobis, forest")
    parser.add_argument("--robot", default="go2")
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--episodes", type=int, default=128)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    make_data(args)
    columns = ["detector", "mean", *SUBTLE, "delay", "push in 2 steps", "alarms/h", "scored"]
    columns += ["in alarm", "alarms/h when asked for 5 / 1", "mean at its own level"]
    print(f"| {' | '.join(columns)} |")
    for name in args.detectors:
        print(row(args, name), flush=True)


if __name__ == "__main__":
    main()
