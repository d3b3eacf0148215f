"""A CSV file as a recording: one step a row, or PlotJuggler's one message a row."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from surprise_monitor.detector.channels import Channels
from surprise_monitor.errors import InputError, listing
from surprise_monitor.recordings.reading import Reading
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.recordings.steps import assembled, usual_interval
from surprise_monitor.recordings.table import Table
from surprise_monitor.streams.channel_map import STANDARD_MAP, ChannelMap, Term
from surprise_monitor.streams.fields import Values
from surprise_monitor.streams.names import absolute
from surprise_monitor.streams.topic import SLOWEST_PERIOD

ACTION_PREFIX = "action."
_HEADER_COLUMN = re.compile(r"/header/")


def _plain(columns: list[str]) -> dict[int, tuple[str, str]]:
    """Return the role and channel name of each column."""
    named = {}
    for index, name in enumerate(columns):
        if name.lower().startswith(ACTION_PREFIX):
            named[index] = "action", name[len(ACTION_PREFIX) :]
        elif not _HEADER_COLUMN.search(name):
            named[index] = "obs", "episode" if name.lower() == "episode" else name
    return named


def _exported(
    columns: list[str], channel_map: ChannelMap, namespace: str | None
) -> dict[int, tuple[str, str]]:
    """Name PlotJuggler's columns, /topic/field/part or /topic/joint/field, as the map would."""
    prefix = ".*" if namespace is None else re.escape(absolute(namespace))
    named = {}
    for role, terms in (("obs", channel_map.observation), ("action", channel_map.action)):
        for term in terms:
            field = re.escape(term.field.replace(".", "/")) if term.field else "(?:position|data)"
            topic = re.escape(term.topic.lstrip("/"))
            pattern = rf"{prefix}/{topic}/(?:(.+)/{field}|{field}(?:[/.\[]([^\]]+)\]?)?)"
            for index, column in enumerate(columns):
                if match := re.fullmatch(pattern, column):
                    part = match[1] or match[2] or ""
                    if term.names and part.isdigit():
                        part = term.names[int(part)] if int(part) < len(term.names) else part
                    if not term.names or part in term.names:
                        named[index] = role, ".".join(filter(None, (term.name, part)))
    return named


def read_table(path: Path, reading: Reading) -> Recording:
    table, channel_map = Table(path), reading.channel_map or STANDARD_MAP
    if any(term.gravity for term in channel_map.terms) and table.columns[0].startswith("/"):
        raise InputError(f"{path}: a map with `gravity` needs the bag itself, not an export of it")
    named = _exported(table.columns, channel_map, reading.namespace) or _plain(table.columns)
    named = {n: channel for n, channel in named.items() if reading.actions or channel[0] == "obs"}
    columns, (roles, names) = list(named), zip(*named.values(), strict=True) if named else ((), ())
    first = next(table.blocks(columns), None)
    if first is None or "obs" not in roles:
        raise InputError(f"{path} holds no {'rows' if first is None else 'observation columns'}")
    times, _, filled = first
    try:
        for role in ("obs", "action"):
            of_role = [name for name, own in zip(names, roles, strict=True) if own == role]
            Channels.of(role, len(of_role), of_role)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None

    # Columns that are filled in the same rows came in the same message.
    sparse = filled[filled.any(axis=1)].all(axis=1).mean() < 0.5 if filled.any() else False
    groups: dict[tuple[str, bytes], list[int]] = defaultdict(list)
    for index, role in enumerate(roles):
        groups[role, filled[:, index].tobytes() * int(sparse)].append(index)
    intervals = [
        usual_interval(times[np.logical_or(filled[:, group[0]], not sparse)])
        for group in groups.values()
    ]
    found, topics = _map_of([role for role, _ in groups], intervals, reading)
    if not (found.rate and 0.1 <= found.rate <= 1e4):
        if empty := [table.columns[columns[n]] for n in np.flatnonzero(~filled.any(axis=0))]:
            raise InputError(f"{path}: {listing(empty)} is empty in the first {len(times)} rows")
        raise InputError(
            f"{path}: `time` must be in seconds and advance with each row, but it runs "
            f"{listing(times[:4].tolist())}. For other units, head it time_ms, time_us or time_ns"
        )
    parts = [
        (t, group, [names[n] for n in group])
        for t, group in zip(topics, groups.values(), strict=True)
    ]
    parts.sort(key=lambda part: part[0].startswith("action"))

    def messages() -> Iterator[tuple[str, Any, float]]:
        for times, values, cells in table.blocks(columns):
            pieces = [
                (values[:, group], np.any(cells[:, group], axis=1).reshape(-1).tolist())
                for _, group, _ in parts
            ]
            for row, time in enumerate(times.tolist()):
                for (topic, _, labels), (piece, present) in zip(parts, pieces, strict=True):
                    if present[row] or not sparse:
                        yield topic, Values(labels, piece[row], None if sparse else time), time

    return replace(assembled(str(path), messages, found), channel_map=channel_map.source)


def _map_of(
    roles: list[str], intervals: list[float], reading: Reading
) -> tuple[ChannelMap, list[str]]:
    """Return a map with a topic for each group of columns."""
    lead = intervals[roles.index("action") if "action" in roles else 0]
    own_rate = 1 / lead if lead else None
    if len(set(roles)) == len(roles) and max(intervals) < 1.2 * min(intervals) + 1e-9:
        topics = ["observation" if role == "obs" else role for role in roles]
        action = STANDARD_MAP.action * ("action" in roles)
        return replace(STANDARD_MAP, action=action, rate=own_rate), topics
    topics = [f"{role} columns {index}" for index, role in enumerate(roles)]
    terms = [
        Term("", topic, hold=not 0 < interval < SLOWEST_PERIOD)
        for topic, interval in zip(topics, intervals, strict=True)
    ]
    obs, action = (
        tuple(t for t, own in zip(terms, roles, strict=True) if own == role)
        for role in ("obs", "action")
    )
    rate = (reading.channel_map and reading.channel_map.rate) or reading.rate or own_rate
    return ChannelMap(obs, action, None if all(term.hold for term in obs) else rate), topics
