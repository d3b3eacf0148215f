"""Five robots stand, twice from one seed. The second time, the middle three get a fault."""

import gymnasium
import numpy as np
import torch
from isaaclab.app import launch_simulation

from surprise_monitor.bridges.isaac_spec import IsaacSpec
from surprise_monitor.bridges.isaac_task import task_configs
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.rollouts.injector import Injector

TASK = "Isaac-Velocity-Flat-UnitreeGo2"
FAULTS = {
    1: Fault("payload", 3),
    2: Fault("dead_motor", 1, "FL_calf_joint"),
    3: Fault("force", 3, direction=(0, 0, 1), duration=9),
}


def heights(env, spec, wanted):
    faults = Injector(spec, np.random.default_rng(0))
    env.reset(seed=0)
    for step in range(30):
        for robot, fault in wanted.items() if step == 20 else ():
            faults.start(fault, robot)
        faults.corrupt(np.zeros((5, 48), np.float32))
        env.step(torch.from_numpy(spec.apply(*faults.distort(np.zeros((5, 12), np.float32)))))
    return env.scene["robot"].data.root_pos_w.torch[:, 2].numpy().copy()


config = task_configs(TASK, 5, 0)[0]
config.events.reset_base.params.update(pose_range={}, velocity_range={})
with launch_simulation(config):
    env = gymnasium.make(TASK, cfg=config).unwrapped
    spec = IsaacSpec(env)
    nominal, faulty = heights(env, spec, {}), heights(env, spec, FAULTS)
    env.close()
change = faulty - nominal
assert np.abs(change[[0, 4]]).max() < 0.002, change
assert change[1] < -0.004 and change[2] < -0.004 and change[3] > 0.004, change
print("all checks passed")
