"""The channel map: which topic and field feed which channels."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surprise_monitor.detector.modes import GRACE_SECONDS
from surprise_monitor.errors import InputError
from surprise_monitor.files import check_keys, read_yaml
from surprise_monitor.streams.fields import parse_path

MAX_TERMS = 64


@dataclass(frozen=True)
class Term:
    """A group of channels, named `name.part`, from one field of one topic.

    Attributes:
        name: Empty on the standard topics, whose messages carry whole channel names.
        names: The parts to take, if the field names them; otherwise names for its values.
        hold: The topic may go quiet, and its last value then stands.
        initial: The parts and values of a held term before its first message.
        max_age: Seconds that a sample stays usable; by default, from the topic's own rate.
        gravity: The field is an orientation, and the channels are gravity in the body's frame.
    """

    name: str
    topic: str
    field: str | None = None
    names: tuple[str, ...] | None = None
    hold: bool = False
    initial: dict[str, float] | None = None
    max_age: float | None = None
    gravity: bool = False


@dataclass(frozen=True)
class ChannelMap:
    """`source` is the map as the user wrote it, or None if there is none."""

    observation: tuple[Term, ...]
    action: tuple[Term, ...]
    rate: float | None = None
    mode: Term | None = None
    monitored_modes: frozenset[str] = frozenset()
    receive_time: bool = False
    source: dict[str, Any] | None = None
    grace: float = GRACE_SECONDS

    @property
    def standard(self) -> bool:
        return self.observation == STANDARD_MAP.observation

    @property
    def terms(self) -> tuple[Term, ...]:
        return (*self.observation, *self.action, *([self.mode] if self.mode else []))

    @property
    def topics(self) -> list[str]:
        return list(dict.fromkeys(term.topic for term in self.terms))


STANDARD_MAP = ChannelMap((Term("", "observation"),), (Term("", "action"),))


def load_map(path: str | Path) -> ChannelMap:
    return parse_map(read_yaml(path, "channel map"), str(path))


def chosen_map(path: str, models_own: dict[str, Any] | None) -> ChannelMap:
    return load_map(path) if path else parse_map(models_own)


def parse_map(content: dict[str, Any] | None, where: str = "the model's channel map") -> ChannelMap:
    if content is None:
        return STANDARD_MAP
    # A map with a mode and no terms adds that mode to the standard topics.
    keys = set(content) if isinstance(content, dict) else set()
    standard = keys & {"mode", "observation", "action"} == {"mode"}
    check_keys(
        where, content, ("rate", "mode" if standard else "observation"), ("action", "mode", "time")
    )
    try:
        return _parsed(content)
    except (TypeError, ValueError) as error:
        raise InputError(f"{where}: {error}") from None


def _parsed(content: dict[str, Any]) -> ChannelMap:
    rate = _positive("rate", content["rate"])
    if content.get("time", "stamp") not in ("stamp", "receive"):
        raise ValueError(f"time must be stamp or receive, found {content['time']!r}")
    observation, action = (
        _terms(role, content.get(role) or {}) for role in ("observation", "action")
    )
    if "observation" not in content:
        observation, action = STANDARD_MAP.observation, STANDARD_MAP.action
    if all(term.hold for term in observation):
        raise ValueError("observation needs at least one term without `hold`")
    mode, monitored, grace = None, [], GRACE_SECONDS
    if "mode" in content:
        check_keys("mode", content["mode"], ("topic", "monitor"), ("field", "grace"))
        mode = _term(
            "mode", {"hold": True, "field": "data"} | content["mode"], extra=("monitor", "grace")
        )
        grace = content["mode"].get("grace", grace)
        grace = grace and _positive("mode.grace", grace)
        monitored = _names("mode.monitor", content["mode"]["monitor"])
    modes = frozenset(name.lower() for name in monitored)
    return ChannelMap(
        observation,
        action,
        rate,
        mode,
        modes,
        content.get("time") == "receive",
        content,
        grace or 0,
    )


def _terms(role: str, content: Any) -> tuple[Term, ...]:
    if not isinstance(content, dict) or len(content) > MAX_TERMS:
        raise ValueError(f"{role} must map up to {MAX_TERMS} term names to a topic and a field")
    return tuple(_term(str(name), term) for name, term in content.items())


def _term(name: str, content: Any, extra: tuple[str, ...] = ()) -> Term:
    check_keys(
        name,
        content,
        ("topic",),
        ("field", "names", "hold", "initial", "max_age", "gravity", *extra),
    )
    topic, field, hold = content["topic"], content.get("field"), content.get("hold", False)
    if not (
        isinstance(topic, str)
        and topic
        and isinstance(field, str | None)
        and isinstance(hold, bool)
    ):
        raise ValueError(f"{name}: topic and field must be text, and hold must be true or false")
    parse_path(field or "")
    initial = content.get("initial")
    if initial is not None and not (hold and isinstance(initial, dict)):
        raise ValueError(f"{name}: initial needs `hold: true`, and a value for each part: {{x: 0}}")
    return Term(
        name,
        topic,
        field,
        tuple(_names(f"{name}.names", content["names"])) if "names" in content else None,
        hold,
        initial and {str(part): float(value) for part, value in initial.items()},
        _positive(f"{name}.max_age", content["max_age"]) if "max_age" in content else None,
        bool(content.get("gravity")),
    )


def _names(where: str, content: Any) -> list[str]:
    if not (
        content and isinstance(content, list) and all(isinstance(n, str | int) for n in content)
    ):
        raise ValueError(f"{where} must be a list of names, such as [a, b]")
    return [str(name) for name in content]


def _positive(where: str, value: Any) -> float:
    with suppress(TypeError, ValueError):
        if 0 < float(value) < math.inf:
            return float(value)
    raise ValueError(f"{where} must be a number above 0, found {value!r}")
