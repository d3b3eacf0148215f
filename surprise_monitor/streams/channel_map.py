"""The channel map: which topic and field feed which channels."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surprise_monitor.detector.modes import GRACE_SECONDS
from surprise_monitor.errors import InputError, listing
from surprise_monitor.files import check_keys, read_yaml
from surprise_monitor.streams.fields import JOINT_STATE_FIELDS, parse_path

MAX_TERMS = 64
SLOWEST_RATE, FASTEST_RATE = 0.1, 1e4
LONGEST_GRACE = 3600.0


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

    @property
    def may_be_joints(self) -> bool:
        """Say whether it takes a whole field of the kind that a JointState has."""
        return bool(self.name) and self.field in (None, *JOINT_STATE_FIELDS)


@dataclass(frozen=True)
class ChannelMap:
    """`source` is the map as the user wrote it, or None if there is none.

    Attributes:
        lead: The topic that sets the steps, if not the first action's or observation's.
        thin: A standard `observation` that is faster than `rate` is thinned, not refused.
    """

    observation: tuple[Term, ...]
    action: tuple[Term, ...]
    rate: float | None = None
    mode: Term | None = None
    monitored_modes: frozenset[str] = frozenset()
    receive_time: bool = False
    source: dict[str, Any] | None = None
    grace: float = GRACE_SECONDS
    lead: str | None = None
    thin: bool = False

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
    # A map with no terms adds its `mode` or `thin` to the standard topics.
    keys = set(content) if isinstance(content, dict) else set()
    if keys & {"mode", "thin"} and not keys & {"observation", "action"}:
        check_keys(where, content, ("rate",), ("mode", "thin", "time"))
    else:
        check_keys(where, content, ("rate", "observation"), ("action", "mode", "time", "lead"))
    try:
        return _parsed(content)
    except (TypeError, ValueError) as error:
        raise InputError(f"{where}: {error}") from None


def _parsed(content: dict[str, Any]) -> ChannelMap:
    rate = _number("rate", content["rate"], SLOWEST_RATE, FASTEST_RATE)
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
        grace = _number("mode.grace", content["mode"].get("grace", grace) or 0, 0, LONGEST_GRACE)
        monitored = _names("mode.monitor", content["mode"]["monitor"])
    steady = list(dict.fromkeys(term.topic for term in action + observation if not term.hold))
    if content.get("lead", steady[0]) not in steady:
        raise ValueError(f"lead must be one of {listing(steady)}, found {content['lead']!r}")
    modes = frozenset(name.lower() for name in monitored)
    return ChannelMap(
        observation,
        action,
        rate,
        mode,
        modes,
        content.get("time") == "receive",
        content,
        grace,
        content.get("lead"),
        _flag("thin", content.get("thin", False)),
    )


def _terms(role: str, content: Any) -> tuple[Term, ...]:
    if not isinstance(content, dict) or len(content) > MAX_TERMS:
        raise ValueError(f"{role} must map up to {MAX_TERMS} term names to a topic and a field")
    if any(name in (None, "") for name in content):
        raise ValueError(f"a term under {role} has no name")
    return tuple(_term(str(name), term) for name, term in content.items())


def _term(name: str, content: Any, extra: tuple[str, ...] = ()) -> Term:
    check_keys(
        name,
        content,
        ("topic",),
        ("field", "names", "hold", "initial", "max_age", "gravity", *extra),
    )
    topic, field = content["topic"], content.get("field")
    if not (isinstance(topic, str) and topic and isinstance(field, str | None)):
        raise ValueError(f"{name}: topic and field must be text")
    hold, max_age = _flag(f"{name}.hold", content.get("hold", False)), content.get("max_age")
    if max_age is not None:
        max_age = _number(f"{name}.max_age", max_age, 1 / FASTEST_RATE, math.inf)
    parse_path(field or "")
    initial = content.get("initial")
    if initial is not None and not (hold and isinstance(initial, dict) and initial):
        raise ValueError(f"{name}: initial needs `hold: true`, and a value for each part: {{x: 0}}")
    return Term(
        name,
        topic,
        field,
        tuple(_names(f"{name}.names", content["names"])) if "names" in content else None,
        hold,
        initial and {str(k): _number(f"{name}.initial.{k}", v) for k, v in initial.items()},
        max_age,
        _flag(f"{name}.gravity", content.get("gravity", False)),
    )


def _names(where: str, content: Any) -> list[str]:
    if not (
        content and isinstance(content, list) and all(isinstance(n, str | int) for n in content)
    ):
        raise ValueError(f"{where} must be a list of names, such as [a, b]")
    return [str(name) for name in content]


def _flag(where: str, value: Any) -> bool:
    if value not in (True, False):
        raise ValueError(f"{where} must be true or false, found {value!r}")
    return bool(value)


def _number(where: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if least <= float(value) <= most and math.isfinite(float(value)) and value is not True:
            return float(value)
    limits = f" from {least:g}" if least > -math.inf else ""
    if most < math.inf:
        limits += f" to {most:g}"
    raise ValueError(f"{where} must be a number{limits}, found {value!r}")
