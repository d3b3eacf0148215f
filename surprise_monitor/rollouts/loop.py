"""The one loop that steps an environment: sense, act, apply faults, advance."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from surprise_monitor.errors import choose
from surprise_monitor.rollouts.effects import Effects
from surprise_monitor.rollouts.environment import Environment, EnvironmentSpec
from surprise_monitor.rollouts.injector import Injector

# The terms that each layout leaves out of what a simulator knows.
HIDDEN_TERMS = {"paper": ("phase.",), "sensors": ("base_lin_vel.",)}
LAYOUTS = (*HIDDEN_TERMS, "unitree")


class Frame(NamedTuple):
    """One step of every robot. `done` and `fell` say how the episode ended after it."""

    obs: np.ndarray
    action: np.ndarray
    done: np.ndarray
    fell: np.ndarray
    disturbed: np.ndarray


class View(Protocol):
    """What is recorded of each step."""

    obs_names: tuple[str, ...]
    action_names: tuple[str, ...]

    def __call__(
        self, readings: np.ndarray, action: np.ndarray, effects: Effects | None
    ) -> tuple[np.ndarray, np.ndarray]: ...


class ControllerView:
    """A view of the controller's own readings and actions."""

    def __init__(self, env: EnvironmentSpec, layout: str) -> None:
        hidden = choose("layout", layout, HIDDEN_TERMS)
        self._columns = np.flatnonzero([not n.startswith(hidden) for n in env.sensor_names])
        self.obs_names = tuple(env.sensor_names[i] for i in self._columns)
        self.action_names = tuple(f"target.{joint}" for joint in env.joint_names)

    def __call__(
        self, readings: np.ndarray, action: np.ndarray, effects: Effects | None
    ) -> tuple[np.ndarray, np.ndarray]:
        return readings.take(self._columns, 1), action


class Rollout:
    """Runs an environment under its own controller. The controller sees the faulty readings."""

    def __init__(self, env: Environment, layout: str | View = "paper", seed: int = 0) -> None:
        self.env, self.rng = env, np.random.default_rng([seed, 2])
        self.view: View = ControllerView(env, layout) if isinstance(layout, str) else layout
        self.faults = Injector(env, self.rng)

    def step(self) -> Frame:
        faults = self.faults
        readings = faults.corrupt(self.env.sense())
        action = self.env.act(readings)
        recorded = self.view(readings, action, faults.effects)
        done, fell = self.env.step(*faults.distort(action))
        faults.finish(done)
        return Frame(*recorded, done, fell, faults.disturbed)


class EnvironmentMaker(Protocol):
    """A robot or a task that can be rolled out.

    Attributes:
        batch: The one number of robots that it can run, or None for any.
    """

    @property
    def name(self) -> str: ...

    @property
    def rate(self) -> float: ...

    @property
    def batch(self) -> int | None: ...

    def rollout(
        self, envs: int, seed: int, layout: str, episode_seconds: float, day: int | None = ...
    ) -> Rollout:
        """Every robot powers up on `day`, or with None each on a day of its own."""
