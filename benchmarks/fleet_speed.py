"""Count the robots that one core serves at 50 Hz: one fleet node, or a plain torch node each.

The nodes under test share one core, and the robots are played from another. A count passes if
every step is answered, and the last answer comes within 0.2 s of the last step.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import rclpy
from node_speed import DT
from std_msgs.msg import Float64

from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.nodes.launching.children import Child, stay_local
from surprise_monitor.nodes.shared.lean_spin import serve
from surprise_monitor.nodes.shared.step_topics import StepPublisher
from surprise_monitor.sim.robot import load_robot

GO2, LATE_SECONDS = load_robot("go2"), 0.2
PLAYER_CORE, NODE_CORE = sorted(os.sched_getaffinity(0))[:2]


class Robots:
    def __init__(self, namespaces, walk):
        self.node, self.walk, self.step = rclpy.create_node("robots"), walk, 0
        names = list(walk["obs_names"]), list(walk["action_names"])
        self.publishers = [StepPublisher(self.node, *names, f"{name}/") for name in namespaces]
        self.answers = np.zeros(len(namespaces), int)
        for robot, name in enumerate(namespaces):
            count = partial(self.count, robot)
            self.node.create_subscription(Float64, f"{name}/surprise", count, 100, raw=True)

    def count(self, robot, _):
        self.answers[robot] += 1

    def listen(self, seconds):
        until = time.monotonic_ns() + round(max(seconds, 0.001) * 1e9)
        serve(list(self.node.subscriptions), self.node.context, until)

    def play(self, steps):
        """Return how many steps were not answered in time, and the rate that was reached."""
        self.answers[:], start = 0, time.monotonic()
        for step in range(steps):
            self.step += 1
            row = self.step % len(self.walk["obs"])
            values = self.walk["obs"][row, 0], self.walk["actions"][row, 0]
            for publisher in self.publishers:
                publisher.publish(round(self.step * DT * 1e9), *values)
            self.listen(start + (step + 1) * DT - time.monotonic())
        rate = steps / (time.monotonic() - start)
        self.listen(LATE_SECONDS)
        return int((steps - self.answers).clip(0).sum()), rate


def start(kind, namespaces, stack, folder):
    if kind == "fleet":
        settings = {"model": str(GO2.monitor), "robots": namespaces, "black_box_dir": str(folder)}
        child = Child("monitor_node", settings, folder / "log")
        stack.callback(child.stop)
        return [child.process]
    script, peers = Path(__file__).with_name("node_speed.py"), []
    for name in namespaces:
        command = [sys.executable, script, "--peer", "torch", "--namespace", name]
        peers.append(stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)))
        stack.callback(peers[-1].terminate)
    return peers


def measure(kind, count, walk, seconds):
    namespaces = [f"/{kind}{count}_{robot}" for robot in range(count)]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.sched_setaffinity(0, {NODE_CORE})
        processes = [psutil.Process(p.pid) for p in start(kind, namespaces, stack, folder)]
        os.sched_setaffinity(0, {PLAYER_CORE})
        robots, deadline = Robots(namespaces, walk), time.monotonic() + 10 + 4 * count
        stack.callback(robots.node.destroy_node)
        while not robots.answers.all() and time.monotonic() < deadline:
            robots.play(10)
        robots.listen(2)
        robots.play(25)
        before = sum(sum(process.cpu_times()[:2]) for process in processes)
        lost, rate = robots.play(round(seconds / DT))
        share = (sum(sum(process.cpu_times()[:2]) for process in processes) - before) / seconds
        memory = sum(process.memory_full_info().pss for process in processes) / 1e6
    cells = [kind, count, f"{rate:.1f}", lost, f"{share:.0%}", f"{memory:.0f} MB"]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fleet", type=int, nargs="*", default=[4, 40, 44, 50])
    parser.add_argument("--torch", type=int, nargs="*", default=[16, 20, 24])
    parser.add_argument("--seconds", type=float, default=10)
    args = parser.parse_args()
    stay_local()
    rclpy.init()
    walking = simulate(Plan(GO2, 1, 6000, seed=79, episode_seconds=np.inf))[0]
    print("| node | robots | Hz | steps lost or late | share of the core | memory |")
    for name in ("fleet", "torch"):
        for size in getattr(args, name):
            measure(name, size, walking, args.seconds)
