"""Which joints a bag's JointStates give, from which publishers, and what must be left out."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from surprise_monitor.errors import InputError, listing
from surprise_monitor.recordings.bags.bag import Bag
from surprise_monitor.recordings.bags.decoding import Decoder, Serialised
from surprise_monitor.recordings.pace import PACE_MESSAGES, Pace, pace_of
from surprise_monitor.streams import fields
from surprise_monitor.streams.channel_map import ChannelMap, parse_map
from surprise_monitor.streams.publishers import MOST_PUBLISHERS, Joints, joints_in
from surprise_monitor.streams.stamps import SLOWEST_PERIOD

JOINT_STATE = "sensor_msgs/msg/JointState"
_LOOK_EVERY = 17  # messages, for NaN; a prime does not fall in step with a pattern
_LEAST_PRESENCE = 0.5  # of the time, for a publisher, and of the messages, for a number
_PATHS = {name: (name,) for name in fields.JOINT_STATE_FIELDS}


@dataclass
class Publisher:
    """The messages of a topic that have one set of joints."""

    names: Sequence[str]
    count: int = 0
    looks: int = 0
    numbers: Counter[tuple[str, str]] = field(default_factory=Counter)
    sizes: dict[str, int] = field(default_factory=dict)
    first: list[tuple[float | None, float, bytes]] = field(default_factory=list)

    def see(self, message: Serialised, arrived: float) -> None:
        if self.count < PACE_MESSAGES:
            values = b"".join(message.read(path)[1].tobytes() for path in _PATHS.values())
            self.first.append((message.stamp(), arrived, values))
        if self.count % _LOOK_EVERY == 0 or self.count < _LOOK_EVERY:
            self.looks += 1
            for name, path in _PATHS.items():
                joints, numbers = message.read(path)
                self.sizes[name] = max(self.sizes.get(name, 0), len(numbers))
                if joints and len(joints) == len(numbers):
                    known = np.flatnonzero(np.isfinite(numbers)).tolist()
                    self.numbers.update((name, joints[index]) for index in known)
        self.count += 1

    def giving(self, field_name: str) -> list[str]:
        least = _LEAST_PRESENCE * self.looks
        return [name for name in self.names if self.numbers[field_name, name] > least]

    @property
    def pace(self) -> Pace:
        return pace_of(self.first)


@lru_cache(maxsize=4)  # the usual map, and then the naming of its joints
def publishers_of(bag: Bag, topic: str) -> list[Publisher]:
    """Return them with the busiest first. The whole bag is read, since one may start late."""
    decoder, found = Decoder(topic, bag.topics[topic]), dict[Joints, Publisher]()
    publisher = None
    for arrived, _, data in bag.messages([topic]):
        message = Serialised(decoder, data)
        try:
            names = message.read(None)[0] or []
            if publisher is None or names != publisher.names:
                publisher = found.setdefault(joints_in(names), Publisher(names))
            publisher.see(message, arrived * 1e-9)
        except InputError:
            continue  # a damaged message is reported when its step is read
        if len(found) > MOST_PUBLISHERS:
            raise InputError(f"{topic} has over {MOST_PUBLISHERS} different sets of joints")
    return sorted(found.values(), key=lambda one: -one.count * max(len(one.names), 1))


def why_left_out(
    publishers: list[Publisher], field_name: str, held: bool = False
) -> dict[str, str]:
    """Return each joint, with why its value in this field is left out, or else with ""."""
    reasons: dict[str, str] = {}
    if not publishers:
        return reasons
    main = publishers[0]
    seconds = main.count * main.pace.interval
    for publisher in publishers:
        interval, giving = publisher.pace.interval, publisher.giving(field_name)
        steady = 0 < interval <= SLOWEST_PERIOD
        steady = steady and publisher.count * interval >= _LEAST_PRESENCE * seconds
        for name in publisher.names:
            if name not in giving:
                reason = (
                    "NaN" if publisher.sizes.get(field_name) == len(publisher.names) else "empty"
                )
            elif steady or held or publisher is main:
                reason = ""
            else:
                reason = "published under 2 Hz, or for less than half of the time"
            reasons[name] = reasons.get(name, reason) and reason
    return reasons


def in_words(term: str, field_name: str, reasons: dict[str, str]) -> list[str]:
    joints = {why: [n for n in reasons if reasons[n] == why] for why in reasons.values() if why}
    return [
        f"left out {term} of {listing(names, 40)}: {field_name} is {why}"
        for why, names in joints.items()
    ]


def with_joints_named(
    bag: Bag, channel_map: ChannelMap, topics: dict[str, str]
) -> tuple[ChannelMap, list[str]]:
    """Give `names` to each term that takes a JointState's joints, and say what that leaves out.

    A model then keeps to its joints, whatever else comes to be published. `topics` gives the
    bag's name for each of the map's.
    """
    if channel_map.source is None or channel_map.standard:
        return channel_map, []
    content: dict[str, Any] = copy.deepcopy(channel_map.source)
    notes = []
    for role, terms in (("observation", channel_map.observation), ("action", channel_map.action)):
        for key, term in zip(list(content.get(role) or ()), terms, strict=False):
            topic, field_name = topics.get(term.topic), term.field or "position"
            if term.names or term.initial or not term.may_be_joints or topic is None:
                continue
            if bag.topics[topic].type_name != JOINT_STATE:
                continue
            if not (reasons := why_left_out(publishers_of(bag, topic), field_name, term.hold)):
                continue
            if all(reasons.values()):
                causes = "; ".join(in_words(term.name, field_name, reasons))
                raise InputError(f"no joint on {topic} gives the term {term.name}: {causes}")
            names = [name for name, reason in reasons.items() if not reason]
            content[role][key] = content[role][key] | {"names": names}
            notes += in_words(term.name, field_name, reasons)
    named = parse_map(content)
    return named if channel_map.action else replace(named, action=()), notes
