"""The velocity-tracking task that a walking policy is trained on, as an rsl-rl environment."""

from __future__ import annotations

import re
from typing import Any

import mujoco
import numpy as np
import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict

from surprise_monitor.experiments.walking import marching
from surprise_monitor.rollouts.environment import Physics
from surprise_monitor.sim.environment import MujocoEnvironment
from surprise_monitor.sim.frames import to_base_frame
from surprise_monitor.sim.robot import Robot
from surprise_monitor.sim.scene import leg_joints

# Each term's weight. The shipped policies were trained with all of the values in this file.
QUADRUPED_REWARDS = {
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
BIPED_REWARDS = {
    "track_velocity": 2.0,
    "progress": 1.0,
    "track_turn": 1.0,
    "on_beat": 2.0,
    "lift": 1.0,
    "bounce": -1.0,
    "wobble": -0.1,
    "tilt": -8.0,
    "crouch": -15.0,
    "effort": -5e-6,
    "action_rate": -0.015,
    "slip": -0.3,
    "splay": -2.0,
    "crossing": -4.0,
    "posture": -0.1,
    "arms": -0.5,
}
SWING_SECONDS = 0.2  # a trot's
LONGEST_PAID_SWING = 1.5 * SWING_SECONDS  # a foot held up earns no more
SWING_HEIGHT = 0.06  # metres; clear of `uneven_ground`
TOUCHING = 0.002  # metres of clearance
STILL_COMMAND = 0.05  # m/s or rad/s; less asks the robot to stand
# Squared misses of speed. The wide one guides a beginner, and the narrow one pays for precision.
WIDE_MISS, NARROW_MISS = 0.25, 0.04
BIPED_HEIGHT, QUADRUPED_HEIGHT = 0.98, 0.9  # of the starting height; the legs give under load
NARROWEST_STANCE = 0.2  # of the height, so that the feet do not collide
LARGEST_ACTION = 8  # keeps early exploration from flinging the robot
# Training is rougher than the faults, so that the robot walks on through them.
KICKS_PER_SECOND, KICK_BEYOND_PUSH = 0.2, 0.3
PAYLOADS, FRICTIONS, GAINS = (-0.05, 0.15), (0.3, 1.2), (0.85, 1.1)
FIRST_STRICTNESS = 0.1  # the share of each penalty at the start
PENALTY_RAMP_STEPS = 12_000  # full penalties from the start teach a robot to stand still


class WalkingTask(VecEnv):
    """Rewards, random kicks and varied bodies on top of a `MujocoEnvironment`."""

    def __init__(self, robot: Robot, num_envs: int, seed: int) -> None:
        self.sim = MujocoEnvironment(robot, num_envs, seed)
        legs = leg_joints(robot)
        self._legs = np.isin(list(robot.joints), legs)
        self._sideways = np.array([bool(re.search("roll|yaw", name)) for name in robot.joints])
        self.biped, self._swing_actions = len(robot.feet) == 2, marching.swing_actions(robot)
        # The critic sees only the legs, so it carries over from a robot with its arms locked.
        inputs = [robot.sensor_names[column] for column in robot.policy_columns()[0]]
        arms = set(robot.joints) - set(legs)
        self.leg_inputs = np.array([name.partition(".")[2] not in arms for name in inputs])
        self._weights = BIPED_REWARDS if self.biped else QUADRUPED_REWARDS
        self._kick = robot.push + KICK_BEYOND_PUSH
        self.num_envs, self.num_actions = num_envs, len(robot.joints)
        self.max_episode_length, self.device = round(self.sim.episode_steps), "cpu"
        self.cfg: dict[str, Any] = {}
        self.episode_length_buf = torch.from_numpy(self.sim.age)
        self.steps_taken = 0
        self._rng = np.random.default_rng([seed, 1])
        self.sim.age[:] = self._rng.integers(self.max_episode_length, size=num_envs)

        model = self.sim.bodies[0].model
        self._foot_ids = [model.geom(name).id for name in robot.feet]
        self._foot_sizes = model.geom_size[self._foot_ids]
        self._geom_axes = [body.data.geom_xmat for body in self.sim.bodies]
        self._ball_feet = model.geom_type[self._foot_ids] == mujoco.mjtGeom.mjGEOM_SPHERE
        self._geom_positions = [body.data.geom_xpos for body in self.sim.bodies]
        self._torques = [body.data.actuator_force for body in self.sim.bodies]
        # Diagonal feet move together on four legs; two legs alternate.
        self._side = np.array([1, -1, -1, 1][: len(robot.feet)])
        self._feet = np.zeros((num_envs, len(robot.feet), 3))
        self._air, self._stance = np.zeros((2, num_envs, len(robot.feet)))

        self._physics = Physics(num_envs, self.num_actions)
        self._physics.payload[:] = self._rng.uniform(*PAYLOADS, num_envs)
        self._physics.friction[:] = self._rng.uniform(*FRICTIONS, num_envs)
        self._physics.gain[:] = self._rng.uniform(*GAINS, self._physics.gain.shape)

    def get_observations(self) -> TensorDict:
        sim = self.sim
        seen = sim.policy_inputs(sim.sense())
        hidden = [sim.truth()["base_lin_vel"], sim.qpos[:, 2:3], self._air, self._stance.clip(0, 1)]
        critic = np.concatenate([seen[:, self.leg_inputs], *hidden], axis=1, dtype=np.float32)
        groups = {"policy": seen, "critic": critic}
        return TensorDict({k: torch.from_numpy(v) for k, v in groups.items()}, [self.num_envs])

    def step(
        self, actions: torch.Tensor
    ) -> tuple[TensorDict, torch.Tensor, torch.Tensor, dict[str, Any]]:
        sim, action = self.sim, actions.numpy().clip(-LARGEST_ACTION, LARGEST_ACTION)
        if self.biped:
            action = action + self._swing() @ self._swing_actions
        change = action - sim.last_action
        sim.last_action[:] = action
        kicked = self._rng.random((self.num_envs, 1)) < KICKS_PER_SECOND * sim.dt
        self._physics.kick[:, :2] = (
            kicked * self._rng.uniform(-1, 1, (self.num_envs, 2)) * self._kick
        )
        fell = sim.advance(action, self._physics)
        terms = self._reward_terms(change)
        self.steps_taken += 1
        strictness = min(1, FIRST_STRICTNESS + self.steps_taken / PENALTY_RAMP_STEPS)
        reward = sum(
            weight * terms[name] * (strictness if weight < 0 else 1)
            for name, weight in self._weights.items()
        )
        # A reward that is never negative keeps falling from being a way out.
        reward = np.maximum(reward, 0) * sim.dt
        timed_out = (sim.age >= sim.episode_steps) & ~fell
        done = fell | timed_out
        sim.restart(done)
        self._air[done] = self._stance[done] = 0
        log = {f"/reward/{name}": float(terms[name].mean()) for name in self._weights}
        extras = {"time_outs": torch.from_numpy(timed_out), "log": log}
        rewards = torch.from_numpy(reward.astype(np.float32))
        return self.get_observations(), rewards, torch.from_numpy(done), extras

    def _reward_terms(self, action_change: np.ndarray) -> dict[str, np.ndarray]:
        sim, truth = self.sim, self.sim.truth()
        linear, angular = truth["base_lin_vel"], truth["base_ang_vel"]
        miss = np.square(sim.command[:, :2] - linear[:, :2]).sum(axis=1)
        turn_miss = np.square(sim.command[:, 2] - angular[:, 2])
        moving = np.abs(sim.command).max(axis=1) > STILL_COMMAND
        height = (BIPED_HEIGHT if self.biped else QUADRUPED_HEIGHT) * sim.robot.height

        feet = np.stack(self._geom_positions)[:, self._foot_ids]
        speed = np.linalg.norm((feet - self._feet)[..., :2], axis=2) / sim.dt
        speed[sim.age <= 1] = 0
        upward = np.abs(np.stack(self._geom_axes)[:, self._foot_ids, 6:])
        box_depth = (upward * self._foot_sizes).sum(axis=2)
        clearance = feet[..., 2] - np.where(self._ball_feet, self._foot_sizes[:, 0], box_depth)
        contact = clearance < TOUCHING
        landed = contact & (self._air > 0)
        swing = (np.minimum(self._air, LONGEST_PAID_SWING) - SWING_SECONDS) * landed
        self._air, self._stance = (self._air + sim.dt) * ~contact, (self._stance + sim.dt) * contact
        self._feet = feet
        in_step = np.abs(contact @ self._side) / (len(self._side) / 2)
        taking_turns = np.maximum(self._air, self._stance).max(axis=1) < 2 * SWING_SECONDS
        squares = np.square(truth["joint_pos"])
        clocked = self._clock_terms(clearance, contact) if self.biped else {}
        return clocked | {
            "splay": squares[:, self._legs & self._sideways].sum(axis=1),
            "arms": squares[:, ~self._legs].sum(axis=1),
            "track_velocity": (2 * np.exp(-miss / WIDE_MISS) + np.exp(-miss / NARROW_MISS)) / 3,
            "progress": 1 - np.sqrt(miss),
            "track_turn": np.exp(-turn_miss / WIDE_MISS),
            "gait": np.where(moving, in_step * taking_turns, contact.mean(axis=1) ** 2),
            "short_steps": -swing.sum(axis=1) * moving,
            "bounce": np.square(linear[:, 2]),
            "wobble": np.square(angular[:, :2]).sum(axis=1),
            "tilt": np.square(truth["projected_gravity"][:, :2]).sum(axis=1),
            "crouch": np.square(sim.qpos[:, 2] - height),
            "effort": np.square(np.stack(self._torques)).sum(axis=1),
            "action_rate": np.square(action_change).sum(axis=1),
            "slip": (speed * contact).sum(axis=1),
            "drag": (speed * np.square((1 - clearance / SWING_HEIGHT).clip(0, 1))).mean(axis=1),
            "posture": squares.sum(axis=1),
            "fidget": squares.sum(axis=1) * ~moving,
        }

    def _swing(self) -> np.ndarray:
        return marching.swing(self.sim.truth()["phase"][:, 0])

    def _clock_terms(self, clearance: np.ndarray, contact: np.ndarray) -> dict[str, np.ndarray]:
        sim, swing = self.sim, self._swing()
        missed = np.abs(clearance - SWING_HEIGHT * swing).sum(axis=1)
        apart = to_base_frame(sim.qpos[:, 3:7], self._feet[:, 0] - self._feet[:, 1])[:, 1]
        return {
            "on_beat": (contact == (swing == 0)).all(axis=1),
            "lift": np.exp(-2 * missed / SWING_HEIGHT),
            "crossing": (NARROWEST_STANCE * sim.robot.height - apart).clip(0),
        }
