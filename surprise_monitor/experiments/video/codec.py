"""Read and write a video file's frames, through PyAV."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from itertools import repeat
from pathlib import Path

import av
import numpy as np

from surprise_monitor.errors import InputError
from surprise_monitor.files import atomic

_QUICK = {"preset": "superfast"}  # encoding then takes about as long as drawing
_PLAYS_WHILE_LOADING = {"movflags": "+faststart"}  # only an mp4 needs it
_SEEK_EARLY = 2.0  # seconds; a camcorder's MPEG-TS lands on the key frame after the time asked for


def write_frames(frames: Iterable[np.ndarray], size: tuple[int, int], fps: int, path: Path) -> int:
    """Encode frames of (width, height) as H.264, and return how many there were."""
    count, options = 0, _PLAYS_WHILE_LOADING if path.suffix.lower() == ".mp4" else {}
    try:
        with (
            atomic(path) as partial,
            av.open(f"file:{partial}", "w", container_options=options) as video,
        ):
            stream = video.add_stream("libx264", fps, _QUICK)
            encoder = stream.codec_context
            encoder.width, encoder.height = size
            encoder.pix_fmt, encoder.thread_type = "yuv420p", "AUTO"
            for frame in frames:
                picture = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(frame), "rgb24")
                video.mux(stream.encode(picture))
                count += 1
            video.mux(stream.encode())
    except InputError:
        raise
    except (av.FFmpegError, ValueError) as error:
        raise InputError(f"cannot write {path} as H.264 (name it .mp4): {error}") from None
    return count


def read_frames(
    path: Path, size: tuple[int, int], fps: int, start: float
) -> Generator[np.ndarray, None, None]:
    """Yield frames from `start` seconds on, fitted into `size`; black outside the video."""
    given, current, found = 0, None, False
    try:
        with closing(_decoded(path, start)) as frames:
            for time, frame in frames:
                if (due := round((time - start) * fps)) > given:
                    yield from repeat(_fitted(current, size), due - given)
                    given, found = due, found or current is not None
                current = frame
    except av.FFmpegError as error:
        raise InputError(f"cannot read footage {path}: {error.strerror}") from None
    if not found:
        raise InputError(f"footage {path} has no frames from {start:g} s")
    yield from repeat(_fitted(None, size))


def _decoded(path: Path, start: float) -> Generator[tuple[float, av.VideoFrame | None], None, None]:
    """Yield each frame with its time, from a little before `start`. None marks the end."""
    with av.open(f"file:{path}") as video:
        if not video.streams.video:
            raise InputError(f"footage {path} holds no video")
        stream, origin = video.streams.video[0], (video.start_time or 0) / av.time_base
        stream.codec_context.thread_type = "AUTO"
        if start > _SEEK_EARLY and video.start_time is not None:  # a bare stream cannot seek
            video.seek(round((origin + start - _SEEK_EARLY) * av.time_base))
        period, end = 1 / float(stream.guessed_rate or 1), None
        for frame in _sound_frames(video.demux(stream)):
            time = (end or 0.0) if frame.time is None else frame.time - origin
            yield time, frame
            end = time + period
        if end is not None:
            yield end, None


def _sound_frames(packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
    for packet in packets:
        with suppress(av.InvalidDataError):
            yield from (one for one in packet.decode() if isinstance(one, av.VideoFrame))


def _fitted(frame: av.VideoFrame | None, size: tuple[int, int]) -> np.ndarray:
    """Return the frame in the middle of a black one, turned upright as a phone asks."""
    canvas = np.zeros((size[1], size[0], 3), np.uint8)
    if frame is None:
        return canvas
    stored = np.rot90(canvas, -round(frame.rotation / 90))  # a view, so this fills the canvas
    scale = min(stored.shape[0] / frame.height, stored.shape[1] / frame.width)
    height, width = (max(round(side * scale), 1) for side in (frame.height, frame.width))
    top, left = (stored.shape[0] - height) // 2, (stored.shape[1] - width) // 2
    stored[top : top + height, left : left + width] = frame.to_ndarray(
        width=width, height=height, format="rgb24", interpolation="BICUBIC"
    )
    return canvas
