"""Load an RSL-RL checkpoint, or a policy exported from one, for a batch of robots."""

from __future__ import annotations

import copy
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from surprise_monitor.errors import InputError
from surprise_monitor.rollouts.policy import Policy, read_policy

NORMALISER_EPSILON = 1e-2  # rsl-rl adds this to the spread


class ExportedPolicy:
    """An exported recurrent policy holds one robot's memory, so each robot gets a copy."""

    def __init__(self, path: Path, inputs: int, actions: int, robots: int) -> None:
        module = torch.jit.load(path, map_location="cpu").eval()
        recurrent = hasattr(module, "hidden_state")
        self._modules = [copy.deepcopy(module) for _ in range(robots if recurrent else 1)]
        try:
            found = module(torch.zeros(1, inputs)).shape[-1]
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            raise InputError(
                f"policy {path} does not take {inputs} observations: {cause}"
            ) from None
        if found != actions:
            raise InputError(f"policy {path} gives {found} actions, but the task takes {actions}")
        self._recurrent = recurrent

    @torch.no_grad()
    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        rows = torch.from_numpy(inputs).chunk(len(self._modules))
        return torch.cat([m(row) for m, row in zip(self._modules, rows, strict=True)]).numpy()

    def reset(self, robots: np.ndarray) -> None:
        for robot in np.flatnonzero(robots * self._recurrent):
            self._modules[robot].reset()


def load_policy(
    path: Path, inputs: int, actions: int, robots: int, activation: str
) -> Policy | ExportedPolicy:
    """`activation` is the one in the task's RSL-RL settings; a checkpoint does not hold it."""
    if path.suffix.lower() == ".npz":
        return Policy(read_policy(path), f"policy {path}", inputs, actions, robots)
    try:
        with zipfile.ZipFile(path) as archive:
            exported = any(name.endswith("/constants.pkl") for name in archive.namelist())
        if exported:
            return ExportedPolicy(path, inputs, actions, robots)
        weights = _actor_of(torch.load(path, map_location="cpu", weights_only=True), actions)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, KeyError, TypeError):
        raise InputError(
            f"{path} is neither an RSL-RL checkpoint of plain tensors nor an exported policy.pt"
        ) from None
    export = "give the policy.pt that its play.py writes to exported/"
    if activation != "elu":
        raise InputError(f"this task's policy uses {activation}; {export}")
    if "memory.weight_ih_l1" in weights:
        raise InputError(f"policy {path} has several recurrent layers; {export}")
    if len(weights.get(f"{_last_layer(weights)}.bias", ())) == 2 * actions:
        raise InputError(f"policy {path} gives two numbers for each action; {export}")
    return Policy(weights, f"policy {path}", inputs, actions, robots)


def _last_layer(weights: dict[str, np.ndarray]) -> str:
    layers = (int(key.split(".")[1]) for key in weights if key.startswith("actor."))
    return f"actor.{max(layers, default=0)}"


def _actor_of(checkpoint: dict[str, Any], actions: int) -> dict[str, np.ndarray]:
    """rsl-rl 5 saves the actor alone. Older versions save it with the critic."""
    state = checkpoint.get("actor_state_dict") or checkpoint["model_state_dict"]
    weights, normaliser = {}, dict(checkpoint.get("obs_norm_state_dict", {}))
    for key, tensor in state.items():
        if layer := re.fullmatch(r"(?:mlp|actor)\.(\d+\.\w+)", key):
            weights[f"actor.{layer[1]}"] = tensor.numpy()
        elif memory := re.fullmatch(r"(?:rnn|memory_a)\.rnn\.(\w+)", key):
            weights[f"memory.{memory[1]}"] = tensor.numpy()
        elif statistic := re.fullmatch(r"(?:actor_)?obs_normalizer\.(\w+)", key):
            normaliser[statistic[1]] = tensor
    # With `state_dependent_std`, rsl-rl 3 keeps no spread apart: it follows the means.
    if "model_state_dict" in checkpoint and not state.keys() & {"std", "log_std"}:
        for key in (f"{_last_layer(weights)}.{part}" for part in ("weight", "bias")):
            weights[key] = (
                weights[key][:actions] if len(weights[key]) == 2 * actions else weights[key]
            )
    if normaliser:
        recurrent = "memory.weight_ih_l0" in weights
        weight, bias = (
            ("memory.weight_ih_l0", "memory.bias_ih_l0")
            if recurrent
            else ("actor.0.weight", "actor.0.bias")
        )
        weights[weight] = weights[weight] / (normaliser["_std"].numpy() + NORMALISER_EPSILON)
        weights[bias] = weights[bias] - weights[weight] @ normaliser["_mean"].numpy().ravel()
    return weights
