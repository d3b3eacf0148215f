"""What the live monitor said during a black box capture.

A capture is scored afresh, without the minutes before it, so a fault that built up may not ring.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY, OK, STATUS_NAMES, anomalies
from surprise_monitor.errors import InputError
from surprise_monitor.files import read_npz
from surprise_monitor.recordings.arrays import MAX_ARRAY_BYTES
from surprise_monitor.recordings.recording import Recording

_KEYS = ("live_score", "live_status")
_CODES = {key: code for code, name in enumerate(STATUS_NAMES) for key in (name, name.encode())}


class LiveAlarm(NamedTuple):
    """`again` says whether the fresh scoring also rings at some step of it."""

    start: float
    end: float
    again: bool


class Capture(NamedTuple):
    score: np.ndarray
    alarms: list[LiveAlarm]


def capture_of(
    recording: Recording, first_step: int, elapsed: np.ndarray, fresh_status: np.ndarray
) -> Capture | None:
    """Take the steps that were scored. Return None if the recording is no capture."""
    path = Path(recording.source)
    if path.suffix.lower() != ".npz" or not path.is_file():
        return None
    arrays = read_npz(path, "capture", MAX_ARRAY_BYTES, _KEYS)
    if len(arrays) < len(_KEYS):
        return None
    score, names = (np.ravel(arrays[key])[first_step:][: len(elapsed)] for key in _KEYS)
    if not (len(score) == len(names) == len(elapsed) and score.dtype.kind == "f"):
        raise InputError(f"{path}: live_score and live_status must have a value for each step")
    status = np.array([_CODES.get(name, OK) for name in names.tolist()])
    alarms = [
        LiveAlarm(
            elapsed.item(start),
            elapsed.item(end - 1) + recording.dt,
            ANOMALY in fresh_status[start:end],
        )
        for start, end in anomalies(status)
    ]
    return Capture(score, alarms)
