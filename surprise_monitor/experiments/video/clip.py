"""One robot's run, as a video needs it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surprise_monitor.analysis.scoring import score_recording
from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.files import read_npz, write_npz
from surprise_monitor.recordings.recording import Recording

FILE = "clip.npz"
MAX_SECONDS = 3600.0  # a longer graph is too dense to read
MAX_BYTES = 1 << 30  # many times an hour of a humanoid's poses
STATUSES = ("NOMINAL", "DISTURBANCE ACTIVE", "POST-DISTURBANCE")
BEFORE, DURING, AFTER = range(len(STATUSES))


class Clip(NamedTuple):
    """`robot` is a name or a description's path, and `poses` each step's qpos, if simulated."""

    title: str
    times: np.ndarray
    surprise: np.ndarray
    score: np.ndarray
    windows: Sequence[tuple[float, float]]
    robot: str = ""
    poses: np.ndarray = np.zeros((0, 0))

    @classmethod
    def of(
        cls, model: Model, recording: Recording, windows: Sequence[tuple[float, float]] = ()
    ) -> Clip:
        """Score the first robot. Without `windows`, they are the steps that the file labels."""
        pieces = []
        for chunk, scores in score_recording(model, recording):
            pieces.append(
                (chunk.elapsed, scores.surprise[:, 0], scores.score[:, 0], chunk.abnormal[:, 0])
            )
            if chunk.elapsed[-1] - pieces[0][0][0] > MAX_SECONDS:
                raise InputError(f"a video shows up to {MAX_SECONDS:g} s; use --start and --end")
        times, surprise, score, labelled = map(np.concatenate, zip(*pieces, strict=True))
        return cls(
            Path(recording.source).name, times, surprise, score, windows or spans(times, labelled)
        )

    def status(self, time: float) -> int:
        if any(start <= time + 1e-9 < end for start, end in self.windows):
            return DURING
        return AFTER if any(start <= time for start, _ in self.windows) else BEFORE

    def save(self, folder: Path) -> None:
        write_npz(folder / FILE, self._asdict())

    @classmethod
    def load(cls, folder: Path) -> Clip:
        if not (folder / FILE).is_file():
            raise InputError(
                f"{folder} holds no {FILE}; give the output of `paper` or `evaluate`, or a "
                "recording with --model and --footage"
            )
        arrays = read_npz(folder / FILE, "clip", MAX_BYTES, cls._fields)
        if len(arrays) != len(cls._fields):
            raise InputError(f"{folder / FILE} is not a clip")
        clip = cls._make(arrays[name] for name in cls._fields)
        return clip._replace(
            title=str(clip.title), robot=str(clip.robot), windows=arrays["windows"].tolist()
        )


def spans(times: np.ndarray, active: np.ndarray) -> list[tuple[float, float]]:
    edges = np.flatnonzero(np.diff(active.astype(int), prepend=0, append=0))
    moments = np.append(times, times[-1:])[edges].tolist()
    return list(zip(moments[::2], moments[1::2], strict=True))
