"""Play a Go2 that reports at 1 kHz to the monitor node, through a motor's weakening.

The node has a model that is trained here at 1 kHz, and then the shipped 50 Hz one, for which it
thins the topics. Each triple of times is the median, the 99th percentile and the largest.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import rclpy
from playback import Robots, milliseconds, monitor_node, report_on_ringing

from surprise_monitor.detector.model import Model
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.nodes.launching.children import stay_local
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts.collect import collect
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.sim.robot import load_robot
from surprise_monitor.streams.assembler import Assembler
from surprise_monitor.streams.channel_map import chosen_map
from surprise_monitor.streams.fields import Values
from surprise_monitor.training.train import TrainingOptions, train

GO2, RATE = load_robot("go2"), 1000
ONSET_SECONDS = 11  # the black box's memory is then full


def fast_walk(robots, seconds, seed, fault=None):
    """The physics and the sensors run at 1 kHz, and the policy's targets are held in between."""
    rollout = replace(GO2, rate=RATE, timestep=1 / RATE).rollout(robots, seed, "paper", np.inf)
    env, policy, held = rollout.env, rollout.env.act, round(RATE / GO2.rate)
    env.act = lambda seen: env.last_action.astype("f4") if env.age[0] % held else policy(seen)
    frames, _ = collect(rollout, round(seconds * RATE), fault, (ONSET_SECONDS,) * 2)
    arrays = {"obs": frames.obs, "actions": frames.action, "dones": frames.done, "dt": env.dt}
    return arrays | {"obs_names": rollout.view.obs_names, "action_names": rollout.view.action_names}


class Steps:
    """The rows of a recording that a reader of its messages takes as steps, and their links."""

    def __init__(self, model, map_path, arrays):
        self.rows, self.links = [], []
        channel_map = chosen_map(map_path, None)
        assembler = Assembler(channel_map, model.dt, self, model.obs, model.action)
        for row, (obs, action) in enumerate(zip(arrays["obs"], arrays["actions"], strict=True)):
            time = (row + 1) / RATE
            assembler.feed("observation", Values(arrays["obs_names"], obs[0], time), time)
            assembler.feed("action", Values(arrays["action_names"], action[0], time), time)

    def observe(self, time, link, _):
        self.rows.append(round(time * RATE) - 1)
        self.links.append([link])

    def act(self, _):
        pass


def measure(path, map_path, arrays):
    model = Model.load(path)
    steps, namespaces = Steps(model, map_path, arrays), [f"/at{round(1 / model.dt)}"]
    rows = np.array(steps.rows)
    data = arrays["obs"][rows], arrays["actions"][rows], np.array(steps.links)
    scores = BatchScorer(model, 1).score(*data)
    with monitor_node(path, namespaces, map=map_path) as (node, _):
        robots, process = Robots(namespaces, arrays), psutil.Process(node.pid)
        robots.meet()
        process.cpu_percent()
        rate, share = robots.play(), process.cpu_percent()
        robots.collect()
    robots.node.destroy_node()
    scored = ~np.isnan(scores.surprise[:, 0])
    waits, lost = robots.waits(rows[scored])
    print(f"a model of {1 / model.dt:.0f} Hz, a robot at {rate:.0f} Hz: {share:.0f}% of a core")
    print(f"  steps: {scored.sum()}, lost: {lost}, over a step late: {np.sum(waits > model.dt)}")
    if not lost:
        live = [answer.message.data for answer in robots.heard["surprise"][0]]
        apart = np.abs(live - scores.surprise[scored, 0]).max()
        print(f"  the largest difference from `score`'s surprise: {apart:.2g}")
    print(f"  surprise after: {milliseconds(waits)}")
    report_on_ringing(robots, scores, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="where to keep the 1 kHz model between runs")
    parser.add_argument("--seconds", type=float, default=9, help="after the fault's start")
    parser.add_argument("--seed", type=int, default=80)
    args = parser.parse_args()
    stay_local()
    rclpy.init()
    walk = fast_walk(1, ONSET_SECONDS + args.seconds, args.seed, Fault("weak_motor", 2.0))
    if walk["dones"].any():
        raise SystemExit("the robot fell; choose another seed")
    with tempfile.TemporaryDirectory() as folder:
        fast, thinning = args.model or Path(folder, "fast.npz"), Path(folder, "thin.yaml")
        if not fast.exists():
            train([from_arrays(fast_walk(6, 15, seed=1))], TrainingOptions(epochs=10)).save(fast)
        thinning.write_text(f"rate: {GO2.rate}\nthin: true\n")
        measure(fast, "", walk)
        measure(GO2.monitor, str(thinning), walk)
