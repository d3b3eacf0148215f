"""A bag: one file, or the splits of one recording. Its metadata is never needed."""

from __future__ import annotations

import re
import shutil
import sqlite3
import struct
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import zstandard
from rosbags.rosbag1.reader import ReaderError

from surprise_monitor.errors import InputError
from surprise_monitor.recordings.bags.db3_file import Db3File
from surprise_monitor.recordings.bags.mcap_file import McapFile
from surprise_monitor.recordings.bags.ros1_file import Ros1File
from surprise_monitor.recordings.bags.storage import (
    ZSTD_MAGIC,
    Message,
    Storage,
    TopicInfo,
    unpacked,
)

KINDS: dict[str, type[Storage]] = {".mcap": McapFile, ".db3": Db3File, ".bag": Ros1File}
OVERLAP_SECONDS = 1.0  # splits of one recording overlap by no more than a recorder's queue
LONGEST_JOIN_SECONDS = 120.0  # bridges a lost split of a minute; a longer pause is another run
_LOGS = ("-wal", "-journal")
_DAMAGE = (ValueError, struct.error, sqlite3.DatabaseError, ReaderError)


def _inner(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in (".zstd", ".active") else path


@lru_cache(maxsize=1)  # the disk holds one unpacked split at a time
def _copy(path: Path, _modified: int) -> TemporaryDirectory[str]:
    folder = TemporaryDirectory(prefix="surprise_monitor-")
    copy = Path(folder.name) / "file"
    if path.suffix.lower() == ".zstd":
        # What comes before a cut or damaged frame is still good.
        with path.open("rb") as packed, copy.open("wb") as file, suppress(zstandard.ZstdError):
            zstandard.ZstdDecompressor().copy_stream(packed, file)
        return folder
    for ending in ("", *_LOGS):
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}{ending}", f"{copy}{ending}")
    return folder


def _readable(path: Path) -> Path:
    if path.suffix.lower() != ".zstd" and not any(Path(f"{path}{log}").exists() for log in _LOGS):
        return path
    return Path(_copy(path, path.stat().st_mtime_ns).name) / "file"


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"cannot read bag {path}: {error}") from None


def _open(path: Path) -> Storage:
    with _naming(path):
        if not path.stat().st_size:
            raise ValueError("it is empty")
        return KINDS[_inner(path).suffix.lower()](path, partial(_readable, path))


class Bag:
    def __init__(self, source: str, files: Sequence[Storage], skipped: Sequence[str] = ()) -> None:
        self.source, self._files, self._skipped = source, files, skipped
        self.start = min(file.start for file in files)
        self.seconds = max(max(file.end for file in files) - self.start, 0) * 1e-9
        self.topics: dict[str, TopicInfo] = {}
        for file in files:
            for name, info in file.topics.items():
                self.topics.setdefault(name, replace(info, count=0)).count += info.count

    @property
    def notes(self) -> list[str]:
        notes = [f"{problem}; that split is left out" for problem in self._skipped]
        for file in self._files:
            count = sum(info.count for info in file.topics.values())
            end = f", the last {(file.end - self.start) * 1e-9:.2f} s into the bag" if count else ""
            notes += [f"{file.path} {how}: it gives {count:,} messages{end}" for how in file.damage]
        return notes

    def batches(self, topics: Collection[str]) -> Iterator[list[Message]]:
        for file in self._files:
            with _naming(file.path):
                for batch in filter(None, file.batches(topics)):
                    if batch[0][2].startswith(ZSTD_MAGIC):
                        batch = [(at, topic, unpacked("zstd", data)) for at, topic, data in batch]
                    yield batch

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        for batch in self.batches(topics):
            yield from batch


def _place(path: Path) -> int:
    return int(match[1]) if (match := re.search(r"_(\d+)$", _inner(path).stem)) else 0


def open_splits(paths: Sequence[Path], folder: Path | None = None) -> list[Bag]:
    """Open files that are named as splits. Those that do not follow on in time stay apart.

    With `folder`, the files are all that a bag's folder holds.
    """
    groups: list[list[Storage]] = []
    skipped = []
    for path in sorted(paths, key=_place):
        try:
            file = _open(path)
        except InputError as error:
            skipped.append(str(error))
            continue
        pause = (file.start - max(f.end for f in groups[-1])) * 1e-9 if groups else 0
        follows = -OVERLAP_SECONDS < pause < LONGEST_JOIN_SECONDS or abs(pause) == float("inf")
        if not groups or not (follows or (path.parent / "metadata.yaml").exists()):
            groups.append([])
        groups[-1].append(file)
    if not groups:
        raise InputError(skipped[0])
    whole = folder if len(groups) == 1 else None
    return [
        Bag(str(whole or files[0].path), files, skipped if files is groups[0] else ())
        for files in groups
    ]
