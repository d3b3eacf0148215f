"""The one loop that steps an environment: sense, act, apply faults, advance."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.errors import choose
from surprise_monitor.rollouts.effects import Effects
from surprise_monitor.rollouts.environment import Environment
from surprise_monitor.rollouts.faults import ActiveFault, Fault

# The terms that each layout leaves out of what a simulator knows.
LAYOUTS = {"paper": ("phase.",), "sensors": ("base_lin_vel.",)}


class Frame(NamedTuple):
    """One step of every robot. `done` and `fell` say how the episode ended after it."""

    obs: np.ndarray
    action: np.ndarray
    done: np.ndarray
    fell: np.ndarray
    disturbed: np.ndarray


class Rollout:
    """Runs an environment under its own controller. The controller sees the faulty readings."""

    def __init__(self, env: Environment, layout: str = "paper", seed: int = 0) -> None:
        hidden = choose("layout", layout, LAYOUTS)
        self.env = env
        self.rng = np.random.default_rng([seed, 2])
        self._columns = [i for i, n in enumerate(env.sensor_names) if not n.startswith(hidden)]
        self.obs_names = tuple(env.sensor_names[i] for i in self._columns)
        self.action_names = tuple(f"target.{joint}" for joint in env.joint_names)
        self._active: list[ActiveFault] = []
        self._kick = np.zeros((env.num_envs, 6))
        self._previous: np.ndarray | None = None

    def start(self, fault: Fault, robot: int = 0) -> Fault:
        """Apply a fault from the next step on. Return it as drawn."""
        drawn = fault.draw(self.env.joint_names, self.rng)
        self._active.append(ActiveFault(drawn, robot, self.env.dt))
        return drawn

    def kick(self, twist: np.ndarray, robot: int = 0) -> None:
        """Add a linear and angular velocity to the base at the next step."""
        self._kick[robot] += twist

    def step(self) -> Frame:
        readings, effects = self.env.sense(), None
        disturbed = np.any(self._kick, axis=1).reshape(-1)
        if self._active or disturbed.any():
            effects = Effects(self.env, self.rng)
            effects.physics.kick, self._kick = self._kick, effects.physics.kick
            for fault in self._active:
                fault.apply(effects)
                disturbed[fault.robot] = True
            previous = readings if self._previous is None else self._previous
            readings = effects.corrupt(readings, previous)
        self._previous = readings
        action = self.env.act(readings)
        if effects is None:
            done, fell = self.env.step(action)
        else:
            done, fell = self.env.step(effects.distort(action), effects.physics)
            self._active = [f for f in self._active if not (f.over or done[f.robot])]
        return Frame(readings[:, self._columns], action, done, fell, disturbed)
