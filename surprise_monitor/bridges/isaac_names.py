"""Channel names from an Isaac Lab environment's own managers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from surprise_monitor.detector.channels import AXES, COMMAND_AXES
from surprise_monitor.errors import InputError, choose

_VECTORS = ("base_lin_vel", "base_ang_vel", "projected_gravity", "root_", "imu_")


def action_parts(env: Any) -> list[str]:
    """Return each action's joint, where its term drives joints one for one."""
    if not hasattr(env, "action_manager"):
        return [str(index) for index in range(math.prod(env.single_action_space.shape))]
    parts: list[str] = []
    for name in env.action_manager.active_terms:
        term = env.action_manager.get_term(name)
        joints = list(getattr(term, "_joint_names", ()))
        one_each = len(joints) == term.action_dim and not set(joints) & set(parts)
        parts += joints if one_each else [f"{name}_{index}" for index in range(term.action_dim)]
    return parts


class ObservationNames:
    """The names of one observation group, flattened.

    Attributes:
        scale: The factor that the environment puts on each channel.
        echoes: The channels that repeat the whole last action, if any do.
    """

    def __init__(self, env: Any, group: str) -> None:
        self.names: list[str] = []
        self.echoes: list[int] = []
        scales: list[float] = []
        if hasattr(env, "observation_manager"):
            manager = env.observation_manager
            terms = choose("observation group", group, manager.active_terms)
            configs = manager._group_obs_term_cfgs[group]
            for name, shape, config in zip(
                terms, manager.group_obs_term_dim[group], configs, strict=True
            ):
                scales += self._add_term(env, name, shape, config)
            if getattr(manager, "_group_obs_time_major", {}).get(group):
                self.names, self.echoes, scales = _numbered(len(self.names)), [], []
        else:
            spaces = dict(env.single_observation_space.spaces)
            self.names = _numbered(
                _flat_size(group, choose("observation group", group, spaces).shape)
            )
        self.scale = np.array(scales or np.ones(len(self.names)), np.float32)

    def _add_term(self, env: Any, name: str, shape: tuple[int, ...], config: Any) -> list[float]:
        history = max(config.history_length, 1)
        size = _flat_size(name, shape[-1:] if history > 1 and len(shape) == 2 else shape)
        size //= history if len(shape) == 1 else 1
        function = getattr(config.func, "__name__", "")
        parts = _parts(env, function, config.params)
        if len(parts) != size:
            parts = [str(index) for index in range(size)]
        # Isaac Lab puts the oldest step first.
        for age in reversed(range(history)):
            self.names += [f"{name}{f'_{age}_ago' if age else ''}.{part}" for part in parts]
        if function == "last_action" and config.scale is None and parts == action_parts(env):
            self.echoes = list(range(len(self.names) - size, len(self.names)))
        scale = 1.0 if config.scale is None else config.scale
        return (
            list(np.broadcast_to(scale.cpu() if hasattr(scale, "cpu") else scale, size)) * history
        )


def _parts(env: Any, function: str, parameters: dict[str, Any]) -> list[str]:
    if function.startswith("joint_"):
        asset = parameters.get("asset_cfg")
        joints = np.array(env.scene[asset.name if asset else "robot"].joint_names)
        ids = asset.joint_ids if asset else slice(None)
        return list(joints[ids.cpu().numpy() if hasattr(ids, "cpu") else ids].tolist())
    if function == "last_action":
        return action_parts(env)
    if function == "generated_commands" and "velocity" in parameters["command_name"]:
        return list(COMMAND_AXES)
    return list(AXES) if function.startswith(_VECTORS) else []


def _flat_size(name: str, shape: tuple[int, ...] | None) -> int:
    if shape is None or len(shape) > 1:
        raise InputError(f"observation {name} has shape {shape}; only vectors can be monitored")
    return int(math.prod(shape))


def _numbered(count: int) -> list[str]:
    return [f"obs.{index}" for index in range(count)]
