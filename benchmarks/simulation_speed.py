"""Time collection beside bare MuJoCo stepping, and the video beside a redrawn figure."""

import argparse
import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg

from surprise_monitor.detector.model import Model
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.experiments.video import composing, panel
from surprise_monitor.experiments.video.filming import film
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.sim.robot import load_robot


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def collection(robot, steps):
    """The bare loop replays the same controls from the same start, to meet the same contacts."""
    plan = Plan(robot, 64, steps, 9).shards()[0]
    targets = simulate(plan)[0]["actions"].astype(float) * robot.action_scale

    def bare():
        env = robot.rollout(plan.envs, plan.seed, "paper", 20).env
        start = time.perf_counter()
        for body, controls in zip(env.bodies, np.swapaxes(env.pose + targets, 0, 1), strict=True):
            for control in controls:
                body.ctrl[:] = control
                mujoco.mj_step(body.model, body.data, robot.substeps)
        elapsed = time.perf_counter() - start
        assert np.median([body.qpos[2] for body in env.bodies]) > 0.6 * robot.height
        return elapsed

    theirs, ours = np.min([(bare(), seconds(simulate, plan)) for _ in range(3)], axis=0)
    rate = plan.envs * steps
    print(
        f"{robot.name}: collects {rate / ours:,.0f} steps/s, {theirs / ours:.0%} of bare stepping"
    )


class RedrawnPanel:
    def __init__(self, clip):
        self.clip, self.figure = clip, panel.draw_figure(clip)
        self.canvas = FigureCanvasAgg(self.figure)
        self.markers = [axes.axvline(0) for axes in self.figure.axes]

    def draw(self, time, step, out):
        for marker in self.markers:
            marker.set_xdata([time, time])
        self.figure.suptitle(f"{time:.2f} s  surprise {self.clip.surprise[step]:.1f}")
        self.canvas.draw()
        out[:] = np.asarray(self.canvas.buffer_rgba())[..., :3]


def drawing(robot, folder):
    clip = film(Model.load(robot.monitor), Plan(robot, 1, 250, 9, fault=Fault("push")))
    out, results = np.empty((panel.HEIGHT, panel.WIDTH, 3), np.uint8), []

    def graph(kind):
        one = kind(clip)
        for step, moment in enumerate(clip.times):
            one.draw(moment, step, out)

    for kind in (panel.Panel, RedrawnPanel):
        composing.Panel = kind
        whole = seconds(composing.write_video, clip, folder / "a.mp4", 50)
        filmed = seconds(composing.write_video, clip, folder / "b.mp4", 50, folder / "a.mp4")
        results.append(np.array([seconds(graph, kind), whole, filmed]) * 1000 / len(clip.times))
    parts = ("the graph", "a whole video, rendered", "a whole video, from footage")
    for part, ours, theirs in zip(parts, *results, strict=True):
        print(f"{part}: {ours:.1f} ms a frame, redrawn {theirs:.1f} ({theirs / ours:.1f}x)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=999)
    args = parser.parse_args()
    for name in ("go2", "g1", "h1"):
        collection(load_robot(name), args.steps)
    with tempfile.TemporaryDirectory() as scratch:
        drawing(load_robot("go2"), Path(scratch))
