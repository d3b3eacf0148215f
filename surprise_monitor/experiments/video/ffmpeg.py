"""Read and write frames through the ffmpeg program."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Generator, Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from surprise_monitor.errors import InputError
from surprise_monitor.files import atomic

_RAW = ("-f", "rawvideo", "-pix_fmt", "rgb24")
_H264 = (
    "-c:v",
    "libx264",
    "-preset",
    "superfast",
    "-pix_fmt",
    "yuv420p",
    "-movflags",
    "+faststart",
)


def _start(arguments: list[str], log: IO[bytes], **pipes: Any) -> subprocess.Popen[bytes]:
    if not (program := shutil.which("ffmpeg")):
        raise InputError(
            "a video needs the ffmpeg program; install it, as with `apt install ffmpeg`"
        )
    return subprocess.Popen([program, "-nostdin", "-v", "error", *arguments], stderr=log, **pipes)


def _said(log: IO[bytes]) -> str:
    log.seek(0)
    return "".join(log.read().decode(errors="replace").strip().splitlines()[-1:])


def write_frames(frames: Iterable[np.ndarray], size: tuple[int, int], fps: int, path: Path) -> int:
    """Encode frames of (width, height), and return how many there were."""
    source = [*_RAW, "-s", "{}x{}".format(*size), "-r", str(fps), "-i", "-"]
    count = 0
    with atomic(path) as partial, TemporaryFile() as log:
        encoder = _start([*source, *_H264, "-y", f"file:{partial}"], log, stdin=subprocess.PIPE)
        with encoder, suppress(BrokenPipeError):
            for frame in frames:
                encoder.stdin.write(np.ascontiguousarray(frame).data)  # type: ignore[union-attr]
                count += 1
        if encoder.returncode:
            raise InputError(
                f"ffmpeg cannot write {path} as H.264; name it .mp4, and check that "
                f"ffmpeg has libx264: {_said(log)}"
            )
    return count


def read_frames(
    path: Path, size: tuple[int, int], fps: int, start: float
) -> Generator[np.ndarray, None, None]:
    """Yield frames from `start` seconds on, fitted into `size`; black outside the video."""
    width, height = size
    black, early = np.zeros((height, width, 3), np.uint8), max(round(-start * fps), 0)
    filters = (
        f"fps={fps}:start_time=0,scale={width}:{height}:force_original_aspect_ratio=decrease,"
        f"pad={width}:{height}:-1:-1"
    )
    arguments = ["-ss", f"{max(start, 0):.6f}", "-i", f"file:{path}", "-vf", filters, *_RAW, "-"]
    with TemporaryFile() as log, _start(arguments, log, stdout=subprocess.PIPE) as decoder:
        assert decoder.stdout
        try:
            if not (data := decoder.stdout.read(black.size)):
                decoder.wait()
                raise InputError(f"footage {path} has no frames from {start:g} s. {_said(log)}")
            yield from [black] * early
            while len(data) == black.size:
                yield np.frombuffer(data, np.uint8).reshape(black.shape)
                data = decoder.stdout.read(black.size)
        finally:
            decoder.kill()
    while True:
        yield black
