"""Turn the messages of one step into the observation or the action, in the model's order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from surprise_monitor.detector.channels import AXES, Channels
from surprise_monitor.errors import InputError, listing
from surprise_monitor.streams import fields
from surprise_monitor.streams.channel_map import Term

EPISODE = "episode"
BETWEEN_EPISODES = -1  # the robot is being readied, and is not monitored


class Vector:
    """Reads a role's terms. With no expected channels, it adopts those of the first step."""

    def __init__(self, role: str, terms: Sequence[Term], expected: Channels | None) -> None:
        self.role, self.terms, self.channels = role, terms, expected
        self.episode = math.nan
        self._paths = [fields.parse_path(term.field) if term.field else None for term in terms]
        self._layout: list[tuple[Sequence[str] | None, int]] | None = None
        self._order: np.ndarray | slice = slice(None)
        self._episode_at: int | None = None

    def read(self, messages: Sequence[Any]) -> np.ndarray:
        """Take one message per term; None stands for a held term's initial values."""
        parts = [self._read_term(index, message) for index, message in enumerate(messages)]
        layout = [(names, len(values)) for names, values in parts]
        if layout != self._layout:
            self._arrange(layout)
        values = parts[0][1] if len(parts) == 1 else np.concatenate([values for _, values in parts])
        self.episode = math.nan if self._episode_at is None else values.item(self._episode_at)
        return values[self._order]

    def _read_term(self, index: int, message: Any) -> tuple[Sequence[str] | None, np.ndarray]:
        term, path = self.terms[index], self._paths[index]
        if message is None:
            assert term.initial is not None
            return list(term.initial), np.array(list(term.initial.values()), np.float32)
        try:
            names, values = fields.read(message, path)
            if term.gravity:
                return _gravity(names, values)
        except InputError as error:
            raise InputError(f"topic {term.topic}: {error}") from None
        # A trajectory controller leaves these empty at times, and itself takes that for zero.
        if names and not len(values) and path and path[-1] in ("velocities", "accelerations"):
            return names, np.zeros(len(names))
        return names, values

    def _arrange(self, layout: list[tuple[Sequence[str] | None, int]]) -> None:
        self._layout = None
        names: list[str] = []
        taken: list[int] = []
        start = 0
        for term, (parts, width) in zip(self.terms, layout, strict=True):
            for index, part in _chosen(term, parts, width):
                names.append(".".join(filter(None, (term.name, part))))
                taken.append(start + index)
            start += width
        self._episode_at = taken.pop(names.index(EPISODE)) if EPISODE in names else None
        names = [name for name in names if name != EPISODE]
        unnamed = layout[0][0] is None and not self.terms[0].name
        found = Channels.of(self.role, len(taken), None if unnamed else names)
        self.channels = self.channels or found
        order = self.channels.order_in(found)
        indices = np.array(taken, int) if order is None else np.array(taken)[order]
        in_order = np.array_equal(indices, range(len(indices)))
        self._layout, self._order = layout, slice(len(indices)) if in_order else indices


def _gravity(names: Sequence[str] | None, values: np.ndarray) -> tuple[Sequence[str], np.ndarray]:
    if names != ["x", "y", "z", "w"]:
        raise InputError("`gravity` needs a field that is a Quaternion")
    x, y, z, w = values.tolist()
    return AXES, np.array(fields.projected_gravity(w, x, y, z), np.float32)


def _chosen(term: Term, parts: Sequence[str] | None, width: int) -> list[tuple[int, str]]:
    """Return the index and name of each value that the term takes."""
    where = f"topic {term.topic}" + (f", field {term.field}" if term.field else "")
    if not width and term.name:
        raise InputError(f"{where} has no values, so the term {term.name} would have no channels")
    places = {part.lower(): index for index, part in enumerate(parts or ())}
    # A controller's values are numbered, or labelled in order, unless the map asks for its joints.
    of_point = fields.is_of_point(fields.parse_path(term.field or ""))
    if of_point and not any(name.lower() in places for name in term.names or ()):
        parts = None
    if parts is None or parts == [""]:
        if term.names and len(term.names) != width:
            raise InputError(
                f"wrong width on {where}: expected {len(term.names)} values, found {width}"
            )
        return list(enumerate(term.names or parts or map(str, range(width))))
    if len(parts) != width:
        raise InputError(f"wrong width on {where}: it has {len(parts)} names but {width} values")
    if missing := [name for name in term.names or () if name.lower() not in places]:
        raise InputError(
            f"wrong names on {where}: missing {listing(missing)}; found {listing(parts)}"
        )
    if not term.names:
        return list(enumerate(parts))
    return [(parts.index(n) if n in parts else places[n.lower()], n) for n in term.names]
