"""Find the recordings among files and folders."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeGuard

from surprise_monitor.detector.model import is_model
from surprise_monitor.errors import InputError, listing
from surprise_monitor.recordings.formats import (
    BAG,
    CSV,
    LEROBOT_INFO,
    PARQUET,
    is_table,
    lerobot_root,
    require_npz,
)

if TYPE_CHECKING:
    from surprise_monitor.recordings.bags.bag import Bag

Source: TypeAlias = "Path | SensorFiles | Bag"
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
            return not file.read(max(map(len, _RESULTS))).startswith(_RESULTS)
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
        only = f". Unsupported formats in it: {listing(others)}" if others else ""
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
