"""Serve a fleet at 50 Hz from one core, while all its robots start to ring at the same step.

A step is late if its surprise leaves the node more than one step's length, 20 ms, after its
observation was published. Each triple of times is the median, the 99th percentile and the largest.
In the first second the node also works out each robot's channels.
The peer is a plain torch node for each robot, which has no alarm, diagnosis or black box.
"""

import argparse
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import rclpy
from playback import (
    NODE_CORE,
    PLAYER_CORE,
    Robots,
    milliseconds,
    monitor_node,
    on_core,
    report_on_ringing,
)

from surprise_monitor.detector.model import Model
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.nodes.launching.children import stay_local
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.sim.robot import load_robot

ONSET_SECONDS = 11  # the black box's memory is then full


def torch_nodes(namespaces, stack):
    script, peers = Path(__file__).with_name("node_speed.py"), []
    with on_core(NODE_CORE):
        for name in namespaces:
            command = [sys.executable, script, "--peer", "torch", "--namespace", name]
            peers.append(stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)))
            stack.callback(peers[-1].terminate)
    return peers


def measure(kind, count, robot, arrays):
    namespaces, dt = [f"/{kind}{count}_{n}" for n in range(count)], arrays["dt"]
    scores = BatchScorer(Model.load(robot.monitor), 1).score(*from_arrays(arrays).whole()[:3])
    steps = np.arange(len(scores.score))
    with ExitStack() as stack:
        if kind == "torch":
            nodes, folders, answered = torch_nodes(namespaces, stack), [], steps
        else:
            cores = [NODE_CORE, PLAYER_CORE] if kind == "split" else [NODE_CORE]
            started = (
                stack.enter_context(monitor_node(robot.monitor, namespaces[n :: len(cores)], core))
                for n, core in enumerate(cores)
            )
            nodes, folders = zip(*started, strict=True)
            answered = steps[~np.isnan(scores.surprise[:, 0])]
        processes, robots = [psutil.Process(node.pid) for node in nodes], Robots(namespaces, arrays)
        stack.callback(robots.node.destroy_node)
        robots.meet()
        before = sum(sum(process.cpu_times()[:2]) for process in processes)
        start, rate = time.monotonic(), robots.play()
        used = sum(sum(process.cpu_times()[:2]) for process in processes) - before
        share = used / (time.monotonic() - start)
        robots.collect()
        memory = sum(process.memory_full_info().pss for process in processes) / 1e6
        waits, lost = robots.waits(answered)
        print(f"{kind}, {count} robots at {rate:.1f} Hz: {share:.0%} of a core, {memory:.0f} MB")
        starting = np.sum(robots.waits(answered[answered * dt < 1])[0] > dt)
        late = f"{np.sum(waits > dt)} ({starting} of them in the first second)"
        print(f"  steps: {len(waits) + lost}, lost: {lost}, late: {late}")
        print(f"  surprise after: {milliseconds(waits)}", flush=True)
        if kind != "torch":
            report_on_ringing(robots, scores, steps)
            captures = [path for one in folders for path in one.glob("*/[0-9]*first-anomaly.npz")]
            print(f"  captures: {len(captures)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fleet", type=int, nargs="*", default=[24, 30, 50])
    parser.add_argument(
        "--split", type=int, nargs="*", default=[], help="a node on each of two cores"
    )
    parser.add_argument("--torch", type=int, nargs="*", default=[6], help="as for the Go2")
    parser.add_argument("--robot", default="go2")
    parser.add_argument("--fault", default="weak_motor")
    parser.add_argument("--seconds", type=float, default=9, help="after the fault's start")
    parser.add_argument("--seed", type=int, default=79)
    args = parser.parse_args()
    stay_local()
    rclpy.init()
    chosen = load_robot(args.robot)
    length, onset = round((ONSET_SECONDS + args.seconds) * chosen.rate), (ONSET_SECONDS,) * 2
    fault = Fault(args.fault, 1.0)
    walk = simulate(Plan(chosen, 1, length, args.seed, "paper", np.inf, fault, onset))[0]
    if walk["dones"].any():
        raise SystemExit("the robot fell; choose another seed or a milder fault")
    for name in ("fleet", "split", "torch"):
        for size in getattr(args, name):
            measure(name, size, chosen, walk)
