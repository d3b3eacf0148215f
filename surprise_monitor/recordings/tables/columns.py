"""Decide what each column of a table is: a channel, a mark on the steps, or neither."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np

from surprise_monitor.errors import InputError, listing
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.tables.clock import Clock, is_clock
from surprise_monitor.recordings.tables.table import Table
from surprise_monitor.streams.channel_map import STANDARD_MAP, ChannelMap
from surprise_monitor.streams.names import absolute

ACTION_PREFIX = "action."
_EPISODE = re.compile(r"episode(_(index|idx|id|number))?")
_DONE = re.compile(r"dones?")
_ABNORMAL = re.compile(r"fell|fault_active|(is_)?(anomaly|anomalous|fault|faulty)")
_NEVER = re.compile(
    r"(.*_)?(header_(seq|frame_id|stamp.*)|covariance_?\d+|layout_.*|uuid)|rewards?"
)
# These must also hold whole numbers, since a hand has an `index` too.
_COUNTS_OR_LABELS = re.compile(
    r"(.*_)?(seq|sequence|label|labels|class|id)(_(no|num|number|id))?"
    r"|(frame|sample|step|row|task|run|trial|lap|packet|message|msg)(_(index|idx|no|num|number))?"
    r"|index|idx|index_level_\d+|unnamed_\d+|count|counter|tick|terrain|category|ground_truth"
    r"|success|terminated|truncated|changepoint|cycle"
)
_NO_NAME = re.compile(r"(obs\.)?\d+")
_LEAST_COUNTED, _COUNTING_SHARE = 20, 0.9  # rows; and how many of them add the same number


@dataclass
class Columns:
    """Each role's columns with their channels' names, and the columns that mark the steps."""

    obs: dict[int, str] = field(default_factory=dict)
    action: dict[int, str] = field(default_factory=dict)
    episode: list[int] = field(default_factory=list)
    done: list[int] = field(default_factory=list)
    abnormal: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def choose_columns(
    table: Table, clock: Clock, options: ReadOptions, actions: bool = False
) -> Columns:
    """With `actions`, the whole file is the action."""
    channel_map, names = options.channel_map or STANDARD_MAP, table.topic_names()
    if any(term.gravity for term in channel_map.terms) and any(n[0] == "/" for n in names):
        raise InputError(
            f"{table.path}: a map with `gravity` needs the bag itself, not an export of it"
        )
    mapped = _exported(names, channel_map, options.namespace)
    # Whatever a model was trained on stays a channel, whatever it looks like.
    known = {name.lower() for role in options.expected for name in role.names or ()}
    columns, left_out = Columns(), list(table.left_out)
    for index, (role, name) in (mapped or _plain(table.names, actions)).items():
        word = re.sub(r"[\W_]+", "_", name.lower()).strip("_")
        chosen = bool(mapped) or name.lower() in known
        if index in clock.columns:
            continue
        if _EPISODE.fullmatch(word) and name.lower() not in known:
            columns.episode.append(index)
        elif not chosen and _DONE.fullmatch(word):
            columns.done.append(index)
        elif not chosen and _ABNORMAL.fullmatch(word):
            columns.abnormal.append(index)
        elif chosen or _is_measured(table, index, word):
            getattr(columns, role)[index] = name
        else:
            left_out.append(table.names[index])
    if left_out:
        columns.notes.append(f"left out, as text, labels, counts or times: {listing(left_out)}")
    if not options.actions:
        columns.action.clear()
    _leave_out_empty(table, columns, known)
    return columns


def is_unnamed(names: list[str]) -> bool:
    return all(map(_NO_NAME.fullmatch, names))


def _leave_out_empty(table: Table, columns: Columns, known: set[str]) -> None:
    empty = table.never_filled([*columns.obs, *columns.action])
    table.require_readable([*columns.obs, *columns.action])
    names = [
        (columns.obs if index in columns.obs else columns.action).pop(index) for index in empty
    ]
    if needed := [name for name in names if name.lower() in known]:
        raise InputError(f"{table.path}: the model needs {listing(needed)}, which is empty")
    if names:
        columns.notes.append(f"left out, as empty: {listing(names)}")


def _is_measured(table: Table, index: int, word: str) -> bool:
    if _NEVER.fullmatch(word) or is_clock(table, index):
        return False
    values = table.head[:, index]
    values = values[np.isfinite(values)]
    if (values != np.floor(values)).any():
        return True
    if _COUNTS_OR_LABELS.fullmatch(word):
        return False
    steps = np.diff(values.clip(-1e18, 1e18))
    step = np.median(steps) if len(steps) >= _LEAST_COUNTED else 0
    return not (step > 0 and np.mean(steps == step) >= _COUNTING_SHARE)


def _plain(columns: list[str], actions: bool) -> dict[int, tuple[str, str]]:
    """Return the role and channel name of each column."""
    return {
        index: ("action", name[len(ACTION_PREFIX) :])
        if name.lower().startswith(ACTION_PREFIX)
        else ("action" if actions else "obs", name)
        for index, name in enumerate(columns)
    }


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
