"""Train on ten minutes of one day. On other days, name faults, read health, and check the edits.

    python benchmarks/diagnosis.py --robot h1 -o runs/diagnosis

The model is kept in the output folder, so a stopped run goes on.
"""

import argparse
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from days import row, trained

from surprise_monitor.analysis.health.history import assess
from surprise_monitor.detector.kinds import part_of
from surprise_monitor.diagnosis.naming.referee import UNKNOWN
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.experiments.evaluation.recorded import Request, evaluate_recordings
from surprise_monitor.experiments.evaluation.simulated import judge
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rehearsal.faults import Editor
from surprise_monitor.rollouts.collect import collect
from surprise_monitor.rollouts.faults import CATALOGUE, NAMED, Fault
from surprise_monitor.sim.robot import load_robot

ONSET, SECONDS = (5.0, 10.0), 13.1
HEALTHY_DAYS, WEARING_DAYS = 5, 8
LEAST_FOUND = 8  # of a kind, for its shares to mean anything


def simulated(model, base, kind, episodes):
    seconds = SECONDS + 20 * (kind == "slow_wear")
    plan = replace(base, envs=episodes, steps=round(seconds * base.robot.rate), onset=ONSET)
    seed = base.seed + ((1 + list(CATALOGUE).index(kind)) << 32)
    shards = replace(plan, fault=Fault(kind), seed=seed).shards()
    return [trial for shard in shards for trial in judge(model, *simulate(shard))[0]]


def naming(model, base, args):
    """Return the share found of each kind, for `edited`."""
    joints, shares, table = list(base.robot.joints), {}, []
    row("fault", "found", "right", "wrong", "joint first", "wrong names")
    for kind in CATALOGUE:
        trials = simulated(model, base, kind, args.episodes)
        found = [trial for trial in trials if not math.isnan(trial.delay())]
        shares[kind], cause = len(found) / len(trials), NAMED.get(kind, kind)
        if kind == "slow_wear":  # it has hardly begun after 2 s
            found = [trial for trial in trials if trial.first_alarm() is not None]
        names = [trial.named_fault for trial in found]
        wrong = [name for name in names if name not in (cause, UNKNOWN)]
        first = []
        for trial in found if CATALOGUE[kind].target == "joint" else ():
            suspects = [part_of(channel) for channel in trial.suspects]
            pair = {trial.target, joints[(joints.index(trial.target) + 1) % len(joints)]}
            swapped = kind == "swapped_joints"
            first.append(pair <= set(suspects) if swapped else suspects[0] == trial.target)
        right = names.count(cause)
        table.append((len(found), right, len(wrong), len(first), sum(first)))
        cells = (f"{count / max(len(found), 1):.0%}" for count in (right, len(wrong)))
        located = f"{np.mean(first):.0%}" if first else ""
        row(kind, len(found), *cells, located, " ".join(sorted(set(wrong))))
    found, right, wrong, of_joints, located = np.transpose(table)
    # No name fits uneven ground, so it counts only toward the wrong names.
    enough = found >= LEAST_FOUND
    nameable = enough & [NAMED.get(kind) != UNKNOWN for kind in CATALOGUE]
    means = [
        f"{np.mean(n[kept] / found[kept]):.1%}" for n, kept in ((right, nameable), (wrong, enough))
    ]
    row(
        f"mean of {enough.sum()} kinds",
        found.sum(),
        *means,
        f"{located.sum() / of_joints.sum():.1%}",
    )
    return shares


def edited(model, base, args, shares):
    kinds = list(Editor(model).targets)
    shares = shares or {
        kind: np.isfinite([t.delay() for t in simulated(model, base, kind, args.episodes)]).mean()
        for kind in kinds
    }
    plan = replace(base, envs=16, steps=round(20 * base.robot.rate), seed=base.seed + 1)
    request = Request([Fault(kind) for kind in kinds], [], 200, math.inf, args.seed)
    trials = evaluate_recordings(model, [from_arrays(simulate(plan)[0])], request)[0].trials
    row("fault", "found, as told from logs", "found in simulation")
    for kind in kinds:
        told = np.isfinite([trial.delay() for trial in trials if trial.kind == kind]).mean()
        row(kind, f"{told:.0%}", f"{shares[kind]:.0%}")


def a_minute(base, seed, factors, lateness=0.0):
    """Each robot has a day of its own, and then these gains. Return also their true values."""
    rollout = base.robot.rollout(len(factors), seed, base.layout, math.inf, None)
    env = rollout.env
    env.days = [replace(day, gain=day.gain * f) for day, f in zip(env.days, factors, strict=True)]
    env._lateness += lateness
    frames = collect(rollout, round(60 * base.robot.rate)).frames
    arrays = {"obs": frames.obs, "actions": frames.action, "dones": frames.done, "dt": env.dt}
    arrays |= {"obs_names": rollout.view.obs_names, "action_names": rollout.view.action_names}
    return arrays, np.array([day.motors(30)[0] for day in env.days]), env._lateness


def health(model, base, args):
    joints, rng = list(base.robot.joints), np.random.default_rng(args.seed)
    env = base.robot.rollout(1, base.seed, base.layout, 20, base.seed).env
    usual = np.mean([env.days[0].motors(seconds)[0] for seconds in range(600)], axis=0)
    row("days", "joints told", "strength: rms", "held", "weak joint: rms", "delay: rms", "held")
    for number, name in enumerate(("ordinary", "one joint 5 to 30% weak", "up to 8 ms late")):
        factors = np.ones((args.days, len(joints)))
        weak = np.arange(args.days), rng.integers(len(joints), size=args.days)
        factors[weak] -= rng.uniform(0.05, 0.3, args.days) * (number == 1)
        late = rng.uniform(0, 0.008, args.days) * (number == 2)
        arrays, gains, late = a_minute(base, base.seed + 2 + number, factors, late)
        found = assess(model, [from_arrays(arrays)]).measurements
        read = {(one.env, one.part, one.quantity): (one.value, one.low, one.high) for one in found}
        days, nothing = range(args.days), [math.nan] * 3
        strengths = [[read.get((n, joint, "strength"), nothing) for joint in joints] for n in days]
        cells, misses = [], []
        for readings, true in (
            (strengths, 100 * gains / usual),
            ([read[n, "robot", "delay"] for n in days], 1000 * (late - env._lateness[0])),
        ):
            value, low, high = np.moveaxis(readings, -1, 0)
            misses.append(value - true)
            cells += [
                rms(value - true),
                f"{((low < true) & (true < high))[~np.isnan(value)].mean():.0%}",
            ]
        cells.insert(2, rms(misses[0][weak]) if number == 1 else "")
        row(name, f"{np.isfinite(misses[0]).mean():.0%}", *cells)


def rms(misses):
    return f"{np.sqrt(np.nanmean(np.square(misses))):.2f}"


def wear(model, base, args):
    """Robot n loses joint n, of those that carry it. It is looked at anew each day."""
    joints = list(base.robot.joints)
    count = min(len(joints), 12 if len(joints) != 19 else 10)
    days, early, others = [], np.zeros(count, bool), set()
    for day in range(HEALTHY_DAYS + WEARING_DAYS):
        factors = 1 - np.eye(count, len(joints)) * max(day + 1 - HEALTHY_DAYS, 0) / 100
        days.append(from_arrays(a_minute(base, base.seed + 100 + day, factors)[0], f"day {day}"))
    for last in range(HEALTHY_DAYS, len(days) + 1):
        for trend in assess(model, days[:last]).trends:
            if trend.stands_out >= 1 and trend.part == joints[trend.env]:
                early[trend.env] |= trend.quantity == "strength"
            elif trend.stands_out >= 1:
                others.add((trend.env, trend.part, trend.quantity))
    row("leg joints singled out by 8%", "missed", "others singled out on any day")
    missed = [joint for joint, found in zip(joints, early, strict=False) if not found]
    row(f"{early.sum()} of {count}", " ".join(missed), sorted(others))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["naming", "edited", "health", "wear"])
    parser.add_argument("--robot", default="go2")
    parser.add_argument("--layout", default="sensors")
    parser.add_argument("--episodes", type=int, default=48)
    parser.add_argument("--days", type=int, default=24)
    parser.add_argument("--seed", type=int, default=5000)
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    robot = load_robot(args.robot)
    base = Plan(robot, 0, 0, args.seed, args.layout, day=None)
    model = trained(base, "10 minutes", args.output / f"{robot.name}-{args.layout}-{args.seed}.npz")
    base, shares = replace(base, episode_seconds=math.inf), None
    if "naming" in args.parts:
        shares = naming(model, base, args)
    if "edited" in args.parts:
        edited(model, base, args, shares)
    if "health" in args.parts:
        health(model, base, args)
    if "wear" in args.parts:
        wear(model, base, args)


if __name__ == "__main__":
    main()
