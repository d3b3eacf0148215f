"""Time what the wrapper adds to a step of 64 Isaac Lab environments. Use Isaac Lab's Python."""

import time

import gymnasium
import numpy as np
import torch
from isaaclab.app import launch_simulation

from surprise_monitor.bridges.isaac_task import task_configs
from surprise_monitor.nodes.isaac_wrapper import RosPublisher
from surprise_monitor.nodes.launching.children import stay_local

TASK, ENVS, STEPS = "Isaac-Velocity-Flat-UnitreeGo2", 64, 300


class Timed(gymnasium.Wrapper):
    """Timing inside and outside the wrapper in the same step leaves out the physics' own spread."""

    def step(self, action):
        start = time.perf_counter()
        result = self.env.step(action)
        self.seconds = time.perf_counter() - start
        return result


if __name__ == "__main__":
    stay_local()
    config = task_configs(TASK, ENVS, 0)[0]
    with launch_simulation(config):
        inner = Timed(gymnasium.make(TASK, cfg=config))
        outer, times = Timed(RosPublisher(inner)), []
        outer.reset()
        for action in 0.1 * torch.randn(STEPS, ENVS, 12):
            outer.step(action)
            times.append((inner.seconds, outer.seconds - inner.seconds))
        outer.close()
    bare, added = 1000 * np.mean(times[20:], axis=0)
    print(f"a step takes {bare:.1f} ms, and the wrapper adds {added:.2f} ms ({added / bare:.1%})")
