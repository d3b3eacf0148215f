"""ROS namespaces, as prefixes of topic names."""

from __future__ import annotations


def absolute(namespace: str) -> str:
    """Return what comes before `/topic`: `/robot`, or nothing for the root."""
    return f"/{namespace.strip('/')}".rstrip("/")


def as_prefix(namespace: str) -> str:
    """Return what comes before `topic`. No namespace leaves it relative to the node's own."""
    return namespace and f"{namespace.rstrip('/')}/"
