"""The black box's folder: written on a thread of its own, and bounded in size."""

from __future__ import annotations

import itertools
import os
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surprise_monitor.errors import InputError
from surprise_monitor.files import read_npz, remove_abandoned
from surprise_monitor.monitoring.chores import Later, at_once
from surprise_monitor.recordings.arrays import MAX_ARRAY_BYTES, read_arrays, write_arrays

KINDS = ("stale", "snapshot", "anomaly", "first-anomaly")  # in the order in which they go
MEGABYTES = 500.0  # over a thousand of a quadruped's captures, and a small part of any disk
MOST_RETRIED = 16  # captures that wait in memory for a disk that has failed
HEAD_START_SECONDS = 0.003  # about the processor time that a capture takes
_ZIP_BYTES = 4096  # more than the names and headers of a capture's arrays take
_NAME = re.compile(rf"(\d{{8}}-\d{{6}}-\d+)-(\d+)-({'|'.join(KINDS)})\.npz")
_Job = tuple[Path, Callable[[], dict[str, Any]]]


class _Stored(NamedTuple):
    """These sort in the order in which they are deleted."""

    rank: int
    run: str
    number: int
    path: Path


class Found(NamedTuple):
    """A capture, and the seconds from its first step to an incident."""

    path: Path
    seconds: float


class _FullError(Exception):
    """The limit leaves no room for a capture."""


def _stored(folder: Path) -> list[_Stored]:
    named = ((_NAME.fullmatch(path.name), path) for path in folder.glob("*.npz"))
    return sorted(_Stored(KINDS.index(m[3]), m[1], int(m[2]), path) for m, path in named if m)


def find_capture(folder: Path, run: str, incident: int) -> Found | None:
    """Return the earliest capture that holds steps of an incident, by the monitor's own number."""
    of_run = (file for file in _stored(folder) if file.run == run)
    for file in sorted(of_run, key=lambda file: file.number):
        with suppress(InputError):  # the store may have deleted it since
            arrays = read_npz(file.path, "capture", MAX_ARRAY_BYTES, ["live_incident"])
            steps = np.flatnonzero(np.equal(arrays.get("live_incident", []), incident))
            if len(steps):
                return Found(file.path, read_arrays(file.path).whole().elapsed.item(steps[0]))
    return None


class CaptureStore:
    """It deletes only files that are named as its own, and never a run's first anomaly.

    Attributes:
        run: What the names of this run's captures start with.
        problem: Why the last capture was not saved.
    """

    def __init__(self, folder: Path, megabytes: float = MEGABYTES, later: Later = at_once) -> None:
        self.folder, self.limit, self._later = folder, megabytes * 1e6, later
        self.problem, self.last = "", ""
        self.run = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
        self._waiting: dict[int, _Job] = {}
        self._failed: dict[int, _Job] = {}
        self._room = 0.0  # what the other files left of the limit, when `last` was written
        self._lock, self.numbers = threading.Lock(), itertools.count(1)
        self._worker: threading.Thread | None = None

    def put(self, number: int, kind: str, arrays: Callable[[], dict[str, Any]]) -> str:
        """Save a capture soon, in place of any earlier state of it."""
        path = self.folder / f"{self.run}-{number:04}-{kind}.npz"
        with self._lock:
            self._waiting[number] = path, cache(arrays)
        self._later(self._start)
        return str(path)

    def retry(self) -> None:
        """Try again to save what the disk refused."""
        with self._lock:
            self._waiting, self._failed = self._failed | self._waiting, {}
        if self._waiting:
            self._later(self._start)

    def wait(self) -> None:
        self._start()
        if worker := self._worker:
            worker.join()

    def _start(self) -> None:
        """The head start keeps a fleet's writers from all competing with the steps at once."""
        with self._lock:
            if self._worker or not self._waiting:
                return
            worker = self._worker = threading.Thread(target=self._work, name="black box")
            worker.start()
        worker.join(HEAD_START_SECONDS)

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._worker = None
                    return
                number = min(self._waiting)
                path, arrays = self._waiting.pop(number)
                self._failed.pop(number, None)
            try:
                self._write(path, number, arrays())
            except _FullError as error:
                self.problem = f"cannot save to {self.folder}: {error}"
            except OSError as error:
                self.problem = f"cannot save to {self.folder}: {error.strerror or error}"
                self._keep_for_retry(number, (path, arrays))
            else:
                self.problem, self.last = "", str(path)

    def _keep_for_retry(self, number: int, job: _Job) -> None:
        with self._lock:
            self._failed[number] = job
            if len(self._failed) > MOST_RETRIED:
                ranks = {n: _rank(path) for n, (path, _) in self._failed.items()}
                del self._failed[min(ranks, key=lambda n: (ranks[n], n))]

    def _write(self, path: Path, number: int, arrays: dict[str, Any]) -> None:
        size = _ZIP_BYTES + sum(array.nbytes for array in arrays.values())
        # A capture is rewritten each second as it grows, and a full folder is slow to list.
        if str(path) == self.last and 2 * size <= self._room:
            write_arrays(path, arrays, [])
            return
        remove_abandoned(self.folder, _NAME)
        files = _stored(self.folder)
        earlier = [file for file in files if (file.run, file.number) == (self.run, number)]
        self._make_room(size, _rank(path), files, earlier)
        write_arrays(path, arrays, [])
        for file in earlier:
            if file.path != path:
                file.path.unlink()

    def _make_room(
        self, size: int, rank: int, files: list[_Stored], earlier: list[_Stored]
    ) -> None:
        """Where it can, also leave room for the earlier state, which stays until it is replaced."""
        sizes = {file: file.path.stat().st_size for file in files}
        replaced = sum(sizes.pop(file) for file in earlier)
        room = self.limit - sum(sizes.values())
        spare = [file for file in sizes if file.rank <= min(rank, len(KINDS) - 2)]
        if size > self.limit:
            raise _FullError(f"a capture takes {size / 1e6:.2g} MB; raise black_box_megabytes")
        if size > room + sum(sizes[file] for file in spare):
            raise _FullError("it is full of captures that matter more; move some away")
        for file in spare:
            if size + replaced > room:
                room += sizes[file]
                file.path.unlink()
        self._room = room


def _rank(path: Path) -> int:
    return KINDS.index(_NAME.findall(path.name)[0][-1])
