"""Tell the rate of a stream of messages from its first ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from surprise_monitor.detector.channels import RATE_TOLERANCE
from surprise_monitor.errors import InputError
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.streams import fields
from surprise_monitor.streams.channel_map import ChannelMap
from surprise_monitor.streams.repeats import FASTER, held_interval

Messages = Callable[[], Iterable[tuple[str, Any, float]]]  # topic, message, time of arrival
PACE_MESSAGES = 5000  # at 1 kHz, still some seconds
# An interval is measured across up to this many samples, which outlasts a burst, if that still
# leaves this many separate measurements.
_LONGEST_SPAN, _LEAST_SPANS = 10, 40


def usual_interval(times: np.ndarray) -> float:
    """Return the typical time between samples, or 0. Over several, bursts and jitter even out."""
    times = times[np.append(True, np.diff(times) != 0)] if len(times) else times
    span = min(max(len(times) // _LEAST_SPANS, 1), _LONGEST_SPAN)
    interval = np.median(times[span:] - times[:-span]) / span if len(times) > span else 0.0
    return max(float(f"{interval:.4g}"), 0.0)


class Pace(NamedTuple):
    """Seconds between messages, and between new samples if each is repeated by habit; or 0."""

    interval: float
    held: float


def pace_of(first: Sequence[tuple[float | None, float, bytes]]) -> Pace:
    """Take the stamp, the arrival and the values of each of a publisher's first messages."""
    stamps, arrivals = (np.array([row[n] or 0.0 for row in first]) for n in (0, 1))
    times = stamps if usual_interval(stamps) else arrivals
    changed = [True, *(one[2] != other[2] for one, other in pairwise(first))]
    return Pace(usual_interval(times), held_interval(times, np.array(changed[: len(times)], bool)))


def paced(
    source: str, messages: Messages, channel_map: ChannelMap, options: ReadOptions = ReadOptions()
) -> ChannelMap:
    """Give the standard topics a rate: the one asked for, or else that of their new samples."""
    first = []
    observations = (message for message in messages() if message[0] == "observation")
    for _, message, arrived in islice(observations, PACE_MESSAGES):
        with suppress(InputError):  # a damaged message is reported when its step is read
            values = fields.read(message, None)[1].tobytes()
            first.append((fields.stamp_of(message), arrived, values))
    interval, held = pace_of(first)
    if not interval:
        raise InputError(f"{source}: too few observations with advancing times to tell their rate")

    def fits(seconds: float) -> bool:
        return options.rate is not None and abs(seconds * options.rate - 1) <= RATE_TOLERANCE

    # Without `row_rate`, a rate is a model's own, and a faster topic is then a wrong one.
    if options.row_rate and not fits(interval):
        if interval * options.row_rate > FASTER:
            raise InputError(
                f"{source}: observations come at {1 / interval:.4g} Hz, "
                f"which cannot be thinned to --rate {options.row_rate:g}"
            )
        rate = options.row_rate
    elif held and not fits(interval):
        rate = float(f"{1 / held:.3g}")
    else:
        return replace(channel_map, rate=1 / interval)
    return replace(channel_map, rate=rate, thin=True, source={"rate": rate, "thin": True})
