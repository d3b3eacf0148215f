"""Recordings as npz arrays: ours, a user's own, and the surprise paper's."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from surprise_monitor.detector import timing
from surprise_monitor.detector.channels import Channels
from surprise_monitor.errors import InputError
from surprise_monitor.files import read_npz, write_npz
from surprise_monitor.recordings.recording import Chunk, Recording, Timeline
from surprise_monitor.recordings.stamps import LONGEST_STEP, SHORTEST_STEP, Linker, Mender
from surprise_monitor.recordings.stored_array import StoredArray

FORMAT_VERSION = 1
DEFAULT_DT = 0.02  # the paper's files do not give theirs
MAX_ARRAY_BYTES = 8 << 30  # bounds what a small compressed file can unpack to
MAX_STEPS = 1 << 28  # of all robots together
CHUNK_VALUES = 1 << 22  # 16 MB at a time
_KEYS = (
    *("dones", "obs_names", "action_names", "dt", "num_envs"),
    *("format_version", "times", "fell", "fault_active", "step_links"),
)


def write_arrays(path: str | Path, arrays: Mapping[str, Any], faults: list[dict[str, Any]]) -> None:
    """Write a recording, with the format version and the fault labels as JSON text."""
    write_npz(path, {**arrays, "format_version": FORMAT_VERSION, "faults": json.dumps(faults)})


def read_arrays(path: str | Path) -> Recording:
    """The observations and actions stay in the file until their chunks are read."""
    arrays: dict[str, Any] = read_npz(path, "data file", MAX_ARRAY_BYTES, _KEYS)
    with zipfile.ZipFile(path) as archive:
        stored = [key for key in ("obs", "actions") if f"{key}.npy" in archive.namelist()]
    return from_arrays(arrays | {key: StoredArray(Path(path), key) for key in stored}, str(path))


def from_arrays(arrays: Mapping[str, Any], source: str = "arrays") -> Recording:
    """Check arrays in the documented layout, and view them as a recording."""
    try:
        return _recording(
            {
                key: value if isinstance(value, StoredArray) else np.asarray(value)
                for key, value in arrays.items()
            },
            source,
        )
    except (ValueError, TypeError) as error:
        raise InputError(f"{source}: {error}") from None


def _recording(arrays: dict[str, Any], source: str) -> Recording:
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

    if shape[0] * robots > MAX_STEPS:
        raise ValueError(f"it holds {shape[0] * robots:,} steps; the limit is {MAX_STEPS:,}")

    def checked(key: str, channels: bool) -> Any:
        array = arrays.get(key, np.zeros((*leading, 0) if channels else leading, bool))
        if array.dtype.kind not in "fiub":
            raise ValueError(f"{key} must hold real numbers, found {array.dtype}")
        if not channels and array.shape == (*leading, 1):
            array = array[..., 0]
        if (array.shape[:-1] if channels else array.shape) != leading:
            raise ValueError(f"{key} has shape {array.shape}, but obs has {arrays['obs'].shape}")
        return array if channels else array.astype(bool, copy=False).reshape(shape)

    obs, action = checked("obs", True), checked("actions", True)
    obs_channels = _channels("obs", obs, arrays.get("obs_names"))
    dt = _scalar(arrays, "dt", DEFAULT_DT)
    if not SHORTEST_STEP <= dt <= LONGEST_STEP:
        raise ValueError(f"dt must be a step's length in seconds, found {dt:g}")
    times = arrays.get("times", np.arange(shape[0]) * dt).astype(float)
    if times.shape != shape[:1]:
        raise ValueError(f"times has shape {times.shape}, but obs has {shape[0]} steps")

    dones = checked("dones", False)
    notes: list[str] = []
    if "step_links" in arrays:
        links = arrays["step_links"]
    elif "times" in arrays:
        times, links, notes = _timed(times, dt, dones)
    else:
        links = links_of(times, dt)
    if links.shape != times.shape or links.dtype.kind != "i" or links.min() < timing.LIMP:
        raise ValueError("step_links must hold the black box's link for each step")
    links = links.clip(None, timing.MAX_LINK).astype(np.int32)
    abnormal = checked("fell", False) | checked("fault_active", False)
    names = obs_channels.names or ()
    column = names.index("episode") if "episode" in names else None
    if column is not None:
        obs_channels = Channels.of("obs", len(names) - 1, names[:column] + names[column + 1 :])
    steps = (
        max(CHUNK_VALUES // (robots * obs.shape[-1]), 1)
        if isinstance(obs, StoredArray)
        else shape[0]
    )

    def chunks() -> Iterator[Chunk]:
        timeline, episode = Timeline(dt), None
        blocks = zip(*(_blocks(array, steps, shape) for array in (obs, action)), strict=True)
        for start, (values, actions) in zip(range(0, shape[0], steps), blocks, strict=True):
            part = slice(start, start + steps)
            link = np.repeat(links[part, None], robots, axis=1)
            link[int(not start) :][dones[max(start - 1, 0) : start + len(link) - 1]] = timing.RESET
            if column is not None:
                episodes, values = values[..., column], np.delete(values, column, axis=-1)
                before = episodes[:1] if episode is None else episode
                link[np.vstack([before, episodes[:-1]]) != episodes] = timing.RESET
                episode = episodes[-1:]
            chunk = timeline.chunk(values, actions, link, times[part])
            yield chunk._replace(abnormal=abnormal[part])

    action_channels = _channels("action", action, arrays.get("action_names"))
    notes = [f"{source}: {note}" for note in notes]
    return Recording(source, obs_channels, action_channels, dt, robots, chunks, None, notes)


def _blocks(array: Any, steps: int, shape: tuple[int, int]) -> Iterator[np.ndarray]:
    """Yield [steps, robots, channels], whether the array has an axis of robots or is flat."""
    rows = steps if len(array.shape) == 3 else steps * shape[1]
    pieces = (array[start : start + rows] for start in range(0, array.shape[0], rows))
    for block in array.blocks(rows) if isinstance(array, StoredArray) else pieces:
        with np.errstate(over="ignore", invalid="ignore"):
            single = block.astype(np.float32, copy=False)
        yield (
            single
            if single.ndim == 3
            else single.reshape(len(block) // shape[1], shape[1], array.shape[-1])
        )


def links_of(times: np.ndarray, dt: float) -> np.ndarray:
    return Linker(dt).links(times)


def _timed(
    times: np.ndarray, dt: float, dones: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return the mended times, their links, and what was odd about them."""
    mender = Mender(dt)
    times, linker = mender.mend(times, np.zeros(0), np.zeros(0)), Linker(dt, mender)
    links = linker.links(times, np.flatnonzero(dones[:-1].all(axis=1)) + 1)
    return times, links, [*mender.notes, *linker.notes]


def _scalar(arrays: dict[str, np.ndarray], key: str, default: float) -> float:
    value = arrays.get(key, np.array(default))
    if value.size != 1 or value.dtype.kind not in "fiu" or not np.isfinite(value).all():
        raise ValueError(f"{key} must be one finite number")
    return float(value.item())


def _channels(role: str, values: np.ndarray, names: np.ndarray | None) -> Channels:
    listed = None if names is None or not values.size else names.astype(str).ravel().tolist()
    return Channels.of(role, values.shape[-1], listed)
