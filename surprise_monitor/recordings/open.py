"""Open any data file as a `Recording`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from surprise_monitor.detector.channels import NO_ACTION
from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.recordings.arrays import read_arrays
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.streams.channel_map import STANDARD_MAP, ChannelMap, parse_map

BAG_SUFFIXES = (".mcap", ".db3", ".bag")


@dataclass(frozen=True)
class Reading:
    """How to read data. The map and the namespace apply to bags."""

    channel_map: ChannelMap | None = None
    namespace: str | None = None
    actions: bool = True


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in BAG_SUFFIXES


def open_recording(path: str | Path, reading: Reading = Reading()) -> Recording:
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_bag(path):
        from surprise_monitor.recordings.bag import read_bag

        channel_map = reading.channel_map or STANDARD_MAP
        if not reading.actions:
            channel_map = replace(channel_map, action=())
        return read_bag(path, channel_map, reading.namespace)
    recording = read_arrays(path)
    if reading.channel_map:
        recording = replace(recording, channel_map=reading.channel_map.source)
    return (
        recording if reading.actions else recording.aligned(recording.obs, NO_ACTION, recording.dt)
    )


def open_for(model: Model, path: str | Path, reading: Reading = Reading()) -> Recording:
    """Open data in a model's channel order, by default with the model's own map."""
    channel_map = reading.channel_map or parse_map(model.channel_map)
    reading = replace(reading, channel_map=channel_map, actions=bool(model.action.width))
    return open_recording(path, reading).aligned(model.obs, model.action, model.dt)
