"""Fit the referee that names faults, to simulated ones, and write it into the package.

    python benchmarks/fit_referee.py -o runs/referee

Models and symptoms are kept in the output folder, so a stopped run goes on. Delete the symptoms
after a change to diagnosis/naming or to the detector.
"""

import argparse
import math
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.signal import lfilter
from torch import nn

from surprise_monitor.detector import kinds
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.diagnosis import edits, motors
from surprise_monitor.diagnosis.finding import Diagnoser, Finding
from surprise_monitor.diagnosis.naming import referee
from surprise_monitor.diagnosis.naming.referee import KINDS, OF_PARTS, UNKNOWN
from surprise_monitor.diagnosis.naming.ruling import examine
from surprise_monitor.diagnosis.suspects import suspicion
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.files import write_npz
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.recordings.open import open_recordings
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.rollouts import loop
from surprise_monitor.rollouts.faults import CATALOGUE, NAMED, Fault
from surprise_monitor.sim.robot import load_robot
from surprise_monitor.training.train import TrainingOptions, train

sys.path.insert(0, str(Path(__file__).parent.parent / "test" / "support"))
import small_robots

SEED = 7
# One simulation with every channel serves both layouts.
HIDDEN_TERMS, loop.HIDDEN_TERMS["paper"] = loop.HIDDEN_TERMS | {"unitree": ()}, ()
# As real logs are: the channels that they keep, their seconds of training, the shares of whole rows
# and of single joints' readings that repeat, and how far the joints' speeds lag.
ROUGH = {
    "torques": ("base|proj|joint|target", 75, 0.02, 0.0, 0.3),
    "blind": ("base|joint_pos|joint_vel", 200, 0.005, 0.02, 0.65),
    "angles": ("joint_pos|target", 200, 0.03, 0.15, 0.0),
}
# Each set of simulations is seen by several models, by their layout and their day of training.
SETUPS = {
    "go2": [("paper", 7), ("sensors", 7), ("no actions", 7), "shipped", "version 1"],
    "g1": [("paper", 7), "shipped"],
    "h1": [("sensors", 7), "shipped"],
    "go2-unitree": [("unitree", 7)],
    "h1-forces": [("sensors", 7), ("sensors", 5000), "shipped"],
    "g1-forces": [("paper", 7), ("sensors", 8), "shipped"],
    "go2-unitree-rough": [(kind, day) for day, kind in enumerate(ROUGH, 20)],
}
FORCES = ("push", *NAMED, "swapped_joints")  # humanoids seldom ring for these, so they get more
# Robots, severity, the span of the onset, and seconds. Some faults are there from power-up.
SHARDS = [
    (16, None, (2, 6), 12),
    (16, None, (8, 11), 14),
    (6, 1.6, (3, 7), 13),
    (6, 2.6, (4, 9), 12),
    (4, 2.0, (0, 0), 12),
]
NAMING_SECONDS = 2.0  # an alarm this long after a brief fault has ended is no longer of it
WIDTH, MEMBERS = 64, 3  # small enough to take under a millisecond of a diagnosis
STEPS, BATCH, GROUPS_IN_A_BATCH, LEARNING_RATE = 6000, 96, 3, 6e-3
WEIGHT_DECAY, SYMPTOM_NOISE = 0.2, 0.1  # both keep it from learning these few robots by heart


class Witness(Diagnoser):
    """Takes down the symptoms in place of a diagnosis."""

    def __call__(self, moment):
        if moment.step.guard:
            return Finding()
        found = examine(self.parts, moment, suspicion(self.model, moment.step))[1]
        return Finding(cause=found.table)


def witnessed(model, data, faults):
    """Yield labelled symptoms. `faults` gives a robot's kind, parts, first and last step."""
    scorer = BatchScorer(model, data[2].shape[1])
    witness = scorer.diagnoser = Witness(model)
    findings, names = scorer.score(*data[:3]).finding, witness.parts.names
    for robot, column in enumerate(findings.T):
        kind, parts, first, last = faults.get(robot, (UNKNOWN, [], math.inf, math.inf))
        rows = [names.index(part) for part in parts if part in names] if kind in OF_PARTS else [-1]
        seen = {id(found): (step, found) for step, found in reversed(list(enumerate(column)))}
        for step, found in seen.values():
            if found is None or isinstance(found.cause, str) or step > last:
                continue
            label = (KINDS.index(kind), rows) if step >= first else (KINDS.index(UNKNOWN), [-1])
            if label[1] and witness.parts.possible[label[1][0], label[0]]:
                places = [row % len(found.cause) for row in label[1]]
                yield found.cause, witness.parts.possible, [label[0], places[0], places[-1]]


def models_of(name, folder):
    robot = load_robot(name.partition("-")[0])
    for setup in SETUPS[name]:
        if isinstance(setup, str):
            model = Model.load(robot.monitor)
            if setup == "version 1":
                old = {k: v for k, v in model.arrays.items() if k not in ("limbs", motors.KEY)}
                model = replace(model, arrays=old)
        else:
            kind, day = setup
            if not (path := folder / f"{robot.name}-{kind}-{day}.npz").exists():
                layout = {"no actions": "sensors", **dict.fromkeys(ROUGH, "unitree")}.get(
                    kind, kind
                )
                steps = round(robot.rate * (ROUGH[kind][1] if kind in ROUGH else 600))
                arrays = simulate(Plan(robot, 1, steps, day, layout, day=day))[0]
                arrays = roughened(arrays, kind) if kind in ROUGH else arrays
                hidden = HIDDEN_TERMS[layout]
                if kind == "no actions":
                    del arrays["actions"], arrays["action_names"]
                    hidden += ("last_action.",)
                arrays = only(arrays, [n for n in arrays["obs_names"] if not n.startswith(hidden)])
                train([from_arrays(arrays)], TrainingOptions()).save(path)
            model = replace(Model.load(path), training={"rough": kind if kind in ROUGH else ""})
        yield model.at(Sensitivity(10))


def only(arrays, names):
    columns = [arrays["obs_names"].index(name) for name in names]
    return arrays | {"obs": arrays["obs"][..., columns], "obs_names": tuple(names)}


def roughened(arrays, kind):
    kept, _, rows, joints, lag = ROUGH[kind]
    arrays = only(arrays, [name for name in arrays["obs_names"] if re.match(kept, name)])
    obs, names, rng = arrays["obs"].copy(), arrays["obs_names"], np.random.default_rng(SEED)
    frozen = np.vstack([np.zeros_like(obs[:1], bool), obs[1:] == obs[:-1]])
    speeds, parts = kinds.having(names, kinds.SPEED), [kinds.part_of(name) for name in names]
    obs[..., speeds] = lfilter([1 - lag], [1, -lag], obs[..., speeds], axis=0)
    drift = lfilter([0.1], [1, -0.995], rng.standard_normal(obs.shape), axis=0)
    sizes = {kinds.TORQUE: 0.2, kinds.ACCELERATION: 0.2, kinds.GYRO: 0.01, kinds.GRAVITY: 0.005}
    sizes = np.array([sizes.get(kinds.kind_of(name), 0) for name in names])
    obs += (drift + 2 * rng.standard_normal(obs.shape)) * sizes
    held = (rng.random(obs.shape) < joints)[..., [parts.index(part) for part in parts]]
    held = frozen | (held & np.not_equal(parts, names)) | (rng.random((*obs.shape[:2], 1)) < rows)
    for step in range(1, len(obs)):
        obs[step] = np.where(held[step], obs[step - 1], obs[step])
    rough = {key: value for key, value in arrays.items() if "action" not in key} | {"obs": obs}
    if targets := [n for n, name in enumerate(arrays["action_names"]) if re.match(kept, name)]:
        rough["actions"] = arrays["actions"][..., targets]
        rough["action_names"] = [arrays["action_names"][n] for n in targets]
    return rough


def seen_by(model, arrays):
    if kind := model.training.get("rough"):
        arrays = roughened(arrays, kind)
    recording = from_arrays(only(arrays, model.obs.labels))
    return recording.aligned(model.obs, model.action, model.dt).whole()


def edited(model, data, rng):
    """Give each robot of a healthy batch a fault of one sensor or motor, as an edit."""
    obs, action, faults = data[0].copy(), data[1].copy(), {}
    laws, arrays = motors.Motors.of(model.arrays), model.arrays
    for robot in range(obs.shape[1]):
        log, start = edits.Log(obs[:, robot], action[:, robot], data[2][:, robot]), len(obs) // 2
        start, channel = start + rng.integers(len(obs) // 4), rng.choice(model.scored)
        size = np.exp(rng.uniform(np.log(0.1), np.log(3))) / arrays["obs_gain"][channel]
        choices = ["offset", "offset", "stuck_sensor", "sensor_noise"]
        if len(laws.drive):
            choices.append("weak_motor")
        if len(laws.drive) > 1 and action.size:
            choices += ["action_delay", "swapped_joints"]
        kind = rng.choice(choices)
        parts = [channel]
        if kind == "offset":
            if len(positions := arrays["positions"]) and rng.random() < 0.5:
                parts = [channel := int(rng.choice(positions))]
                size = np.exp(rng.uniform(np.log(0.02), np.log(0.4)))
            edits.offset(log.obs, channel, size * rng.choice([-1, 1]), start)
            named = {kinds.JOINT: "encoder_offset", kinds.GYRO: "gyro_bias"}
            kind = named.get(kinds.kind_of(model.labels[channel]), "sensor_offset")
        elif kind == "stuck_sensor":
            edits.stick(log.obs, channel, start)
        elif kind == "sensor_noise":
            edits.noise(log.obs, channel, size / 2, start, rng)
        elif kind == "action_delay":
            edits.delay(log, arrays, rng.uniform(0.15, 1.2), start)
        elif kind == "swapped_joints":
            pair = rng.choice(len(laws.drive), 2, replace=False).tolist()
            edits.swap(log, arrays, pair, start)
            parts = laws.position[pair]
        else:
            parts = [channel := rng.choice(laws.position)]
            edits.strength(
                log, arrays, 1 - (laws.position == channel) * rng.uniform(0.1, 0.6), start
            )
        faults[robot] = kind, [kinds.part_of(model.labels[n]) for n in parts], start, len(obs)
    return (obs, action, data[2]), faults


def legged(name, folder):
    robot, models = load_robot(name.partition("-")[0]), list(models_of(name, folder))
    layout, joints = "unitree" if "unitree" in name else "paper", list(robot.joints)
    base = Plan(robot, 0, 0, 0, layout, math.inf, day=None)
    rng = np.random.default_rng(SEED + 1 if "forces" in name else SEED)
    for kind in FORCES if "forces" in name else CATALOGUE:
        for robots, severity, onset, seconds in SHARDS[1:4] if "rough" in name else SHARDS:
            if CATALOGUE[kind].severities[0] == CATALOGUE[kind].size == 1 and "push" not in kind:
                severity = None
            steps = round(robot.rate * (2 * seconds if kind == "slow_wear" else seconds))
            plan = replace(base, envs=robots, steps=steps, seed=int(rng.integers(1 << 62)))
            arrays, labels = simulate(replace(plan, fault=Fault(kind, severity), onset=onset))
            faults = {}
            for label in reversed(labels):
                env, first, target = label["env"], label["step"], label["target"]
                parts = [f"base_ang_vel.{target}" if kind == "gyro_bias" else target]
                if kind == "swapped_joints":
                    parts.append(joints[(joints.index(target) + 1) % len(joints)])
                lasts = robot.rate * (label.get("duration", math.inf) + NAMING_SECONDS)
                fall = first + np.argmax(np.append(arrays["fell"][first:, env], True))
                faults[env] = NAMED.get(kind, kind), parts, first, min(first + lasts, fall)
            for model in models:
                yield from witnessed(model, seen_by(model, arrays), faults)
    for seconds in () if "forces" in name else (8, 20):
        arrays = simulate(replace(base, envs=96, steps=round(robot.rate * seconds), seed=seconds))[
            0
        ]
        for model in models:
            data = seen_by(model, arrays)
            yield from witnessed(model.at(Sensitivity(100)), data, {})
            for _ in range(4 if "rough" in name else 2):
                yield from witnessed(model, *edited(model, data, rng))


def small(name, folder):
    """An arm's collisions, and a differential drive's slipping wheels."""
    make, rng = getattr(small_robots, name), np.random.default_rng(SEED)

    def recorded(seed, events, model=None):
        if not (path := folder / f"{name}-{seed}").exists():
            small_robots.write(path, events)
        return open_recordings([path], ReadOptions())[0]

    if not (path := folder / f"{name}.npz").exists():
        train([recorded(SEED, make(240, SEED))], TrainingOptions()).save(path)
    model = Model.load(path).at(Sensitivity(30))
    for seed in range(100, 160):
        if name == "arm":
            at, kind = rng.uniform(6, 9), "push"
            events = make(12, seed, [at], np.exp(rng.uniform(np.log(12), np.log(100))))
        else:
            times = [time for time in small_robots.driving(20, seed) if 4 < time < 17] or [10.0]
            at, kind, wheels = rng.choice(times), "slip", [(0,), (1,), (0, 1)][seed % 3]
            events = make(20, seed, [at], rng.uniform(0.1, 0.6), wheels)
        data = recorded(seed, events).aligned(model.obs, model.action, model.dt).whole()
        first = int(np.searchsorted(data.time - small_robots.START, at))
        yield from witnessed(model, data, {0: (kind, [], first, first + 3 / model.dt)})
        healthy = [np.repeat(array[:first], 4, axis=1) for array in data[:3]]
        yield from witnessed(model, *edited(model, healthy, rng))


def cases(folder, names):
    """Return groups of cases that have the same number of parts."""
    groups = []
    for name in names:
        if not (path := folder / f"symptoms-{name}.npz").exists():
            found, arrays = list((legged if name in SETUPS else small)(name, folder)), {}
            for rows in {len(table) for table, *_ in found}:
                alike = zip(*(case for case in found if len(case[0]) == rows), strict=True)
                arrays |= {f"{n}-{rows}": np.array(column) for n, column in enumerate(alike)}
            write_npz(path, arrays)
            print(name, len(found), "cases", flush=True)
        with np.load(path) as stored:
            for rows in sorted({key.partition("-")[2] for key in stored}):
                groups.append([torch.from_numpy(stored[f"{n}-{rows}"]) for n in range(3)])
    return groups


class Referee(nn.Module):
    """The network of `referee.chances`."""

    def __init__(self, symptoms):
        super().__init__()
        self.first, self.second = nn.Linear(symptoms, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.own, self.shared = nn.Linear(WIDTH, WIDTH), nn.Linear(3 * WIDTH, WIDTH)
        self.head = nn.Linear(WIDTH, len(KINDS))

    def forward(self, table, possible):
        silu = nn.functional.silu
        seen = silu(self.second(silu(self.first(table))))
        parts, whole = seen[:, :-1], seen[:, -1]
        context = torch.cat([parts.amax(dim=1), parts.mean(dim=1), whole], dim=1)
        logits = self.head(silu(self.own(seen) + self.shared(context)[:, None]))
        return logits.masked_fill(~possible, -1e9).flatten(1).log_softmax(1).view(logits.shape)


def fitted(groups, seed):
    torch.manual_seed(seed)
    network = Referee(groups[0][0].shape[2])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=STEPS)
    # Rare kinds count for more, and so do the robots with few cases.
    counts = torch.bincount(torch.cat([labels[:, 0] for *_, labels in groups])).float()
    weights = [counts[labels[:, 0]] ** -0.5 for *_, labels in groups]
    shares = torch.tensor([len(labels) ** 0.5 for *_, labels in groups])
    for _ in range(STEPS):
        for group in torch.multinomial(shares, GROUPS_IN_A_BATCH, True).tolist():
            chosen = torch.multinomial(weights[group], BATCH // GROUPS_IN_A_BATCH, True)
            table, possible, labels = (column[chosen] for column in groups[group])
            logs = network(table + SYMPTOM_NOISE * torch.randn_like(table), possible)
            rows = torch.arange(len(chosen))
            (-sum(logs[rows, labels[:, n], labels[:, 0]].mean() for n in (1, 2))).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return {
        name: torch.vstack([layer.weight.T, layer.bias]).detach().numpy()
        for name, layer in network.named_children()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robots", nargs="*", default=[*SETUPS, "arm", "drive"])
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    groups = cases(args.output, args.robots)
    members = [fitted(groups, seed) for seed in range(MEMBERS)]
    write_npz(referee.FILE, {name: [one[name] for one in members] for name in members[0]})


if __name__ == "__main__":
    main()
