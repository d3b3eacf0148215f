"""Count the trials that QuadraTot needs to walk well again after a servo dies.

Each run is `gait --monitor --relearn --noise 0.2 --fault 30:dead_motor:SERVO`, with a seed of its
own. The learner always simulates the shipped description, whatever the robot is really like.
Finished runs are kept in the output folder, so the benchmark can be stopped and taken up again.
"""

import argparse
import json
import math
import tempfile
import time
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
import yaml

from surprise_monitor.files import read_yaml, write_text
from surprise_monitor.gait.protection import first_joint
from surprise_monitor.gait.recovery.search import PARENTS_APART, leaders, search
from surprise_monitor.gait.session import CALIBRATION_TRIALS
from surprise_monitor.gait.setup import Setup
from surprise_monitor.gait.simulated.run import GaitRun
from surprise_monitor.gait.simulated.trials import SimulatedTrials
from surprise_monitor.gait.sine import SineGait
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.sim.servo_robot import BUILT_IN, load_servo_robot

ROBOT = load_servo_robot("quadratot")
JOINTS = list(ROBOT.joints)
# Factors on the mass, the friction and the servos' stiffness. The learner never varies the last.
WORLDS = {
    "as-described": (1, 1, 1),
    "heavy-slippery": (1.5, 0.5, 1),
    "light-soft": (0.85, 1.25, 0.6),
}
WAYS = ("named", "misnamed", "no-simulator")
TUNED_ON = ("inner0", "outer1", "inner2")
HEALTHY_TRIALS, NOISE, GOAL = 30, 0.2, 0.8
FINALISTS, FRESH_TRIALS = 4, 4


def description(world, folder):
    mass, friction, stiffness = WORLDS[world]
    changed = {
        "mjcf": str(ROBOT.mjcf),
        "mass_scale": mass,
        "friction": friction * ROBOT.friction,
        "servo": ROBOT.servo | {"kp": stiffness * ROBOT.servo["kp"]},
    }
    path = folder / f"{world}.yaml"
    content = read_yaml(BUILT_IN["quadratot"], "robot") | changed
    write_text(path, yaml.safe_dump(content, sort_keys=False))
    return str(path)


def true_distance(robot, servo, point):
    """The mean of fresh trials, each as a run has them: with the fault and the servo check."""
    simulator, gait = SimulatedTrials(load_servo_robot(robot)), SineGait.at(np.array(point), "code")
    dead = [Fault("dead_motor", target=servo, duration=math.inf)]
    seeds = ([trial, 9] for trial in range(FRESH_TRIALS))
    return np.mean([simulator.run(gait, seed, None, True, dead).distance for seed in seeds])


def recover(robot, servo, way, seed):
    """Return the recommendation after each trial on the damaged robot, and its true distance."""
    setup = Setup(robot, seed=seed, noise=NOISE, monitored=True)
    faults = ((HEALTHY_TRIALS, Fault("dead_motor", target=servo)),)
    simulator = "none" if way == "no-simulator" else "quadratot"
    with tempfile.TemporaryDirectory() as folder:
        GaitRun(setup, Path(folder), HEALTHY_TRIALS).learn()  # the monitor knows only one robot
        run = GaitRun(setup, Path(folder), 120, ROBOT.monitor, True, False, faults, simulator)
        session = run.session()
        with closing(session.log):
            trials = run.trials_of(session)
            while not session.damage:
                next(trials)
            named = first_joint(ROBOT, session.damage)
            if way == "misnamed":  # the other servo of the opposite leg
                session.damage = f"joint_pos.{JOINTS[(JOINTS.index(servo) + 4) % 8 ^ 1]}"
            start = time.process_time()
            simulated = sum(1 for _ in session.prepare())
            seconds, points = time.process_time() - start, []
            for _ in range(CALIBRATION_TRIALS):
                next(trials)
                points.append(tuple(session.learner.recommend()))
    points = [*points[:10], points[-1]]
    distances = {point: true_distance(robot, servo, point) for point in set(points)}
    return {
        "named": named,
        "trials": np.column_stack([session.learner.points, session.learner.scores]).tolist(),
        "simulated": simulated,
        "seconds": seconds,
        "points": points,
        "distances": [distances[point] for point in points],
    }


def best_known(robot, servo, known, generations):
    """Search the true damaged robot, starting from what every run of every servo found."""
    simulator, rng = SimulatedTrials(load_servo_robot(robot), [servo]), np.random.default_rng(0)
    searching = search(simulator, "code", known, generations, rng)
    try:
        while True:
            next(searching)
    except StopIteration as finished:
        points, distances = finished.value
    finalists = points[leaders(points, distances, FINALISTS, PARENTS_APART / 4)]
    return max((true_distance(robot, servo, point), point.tolist()) for point in finalists)


def kept(path, work, *arguments):
    if not path.exists():
        write_text(path, json.dumps(work(*arguments)))
    return json.loads(path.read_text())


def table_row(world, way, runs, best):
    shares = np.array([np.divide(run["distances"], best[case]) for case, run in runs])
    reached = shares[:, :10] >= GOAL
    needed = np.where(reached.any(axis=1), reached.argmax(axis=1) + 1, np.inf)
    cells = [
        *(world, way, len(runs)),
        f"{np.median(needed):g}".replace("inf", "over 10"),
        int(reached.any(axis=1).sum()),
        *(f"{share:.0%}" for share in np.median(shares[:, [0, 9, 10]], axis=0)),
        f"{shares[:, 9].min():.0%}",
        f"{np.median([run['seconds'] for _, run in runs]):.0f}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main(args):
    robots = {world: description(world, args.output) for world in args.worlds}
    runs = {}
    for repeat, way, world, servo in product(range(args.seeds), args.ways, robots, args.servos):
        seed = args.seed + 100 * repeat + 10 * list(WORLDS).index(world) + JOINTS.index(servo)
        path = args.output / f"{world}-{servo}-{way}-{seed}.json"
        runs[world, servo, way, seed] = kept(path, recover, robots[world], servo, way, seed)
    known = np.unique([run["points"][n] for run in runs.values() for n in (0, 9, 10)], axis=0)
    best = {}
    for world, servo in product(robots, args.servos):
        path = args.output / f"{world}-{servo}-best-{args.generations}.json"
        searched, _ = kept(path, best_known, robots[world], servo, known, args.generations)
        found = (max(run["distances"]) for key, run in runs.items() if key[:2] == (world, servo))
        best[world, servo] = max(searched, *found)
    print("best known, cm:", {" ".join(case): round(cm) for case, cm in best.items()})
    rightly = sum(run["named"] == servo for (_, servo, *_), run in runs.items())
    print(f"the monitor named the dead servo in {rightly} of {len(runs)} runs")
    print("| Robot | Way | Runs | Trials | Reached | After 1 | 10 | 20 | Worst | Search, s |")
    for way, world in product(args.ways, [*robots, "all"]):
        chosen = [(k[:2], run) for k, run in runs.items() if k[2] == way and world in (k[0], "all")]
        print(table_row(world, way, chosen, best))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--worlds", nargs="+", choices=WORLDS, default=list(WORLDS))
    add("--servos", nargs="+", choices=JOINTS, default=[j for j in JOINTS if j not in TUNED_ON])
    add("--ways", nargs="+", choices=WAYS, default=WAYS)
    add("--seeds", type=int, default=1, help="for each robot and servo")
    add("--seed", type=int, default=150, help="the design was chosen on seeds under 100")
    add("--generations", type=int, default=15, help="of the search for the best known gait")
    add("-o", "--output", type=Path, required=True)
    main(parser.parse_args())
