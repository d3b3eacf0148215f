"""The black box's folder: written on a thread of its own, and bounded in size."""

from __future__ import annotations

import itertools
import os
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from surprise_monitor.recordings.arrays import write_arrays

KINDS = ("stale", "snapshot", "anomaly", "first-anomaly")  # in the order in which they go
MEGABYTES = 500.0
_NAME = re.compile(rf"(\d{{8}}-\d{{6}}-\d+-\d+)-({'|'.join(KINDS)})\.npz")


class CaptureStore:
    """It deletes only files that are named as its own, and never a run's first anomaly.

    Attributes:
        problem: Why the last capture was not saved.
    """

    def __init__(self, folder: Path, megabytes: float = MEGABYTES) -> None:
        self.folder, self._limit = folder, megabytes * 1e6
        self.problem, self.last = "", ""
        self._run = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
        self._waiting: dict[int, tuple[Path, Callable[[], dict[str, Any]]]] = {}
        self._lock, self.numbers = threading.Lock(), itertools.count(1)
        self._worker: threading.Thread | None = None

    def put(self, number: int, kind: str, arrays: Callable[[], dict[str, Any]]) -> str:
        """Save a capture soon, in place of any earlier state of it."""
        path = self.folder / f"{self._run}-{number:04}-{kind}.npz"
        with self._lock:
            self._waiting[number] = path, arrays
            if not self._worker:
                self._worker = threading.Thread(target=self._work, name="black box")
                self._worker.start()
        return str(path)

    def wait(self) -> None:
        if worker := self._worker:
            worker.join()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._worker = None
                    return
                path, arrays = self._waiting.pop(min(self._waiting))
            try:
                self._write(path, arrays())
            except OSError as error:
                self.problem = f"cannot save to {self.folder}: {error.strerror or error}"
            else:
                self.problem, self.last = "", str(path)

    def _write(self, path: Path, arrays: dict[str, Any]) -> None:
        identity, kind = _NAME.findall(path.name)[0]
        files = [(m, f) for f in self.folder.glob("*.npz") if (m := _NAME.fullmatch(f.name))]
        others = sorted((KINDS.index(m[2]), f) for m, f in files if m[1] != identity)
        size = 4096 + sum(getattr(array, "nbytes", 0) for array in arrays.values())
        excess = size + sum(file.stat().st_size for _, file in others) - self._limit
        spare = [file for rank, file in others if rank <= min(KINDS.index(kind), len(KINDS) - 2)]
        if excess > sum(file.stat().st_size for file in spare):
            raise OSError("it is full of captures that matter more; move some away")
        for file in spare:
            if excess > 0:
                excess -= file.stat().st_size
                file.unlink()
        write_arrays(path, arrays, [])
        for match, file in files:
            if match[1] == identity and file != path:
                file.unlink()
