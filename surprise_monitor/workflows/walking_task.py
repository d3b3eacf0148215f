"""The velocity-tracking task that a walking policy is trained on, as an rsl-rl environment."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict

from surprise_monitor.errors import InputError
from surprise_monitor.rollouts.environment import Physics
from surprise_monitor.sim.environment import MujocoEnvironment
from surprise_monitor.sim.robot import Robot

REWARD_WEIGHTS = {
    "track_velocity": 2.0,
    "progress": 1.0,
    "track_turn": 1.0,
    "gait": 0.6,
    "short_steps": -1.5,
    "bounce": -1.5,
    "wobble": -0.05,
    "tilt": -4.0,
    "crouch": -20.0,
    "effort": -1.5e-4,
    "action_rate": -0.015,
    "slip": -0.1,
    "drag": -0.6,
    "posture": -0.1,
    "fidget": -0.3,
}
SWING_SECONDS = 0.2
SWING_HEIGHT = 0.06
KICKS_PER_SECOND = 0.2
PENALTY_RAMP_STEPS = 12_000  # full penalties from the start teach a robot to stand still


class WalkingTask(VecEnv):
    """Rewards, random kicks and varied bodies on top of a `MujocoEnvironment`."""

    def __init__(self, robot: Robot, num_envs: int, seed: int) -> None:
        if len(robot.feet) not in (2, 4):
            raise InputError(f"training {robot.name} needs `feet`: the names of 2 or 4 foot geoms")
        self.sim = MujocoEnvironment(robot, num_envs, seed)
        self.num_envs, self.num_actions = num_envs, len(robot.joints)
        self.max_episode_length, self.device = round(self.sim.episode_steps), "cpu"
        self.cfg: dict[str, Any] = {}
        self.episode_length_buf = torch.from_numpy(self.sim.age)
        self.steps_taken = 0
        self._rng = np.random.default_rng([seed, 1])
        self.sim.age[:] = self._rng.integers(self.max_episode_length, size=num_envs)

        model = self.sim.bodies[0].model
        self._foot_ids = [model.geom(name).id for name in robot.feet]
        self._sole = model.geom_size[self._foot_ids, 0]
        self._geom_positions = [body.data.geom_xpos for body in self.sim.bodies]
        self._torques = [body.data.actuator_force for body in self.sim.bodies]
        # Diagonal feet move together on four legs; two legs alternate.
        self._side = np.array([1, -1, -1, 1][: len(robot.feet)])
        self._feet = np.zeros((num_envs, len(robot.feet), 3))
        self._air, self._stance = np.zeros((2, num_envs, len(robot.feet)))

        self._physics = Physics(num_envs, self.num_actions)
        self._physics.payload[:] = self._rng.uniform(-0.05, 0.15, num_envs)
        self._physics.friction[:] = self._rng.uniform(0.3, 1.2, num_envs)
        self._physics.gain[:] = self._rng.uniform(0.85, 1.1, self._physics.gain.shape)

    def get_observations(self) -> TensorDict:
        sim = self.sim
        seen = sim.policy_inputs(sim.sense())
        hidden = [sim.truth()["base_lin_vel"], sim.qpos[:, 2:3], self._air, self._stance.clip(0, 1)]
        groups = {"policy": seen, "hidden": np.concatenate(hidden, axis=1).astype(np.float32)}
        return TensorDict({k: torch.from_numpy(v) for k, v in groups.items()}, [self.num_envs])

    def step(
        self, actions: torch.Tensor
    ) -> tuple[TensorDict, torch.Tensor, torch.Tensor, dict[str, Any]]:
        sim, action = self.sim, actions.numpy().clip(-8, 8)
        change = action - sim.last_action
        sim.last_action[:] = action
        kicked = self._rng.random((self.num_envs, 1)) < KICKS_PER_SECOND * sim.dt
        self._physics.kick[:, :2] = kicked * self._rng.uniform(-0.8, 0.8, (self.num_envs, 2))
        fell = sim.advance(action, self._physics)
        terms = self._reward_terms(change)
        self.steps_taken += 1
        strictness = min(1, 0.1 + self.steps_taken / PENALTY_RAMP_STEPS)
        reward = sum(
            weight * terms[name] * (strictness if weight < 0 else 1)
            for name, weight in REWARD_WEIGHTS.items()
        )
        # A reward that is never negative keeps falling from being a way out.
        reward = np.maximum(reward, 0) * sim.dt
        timed_out = (sim.age >= sim.episode_steps) & ~fell
        done = fell | timed_out
        sim.restart(done)
        self._air[done] = self._stance[done] = 0
        log = {f"/reward/{name}": float(term.mean()) for name, term in terms.items()}
        extras = {"time_outs": torch.from_numpy(timed_out), "log": log}
        rewards = torch.from_numpy(reward.astype(np.float32))
        return self.get_observations(), rewards, torch.from_numpy(done), extras

    def _reward_terms(self, action_change: np.ndarray) -> dict[str, np.ndarray]:
        sim, truth = self.sim, self.sim.truth()
        linear, angular = truth["base_lin_vel"], truth["base_ang_vel"]
        miss = np.square(sim.command[:, :2] - linear[:, :2]).sum(axis=1)
        turn_miss = np.square(sim.command[:, 2] - angular[:, 2])
        moving = np.abs(sim.command).max(axis=1) > 0.05
        offset = np.square(truth["joint_pos"]).sum(axis=1)

        feet = np.stack(self._geom_positions)[:, self._foot_ids]
        speed = np.linalg.norm((feet - self._feet)[..., :2], axis=2) / sim.dt
        speed[sim.age <= 1] = 0
        clearance = feet[..., 2] - self._sole
        contact = clearance < 0.002
        landed = contact & (self._air > 0)
        swing = (np.minimum(self._air, 1.5 * SWING_SECONDS) - SWING_SECONDS) * landed
        self._air, self._stance = (self._air + sim.dt) * ~contact, (self._stance + sim.dt) * contact
        self._feet = feet
        in_step = np.abs(contact @ self._side) / (len(self._side) / 2)
        taking_turns = np.maximum(self._air, self._stance).max(axis=1) < 2 * SWING_SECONDS
        return {
            "track_velocity": (np.exp(-miss / 0.25) + np.exp(-miss / 0.04) / 2) / 1.5,
            "progress": 1 - np.sqrt(miss),
            "track_turn": np.exp(-turn_miss / 0.25),
            "gait": np.where(moving, in_step * taking_turns, contact.mean(axis=1) ** 2),
            "short_steps": -swing.sum(axis=1) * moving,
            "bounce": np.square(linear[:, 2]),
            "wobble": np.square(angular[:, :2]).sum(axis=1),
            "tilt": np.square(truth["projected_gravity"][:, :2]).sum(axis=1),
            "crouch": np.square(sim.qpos[:, 2] - 0.9 * sim.robot.height),
            "effort": np.square(np.stack(self._torques)).sum(axis=1),
            "action_rate": np.square(action_change).sum(axis=1),
            "slip": (speed * contact).sum(axis=1),
            "drag": (speed * np.square((1 - clearance / SWING_HEIGHT).clip(0, 1))).mean(axis=1),
            "posture": offset,
            "fidget": offset * ~moving,
        }
