"""Find one robot's topics in a bag."""

from __future__ import annotations

from surprise_monitor.errors import InputError, listing
from surprise_monitor.recordings.bags.bag import Bag
from surprise_monitor.streams.channel_map import ChannelMap


def find_namespace(bag: Bag, topic: str, namespace: str | None) -> str | None:
    """Return the prefix under which the bag has messages on `topic`, or None if it has none."""
    present = [name for name, info in bag.topics.items() if info.count]
    found = [name.removesuffix(f"/{topic}") for name in present if name.endswith(f"/{topic}")]
    if namespace is not None:
        prefix = f"/{namespace.strip('/')}".rstrip("/")
        return prefix if prefix in found else None
    if len(found) > 1:
        spaces = listing(space or "/" for space in found)
        raise InputError(f"{bag.source} holds several robots ({spaces}); choose with --namespace")
    return found[0] if found else None


def find_topics(bag: Bag, channel_map: ChannelMap, namespace: str | None) -> dict[str, str]:
    """Return the bag's name for each of the map's topics that it holds."""
    present = [name for name, info in bag.topics.items() if info.count]
    first = next((topic for topic in channel_map.topics if not topic.startswith("/")), "")
    prefix = find_namespace(bag, first, namespace) or f"/{(namespace or '').strip('/')}".rstrip("/")
    names = {t: t if t.startswith("/") else f"{prefix}/{t}" for t in channel_map.topics}
    optional = {term.topic for term in channel_map.terms if term.initial}
    if channel_map.standard:
        optional.add("action")
    if absent := [n for topic, n in names.items() if n not in present and topic not in optional]:
        problem = (
            f"{bag.source} has no messages on {listing(absent)}; it has {listing(present, 20)}. "
            "For other topics, give a channel map with --map"
        )
        raise InputError("; ".join([problem, *bag.notes]))
    return {topic: name for topic, name in names.items() if name in present}
