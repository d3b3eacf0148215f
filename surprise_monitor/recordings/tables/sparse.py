"""A table with one message a row, as PlotJuggler exports it. It is assembled as a bag is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from surprise_monitor.errors import InputError
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.pace import usual_interval
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.recordings.steps import assembled
from surprise_monitor.recordings.tables.sensor import Sensor
from surprise_monitor.streams.channel_map import STANDARD_MAP, ChannelMap, Term
from surprise_monitor.streams.fields import Values
from surprise_monitor.streams.stamps import SLOWEST_PERIOD
from surprise_monitor.streams.vector import EPISODE

_SAME_RATE = 1.2  # intervals within this factor are one loop's observation and action


def is_sparse(sensor: Sensor) -> bool:
    """Most rows lack some channels. A column that only starts late does not count."""
    filled = ~np.isnan(sensor.table.head[:, [*sensor.columns.obs, *sensor.columns.action]])
    filled = filled[:, filled.any(axis=0)]
    resumes = (filled[1:] & ~filled[:-1]).sum(axis=0) > 1
    return bool(resumes.any() and filled[filled.any(axis=1)].all(axis=1).mean() < 0.5)


def read_sparse(sensor: Sensor, options: ReadOptions) -> Recording:
    table, clock, found = sensor.table, sensor.clock, sensor.columns
    names = found.obs | dict.fromkeys(found.episode[:1], EPISODE) | found.action
    times = clock.times(table.head[:, clock.columns])
    # Columns that are filled in the same rows came in the same message.
    groups: dict[tuple[str, bytes], list[int]] = defaultdict(list)
    for column in names:
        role = "action" if column in found.action else "obs"
        groups[role, np.isnan(table.head[:, column]).tobytes()].append(column)
    intervals = [
        usual_interval(times[np.isfinite(times) & ~np.isnan(table.head[:, group[0]])])
        for group in groups.values()
    ]
    channel_map, topics = _map_of([role for role, _ in groups], intervals, options)
    if not channel_map.rate:
        raise InputError(f"{table.path}: no observation column is filled often enough for steps")
    parts = [
        (topic, group, [names[column] for column in group])
        for topic, group in zip(topics, groups.values(), strict=True)
    ]
    parts.sort(key=lambda part: part[0].startswith("action"))

    def messages() -> Iterator[tuple[str, Any, float]]:
        rows = 0
        for stamps, *pieces in table.blocks([clock.columns, *(group for _, group, _ in parts)]):
            present = np.column_stack([~np.isnan(piece).all(axis=1) for piece in pieces])
            times, rows = clock.times(stamps, rows), rows + len(stamps)
            for row, part in np.argwhere(present & np.isfinite(times)[:, None]).tolist():
                topic, _, labels = parts[part]
                yield topic, Values(labels, pieces[part][row], None), times.item(row)

    return assembled(str(table.path), messages, channel_map, sensor.notes)


def _map_of(
    roles: list[str], intervals: list[float], options: ReadOptions
) -> tuple[ChannelMap, list[str]]:
    """Return a map with a topic for each group of columns."""
    lead = intervals[roles.index("action") if "action" in roles else 0]
    own_rate = 1 / lead if lead else None
    if len(set(roles)) == len(roles) and max(intervals) < _SAME_RATE * min(intervals) + 1e-9:
        topics = ["observation" if role == "obs" else role for role in roles]
        action = STANDARD_MAP.action if "action" in roles else ()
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
    rate = (options.channel_map and options.channel_map.rate) or options.rate or own_rate
    return ChannelMap(obs, action, None if all(term.hold for term in obs) else rate), topics
