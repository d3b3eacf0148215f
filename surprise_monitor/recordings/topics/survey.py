"""What each topic of a bag holds, and how it is timed."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from surprise_monitor.errors import InputError
from surprise_monitor.recordings.bags.bag import Bag
from surprise_monitor.recordings.bags.decoding import Decoder, Serialised
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.pace import usual_interval
from surprise_monitor.streams import fields
from surprise_monitor.streams.repeats import held_interval
from surprise_monitor.streams.topic import SAME_CLOCK_SECONDS

SAMPLE = 1000  # messages of each topic that are looked into
GAP_INTERVALS = 2.5  # one lost message, with jitter, is no gap
LARGEST_MESSAGE = 1 << 16  # bytes; more is an image or a scan
_HABIT = 0.2  # of the messages; an oddity that is rarer is not remarked on
_BUNCHED = 0.25  # of an interval; messages that arrive closer came in one burst
_LONGEST_BURST = 100  # messages; keeps the estimate finite
_STAMP_ENDS = 12  # bytes into a message with a header


@dataclass
class TopicSurvey:
    """`gaps` covers the whole bag. The rest comes from the topic's first messages.

    Attributes:
        example: A decoded message, or None with the reason in `problem`.
        held: Seconds between new samples, if it repeats each by habit.
    """

    type_name: str
    count: int
    example: Any = None
    problem: str = ""
    interval: float = 0.0
    held: float = 0.0
    gaps: int = 0
    longest_gap: float = 0.0
    oddities: list[str] = field(default_factory=list)

    @property
    def fields(self) -> dict[str, int]:
        """Each field that holds numbers, and how many."""
        return dict(_numeric_fields(self.example)) if self.example else {}


def _numeric_fields(message: Any, prefix: str = "") -> list[tuple[str, int]]:
    found = []
    for name in fields.field_names(message):
        value = getattr(message, name)
        if name in ("header", "layout") or name.endswith("covariance"):
            continue
        inner = fields.field_names(value[0] if isinstance(value, list) and value else value)
        if inner and isinstance(value, list):
            found += [
                (f"{prefix}{name}.{n}", size * len(value)) for n, size in _numeric_fields(value[0])
            ]
        elif not set(inner) <= {"x", "y", "z", "w"}:
            found += _numeric_fields(value, f"{prefix}{name}.")
        elif size := len(fields.numeric_leaves(value)):
            found.append((prefix + name, size))
    return found


class _Watch:
    def __init__(self, name: str, bag: Bag, options: ReadOptions) -> None:
        info = bag.topics[name]
        self.survey, self._decoder = TopicSurvey(info.type_name, info.count), None
        self._arrivals: list[float] = []
        self._stamps: list[float] = []
        self._contents: list[int] = []
        self._last = self._burst = 0.0
        self.full = False
        try:
            self._decoder = Decoder(name, info, options.definitions)
        except InputError as error:
            self.survey.problem = str(error)

    def see(self, arrived: float, data: bytes) -> None:
        if self.full:
            self._count_gap(arrived - self._last)
        else:
            self._arrivals.append(arrived)
            self._look_into(data)
            if len(self._arrivals) >= min(SAMPLE, self.survey.count):
                self.conclude()
        self._last = arrived

    def _look_into(self, data: bytes) -> None:
        if len(data) > LARGEST_MESSAGE:
            self.survey.problem = "its messages are too large to be channels"
        if not self._decoder or self.survey.problem:
            return
        message = Serialised(self._decoder, data)
        try:
            self.survey.example = self.survey.example or message.decoded()
            stamp = message.stamp()
        except InputError:
            return
        self._stamps += [] if stamp is None else [stamp]
        self._contents.append(hash(data if stamp is None else data[_STAMP_ENDS:]))

    def _count_gap(self, seconds: float) -> None:
        if seconds > (GAP_INTERVALS + self._burst) * self.survey.interval > 0:
            self.survey.gaps += 1
            self.survey.longest_gap = max(self.survey.longest_gap, seconds)

    def conclude(self) -> None:
        self.full, survey = True, self.survey
        arrivals, stamps = np.array(self._arrivals), np.array(self._stamps)
        survey.interval = usual_interval(stamps) or usual_interval(arrivals)
        if len(self._contents) == len(arrivals):
            survey.held = held_interval(arrivals, np.diff(self._contents, prepend=0) != 0)
        pauses = np.diff(arrivals)
        if len(pauses) and (bunched := np.mean(pauses < _BUNCHED * survey.interval)) > _HABIT:
            self._burst = 1 / max(1 - bunched, 1 / _LONGEST_BURST)
            survey.oddities.append(f"arrives in bursts of about {self._burst:.0f}")
        for pause in pauses.tolist():
            self._count_gap(pause)
        if len(stamps) > 1 and not stamps[1:].any():
            survey.oddities.append("its stamps are 0")
        elif len(stamps) > 1:
            if abs(offset := stamps[-1] - arrivals[-1]) > SAME_CLOCK_SECONDS:
                survey.oddities.append(f"its stamps are on another clock ({offset:+.6g} s)")
            if repeats := int((np.diff(stamps) <= 0).sum()):
                survey.oddities.append(
                    f"{repeats} of the first {len(stamps)} stamps do not advance"
                )
        if len(self._contents) > 1 and (same := np.mean(np.diff(self._contents) == 0)) > _HABIT:
            survey.oddities.append(f"{same:.0%} of its messages repeat the last one's values")


def survey(
    bag: Bag, options: ReadOptions, topics: Collection[str], whole: bool = True
) -> dict[str, TopicSurvey]:
    """Unless `whole`, it stops once it has seen enough of each topic, and may miss gaps."""
    watches = {name: _Watch(name, bag, options) for name in topics if bag.topics[name].count}
    for batch in bag.batches(watches):
        for arrived, name, data in batch:
            watches[name].see(arrived * 1e-9, data)
        if not whole and all(watch.full for watch in watches.values()):
            break
    for watch in watches.values():
        if not watch.full:
            watch.conclude()
    return {name: watch.survey for name, watch in watches.items()}
