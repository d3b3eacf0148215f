"""A rosbag as a recording. Its messages go through the same assembler as the live node's."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from surprise_monitor.detector import timing
from surprise_monitor.detector.channels import NO_ACTION
from surprise_monitor.errors import InputError, listing
from surprise_monitor.recordings.recording import CHUNK_STEPS, Chunk, Recording
from surprise_monitor.streams.assembler import Assembler
from surprise_monitor.streams.channel_map import ChannelMap

_PROBE_MESSAGES = 400


class _Rows:
    """A sink that gathers steps into chunks."""

    def __init__(self) -> None:
        self.observed: list[tuple[float, int, np.ndarray | None]] = []
        self.actions: list[np.ndarray | None] = []

    def observe(self, time: float, link: int, obs: np.ndarray | None) -> None:
        self.observed.append((time, link, obs))

    def act(self, action: np.ndarray | None) -> None:
        self.actions.append(action)

    def take(self, obs_width: int, action_width: int) -> Chunk:
        count = len(self.actions)
        times, links, obs = zip(*self.observed[:count], strict=True)
        arrays = []
        for rows, width in ((obs, obs_width), (self.actions, action_width)):
            absent = np.full(width, np.nan, np.float32)
            arrays.append(np.array([absent if row is None else row for row in rows])[:, None])
        del self.observed[:count], self.actions[:]
        link = np.array(links, np.int32)[:, None]
        return Chunk(arrays[0], arrays[1], link, np.array(times), np.zeros(link.shape, bool))


@contextmanager
def _opened(path: Path) -> Iterator[AnyReader]:
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
            yield reader
    except InputError:
        raise
    except Exception as error:  # on damaged bytes, rosbags also lets its parsers' own errors out
        raise InputError(f"cannot read bag {path}: {error}") from None


def list_topics(path: Path) -> dict[str, tuple[str, int]]:
    """Return each topic's type and number of messages."""
    with _opened(path) as reader:
        return {name: (str(topic.msgtype), topic.msgcount) for name, topic in reader.topics.items()}


def _resolve(path: Path, channel_map: ChannelMap, namespace: str | None) -> dict[str, str]:
    """Return the bag's name for each of the map's topics that it holds."""
    present = [name for name, (_, count) in list_topics(path).items() if count]
    if namespace is None:
        first = next((topic for topic in channel_map.topics if not topic.startswith("/")), "")
        found = [name.removesuffix(f"/{first}") for name in present if name.endswith(f"/{first}")]
        if len(found) > 1:
            spaces = listing(space or "/" for space in found)
            raise InputError(f"{path} holds several robots ({spaces}); choose with --namespace")
        namespace = found[0] if found else ""
    prefix = f"/{namespace.strip('/')}".rstrip("/")
    names = {t: t if t.startswith("/") else f"{prefix}/{t}" for t in channel_map.topics}
    optional = {term.topic for term in channel_map.terms if term.initial}
    if channel_map.source is None:
        optional.add("action")
    if absent := [n for topic, n in names.items() if n not in present and topic not in optional]:
        raise InputError(
            f"{path} has no messages on {listing(absent)}; it has {listing(present, 20)}. "
            "For other topics, give a channel map with --map"
        )
    return {topic: name for topic, name in names.items() if name in present}


def _messages(path: Path, names: dict[str, str]) -> Generator[tuple[str, Any, float], None, None]:
    topics = {name: topic for topic, name in names.items()}
    with _opened(path) as reader:
        connections = [c for c in reader.connections if c.topic in topics]
        if unknown := {c.msgtype for c in connections} - set(reader.typestore.types):
            raise InputError(f"{path} holds no definition of the type {listing(unknown)}")
        for connection, received, data in reader.messages(connections):
            yield (
                topics[connection.topic],
                reader.deserialize(data, connection.msgtype),
                received * 1e-9,
            )


def _step_length(path: Path, names: dict[str, str], channel_map: ChannelMap) -> float:
    if channel_map.rate:
        return 1 / channel_map.rate
    rows = _Rows()
    assembler = Assembler(replace(channel_map, action=()), 1.0, rows)
    with closing(_messages(path, {"observation": names["observation"]})) as messages:
        for message in islice(messages, _PROBE_MESSAGES):
            assembler.feed(*message)
    times = np.array([time for time, _, _ in rows.observed])
    times = times[np.append(True, np.diff(times) != 0)]
    # Over several steps, bursts and jitter even out.
    span = min(max(len(times) // 40, 1), 10)
    dt = float(np.median(times[span:] - times[:-span])) / span if len(times) > span else 0.0
    if dt <= 0:
        raise InputError(f"{path}: too few observations with advancing times to tell their rate")
    return float(f"{dt:.4g}")


def read_bag(path: Path, channel_map: ChannelMap, namespace: str | None = None) -> Recording:
    names = _resolve(path, channel_map, namespace)
    if channel_map.source is None and "action" not in names:
        channel_map = replace(channel_map, action=())
    dt = _step_length(path, names, channel_map)

    probe = Assembler(channel_map, dt, _Rows())
    with closing(_messages(path, names)) as messages:
        for message in messages:
            probe.feed(*message)
            if probe.obs.channels and (probe.action.channels or not channel_map.action):
                break
    obs = probe.obs.channels
    action = probe.action.channels if channel_map.action else NO_ACTION
    if obs is None or action is None:
        why = probe.problem or f"no usable message on {listing(probe.missing)}"
        raise InputError(f"{path} holds no complete step: {why}")
    notes: list[str] = []

    def chunks() -> Iterator[Chunk]:
        rows, problems = _Rows(), {}
        assembler = Assembler(channel_map, dt, rows, obs, action)
        for message in _messages(path, names):
            assembler.feed(*message)
            if rows.observed and rows.observed[-1][1] == timing.INVALID:
                problems[assembler.problem.partition(":")[0]] = assembler.problem
            if len(rows.actions) >= CHUNK_STEPS:
                yield rows.take(obs.width, action.width)
        assembler.flush()
        if rows.actions:
            yield rows.take(obs.width, action.width)
        clock = assembler.clock
        counts = {"gaps": clock.gaps, "late or repeated": clock.dropped, "clock jumps": clock.jumps}
        found = [f"{what}: {count}" for what, count in counts.items() if count]
        notes[:] = [f"{path}: {note}" for note in (*found, *problems.values()) if note]

    return Recording(str(path), obs, action, dt, 1, chunks, channel_map.source, notes)
