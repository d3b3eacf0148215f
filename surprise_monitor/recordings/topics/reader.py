"""A bag as a recording: find the map's topics in it, or a map for its topics."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from surprise_monitor.errors import InputError, listing
from surprise_monitor.recordings.bags.bag import Bag
from surprise_monitor.recordings.bags.decoding import Decoder, Serialised
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.pace import paced
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.recordings.steps import assembled
from surprise_monitor.recordings.topics import unitree
from surprise_monitor.recordings.topics.joints import with_joints_named
from surprise_monitor.recordings.topics.namespaces import find_namespace, find_topics
from surprise_monitor.recordings.topics.usual_map import usual_map
from surprise_monitor.streams.channel_map import STANDARD_MAP, ChannelMap, parse_map


def choose_map(bag: Bag, options: ReadOptions) -> tuple[ChannelMap, list[str]]:
    """Also return what a map that nobody wrote leaves out."""
    if options.channel_map or holds(bag, "observation", options) or is_unitree(bag, options):
        return options.channel_map or STANDARD_MAP, []
    if not (usual := usual_map(bag, options)):
        present = listing((name for name, info in bag.topics.items() if info.count), 20)
        raise InputError(
            "; ".join(
                [
                    f"{bag.source} has no observation, joint_states or lowstate; it has {present}. "
                    "For other topics, give a channel map with --map; `inspect` drafts one",
                    *bag.notes,
                ]
            )
        )
    return parse_map(usual.content, "the map of the usual topics"), usual.notes


def holds(bag: Bag, topic: str, options: ReadOptions) -> bool:
    return find_namespace(bag, topic, options.namespace) is not None


def is_unitree(bag: Bag, options: ReadOptions) -> bool:
    """Say whether the standard topics must be made from lowstate and lowcmd."""
    standard = options.channel_map is None or options.channel_map.standard
    lowstate = standard and not holds(bag, "observation", options)
    return lowstate and unitree.lowstate_topic(bag, options.namespace) is not None


def read_bag(bag: Bag, options: ReadOptions) -> Recording:
    channel_map, left_out = choose_map(bag, options)
    if not options.actions:
        channel_map = replace(channel_map, action=())
    if is_unitree(bag, options):
        return unitree.read_unitree(bag, channel_map, options)
    topics = find_topics(bag, channel_map, options)
    if channel_map.standard and not any(topic == "action" for topic, _ in topics.values()):
        channel_map = replace(channel_map, action=())

    def messages() -> Iterator[tuple[str, Any, float]]:
        for batch in bag.batches(topics):
            for arrived, name, data in batch:
                topic, decoder = topics[name]
                yield topic, Serialised(decoder, data), arrived * 1e-9

    names = {topic: name for name, (topic, _) in topics.items()}
    channel_map, unnamed = with_joints_named(bag, channel_map, names)
    notes = [f"{bag.source}: {note}" for note in (*left_out, *unnamed)]
    if not channel_map.rate:
        channel_map = paced(bag.source, messages, channel_map, options)
    return assembled(bag.source, messages, channel_map, lambda: [*bag.notes, *notes])


def disturbances(bag: Bag, options: ReadOptions) -> tuple[np.ndarray, np.ndarray]:
    """Return the `disturbance` topic's values, with their seconds from the first input."""
    prefix = find_namespace(bag, "disturbance", options.namespace)
    if prefix is None:
        return np.zeros(0), np.zeros(0, bool)
    name, inputs = f"{prefix}/disturbance", f"{prefix}/observation"
    start = next(bag.messages([inputs]), (bag.start,))[0]
    decoder = Decoder(name, bag.topics[name])
    seen = [
        ((at - start) * 1e-9, decoder.decode(data).data) for at, _, data in bag.messages([name])
    ]
    return np.array([time for time, _ in seen]), np.array([active for _, active in seen], bool)
