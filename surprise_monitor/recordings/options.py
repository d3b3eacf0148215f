"""A user's choices about how data is read."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

from surprise_monitor.detector.channels import Channels
from surprise_monitor.errors import InputError
from surprise_monitor.streams.channel_map import ChannelMap


@dataclass(frozen=True)
class ReadOptions:
    """The map, the namespace and the definitions apply to bags and to PlotJuggler's exports.

    Attributes:
        definitions: .msg files, or folders of them.
        start, end: Seconds from each recording's first step.
        rate: Steps per second, for data whose topics are faster and whose map does not say.
        row_rate: Rows per second, for a table with no times. A model's rate never stands in.
        expected: A model's observation and action, if the data is read for one.
    """

    channel_map: ChannelMap | None = None
    namespace: str | None = None
    actions: bool = True
    definitions: tuple[Path, ...] = ()
    start: float = 0.0
    end: float = math.inf
    rate: float | None = None
    row_rate: float | None = None
    expected: tuple[Channels, ...] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.end:
            raise InputError(f"--end must be after --start, found {self.start:g} to {self.end:g}")
