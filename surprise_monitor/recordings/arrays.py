"""Recordings as npz arrays: ours, a user's own, and the surprise paper's."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from surprise_monitor.detector import timing
from surprise_monitor.detector.channels import Channels
from surprise_monitor.errors import InputError
from surprise_monitor.files import read_npz, write_npz
from surprise_monitor.recordings.recording import Recording, Timeline

FORMAT_VERSION = 1
DEFAULT_DT = 0.02
MAX_ARRAY_BYTES = 8 << 30
_KEYS = (
    *("obs", "actions", "dones", "obs_names", "action_names", "dt", "num_envs"),
    *("format_version", "times", "fell", "fault_active", "step_links"),
)


def write_arrays(path: str | Path, arrays: Mapping[str, Any], faults: list[dict[str, Any]]) -> None:
    """Write a recording, with the format version and the fault labels as JSON text."""
    write_npz(path, {**arrays, "format_version": FORMAT_VERSION, "faults": json.dumps(faults)})


def read_arrays(path: str | Path) -> Recording:
    return from_arrays(read_npz(path, "data file", MAX_ARRAY_BYTES, _KEYS), str(path))


def from_arrays(arrays: Mapping[str, Any], source: str = "arrays") -> Recording:
    """Check arrays in the documented layout, and view them as a recording."""
    try:
        return _recording({key: np.asarray(value) for key, value in arrays.items()}, source)
    except (ValueError, TypeError) as error:
        raise InputError(f"{source}: {error}") from None


def _recording(arrays: dict[str, np.ndarray], source: str) -> Recording:
    if "obs" not in arrays:
        raise ValueError("it has no `obs` array, so it is not a data file")
    if (version := _scalar(arrays, "format_version", 1)) > FORMAT_VERSION:
        raise ValueError(f"its format is version {version:g}; this release reads {FORMAT_VERSION}")
    if arrays["obs"].ndim not in (2, 3) or not arrays["obs"].size:
        raise ValueError(
            f"obs must be [T, N, channels] or [T, channels], found {arrays['obs'].shape}"
        )
    leading = arrays["obs"].shape[:-1]
    # The paper's file is flat and step-major, and gives its number of environments.
    robots = leading[1] if len(leading) == 2 else int(_scalar(arrays, "num_envs", 1))
    if robots < 1 or (len(leading) == 1 and leading[0] % robots):
        raise ValueError(f"{leading[0]} rows of obs do not divide among {robots} environments")
    shape = (int(np.prod(leading)) // robots, robots)

    def per_step(key: str, channels: bool) -> np.ndarray:
        array = arrays.get(key, np.zeros((*leading, 0) if channels else leading, bool))
        if array.dtype.kind not in "fiub":
            raise ValueError(f"{key} must hold real numbers, found {array.dtype}")
        if not channels and array.shape == (*leading, 1):
            array = array[..., 0]
        if (array.shape[:-1] if channels else array.shape) != leading:
            raise ValueError(f"{key} has shape {array.shape}, but obs has {arrays['obs'].shape}")
        with np.errstate(over="ignore"):
            array = array.astype(np.float32 if channels else bool, copy=False)
        return array.reshape(*shape, *array.shape[len(leading) :])

    obs, action = per_step("obs", True), per_step("actions", True)
    obs_channels = _channels("obs", obs, arrays.get("obs_names"))
    dt = _scalar(arrays, "dt", DEFAULT_DT)
    if not 1e-4 <= dt <= 10:
        raise ValueError(f"dt must be a step's length in seconds, found {dt:g}")
    times = arrays.get("times", np.arange(shape[0]) * dt).astype(float)
    if times.shape != shape[:1]:
        raise ValueError(f"times has shape {times.shape}, but obs has {shape[0]} steps")

    links = arrays["step_links"] if "step_links" in arrays else links_of(times, dt)
    if links.shape != times.shape or links.dtype.kind != "i" or links.min() < timing.INVALID:
        raise ValueError("step_links must hold the black box's link for each step")
    link = np.repeat(links.clip(None, timing.MAX_LINK).astype(np.int32)[:, None], robots, axis=1)
    link[1:][per_step("dones", False)[:-1]] = timing.RESET
    if obs_channels.names and "episode" in obs_channels.names:
        column = obs_channels.names.index("episode")
        link[1:][np.diff(obs[..., column], axis=0) != 0] = timing.RESET
        obs = np.delete(obs, column, axis=-1)
        obs_channels = _channels("obs", obs, np.delete(obs_channels.names, column))
    abnormal = per_step("fell", False) | per_step("fault_active", False)
    chunk = Timeline(dt).chunk(obs, action, link, times)._replace(abnormal=abnormal)
    action_channels = _channels("action", action, arrays.get("action_names"))
    return Recording(source, obs_channels, action_channels, dt, robots, lambda: iter([chunk]))


def links_of(times: np.ndarray, dt: float) -> np.ndarray:
    if np.allclose(np.diff(times), dt, rtol=0.05, atol=0):
        return np.ones(len(times), np.int32)
    return np.fromiter(map(timing.StepClock(dt).link, times.tolist()), np.int32, len(times))


def _scalar(arrays: dict[str, np.ndarray], key: str, default: float) -> float:
    value = arrays.get(key, np.array(default))
    if value.size != 1 or value.dtype.kind not in "fiu" or not np.isfinite(value).all():
        raise ValueError(f"{key} must be one finite number")
    return float(value.item())


def _channels(role: str, values: np.ndarray, names: np.ndarray | None) -> Channels:
    listed = None if names is None or not values.size else names.astype(str).ravel().tolist()
    return Channels.of(role, values.shape[-1], listed)
