"""The faults that are active in a batch of robots, whoever runs the loop."""

from __future__ import annotations

import numpy as np

from surprise_monitor.errors import InputError
from surprise_monitor.rollouts.effects import Effects
from surprise_monitor.rollouts.environment import EnvironmentSpec, Physics
from surprise_monitor.rollouts.faults import ActiveFault, Fault


class Injector:
    """In each step call `corrupt`, then `distort`, then `finish`.

    Attributes:
        effects: This step's effects, or None if there are none.
        disturbed: Which robots this step disturbs.
    """

    def __init__(self, spec: EnvironmentSpec, rng: np.random.Generator) -> None:
        self._spec, self._rng = spec, rng
        self.effects: Effects | None = None
        self.disturbed = np.zeros(spec.num_envs, bool)
        self._active: list[ActiveFault] = []
        self._kick = np.zeros((spec.num_envs, 6))
        self._previous: np.ndarray | None = None

    def check(self, fault: Fault) -> None:
        """Refuse a fault whose target, channels or physics this robot lacks."""
        spec, rng = self._spec, np.random.default_rng(0)
        effects = Effects(spec, rng)
        active = ActiveFault(fault.draw(spec.joint_names, rng), 0, spec.dt)
        for _ in range(2):  # wear starts from nothing
            active.apply(effects)
        nominal = vars(Physics(spec.num_envs, len(spec.joint_names)))
        if lacking := [n for n in spec.fixed if (vars(effects.physics)[n] != nominal[n]).any()]:
            raise InputError(
                f"{fault.kind} cannot be applied: this simulator's {lacking[0]} is fixed"
            )

    def supports(self, fault: Fault) -> bool:
        try:
            self.check(fault)
        except InputError:
            return False
        return True

    def start(self, fault: Fault, robot: int = 0) -> Fault:
        """Apply a fault from the next step on. Return it as drawn."""
        drawn = fault.draw(self._spec.joint_names, self._rng)
        self.check(drawn)
        self._active.append(ActiveFault(drawn, robot, self._spec.dt))
        return drawn

    def kick(self, twist: np.ndarray, robot: int = 0) -> None:
        """Add a linear and angular velocity to the base at the next step."""
        self._kick[robot] += twist

    def corrupt(self, readings: np.ndarray) -> np.ndarray:
        self.effects, self.disturbed = None, np.zeros(len(readings), bool)
        if self._active or np.count_nonzero(self._kick):
            self.disturbed |= self._kick.any(axis=1)
            effects = self.effects = Effects(self._spec, self._rng)
            effects.physics.kick, self._kick = self._kick, effects.physics.kick
            for fault in self._active:
                fault.apply(effects)
                self.disturbed[fault.robot] = True
            previous = readings if self._previous is None else self._previous
            readings = effects.corrupt(readings, previous)
        self._previous = readings
        return readings

    def distort(self, action: np.ndarray) -> tuple[np.ndarray, Physics | None]:
        effects = self.effects
        return (effects.distort(action), effects.physics) if effects else (action, None)

    def finish(self, done: np.ndarray) -> None:
        self._active = [fault for fault in self._active if not (fault.over or done[fault.robot])]
