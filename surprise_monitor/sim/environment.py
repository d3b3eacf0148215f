"""A batch of MuJoCo robots that walk under random velocity commands."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from surprise_monitor.rollouts.environment import AS_DESCRIBED, Physics
from surprise_monitor.rollouts.policy import Policy, read_policy
from surprise_monitor.sim.body import Body
from surprise_monitor.sim.days import Day
from surprise_monitor.sim.frames import rotations
from surprise_monitor.sim.robot_description import RobotDescription
from surprise_monitor.sim.scene import build_scene

FLOOR_FRICTION = (0.7, 1.1)  # rubber on dry floors
COMMAND_SECONDS = (2.0, 8.0)  # several commands in each episode
STANDING_SHARE = 0.1  # of the commands, so that standing is part of healthy data
FALLEN_TILT = 1.2  # rad; past the 1 rad at which Unitree's controller gives up
FALLEN_HEIGHT = 0.45  # share of the standing height
WARM_EVERY = 100  # steps; the warm-up takes minutes


class MujocoEnvironment:
    """An `Environment` of one robot type. An episode ends at a fall or after `episode_seconds`.

    Attributes:
        days: Each robot's power-up, or none for the robot exactly as described.
        bias: What each robot's day adds to its readings.
    """

    fixed: tuple[str, ...] = ()
    floor_friction = FLOOR_FRICTION
    start_spread = 0.05  # rad, on each joint

    def __init__(
        self,
        robot: RobotDescription,
        num_envs: int,
        seed: int = 0,
        episode_seconds: float = 20.0,
        day: int | None = AS_DESCRIBED,
    ) -> None:
        self.robot, self.num_envs, self.dt = robot, num_envs, 1 / robot.rate
        self.sensor_names, self.push = robot.sensor_names, robot.push
        self.joint_names = tuple(robot.joints)
        self.noise = np.array([robot.noise.get(n.split(".")[0], 0.0) for n in self.sensor_names])
        self.scale = np.ones(len(self.sensor_names), np.float32)
        self.episode_steps = episode_seconds * robot.rate
        self._rng = np.random.default_rng(seed)
        self._columns, self._scales = robot.policy_columns()

        model = build_scene(robot)
        self.weight = float(model.body_subtreemass[model.jnt_bodyid[0]] * -model.opt.gravity[2])
        seeds = [[seed, n, 5] if day is None else [day] for n in range(num_envs)]
        self.days = [
            Day.draw(np.random.default_rng(one), model.actuator_gainprm[:, 0], self.sensor_names)
            for one in (seeds if day != AS_DESCRIBED else [])
        ]
        models = [today.model(model) for today in self.days] or [model] * num_envs
        self.bodies = [Body(one) for one in models]
        self.bias = np.zeros((num_envs, len(self.sensor_names)))
        self._lateness, self._steps = np.full(num_envs, robot.delay, float), 0
        for n, today in enumerate(self.days):
            self.bias[n], self._lateness[n] = today.bias, robot.delay + today.lateness
        driven = model.actuator_trnid[:, 0]
        self.joint_qpos, self.joint_qvel = model.jnt_qposadr[driven], model.jnt_dofadr[driven]
        self.pose = np.array([joint.pose for joint in robot.joints.values()])
        self._start = model.qpos0.copy()
        self._start[:3] = 0, 0, robot.height
        self._start[self.joint_qpos] = self.pose

        self._state = np.zeros((num_envs, model.nq + model.nv))
        self._state_views = [view for body in self.bodies for view in (body.qpos, body.qvel)]
        self.qpos, self.qvel = np.hsplit(self._state, [model.nq])
        self.command = np.zeros((num_envs, 3))
        self.last_action = np.zeros((num_envs, len(driven)))
        self.age = np.zeros(num_envs, int)
        self._target = np.zeros_like(self.last_action)
        self._next_command = np.zeros(num_envs)
        self._command_range = robot.command_range
        self._friction = np.zeros(num_envs)
        self._terms = tuple(robot.terms)
        self._nominal = self._applied = Physics(num_envs, len(driven))
        self.restart(np.ones(num_envs, bool))

    @cached_property
    def _policy(self) -> Policy:
        """Loaded on first use, because policy training runs before the file exists."""
        path, sizes = self.robot.policy, (len(self._columns), len(self.pose), self.num_envs)
        return Policy(read_policy(path), f"policy {path}", *sizes)

    def sensed_terms(self, qpos: np.ndarray, qvel: np.ndarray) -> dict[str, np.ndarray]:
        rotation = rotations(qpos[:, 3:7])
        return {
            "base_lin_vel": (qvel[:, None, :3] @ rotation)[:, 0],
            "base_ang_vel": qvel[:, 3:6],
            "projected_gravity": -rotation[:, 2],
            "joint_pos": qpos.take(self.joint_qpos, 1) - self.pose,
            "joint_vel": qvel.take(self.joint_qvel, 1),
        }

    def truth(self) -> dict[str, np.ndarray]:
        """Return each sensor term without noise."""
        terms = self.sensed_terms(self.qpos, self.qvel)
        terms |= {"command": self.command, "last_action": self.last_action}
        if self.robot.phase_period:
            angle = 2 * np.pi * self.age * self.dt / self.robot.phase_period
            terms["phase"] = np.stack([np.sin(angle), np.cos(angle)], axis=1)
        return terms

    def sense(self) -> np.ndarray:
        truth = self.truth()
        clean = np.concatenate([truth[term] for term in self._terms], axis=1)
        clean += self.bias + self.noise * self._rng.standard_normal(clean.shape)
        return clean.astype(np.float32)

    def policy_inputs(self, readings: np.ndarray) -> np.ndarray:
        return readings.take(self._columns, 1) * self._scales

    def act(self, readings: np.ndarray) -> np.ndarray:
        self._policy.reset(self.age == 0)
        action = self._policy(self.policy_inputs(readings))
        self.last_action[:] = action
        return action

    def step(
        self, action: np.ndarray, physics: Physics | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        fell = self.advance(action, physics)
        done = fell | (self.age >= self.episode_steps)
        self.restart(done)
        return done, fell

    def advance(self, action: np.ndarray, physics: Physics | None = None) -> np.ndarray:
        """Run the physics for one step, without resets. Return who has fallen."""
        physics = physics or self._nominal
        if physics is not self._nominal or self._applied is not self._nominal:
            self._apply(physics)
        if self._steps % WARM_EVERY == 0:
            for body, today in zip(self.bodies, self.days, strict=False):
                body.set_day(*today.motors(self._steps * self.dt))
        self._steps += 1
        target = self.pose + self.robot.action_scale * action
        substeps = self.robot.substeps
        delays = (physics.delay + self._lateness).tolist()
        for n, body in enumerate(self.bodies):
            if delays[n]:
                body.advance_late(self._target[n], target[n], substeps, delays[n])
            else:
                body.advance(target[n], substeps)
        np.concatenate(self._state_views, out=self._state.reshape(-1))
        self._target = target
        self.age += 1
        upright = rotations(self.qpos[:, 3:7])[:, 2, 2]
        high = self.qpos[:, 2] > FALLEN_HEIGHT * self.robot.height
        return ~(high & (upright > math.cos(FALLEN_TILT)))

    def restart(self, done: np.ndarray) -> None:
        """Start new episodes where `done`, and draw the commands that are due."""
        for n in done.nonzero()[0]:
            self.qpos[n], self.qvel[n] = self._start, 0
            heading = self._rng.uniform(-np.pi, np.pi)
            self.qpos[n, 3:7] = np.cos(heading / 2), 0, 0, np.sin(heading / 2)
            self.qpos[n, self.joint_qpos] += self._rng.uniform(
                -self.start_spread, self.start_spread, len(self.pose)
            )
            self._friction[n] = self._rng.uniform(*self.floor_friction)
            self._target[n] = self.pose
            self.last_action[n] = self.age[n] = self._next_command[n] = 0
            body = self.bodies[n]
            body.restart(self.qpos[n])
            body.set_friction(self._applied.friction[n] or self._friction[n])
            body.set_wrench(self._applied.wrench[n])
            body.set_roughness(self._applied.roughness[n])
        for n in (self.age >= self._next_command).nonzero()[0]:
            walking = self._rng.random() >= STANDING_SHARE
            command = self._rng.uniform(*self._command_range)
            self.command[n] = command if walking else 0
            self._next_command[n] = self.age[n] + self._rng.uniform(*COMMAND_SECONDS) / self.dt

    def _apply(self, physics: Physics) -> None:
        for name in ("wrench", "payload", "gain", "joint_friction", "roughness"):
            wanted = getattr(physics, name)
            changed = (wanted != getattr(self._applied, name)).reshape(self.num_envs, -1)
            for n in np.flatnonzero(changed.any(axis=1)):
                getattr(self.bodies[n], f"set_{name}")(wanted[n])
        for n in np.flatnonzero(physics.friction != self._applied.friction):
            self.bodies[n].set_friction(physics.friction[n] or self._friction[n])
        for n in np.flatnonzero(physics.roughness):
            self.bodies[n].centre_bumps()
        for n in np.flatnonzero(physics.kick.any(axis=1)):
            self.bodies[n].kick(physics.kick[n])
        self._applied = physics
