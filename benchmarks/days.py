"""Train on one day, and test on others: false alarms, subtle faults, and a robot that differs.

    python benchmarks/days.py --robot benchmarks/robots/h1_10dof.yaml -o runs/days

Models are kept in the output folder, so a stopped run goes on.
"""

import argparse
import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY, CHANGED, OK, anomalies
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.experiments.collection import Plan, collect_arrays, simulate
from surprise_monitor.experiments.evaluation import metrics
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts import faults as catalogue
from surprise_monitor.rollouts.faults import SUBTLE, Fault
from surprise_monitor.rollouts.policy import read_policy
from surprise_monitor.sim.robot import load_robot

RATE = 5.0  # false alarms an hour
ONSET = (30.0, 32.0)  # s after power-up, once the robot's condition has settled
TRIAL_SECONDS = 34.1  # past the latest onset by the time in which a fault must be found
QUIET_SECONDS = 900
TRAINING = {"10 minutes": (1, 600), "3 minutes": (1, 180), "3.5 hours, 64 days": (64, 200)}
POLICY_NOISE = 0.15


def trained(base, name, path):
    from surprise_monitor.training.train import TrainingOptions, train

    if not path.exists():
        envs, seconds = TRAINING[name]
        day = base.seed if envs == 1 else None
        plan = replace(base, envs=envs, steps=round(seconds * base.robot.rate), day=day)
        settings = TrainingOptions(sensitivity=Sensitivity(RATE))
        train([from_arrays(collect_arrays(plan)[0])], settings).save(path)
    return Model.load(path)


def run(models, base, number, robots, seconds, **changes):
    """Return, for each robot, its fault's onset, its last step and each model's scores."""
    steps, found = round(seconds * base.robot.rate), []
    plan = replace(base, envs=robots, steps=steps, seed=base.seed + (number << 32))
    for shard in replace(plan, **{"episode_seconds": math.inf} | changes).shards():
        arrays, labels = simulate(shard)
        data = from_arrays(arrays).whole()
        scores = [BatchScorer(m, shard.envs, explain=False).score(*data[:3]) for m in models]
        onsets = {label["env"]: label["step"] for label in reversed(labels)}
        for env in range(shard.envs):
            onset = onsets.get(env, 0)
            falls = onset + np.flatnonzero(arrays["fell"][onset:, env] & bool(labels))
            end = falls[0] + 1 if len(falls) else steps
            found.append((onset, [(s.status[:end, env], s.alarm[:end, env]) for s in scores]))
    return found


def first_alarm(statuses, onset):
    return next((start for start, _ in anomalies(statuses) if start >= onset), math.inf)


def subtle(go, count, args, number, **changes):
    """Return the share found of each subtle fault, as [models, kinds]."""
    shares = np.zeros((count, len(SUBTLE)))
    for column, kind in enumerate(SUBTLE):
        fault = {"fault": Fault(kind), "onset": ONSET}
        trials = go(number + column, args.episodes, TRIAL_SECONDS, **fault, **changes)
        within = metrics.FOUND_WITHIN_SECONDS * args.rate
        hits = [
            [first_alarm(s, onset) <= onset + within for s, _ in each] for onset, each in trials
        ]
        shares[:, column] = np.mean(hits, axis=0)
    return shares


def quiet(go, names, args):
    """Each day is a power-up of 15 minutes. Half have an episode every 20 s."""
    days = round(2 * args.hours)
    runs = go(1, days, QUIET_SECONDS) + go(2, days, QUIET_SECONDS, episode_seconds=20)
    row("trained on", "days", "false alarms an hour (95% interval)", "alarm on", "ok", "changed")
    for index, name in enumerate(names):
        statuses, alarms = zip(*(each[index] for _, each in runs), strict=True)
        count = sum(len(anomalies(one)) for one in statuses)
        found = metrics.FalseAlarms(count, len(runs) / 4, 1, np.mean(alarms))
        rate = "{:.1f} ({:.1f} to {:.1f})".format(found.rate, *found.interval)
        shares = (f"{np.mean(np.equal(statuses, status)):.1%}" for status in (OK, CHANGED))
        row(name, len(runs), rate, f"{found.alarm_share:.2%}", *shares)


def standing_faults(go, args):
    row("from power-up", "rings within 30 s", "and still for 90% of the next 30 s")
    half = round(30 * args.rate)
    for number, (name, fault) in enumerate(
        [
            ("a motor 30% weak", Fault("weak_motor", 1)),
            ("an encoder 0.08 rad off", Fault("encoder_offset", 2)),
        ]
    ):
        runs = [
            e[0][0] == ANOMALY
            for _, e in go(30 + number, args.episodes, 60, fault=fault, onset=(0, 0))
        ]
        lasts = [one[:half].any() and (len(one) <= half or one[half:].mean() > 0.9) for one in runs]
        row(name, f"{np.mean([one[:half].any() for one in runs]):.0%}", f"{np.mean(lasts):.0%}")
    row("30% of a motor lost over", "rings before 15% is lost", "median lost by then")
    for seconds, robots in ((30, args.episodes), (600, args.episodes // 2)):
        catalogue.WEAR_SECONDS = seconds
        trials = go(seconds, robots, 32 + seconds / 2, fault=Fault("slow_wear", 1), onset=ONSET)
        lost = [
            30 * (_lasting(e[0][0], onset, seconds, args) - onset) / args.rate / seconds
            for onset, e in trials
        ]
        row(f"{seconds} s", f"{np.mean(np.less(lost, 15)):.0%}", f"{np.median(lost):.0f}%")


def _lasting(statuses, onset, seconds, args):
    """In a long ramp, a false alarm would come first. So there, an alarm must last 5 s."""
    least = 5 * args.rate if seconds > 30 else 0
    starts = (
        a for a, b in anomalies(statuses) if a >= onset and (b - a >= least or b == len(statuses))
    )
    return next(starts, math.inf)


def another_policy(robot, path):
    """Stand in for a retrained policy: noise on the last layer's weights."""
    weights, rng = dict(read_policy(robot.policy)), np.random.default_rng(0)
    name = max(
        (n for n in weights if n.startswith("actor.") and n.endswith("weight")),
        key=lambda n: int(n.split(".")[1]),
    )
    weights[name] = weights[name] * rng.normal(1, POLICY_NOISE, weights[name].shape).astype("f4")
    np.savez(path, **weights)
    return replace(robot, policy=path)


def other_robots(go, robot, args):
    stiffer = {n: replace(j, kp=1.2 * j.kp, kd=1.2 * j.kd) for n, j in robot.joints.items()}
    others = {
        "10% more mass": replace(robot, mass_scale=1.1 * robot.mass_scale),
        "all gains 20% higher": replace(robot, joints=stiffer),
        "another policy": another_policy(robot, args.output / "policy.npz"),
    }
    row(
        "from power-up",
        "changed at 20 s",
        "ok at 20 s",
        "no alarm until then",
        "subtle faults found",
    )
    for number, (name, other) in enumerate(others.items()):
        runs = [each[0][0] for _, each in go(40 + number, args.episodes, 20, robot=other)]
        cells = [np.mean([one[-1] == status for one in runs]) for status in (CHANGED, OK)]
        cells.append(np.mean([ANOMALY not in one for one in runs]))
        cells.append(subtle(go, 1, args, 100 + 10 * number, robot=other).mean())
        row(name, *(f"{cell:.0%}" for cell in cells))


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["quiet", "subtle", "standing", "other"])
    parser.add_argument("--robot", default="go2")
    parser.add_argument("--shipped", action="store_true", help="test the robot's own monitor")
    parser.add_argument("--training", nargs="+", default=list(TRAINING), choices=TRAINING)
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--episodes", type=int, default=64)
    parser.add_argument("--seed", type=int, default=3000)
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    robot = load_robot(args.robot)
    base, args.rate = Plan(robot, 0, 0, args.seed, "sensors", day=None), robot.rate
    if args.shipped:
        base = replace(base, layout="paper")
        models = {"shipped": Model.load(robot.monitor).at(Sensitivity(RATE))}
    else:
        paths = {name: args.output / f"model-{n}.npz" for n, name in enumerate(TRAINING)}
        models = {name: trained(base, name, paths[name]) for name in args.training}
    names, models = list(models), list(models.values())
    every, first = partial(run, models, base), partial(run, models[:1], base)
    if "quiet" in args.parts:
        rare = [model.at(Sensitivity(1)) for model in models]
        asked = [f"{name}, asked for {rate:g}" for rate in (RATE, 1) for name in names]
        quiet(partial(run, models + rare, base), asked, args)
    if "subtle" in args.parts:
        row("trained on", "mean", *SUBTLE)
        shares = dict(zip(names, subtle(every, len(models), args, 10), strict=True))
        if not args.shipped:
            shares[f"{names[0]}, on the same day"] = subtle(first, 1, args, 20, day=base.seed)[0]
        for name, found in shares.items():
            row(name, f"{found.mean():.1%}", *(f"{share:.0%}" for share in found))
    if "standing" in args.parts:
        standing_faults(first, args)
    if "other" in args.parts:
        other_robots(first, robot, args)


if __name__ == "__main__":
    main()
