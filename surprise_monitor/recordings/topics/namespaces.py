"""Find one robot's topics in a bag."""

from __future__ import annotations

from surprise_monitor.errors import InputError, listing
from surprise_monitor.recordings.bags.bag import Bag
from surprise_monitor.recordings.bags.decoding import Decoder
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.streams.channel_map import ChannelMap
from surprise_monitor.streams.names import absolute


def find_namespace(bag: Bag, topic: str, namespace: str | None) -> str | None:
    """Return the prefix under which the bag has messages on `topic`, or None if it has none."""
    present = [name for name, info in bag.topics.items() if info.count]
    found = [name.removesuffix(f"/{topic}") for name in present if name.endswith(f"/{topic}")]
    if namespace is not None:
        prefix = absolute(namespace)
        return prefix if prefix in found else None
    if len(found) > 1:
        spaces = listing(space or "/" for space in found)
        raise InputError(f"{bag.source} holds several robots ({spaces}); choose with --namespace")
    return found[0] if found else None


def find_topics(
    bag: Bag, channel_map: ChannelMap, options: ReadOptions
) -> dict[str, tuple[str, Decoder]]:
    """Return each of the map's topics that the bag holds, and its decoder, by the bag's name."""
    namespace = options.namespace
    present = [name for name, info in bag.topics.items() if info.count]
    first = next((topic for topic in channel_map.topics if not topic.startswith("/")), "")
    prefix = find_namespace(bag, first, namespace) or absolute(namespace or "")
    names = {t: t if t.startswith("/") else f"{prefix}/{t}" for t in channel_map.topics}
    if len(set(names.values())) < len(names):
        twice = [topic for topic, name in names.items() if list(names.values()).count(name) > 1]
        raise InputError(f"the map spells one topic in two ways: {listing(twice)}; choose one")
    optional = {term.topic for term in channel_map.terms if term.initial}
    if channel_map.standard:
        optional.add("action")
    if absent := [n for topic, n in names.items() if n not in present and topic not in optional]:
        problem = (
            f"{bag.source} has no messages on {listing(absent)}; it has {listing(present, 20)}. "
            "For other topics, give a channel map with --map"
        )
        raise InputError("; ".join([problem, *bag.notes]))
    return {
        name: (topic, Decoder(name, bag.topics[name], options.definitions))
        for topic, name in names.items()
        if name in present
    }
