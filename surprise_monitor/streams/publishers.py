"""Several publishers on one topic of joints, such as an arm and its gripper on `joint_states`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from surprise_monitor.errors import listing
from surprise_monitor.streams import fields
from surprise_monitor.streams.stamps import Sample
from surprise_monitor.streams.topic import Topic

MOST_PUBLISHERS = 64  # names that keep changing must not fill the memory
PATIENCE_SECONDS = 1.0  # without a joint, after which it is taken to be misnamed or gone
_TAKE_OVER = 3  # messages in a row with the first joint, from a faster publisher of it
_FAST_STEPS = 1.5  # a publisher with a shorter period gives each step a sample of its own
_SLOW_PERIODS = 3  # that a slower one's sample stays usable
Joints = frozenset[str]


def joints_in(names: Sequence[str]) -> Joints:
    return frozenset(name.lower() for name in names)


class Merged(fields.Packed):
    """Messages as one. Each gives only the joints that are listed with it."""

    __slots__ = ("_parts",)

    def __init__(self, parts: list[tuple[Any, Joints]]) -> None:
        self._parts = parts

    def read(self, path: fields.Path | None) -> tuple[Sequence[str] | None, np.ndarray]:
        found: dict[str, float] = {}
        for message, joints in self._parts:
            names, values = fields.read(message, path)
            if names and len(names) == len(values):
                pairs = zip(names, values.tolist(), strict=True)
                found.update(pair for pair in pairs if pair[0].lower() in joints)
        return list(found), np.array(list(found.values()))


class Publishers:
    """Tells publishers apart by their joints, since each has its own rate and order of stamps.

    The one with the first wanted joint stands for the topic.

    Attributes:
        problem: Why messages come, but none that stands for the topic.
    """

    def __init__(self, topic: Topic, wanted: Sequence[str], dt: float) -> None:
        self._topic, self._dt, self._wanted = topic, dt, wanted
        self._first, self._all = wanted[0].lower(), joints_in(wanted)
        self._main: Joints = frozenset()
        self._others: dict[Joints, Topic] = {}
        self._used: set[Topic] = set()
        self._names: Sequence[str] | None = None
        self._joints: Joints = frozenset()
        self._started = self._heard = math.nan
        self._rivals, self.problem = 0, ""

    def route(self, message: Any, received: float) -> Topic | None:
        """Return where a message belongs, or None if it has no joint that is wanted."""
        names = fields.joint_names(message)
        if not names:
            return self._topic
        if names != self._names:
            self._names, self._joints = names, joints_in(names)
        joints = self._joints
        if not self._started <= received:  # the first message, or a clock that went back
            self._started = self._heard = received
        if self._first in joints:
            self._rivals = 0 if joints == self._main else self._rivals + 1
            if not self._main or self._rivals in (0, _TAKE_OVER):
                self._main, self._heard, self._rivals, self.problem = joints, received, 0, ""
                return self._topic
        elif received - self._heard > PATIENCE_SECONDS:
            missing = listing(name for name in self._wanted if name.lower() not in joints)
            self.problem = (
                f"wrong names on topic {self._topic.name}: missing {missing}; "
                f"found only {listing(names)}"
            )
        if joints.isdisjoint(self._all):
            if len(self._topic.oddities) < MOST_PUBLISHERS:
                self._topic.oddities[f"also has {listing(names)}, which the map leaves out"] = None
            return None
        if joints not in self._others:
            if len(self._others) >= MOST_PUBLISHERS:
                self._used.discard(self._others.pop(next(iter(self._others))))
            self._others[joints] = Topic(self._topic.name, self._dt, steady=False)
        return self._others[joints]

    def has_reached(self, step: Sample) -> bool:
        return not self._used or all(other.has_reached(step) for other in self._used)

    def completed(
        self, message: Any, wanted: Joints, step: Sample, max_age: float | None
    ) -> tuple[Any, Joints]:
        """Return `message` with what the others add to it, and the joints that it still lacks."""
        if not self._main or wanted <= self._main:
            return message, frozenset()
        parts, lacking = [(message, self._main & wanted)], wanted - self._main
        unheard = lacking.difference(*self._others)
        for joints, other in self._others.items():
            if joints.isdisjoint(lacking):
                continue
            fast = other.period <= _FAST_STEPS * self._dt
            if fast and max_age is None:
                self._used.add(other)
            else:
                self._used.discard(other)
            age = max_age or (None if fast else _SLOW_PERIODS * other.period)
            if sample := other.at_or_before(step, age):
                parts.append((sample.message, lacking & joints))
                lacking -= joints
        if unheard and max_age is None and step.received - self._started > PATIENCE_SECONDS:
            lacking = frozenset()  # reading it then names the joints as wrong
        return Merged(parts), lacking
