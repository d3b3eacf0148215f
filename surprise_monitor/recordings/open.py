"""Find the recordings among files and folders, and open each as a `Recording`."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from surprise_monitor.detector.channels import NO_ACTION
from surprise_monitor.detector.model import Model, is_model
from surprise_monitor.errors import InputError
from surprise_monitor.recordings.arrays import read_arrays
from surprise_monitor.recordings.reading import Reading
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.streams.channel_map import parse_map

if TYPE_CHECKING:
    from surprise_monitor.recordings.bags.bag import Bag

SCORES_HEADER = "source,env,episode,step,time,surprise,score,alarm,status,channel"
_BAG = re.compile(r".*\.(mcap|db3|bag)(\.zstd|\.active)?", re.IGNORECASE)
_TABLES = (".csv", ".tsv", ".txt")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLES


def is_data(path: Path) -> bool:
    """Tell data from the models and scores that lie beside it."""
    if path.suffix.lower() == ".npz":
        with suppress(InputError):  # a damaged file is reported when it is read
            return path.name != "clip.npz" and not is_model(path)
        return True
    if path.suffix.lower() in _TABLES[:2]:
        with path.open("rb") as file:
            return not file.readline(1000).startswith(SCORES_HEADER.encode())
    return bool(_BAG.fullmatch(path.name))


class Group(NamedTuple):
    """One file, or files that are named as one bag's splits.

    Attributes:
        folder: The folder that holds only these, if it was searched.
        in_archive: It is a bag, or was found in a folder.
    """

    files: list[Path]
    folder: Path | None
    in_archive: bool

    def sources(self) -> Sequence[Path | Bag]:
        if not _BAG.fullmatch(self.files[0].name):
            return self.files
        from surprise_monitor.recordings.bags.bag import open_splits

        return open_splits(self.files, self.folder)


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        return [path]
    inside = [p for p in sorted(path.rglob("*")) if p.is_file() and not p.name.startswith(".")]
    # Whatever else lies in a bag's own folder is not a recording.
    bags = {file.parent for file in inside if file.name == "metadata.yaml"}
    found = [f for f in inside if (_BAG.fullmatch(f.name) if f.parent in bags else is_data(f))]
    # A recorder that is stopped while it compresses leaves a file beside half of its .zstd.
    found = [file for file in found if file.suffix != ".zstd" or not file.with_suffix("").exists()]
    if not found:
        raise InputError(f"cannot read bag or folder {path}: it holds no bag, npz or CSV file")
    return found


def find_groups(paths: Sequence[str | Path]) -> list[Group]:
    groups: dict[tuple[Path, str], dict[Path, bool]] = defaultdict(dict)
    for given in map(Path, paths):
        for file in _files(given):
            split = (
                re.fullmatch(r"(.*)_\d+\.[\w.]+", file.name) if _BAG.fullmatch(file.name) else None
            )
            groups[file.parent, split[1] if split else file.name][file] = file != given
    neighbours = Counter(folder for folder, _ in groups)
    return [
        Group(
            list(files),
            folder if any(files.values()) and neighbours[folder] == 1 else None,
            any(files.values()) or bool(_BAG.fullmatch(next(iter(files)).name)),
        )
        for (folder, _), files in groups.items()
    ]


def find_sources(paths: Sequence[str | Path]) -> Iterator[Path | Bag]:
    """Yield each file, and each bag with its splits joined."""
    for group in find_groups(paths):
        yield from group.sources()


def open_source(source: Path | Bag, reading: Reading = Reading()) -> Recording:
    if not isinstance(source, Path):
        from surprise_monitor.recordings.bag_recording import read_bag

        try:
            recording = read_bag(source, reading)
        except InputError as error:
            named = source.source in str(error)
            raise InputError(str(error) if named else f"{source.source}: {error}") from None
    elif is_table(source):
        from surprise_monitor.recordings.table_recording import read_table

        recording = read_table(source, reading)
    else:
        recording = read_arrays(source)
        if reading.channel_map:
            recording = replace(recording, channel_map=reading.channel_map.source)
        if not reading.actions:
            recording = recording.aligned(recording.obs, NO_ACTION, recording.dt)
    return recording.between(reading.start, reading.end)


def open_recordings(paths: Sequence[str | Path], reading: Reading = Reading()) -> list[Recording]:
    return [open_source(source, reading) for source in find_sources(paths)]


def reading_for(model: Model, reading: Reading) -> Reading:
    """By default, read with the model's own map and rate."""
    channel_map = reading.channel_map or (
        parse_map(model.channel_map) if model.channel_map else None
    )
    return replace(
        reading, channel_map=channel_map, actions=bool(model.action.width), rate=1 / model.dt
    )


def open_for(
    model: Model, paths: Sequence[str | Path], reading: Reading = Reading()
) -> Iterator[Recording]:
    """Open data in a model's channel order."""
    return opened_for(model, find_sources(paths), reading)


def opened_for(
    model: Model, sources: Iterable[Path | Bag], reading: Reading
) -> Iterator[Recording]:
    for source in sources:
        recording = open_source(source, reading_for(model, reading))
        yield recording.aligned(model.obs, model.action, model.dt)
