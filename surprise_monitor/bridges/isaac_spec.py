"""An Isaac Lab environment's robot, as something that faults can act on.

Isaac Lab's own event terms and quaternion functions do the work where they can, because they hide
what differs between 2.x and 3.0 and between the physics back ends.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from surprise_monitor.bridges.isaac_names import ObservationNames, action_parts
from surprise_monitor.rollouts.environment import SENSOR_NOISE, Physics

GRAVITY = 9.81
HEAVY_KILOGRAMS = 25.0  # the paper pushes its quadruped at 0.5 m/s, and its humanoids at 0.2
_TWIST = ("x", "y", "z", "roll", "pitch", "yaw")


def _tensor(data: Any) -> torch.Tensor:
    """3.0 wraps its data, and 2.x gives tensors."""
    return getattr(data, "torch", data)


class IsaacSpec:
    """The `EnvironmentSpec` of a manager-based or direct environment, given unwrapped."""

    def __init__(self, env: Any, group: str = "policy") -> None:
        self._env, self._group = env, group
        self.num_envs, self.dt = int(env.num_envs), float(env.step_dt)
        names = ObservationNames(env, group)
        self.sensor_names, self.scale, self._echoes = tuple(names.names), names.scale, names.echoes
        terms = (name.split(".")[0].removesuffix("_rel") for name in self.sensor_names)
        self.noise = np.array([SENSOR_NOISE.get(term, 0.0) for term in terms])
        self.joint_names = tuple(action_parts(env))
        self.fixed: tuple[str, ...] = ("friction", "roughness", "joint_friction")
        self._applied = self._nominal = Physics(self.num_envs, len(self.joint_names))
        self._last_action = np.zeros((self.num_envs, len(self.joint_names)), np.float32)
        self._gain_terms: dict[int, Any] = {}
        articulations = env.scene.articulations
        self._name = "robot" if "robot" in articulations else next(iter(articulations), "")
        self._robot: Any = articulations.get(self._name)
        self._masses = self._read_masses() if self._robot else torch.zeros(1, 1)
        mass = float(self._masses.sum(dim=1).mean())
        self.weight, self.push = mass * GRAVITY, 0.2 if mass > HEAVY_KILOGRAMS else 0.5
        if not self._robot or self._robot.is_fixed_base:
            self.fixed += ("kick", "wrench", "payload")
        if not (self._robot and set(self.joint_names) <= set(self._robot.joint_names)):
            self.fixed += ("gain",)

    def readings(self, observations: Any, chosen: np.ndarray | None = None) -> np.ndarray:
        """Flatten the group. Its last action becomes the one `chosen`, whatever a fault made it."""
        group = observations[self._group]
        if isinstance(group, dict):
            group = torch.cat([term.flatten(1) for term in group.values()], dim=1)
        values = np.array(group.flatten(1).detach().cpu().numpy(), np.float32)
        if chosen is not None and self._echoes:
            running = values[:, self._echoes].any(axis=1, keepdims=True)
            values[:, self._echoes] = chosen * running
        return values

    def with_readings(self, observations: Any, readings: np.ndarray) -> Any:
        group, values = observations[self._group], self.tensor(readings)
        if not isinstance(group, dict):
            return {**observations, self._group: values.reshape(group.shape)}
        parts = values.split([term[0].numel() for term in group.values()], dim=1)
        terms = {
            name: p.reshape(t.shape) for (name, t), p in zip(group.items(), parts, strict=True)
        }
        return {**observations, self._group: terms}

    def tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self._env.device)

    def apply(self, action: np.ndarray, physics: Physics | None) -> np.ndarray:
        """Set the physics for one step, and return the action that reaches the motors.

        Actions change only between steps, so a delay mixes in that share of the last one.
        """
        last, self._last_action = self._last_action, action
        before, now = self._applied, physics or self._nominal
        if now is before:
            return action
        self._applied = now
        for robot in np.flatnonzero(now.kick.any(axis=1) * ("kick" not in self.fixed)).tolist():
            self._kick(robot, now.kick[robot].tolist())
        if now.wrench.any() or before.wrench.any():
            self._set_wrench(now.wrench)
        if (now.payload != before.payload).any():
            self._set_payload(now.payload)
        for robot, joint in np.argwhere(now.gain != before.gain).tolist():
            self._set_gain(robot, joint, now.gain.item(robot, joint))
        return np.asarray(action + (now.delay / self.dt).clip(0, 1)[:, None] * (last - action))

    def _ids(self, robot: int) -> torch.Tensor:
        return torch.tensor([robot], dtype=torch.int32, device=self._env.device)

    def _kick(self, robot: int, twist: list[float]) -> None:
        from isaaclab.envs import mdp
        from isaaclab.managers import SceneEntityCfg

        ranges = {axis: (value, value) for axis, value in zip(_TWIST, twist, strict=True)}
        mdp.push_by_setting_velocity(
            self._env, self._ids(robot), ranges, SceneEntityCfg(self._name)
        )

    def _set_wrench(self, wrench: np.ndarray) -> None:
        from isaaclab.utils.math import quat_apply, quat_inv

        to_base = quat_inv(_tensor(self._robot.data.root_quat_w))
        forces, torques = (
            quat_apply(to_base, half)[:, None] for half in self.tensor(wrench).split(3, 1)
        )
        composer = getattr(self._robot, "permanent_wrench_composer", None)
        setter = (
            getattr(composer, "set_forces_and_torques_index", None)
            or getattr(composer, "set_forces_and_torques", None)
            or self._robot.set_external_force_and_torque
        )
        setter(forces=forces.contiguous(), torques=torques.contiguous(), body_ids=[0])

    def _read_masses(self) -> torch.Tensor:
        if hasattr(self._robot, "set_masses_index"):
            return _tensor(self._robot.data.body_mass).clone()
        return torch.clone(self._robot.root_physx_view.get_masses())

    def _set_payload(self, share: np.ndarray) -> None:
        masses = self._masses.clone()
        masses[:, 0] += torch.from_numpy(share).to(masses) * masses.sum(dim=1)
        if hasattr(self._robot, "set_masses_index"):
            self._robot.set_masses_index(masses=masses)
        else:
            self._robot.root_physx_view.set_masses(masses, torch.arange(self.num_envs))

    def _set_gain(self, robot: int, joint: int, gain: float) -> None:
        from isaaclab.envs import mdp
        from isaaclab.managers import EventTermCfg, SceneEntityCfg

        if joint not in self._gain_terms:
            asset = SceneEntityCfg(self._name, joint_names=[self.joint_names[joint]])
            asset.resolve(self._env.scene)
            if hasattr(asset, "finalize"):
                asset.finalize(self._env.device)
            term = mdp.randomize_actuator_gains
            if isinstance(term, type):  # until 2.2 it is a plain function
                parameters = {"asset_cfg": asset, "operation": "scale"}
                term = term(EventTermCfg(func=term, mode="reset", params=parameters), self._env)
            self._gain_terms[joint] = term, asset
        (term, asset), span = self._gain_terms[joint], (gain, gain)
        term(self._env, self._ids(robot), asset, span, span, "scale")
