"""Find the recordings among files and folders, and open each as a `Recording`."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeGuard

from surprise_monitor.detector.channels import NO_ACTION
from surprise_monitor.detector.model import Model, is_model
from surprise_monitor.errors import InputError, listing
from surprise_monitor.recordings.arrays import read_arrays
from surprise_monitor.recordings.formats import (
    BAG,
    CSV,
    LEROBOT_INFO,
    PARQUET,
    is_table,
    lerobot_root,
    require_npz,
)
from surprise_monitor.recordings.holes import with_holes_noted
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.recordings.thinning import thinned
from surprise_monitor.streams.channel_map import parse_map

if TYPE_CHECKING:
    from surprise_monitor.recordings.bags.bag import Bag

Source: TypeAlias = "Path | SensorFiles | Bag"
SCORES_HEADER = "source,env,episode,step,time,surprise,score,alarm,status,channel,cause,fault"
_RESULTS = b"source,env,episode,step,time,surprise,", b"source,env,part,quantity,"


class SensorFiles(NamedTuple):
    """Tables that each hold one sensor of the same run."""

    files: list[Path]

    @property
    def source(self) -> str:
        return " + ".join([str(self.files[0]), *(file.name for file in self.files[1:])])


def is_data(path: Path) -> bool:
    """Tell data from the models and results that lie beside it."""
    if path.suffix.lower() == ".npz":
        with suppress(InputError):  # a damaged file is reported when it is read
            return path.name != "clip.npz" and not is_model(path)
        return True
    if path.suffix.lower() in CSV:
        with path.open("rb") as file:
            return not file.readline(1000).startswith(_RESULTS)
    return path.suffix.lower() in PARQUET or bool(BAG.fullmatch(path.name))


def is_model_file(path: Path) -> bool:
    if is_table(path):
        return False
    require_npz(path)
    return is_model(path)


def is_bag(source: Source) -> TypeGuard[Bag]:
    return not isinstance(source, Path | SensorFiles)


class FileGroup(NamedTuple):
    """One file or LeRobot folder, a bag's splits, or the tables of one run.

    Attributes:
        folder: The folder that holds only these, if it was searched.
        in_archive: It is a bag, or was found in a folder.
    """

    files: list[Path]
    folder: Path | None
    in_archive: bool

    def sources(self) -> Sequence[Source]:
        if not BAG.fullmatch(self.files[0].name):
            return [SensorFiles(self.files)] if self.files[1:] else self.files
        from surprise_monitor.recordings.bags.bag import open_splits

        return open_splits(self.files, self.folder)


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir() or lerobot_root(path):
        return [path]
    inside = [p for p in sorted(path.rglob("*")) if p.is_file() and not p.name.startswith(".")]
    data_sets = [file.parents[1] for file in inside if file.match(LEROBOT_INFO)]
    data_sets = [folder for folder in data_sets if any(folder.glob("data/*/*.parquet"))]
    inside = [file for file in inside if set(data_sets).isdisjoint(file.parents)]
    # Whatever else lies in a bag's own folder is not a recording.
    bags = {file.parent for file in inside if file.name == "metadata.yaml"}
    found = [f for f in inside if (BAG.fullmatch(f.name) if f.parent in bags else is_data(f))]
    # A recorder that is stopped while it compresses leaves a file beside half of its .zstd.
    found = [file for file in found if file.suffix != ".zstd" or not file.with_suffix("").exists()]
    if not (found or data_sets):
        others = sorted({file.suffix.lower() for file in inside} - {"", ".npz", ".yaml", *CSV})
        only = f". Unsupported formats in it: {listing(others)}" * bool(others)
        raise InputError(
            f"cannot read bag or folder {path}: it holds no bag, npz, CSV or Parquet file{only}"
        )
    return sorted([*found, *data_sets])


def _runs(files: Iterable[Path]) -> dict[Path, str]:
    """Return, for each table with others beside it, the name of the first file of its run."""
    tables = defaultdict(list)
    for file in files:
        if is_table(file) and not lerobot_root(file):
            tables[file.parent].append(file)
    if not (folders := [beside for beside in tables.values() if len(beside) > 1]):
        return {}
    from surprise_monitor.recordings.tables.runs import find_runs

    return {file: run[0].name for beside in folders for run in find_runs(beside) for file in run}


def find_groups(paths: Sequence[str | Path]) -> list[FileGroup]:
    searched = {file: file != given for given in map(Path, paths) for file in _files(given)}
    groups: dict[tuple[Path, str], dict[Path, bool]] = defaultdict(dict)
    runs = _runs(searched)
    for file in searched:
        split = re.fullmatch(r"(.*)_\d+\.[\w.]+", file.name) if BAG.fullmatch(file.name) else None
        groups[file.parent, split[1] if split else runs.get(file, file.name)][file] = searched[file]
    neighbours = Counter(folder for folder, _ in groups)
    return [
        FileGroup(
            sorted(files),
            folder if any(files.values()) and neighbours[folder] == 1 else None,
            any(files.values()) or bool(BAG.fullmatch(next(iter(files)).name)),
        )
        for (folder, _), files in groups.items()
    ]


def find_sources(paths: Sequence[str | Path]) -> Iterator[Source]:
    """Yield each file, each bag with its splits joined, and each run's tables together."""
    for group in find_groups(paths):
        yield from group.sources()


def open_source(source: Source, reading: ReadOptions = ReadOptions()) -> Recording:
    if isinstance(source, SensorFiles):
        recording = _read_tables(source.source, source.files, reading)
    elif not isinstance(source, Path):
        recording = _read_bag(source, reading)
    elif is_table(source):
        recording = _read_tables(str(source), [source], reading)
    else:
        require_npz(source)
        recording = thinned(read_arrays(source), reading)
        if reading.channel_map:
            recording = replace(recording, channel_map=reading.channel_map.source)
        if not reading.actions:
            recording = recording.aligned(recording.obs, NO_ACTION, recording.dt)
    return with_holes_noted(recording.between(reading.start, reading.end))


def _read_tables(source: str, files: Sequence[Path], reading: ReadOptions) -> Recording:
    from surprise_monitor.recordings.tables.reader import read_tables

    return read_tables(source, files, reading)


def _read_bag(bag: Bag, reading: ReadOptions) -> Recording:
    from surprise_monitor.recordings.bag_recording import read_bag

    try:
        return read_bag(bag, reading)
    except InputError as error:
        named = bag.source in str(error)
        raise InputError(str(error) if named else f"{bag.source}: {error}") from None


def open_recordings(
    paths: Sequence[str | Path], reading: ReadOptions = ReadOptions()
) -> list[Recording]:
    return [open_source(source, reading) for source in find_sources(paths)]


def reading_for(model: Model, reading: ReadOptions) -> ReadOptions:
    """By default, read with the model's own map and rate."""
    channel_map = reading.channel_map or (
        parse_map(model.channel_map) if model.channel_map else None
    )
    return replace(
        reading,
        channel_map=channel_map,
        actions=bool(model.action.width),
        rate=1 / model.dt,
        expected=(model.obs, model.action),
    )


def open_for(
    model: Model, paths: Sequence[str | Path], reading: ReadOptions = ReadOptions()
) -> Iterator[Recording]:
    """Open data in a model's channel order."""
    return opened_for(model, find_sources(paths), reading)


def opened_for(
    model: Model, sources: Iterable[Source], reading: ReadOptions
) -> Iterator[Recording]:
    for source in sources:
        recording = open_source(source, reading_for(model, reading))
        yield recording.aligned(model.obs, model.action, model.dt)
