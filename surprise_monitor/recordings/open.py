"""Open any kind of data as a `Recording`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from surprise_monitor.detector.channels import NO_ACTION
from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.recordings.arrays import read_arrays
from surprise_monitor.recordings.find import SensorFiles, Source, find_sources
from surprise_monitor.recordings.formats import (
    is_table,
    require_npz,
)
from surprise_monitor.recordings.holes import with_holes_noted
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.recordings.thinning import thinned
from surprise_monitor.streams.channel_map import parse_map

if TYPE_CHECKING:
    from surprise_monitor.recordings.bags.bag import Bag


def open_source(source: Source, options: ReadOptions = ReadOptions()) -> Recording:
    if isinstance(source, SensorFiles):
        recording = _read_tables(source.source, source.files, options)
    elif not isinstance(source, Path):
        recording = _read_bag(source, options)
    elif is_table(source):
        recording = _read_tables(str(source), [source], options)
    else:
        require_npz(source)
        recording = thinned(read_arrays(source), options)
        if options.channel_map:
            recording = replace(recording, channel_map=options.channel_map.source)
        if not options.actions:
            recording = recording.aligned(recording.obs, NO_ACTION, recording.dt)
    return with_holes_noted(recording.between(options.start, options.end))


def _read_tables(source: str, files: Sequence[Path], options: ReadOptions) -> Recording:
    from surprise_monitor.recordings.tables.reader import read_tables

    return read_tables(source, files, options)


def _read_bag(bag: Bag, options: ReadOptions) -> Recording:
    from surprise_monitor.recordings.topics.reader import read_bag

    try:
        return read_bag(bag, options)
    except InputError as error:
        named = bag.source in str(error)
        raise InputError(str(error) if named else f"{bag.source}: {error}") from None


def open_recordings(
    paths: Sequence[str | Path], options: ReadOptions = ReadOptions()
) -> list[Recording]:
    return [open_source(source, options) for source in find_sources(paths)]


def options_for(model: Model, options: ReadOptions) -> ReadOptions:
    """By default, read with the model's own map and rate."""
    channel_map = options.channel_map or (
        parse_map(model.channel_map) if model.channel_map else None
    )
    return replace(
        options,
        channel_map=channel_map,
        actions=bool(model.action.width),
        rate=1 / model.dt,
        expected=(model.obs, model.action),
    )


def open_for(
    model: Model, paths: Sequence[str | Path], options: ReadOptions = ReadOptions()
) -> Iterator[Recording]:
    """Open data in a model's channel order."""
    return opened_for(model, find_sources(paths), options)


def opened_for(
    model: Model, sources: Iterable[Source], options: ReadOptions
) -> Iterator[Recording]:
    for source in sources:
        recording = open_source(source, options_for(model, options))
        yield recording.aligned(model.obs, model.action, model.dt)
