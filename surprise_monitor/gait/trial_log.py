"""trials.csv, which is only ever appended to, and the set-up that it belongs to."""

from __future__ import annotations

import csv
import fcntl
import io
import json
import math
import os
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from surprise_monitor.errors import InputError
from surprise_monitor.files import as_text, write_text
from surprise_monitor.gait import sine
from surprise_monitor.gait.setup import Setup

FORMAT_VERSION = 1
MAX_BYTES = 1 << 28  # over a million trials
HEADER = ("trial", "outcome", "distance", *sine.NAMES, "suspects", "during", "check")
LEARNED, DISTURBED, UNSAFE = "learned", "disturbed", "unsafe"
RELEARN, REMEASURED = "relearn", "remeasured"
OUTCOMES = (LEARNED, DISTURBED, UNSAFE, RELEARN, REMEASURED)
_TORN = ",torn"


class Row(NamedTuple):
    """`trial` counts the learned trials before it. HyperNEAT's have no `parameters`."""

    trial: int
    outcome: str
    distance: float | None = None
    parameters: tuple[float, ...] = ()
    suspects: str = ""
    during: str = ""  # what an alarm ended: the "servo check" or the "gait"


def _line(row: Row) -> str:
    text = io.StringIO()
    cells = [
        *row[:3],
        *(row.parameters or [""] * len(sine.NAMES)),
        as_text(" ".join(row.suspects.split())),
        row.during,
    ]
    csv.writer(text, lineterminator="").writerow(cells)
    return f"{text.getvalue()},{zlib.crc32(text.getvalue().encode()):08x}"


def _row(line: str) -> Row:
    trial, outcome, distance, *parameters, suspects, during, _ = next(csv.reader([line]))
    numbers = tuple(float(cell) for cell in parameters if cell)
    row = Row(
        int(trial),
        outcome,
        float(distance) if distance else None,
        numbers,
        suspects.removeprefix("'"),
        during,
    )
    if outcome in (LEARNED, REMEASURED) and not math.isfinite(float(distance or "nan")):
        raise ValueError(f"its distance is {distance or 'missing'}")
    if outcome not in OUTCOMES or _line(row) != line:
        raise ValueError("it does not match its check, so it was edited or damaged")
    return row


class TrialLog:
    """It is locked while open. A row that a kill or a power cut tore is marked, and tried again."""

    def __init__(self, folder: Path, setup: Setup) -> None:
        self.path = folder / "trials.csv"
        folder.mkdir(parents=True, exist_ok=True)
        self._file = self.path.open("a+b")
        try:
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another run is writing {self.path}") from None
            self._check(folder / "setup.json", setup)
            self.rows = self._read()
        except BaseException:
            self.close()
            raise

    def _check(self, path: Path, setup: Setup) -> None:
        wanted = json.loads(json.dumps({"version": FORMAT_VERSION, **asdict(setup)}))
        if not self.path.stat().st_size:
            write_text(path, json.dumps(wanted, indent=1))
        try:
            found = dict(json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError, RecursionError):
            raise InputError(
                f"{self.path} has no readable {path.name} beside it; use a new folder"
            ) from None
        if changed := [
            f"{k} was {found.get(k)!r}, not {v!r}" for k, v in wanted.items() if found.get(k) != v
        ]:
            raise InputError(
                f"{self.path} is from another set-up ({'; '.join(changed)}); use a new folder"
            )

    def _read(self) -> list[Row]:
        if self.path.stat().st_size > MAX_BYTES:
            raise InputError(f"{self.path} is over the limit of {MAX_BYTES >> 20} MB")
        self._file.seek(0)
        *lines, tail = (
            self._file.read().decode("utf-8-sig", "replace").replace("\r", "").split("\n")
        )
        self._prefix, rows, header = "", [], ",".join(HEADER)
        for number, line in enumerate([*lines, tail], 1):
            try:
                if line.strip(", ") and line != header and not line.endswith(_TORN):
                    rows.append(_row(line))
            except (ValueError, csv.Error) as error:
                if number <= len(lines):
                    raise InputError(f"{self.path}, line {number}: {error}") from None
                self._prefix = _TORN
        if tail:
            self._prefix += "\n"
        if header not in (*lines, tail):
            self._prefix += f"{header}\n"
        return rows

    def append(self, row: Row) -> None:
        self._file.write(f"{self._prefix}{_line(row)}\n".encode())
        self._file.flush()
        os.fsync(self._file.fileno())
        self._prefix = ""
        self.rows.append(row)

    def close(self) -> None:
        self._file.close()
