"""Run one of our programs against a stand-in for Isaac Lab 2.x: `stand_in.py VERSION MODULE ...`.

It has no physics engine. It copies only how the wheels of 2.2.0, 2.3.0 and 2.3.2 behave where we
meet them: what can be imported when, the calls' signatures, and how Isaac Sim ends the process.
"""

import atexit
import os
import runpy
import signal
import sys
from types import ModuleType, SimpleNamespace

import gymnasium
import torch

VERSION = tuple(map(int, sys.argv.pop(1).split(".")))
JOINTS, DT = ["hip", "knee"], 0.02


def module(name, **members):
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(members)
    return sys.modules[name]


class AppLauncher:
    def __init__(self, launcher_args=None, **options):
        assert options["headless"]
        self.app = SimpleNamespace(close=lambda: os._exit(0))
        atexit.register(self.app.close)
        for number in (signal.SIGTERM, signal.SIGABRT, signal.SIGSEGV):
            signal.signal(number, lambda *_: self.app.close())
        load_extensions()


class SceneEntityCfg:
    def __init__(self, name, joint_names=None):
        self.name, self.joint_names, self.joint_ids = name, joint_names, slice(None)

    def resolve(self, scene):
        self.joint_ids = [scene[self.name].joint_names.index(name) for name in self.joint_names]


def gains_function(
    env,
    env_ids,
    asset_cfg,
    stiffness_distribution_params=None,
    damping_distribution_params=None,
    operation="abs",
    distribution="uniform",
):
    assert operation == "scale"
    gains = env.scene[asset_cfg.name].gains
    gains[env_ids[:, None], asset_cfg.joint_ids] = stiffness_distribution_params[0]


class GainsClass:
    def __init__(self, cfg, env):
        assert cfg.params["asset_cfg"].name in env.scene and cfg.params["operation"] == "scale"

    def __call__(self, *arguments):
        gains_function(*arguments)


def push_by_setting_velocity(env, env_ids, velocity_range, asset_cfg):
    env.scene[asset_cfg.name].velocity[env_ids] += torch.tensor(
        [velocity_range[a][0] for a in "xyz"]
    )


class Robot:
    """A damped mass that seeks its commanded speed, with joints that seek their targets."""

    joint_names, is_fixed_base = JOINTS, False

    def __init__(self, count):
        self.velocity, self.force = torch.zeros(2, count, 3)
        self.position, self.gains = torch.zeros(count, 2), torch.ones(count, 2)
        self.masses = torch.full((count, 3), 5.0)
        self.data = SimpleNamespace(root_quat_w=torch.eye(4)[[0] * count])
        self.root_physx_view = SimpleNamespace(
            get_masses=lambda: self.masses, set_masses=self._set_masses
        )
        if VERSION >= (2, 3, 2):
            self.permanent_wrench_composer = SimpleNamespace(set_forces_and_torques=self._set_force)
        else:
            self.set_external_force_and_torque = self._set_force

    def _set_masses(self, data, indices):
        self.masses[indices] = data[indices]

    def _set_force(self, forces, torques, positions=None, body_ids=None, env_ids=None):
        assert forces.shape == torques.shape == (len(self.force), len(body_ids), 3)
        self.force = forces[:, 0]

    def advance(self, command, target):
        self.velocity += (
            DT * (75 * (command - self.velocity) + self.force) / self.masses.sum(1, True)
        )
        self.position += 0.2 * (self.gains * target - self.position)


class Scene(dict):
    articulations = property(lambda self: self)


def base_lin_vel(env):
    return env.scene["robot"].velocity


def generated_commands(env, command_name):
    return torch.tensor([env.cfg.commands.base_velocity.speed, 0, 0]).expand(env.num_envs, 3)


def joint_pos_rel(env):
    return env.scene["robot"].position


TERMS = {
    "base_lin_vel": (base_lin_vel, {}),
    "velocity_commands": (generated_commands, {"command_name": "base_velocity"}),
    "joint_pos_rel": (joint_pos_rel, {}),
}


class Environment(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1)
    step_dt, device = DT, "cpu"

    def __init__(self, cfg, **registered):
        assert cfg.sim.device == "cpu" and cfg.events.push_robot is None
        self.cfg, self.num_envs = cfg, cfg.scene.num_envs
        self.scene = Scene(robot=Robot(self.num_envs))
        term = SimpleNamespace(_joint_names=JOINTS, action_dim=2)
        self.action_manager = SimpleNamespace(active_terms=["joint_pos"], get_term=lambda _: term)
        configs = [
            SimpleNamespace(func=function, params=params, history_length=0, scale=None)
            for function, params in TERMS.values()
        ]
        self.observation_manager = SimpleNamespace(
            active_terms={"policy": list(TERMS)},
            group_obs_term_dim={"policy": [(3,), (3,), (2,)]},
            _group_obs_term_cfgs={"policy": configs},
        )

    def _observe(self):
        return {"policy": torch.cat([f(self, **params) for f, params in TERMS.values()], dim=1)}

    def reset(self, seed=None, options=None):
        return self._observe(), {}

    def step(self, action):
        self.cfg.trouble()
        self.scene["robot"].advance(generated_commands(self, "base_velocity"), action)
        no = torch.zeros(self.num_envs, dtype=torch.bool)
        return self._observe(), no.float(), no, no, {}


def settings(speed, trouble=lambda: None):
    push = SimpleNamespace(mode="interval", func=push_by_setting_velocity)
    return lambda: SimpleNamespace(
        sim=SimpleNamespace(device="cuda:0"),
        scene=SimpleNamespace(num_envs=4096),
        events=SimpleNamespace(push_robot=push),
        commands=SimpleNamespace(base_velocity=SimpleNamespace(speed=speed)),
        trouble=trouble,
    )


def load_cfg_from_registry(task_name, entry_point_key):
    return gymnasium.spec(task_name).kwargs[entry_point_key]()


def parse_env_cfg(task_name, device="cuda:0", num_envs=None, use_fabric=None):
    config = load_cfg_from_registry(task_name, "env_cfg_entry_point")
    config.sim.device = device
    return config


def register(name, training, **entries):
    kwargs = {"env_cfg_entry_point": training, **entries}
    gymnasium.register(name, Environment, disable_env_checker=True, kwargs=kwargs)


def load_extensions():
    """Nothing but the launcher can be imported until Isaac Sim runs."""
    mdp = SimpleNamespace(
        randomize_actuator_gains=GainsClass if VERSION >= (2, 3) else gains_function,
        push_by_setting_velocity=push_by_setting_velocity,
    )
    module("isaaclab.envs", mdp=mdp)
    module("isaaclab.managers", SceneEntityCfg=SceneEntityCfg, EventTermCfg=SimpleNamespace)
    module("isaaclab.utils.math", quat_inv=lambda turn: turn, quat_apply=lambda _, vector: vector)
    module("isaaclab_tasks")
    module(
        "isaaclab_tasks.utils",
        load_cfg_from_registry=load_cfg_from_registry,
        parse_env_cfg=parse_env_cfg,
    )
    register("Isaac-Walk-v0", settings(0.1))
    register("Isaac-Walk-Play-v0", settings(0.7))
    register("Unitree-Walk", settings(0.1), play_env_cfg_entry_point=settings(1.0))
    register("Raises", settings(0.1, lambda: 1 / 0))
    register("Killed", settings(0.1, lambda: signal.raise_signal(signal.SIGTERM)))


module("isaaclab")
module("isaaclab.app")
sys.modules["isaaclab.app.AppLauncher"] = AppLauncher
runpy.run_module(sys.argv.pop(1), run_name="__main__")
