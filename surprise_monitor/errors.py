"""The one exception that means bad input, and helpers that word it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and is shown as it is."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, and cut a long list short."""
    words = [str(name) for name in names]
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return (", ".join(words[:most]) or "none") + more


def choose(what: str, name: str, options: Mapping[str, T]) -> T:
    """Look a name up, or say which names are valid."""
    if name not in options:
        raise InputError(f"unknown {what} {name!r}; choose from: {listing(options, 40)}")
    return options[name]
