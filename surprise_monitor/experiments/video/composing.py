"""Make the synchronised video."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from tqdm import tqdm

from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.experiments.video.clip import Clip, spans
from surprise_monitor.experiments.video.codec import read_frames, write_frames
from surprise_monitor.experiments.video.panel import HEIGHT, WIDTH, Panel
from surprise_monitor.recordings.find import find_sources, is_bag
from surprise_monitor.recordings.open import open_source, options_for
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.topics.reader import disturbances


def load_clip(paths: Sequence[Path], model_path: Path | None, options: ReadOptions) -> Clip:
    source, *others = find_sources(paths) if model_path else paths
    if others:
        raise InputError(f"a video shows one run, but the data holds {1 + len(others)}")
    if not model_path:
        clip = Clip.load(paths[0])
        if not (shown := (clip.times >= options.start) & (clip.times < options.end)).any():
            raise InputError(f"the clip ends at {clip.times[-1]:.1f} s")
        return clip._replace(
            times=clip.times[shown],
            surprise=clip.surprise[shown],
            score=clip.score[shown],
            poses=clip.poses[shown] if clip.robot else clip.poses,
        )
    model = Model.load(model_path)
    recording = open_source(source, options_for(model, options))
    windows = spans(*disturbances(source, options)) if is_bag(source) else []
    return Clip.of(model, recording.aligned(model.obs, model.action, model.dt), windows)


def rendered(clip: Clip, steps: np.ndarray) -> Generator[np.ndarray, None, None]:
    from surprise_monitor.sim.camera import Camera
    from surprise_monitor.sim.robot import load_robot
    from surprise_monitor.sim.scene import build_scene

    robot = load_robot(clip.robot)
    model = build_scene(robot)
    if clip.poses.shape[1] != model.nq:
        raise InputError(f"{clip.robot} has changed since this clip was made; make it again")
    with closing(Camera(model, (WIDTH, HEIGHT), robot.viewing_distance)) as camera:
        for step in steps:
            yield camera.picture(clip.poses[step])


def write_video(
    clip: Clip, path: Path, fps: int, footage: Path | None = None, offset: float = 0.0
) -> int:
    """`offset` is the footage's own time at the data's time 0."""
    if not (footage or clip.robot):
        raise InputError("this run is not of a MuJoCo robot, so give a video of it with --footage")
    times = np.arange(clip.times[0], clip.times[-1] + 1e-6, 1 / fps)
    steps = np.searchsorted(clip.times, times + 1e-6) - 1
    size, panel = (WIDTH, HEIGHT), Panel(clip)
    pictures = (
        read_frames(footage, size, fps, offset + times[0]) if footage else rendered(clip, steps)
    )

    def frames() -> Iterator[np.ndarray]:
        frame = np.empty((HEIGHT, 2 * WIDTH, 3), np.uint8)
        for time, step in zip(tqdm(times, desc="drawing", disable=None), steps, strict=True):
            frame[:, :WIDTH] = next(pictures)
            panel.draw(time, step, frame[:, WIDTH:])
            yield frame

    with closing(pictures):
        return write_frames(frames(), (2 * WIDTH, HEIGHT), fps, path)
