"""A simulated robot in the channels that the Unitree bridge gives."""

from __future__ import annotations

import numpy as np

from surprise_monitor.errors import InputError, listing
from surprise_monitor.rollouts.effects import Effects
from surprise_monitor.sim.environment import MujocoEnvironment
from surprise_monitor.sim.frames import gravity_in, to_base_frame
from surprise_monitor.sim.robot_description import RobotDescription
from surprise_monitor.streams.unitree.robots import ROBOTS, UnitreeRobot
from surprise_monitor.streams.unitree.samples import LEAD_SECONDS, sample_weight
from surprise_monitor.streams.unitree.wire import SAMPLE_SECONDS

# Estimates, for what only this layout has.
NOISE = {"base_lin_acc": 0.1, "joint_torque": 0.1, "foot_force": 1.0}
# The G1 with hands has the 23-joint G1's motors under other names.
_ALIASES = {"waist_yaw": "torso", "elbow_joint": "elbow_pitch_joint", "wrist_roll": "elbow_roll"}


def _as_hardware(robot: RobotDescription) -> tuple[UnitreeRobot, list[int]]:
    """Return the largest Unitree robot whose joints this one has, and where each of them is."""
    joints = list(robot.joints)
    for hardware in reversed(ROBOTS.values()):
        names = list(hardware.joints)
        for theirs, ours in _ALIASES.items():
            names = [name if name in joints else name.replace(theirs, ours) for name in names]
        if set(names) <= set(joints) and len(robot.feet) >= len(hardware.feet):
            return hardware, [joints.index(name) for name in names]
    raise InputError(
        f"the unitree layout needs the joints, under Unitree's names, of one of {listing(ROBOTS)}; "
        f"{robot.name} has {listing(joints)}"
    )


class UnitreeView:
    """Samples the physics at 500 Hz, and weighs the samples as the bridge does.

    Attributes:
        samples: The readings that led up to the last observation, as [N, count, channels].
    """

    def __init__(self, env: MujocoEnvironment, seed: int, count: int = 3) -> None:
        robot, model = env.robot, env.bodies[0].model
        self._env, self._rng = env, np.random.default_rng([seed, 3])
        self.hardware, self._joints = _as_hardware(robot)
        self.obs_names, self.action_names = self.hardware.obs_names, self.hardware.action_names
        ages = SAMPLE_SECONDS * np.arange(count)[::-1]
        self._weights = np.array([sample_weight(age - LEAD_SECONDS) for age in ages])
        feet = [next(g for g in robot.feet if g.startswith(leg)) for leg in self.hardware.feet]
        self._feet = [model.geom(foot).bodyid[0] for foot in feet]
        for body in env.bodies:
            body.keep_trace(count, self._feet)
        noise = robot.noise | NOISE
        self._noise = np.array([noise.get(name.split(".")[0], 0) for name in self.obs_names])
        own = dict(zip(self.hardware.joints, np.array(env.joint_names)[self._joints], strict=True))
        names = [
            f"{term}.{own.get(part, part)}" for term, part in (n.split(".") for n in self.obs_names)
        ]
        self._shared = [index for index, name in enumerate(names) if name in env.sensor_names]
        self._sensors = [env.sensor_names.index(names[index]) for index in self._shared]
        motors = list(robot.joints.values())
        self._gains = np.array([[motors[j].kp, motors[j].kd] for j in self._joints]).T.ravel()
        self._reach = np.abs(robot.command_range).max(axis=0)
        self.samples = np.zeros((env.num_envs, count, len(names)))

    def __call__(
        self, readings: np.ndarray, action: np.ndarray, effects: Effects | None
    ) -> tuple[np.ndarray, np.ndarray]:
        env, samples = self._env, self._truth()
        samples += self._noise * self._rng.standard_normal(samples.shape)
        samples[..., self._shared] += env.bias[:, None, self._sensors]
        if effects:
            samples[..., self._shared] = np.where(
                effects.frozen[:, None, self._sensors],
                self.samples[:, -1:, self._shared],
                samples[..., self._shared] + effects.offset[:, None, self._sensors],
            )
        self.samples = samples
        obs = np.einsum("s,nsc->nc", self._weights, samples).astype(np.float32)
        command = np.zeros((env.num_envs, len(self.action_names)), np.float32)
        target = env.pose + env.robot.action_scale * action
        command[:, : len(self._joints)] = target[:, self._joints]
        command[:, -len(self._gains) :] = self._gains
        return obs, command

    def _truth(self) -> np.ndarray:
        env, model = self._env, self._env.bodies[0].model
        trace = np.concatenate([body.trace for body in env.bodies])
        qpos, qvel, acceleration, torque, feet = np.split(
            trace, np.cumsum([model.nq, model.nv, 3, model.nu]), axis=1
        )
        forward, left, turn = (env.command / np.maximum(self._reach, 1e-9)).T
        sticks = np.stack([-left, -turn, 0 * turn, forward], axis=1)
        parts = [
            gravity_in(qpos[:, 3:7]),
            qvel[:, 3:6],
            to_base_frame(qpos[:, 3:7], acceleration - model.opt.gravity),
            qpos[:, env.joint_qpos[self._joints]],
            qvel[:, env.joint_qvel[self._joints]],
            torque[:, self._joints],
            np.linalg.norm(feet.reshape(len(feet), len(self._feet), 3), axis=2),
            np.repeat(sticks, len(self._weights), axis=0),
        ]
        return np.concatenate(parts, axis=1).reshape(self.samples.shape)
