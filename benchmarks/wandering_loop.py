"""Compare a steady policy loop with one that wanders from 22 to 30 ms, through the Unitree bridge.

    python benchmarks/wandering_loop.py -o runs/wandering

Each loop gets a model from a raw bag of one day, and is tested on other days. Models are kept in
the output folder. The `live` part runs the real nodes on loopback.
"""

import argparse
import multiprocessing
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from surprise_monitor import Monitor
from surprise_monitor.detector.alarm import ANOMALY, anomalies
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.recordings.find import find_sources
from surprise_monitor.recordings.open import open_for, open_source
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.rollouts.faults import SUBTLE, Fault
from surprise_monitor.sim.robot import load_robot
from surprise_monitor.streams.unitree.stepper import Stepper

sys.path.append(str(Path(__file__).parents[1] / "test" / "support"))
from unitree_streams import Session, write_raw_bag

LOOPS = ("steady", "deploy_real")
RATE, WARM_UP, WITHIN = 5.0, 30.0, 2.0
DELAY, JITTER = 0.001, 0.0003  # on the way to the motors, and on the way to the bridge
DOMAIN = 78


def session(args, loop, day):
    robot = replace(load_robot(args.robot), delay=DELAY)
    return Session(robot, args.seed + day, loop, JITTER, args.seed + day * (not args.same_day))


def as_bag(run, folder):
    return write_raw_bag(Path(folder) / "bag", run.events, package=run.hardware.family.package)


def trained(args, loop):
    from surprise_monitor.training.train import TrainingOptions, train

    if not (path := args.output / f"{loop}.npz").exists():
        with tempfile.TemporaryDirectory() as folder:
            bag = as_bag(session(args, loop, 0).walk(60 * args.minutes), folder)
            recording = open_source(*find_sources([bag]), ReadOptions())
            train([recording], TrainingOptions(sensitivity=Sensitivity(RATE))).save(path)
    return path


class Watched:
    """A robot, the bridge's stepper and a monitor."""

    def __init__(self, run, model):
        self.run, self._monitor, self._heard = run, Monitor(model), 0
        self._stepper, self._obs = Stepper(run.hardware, model.dt, model.action.labels), None
        self.status = ""

    def walk(self, seconds):
        """Return whether a new anomaly began."""
        events, rang = self.run.walk(seconds).events, False
        for arrived, topic, data in events[self._heard :]:
            for message in self._stepper.feed(topic, data, arrived):
                if message.topic == "observation":
                    self._obs = message.values[:-1]
                    continue
                before = self.status
                self.status = self._monitor.step(self._obs, message.values, message.time).status
                rang |= self.status == "anomaly" != before
        self._heard = len(events)
        return rang

    def finds(self, fault):
        """Try a fault on a copy of everything, so that one warm-up serves many trials."""

        def trial():
            self.run.rollout.faults.start(fault)
            sys.exit(0 if self.walk(WITHIN) else 3)

        process = multiprocessing.get_context("fork").Process(target=trial)
        process.start()
        process.join()
        assert process.exitcode in (0, 3)
        return process.exitcode == 0


def offline(args, loop):
    model, found, counts = Model.load(trained(args, loop)), {kind: [] for kind in SUBTLE}, Counter()
    for day in range(1, args.days + 1):
        watched = Watched(session(args, loop, day), model)
        rng, run = np.random.default_rng([args.seed, day]), watched.run
        watched.walk(WARM_UP)
        for kind in SUBTLE * args.trials:
            found[kind].append(watched.finds(Fault(kind).draw(run.env.joint_names, rng)))
            watched.walk(1)
        with tempfile.TemporaryDirectory() as folder:
            data = next(open_for(model, [as_bag(run, folder)])).whole()
        scores = BatchScorer(model, 1, explain=False).score(*data[:3])
        counts["scored"] += np.isfinite(scores.score).sum()
        counts["steps"] += run.time / model.dt
        counts["alarms"] += len(anomalies(scores.status[:, 0]))
        counts["ringing"] += (scores.status == ANOMALY).sum()
    shares = [np.mean(hits) for hits in found.values()]
    row(
        loop,
        f"{counts['scored'] / counts['steps']:.2%}",
        f"{counts['alarms']} in {counts['steps'] * model.dt / 60:.0f} min",
        f"{counts['ringing'] / counts['steps']:.1%}",
        f"{np.mean(shares):.1%}",
        *(f"{share:.0%}" for share in shares),
    )


def live(args, loop):
    """Count the scores that the monitor publishes, against the time that the robot has run."""
    from probe import Probe
    from sensor_msgs.msg import JointState

    model = str(trained(args, loop))
    with tempfile.TemporaryDirectory() as folder:
        probe = Probe(Path(folder))
        try:
            probe.listen("observation", JointState)
            probe.start("monitor_node", model=model, black_box=False)
            name = session(args, loop, 0).hardware.name
            probe.start("unitree_bridge", robot=name, interface="lo", domain=DOMAIN, model=model)
            probe.start("sim_node", robot=args.robot, unitree=True, domain=DOMAIN, timing=loop)
            probe.until(lambda: len(probe.heard["surprise_score"]) > 200, 60)
            marks = []
            for seconds in (0, args.seconds):
                probe.wait(seconds)
                stamp = probe.heard["observation"][-1].header.stamp
                marks.append((stamp.sec + 1e-9 * stamp.nanosec, len(probe.heard["surprise_score"])))
        finally:
            for child in probe.children:
                child.stop()
    seconds, scored = np.subtract(marks[1], marks[0])
    row(loop, f"{scored / round(seconds / 0.02):.2%} of {round(seconds / 0.02)} steps")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["offline", "live"])
    parser.add_argument("--robot", default="go2")
    parser.add_argument("--loops", nargs="+", default=LOOPS)
    parser.add_argument("--minutes", type=float, default=5, help="of training")
    parser.add_argument("--days", type=int, default=10)
    parser.add_argument("--same-day", action="store_true", help="test on the day of training")
    parser.add_argument("--trials", type=int, default=4, help="of each fault on each day")
    parser.add_argument("--seconds", type=float, default=60, help="of each live run")
    parser.add_argument("--seed", type=int, default=5000)
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    if "offline" in args.parts:
        row("loop", "scored from a raw bag", "false alarms", "in alarm", "found", *SUBTLE)
        for loop in args.loops:
            offline(args, loop)
    if "live" in args.parts:
        import rclpy

        from surprise_monitor.nodes.launching.children import stay_local

        stay_local()
        rclpy.init()
        row("loop", "scored live")
        for loop in args.loops:
            live(args, loop)


if __name__ == "__main__":
    main()
