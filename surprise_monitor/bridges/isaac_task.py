"""Run an Isaac Lab task under a trained policy, as a `Simulator` and its `Environment`."""

from __future__ import annotations

import difflib
import importlib
import math
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from surprise_monitor.bridges.isaac_app import IsaacApp
from surprise_monitor.errors import InputError, listing
from surprise_monitor.rollouts.environment import Physics
from surprise_monitor.rollouts.loop import Rollout

UNBROKEN_SECONDS = 1e6
PLAY_ENTRY = "play_env_cfg_entry_point"  # of unitree_rl_lab's tasks


class IsaacTask:
    """One live environment. Isaac Sim cannot make a second, so each rollout resets this one."""

    def __init__(self, name: str, env: Any, policy: Path, agent: Any) -> None:
        from surprise_monitor.bridges.isaac_policy import load_policy
        from surprise_monitor.bridges.isaac_spec import IsaacSpec

        self.name, self.env = name, env.unwrapped
        spec = self.spec = IsaacSpec(self.env)
        self.rate, self.batch = 1 / spec.dt, spec.num_envs
        networks: list[Any] = [getattr(agent, part, None) for part in ("actor", "policy")]
        activation = next((n.activation for n in networks if hasattr(n, "activation")), "elu")
        sizes = len(spec.sensor_names), len(spec.joint_names), spec.num_envs
        self.policy = load_policy(policy, *sizes, activation)
        self.clip = getattr(agent, "clip_actions", None) or math.inf

    def rollout(
        self, envs: int, seed: int, layout: str, episode_seconds: float, day: int | None = None
    ) -> Rollout:
        """A task's own randomisation stands in for days."""
        self.env.cfg.episode_length_s = min(episode_seconds, UNBROKEN_SECONDS)
        return Rollout(IsaacEnvironment(self, seed), layout, seed)


class IsaacEnvironment:
    def __init__(self, task: IsaacTask, seed: int) -> None:
        self._task, spec = task, task.spec
        self.num_envs, self.dt, self.fixed = spec.num_envs, spec.dt, spec.fixed
        self.sensor_names, self.noise, self.scale = spec.sensor_names, spec.noise, spec.scale
        self.joint_names, self.weight, self.push = spec.joint_names, spec.weight, spec.push
        spec.apply(np.zeros((self.num_envs, len(self.joint_names)), np.float32), None)
        self._observations = task.env.reset(seed=seed % 2**31)[0]
        self._chosen: np.ndarray | None = None
        task.policy.reset(np.ones(self.num_envs, bool))

    def sense(self) -> np.ndarray:
        return self._task.spec.readings(self._observations, self._chosen)

    def act(self, readings: np.ndarray) -> np.ndarray:
        self._chosen = self._task.policy(readings).clip(-self._task.clip, self._task.clip)
        return self._chosen

    def step(
        self, action: np.ndarray, physics: Physics | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        task, spec = self._task, self._task.spec
        self._observations, _, *ends, _ = task.env.step(spec.tensor(spec.apply(action, physics)))
        fell, timed_out = (flags.cpu().numpy() for flags in ends)
        task.policy.reset(fell | timed_out)
        return fell | timed_out, fell.copy()


@contextmanager
def open_task(task: str, policy: Path, envs: int, seed: int) -> Iterator[IsaacTask]:
    """`task` is a registered id, or `module:id`. Isaac Sim ends the process when this closes."""
    if not policy.is_file():
        raise InputError(f"policy {policy} does not exist")
    with IsaacApp() as app:
        import gymnasium

        config, agent = task_configs(task, envs, seed)
        app.prepare_for(config)
        with closing(gymnasium.make(task.rpartition(":")[2], cfg=config)) as env:
            yield IsaacTask(task, env, policy, agent)


def task_configs(task: str, envs: int, seed: int) -> tuple[Any, Any]:
    """Return the settings of the task, for play, and those of its RSL-RL agent if it has one."""
    import gymnasium
    from isaaclab_tasks.utils import load_cfg_from_registry

    module, _, task = task.rpartition(":")
    try:
        importlib.import_module(module or "isaaclab_tasks")
    except ModuleNotFoundError as error:
        raise InputError(f"cannot import the task's module {module}: {error}") from None
    if task not in gymnasium.registry:
        near = difflib.get_close_matches(task, gymnasium.registry, 4, 0.4)
        raise InputError(f"unknown task {task!r}; the nearest are {listing(near)}")
    config = _for_play(task)
    config.scene.num_envs, config.seed = envs, seed
    _without_pushes_or_looks(config)
    entry = "rsl_rl_cfg_entry_point"
    known = entry in gymnasium.spec(task).kwargs
    return config, load_cfg_from_registry(task, entry) if known else None


def _for_play(task: str) -> Any:
    """Training's settings may begin a curriculum, in which the robot hardly moves."""
    import gymnasium
    import torch
    from isaaclab_tasks.utils import load_cfg_from_registry, parse_env_cfg

    device = "cuda:0" if torch.cuda.is_available() else "cpu"
    if PLAY_ENTRY in gymnasium.spec(task).kwargs:
        config = load_cfg_from_registry(task, PLAY_ENTRY)
        config.sim.device = device
        return config
    twin = re.sub(r"(-v\d+)?$", r"-Play\1", task, count=1)
    config = parse_env_cfg(twin if twin in gymnasium.registry else task, device=device)
    if hasattr(config, "play_mode"):
        config.play_mode()
    return config


def _without_pushes_or_looks(config: Any) -> None:
    """Training's own pushes are not nominal. Lights and markers are downloads that no one sees."""
    events = getattr(config, "events", None)
    for name, term in list(vars(events).items()) if events else ():
        if getattr(term, "mode", "") == "interval" and "push" in f"{name} {term.func}":
            setattr(events, name, None)
    if hasattr(config.scene, "sky_light"):
        config.scene.sky_light = None
    if hasattr(terrain := getattr(config.scene, "terrain", None), "visual_material"):
        terrain.visual_material = None  # type: ignore[union-attr]
    for command in vars(getattr(config, "commands", None) or config).values():
        if hasattr(command, "debug_vis"):
            command.debug_vis = False
