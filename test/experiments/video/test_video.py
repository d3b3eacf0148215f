import itertools
import struct
from ctypes.util import find_library

import av
import numpy as np
import pytest

from surprise_monitor.experiments.video.clip import Clip
from surprise_monitor.experiments.video.codec import read_frames, write_frames
from surprise_monitor.experiments.video.panel import HEIGHT, MARKER, WIDTH, Panel


def frames_of(path, count):
    frames = read_frames(path, (2 * WIDTH, HEIGHT), 25, 0)
    yield from (next(frames).astype(int) for _ in range(count))
    frames.close()


def marker_time(clip, frame):
    column = np.abs(frame[600, WIDTH:] - MARKER).sum(axis=1).argmin()
    return np.interp(
        column, [Panel(clip).column(time) for time in clip.times[[0, -1]]], clip.times[[0, -1]]
    )


@pytest.mark.parametrize("offset", [0.4, -0.32])
def test_the_marker_agrees_with_footage_from_elsewhere_to_one_frame(cli, tmp_path, offset):
    clip = Clip("test", np.arange(51) * 0.02, np.zeros(51), np.zeros(51), [(0.4, 0.6)])
    clip.save(tmp_path)
    # A phone's 30 fps, in which brightness tells the time.
    footage = (np.full((90, 160, 3), 20 + 4 * n, np.uint8) for n in range(55))
    write_frames(footage, (160, 90), 30, tmp_path / "-phone.mp4")
    options = ("--footage", tmp_path / "-phone.mp4", "--offset", offset, "--fps", 25)
    assert "26 frames" in cli("video", tmp_path, *options, "-o", tmp_path / "out.mp4")
    banners = []
    for index, frame in enumerate(frames_of(tmp_path / "out.mp4", 26)):
        banners.append(tuple(frame[5, WIDTH + 5] // 64))
        if index % 5 == 0 and index / 25 + offset >= 0:
            filmed = (frame[540, 480].mean() - 20) / 4 / 30 - offset
            assert marker_time(clip, frame) == pytest.approx(filmed, abs=1 / 25)
    assert np.flatnonzero(np.diff(banners, axis=0).any(axis=1)).tolist() == [9, 14]


@pytest.mark.skipif(not find_library("OSMesa"), reason="OSMesa is not installed")
def test_the_rendered_robot_moves_in_the_frame_that_the_marker_says(cli, go2, tmp_path):
    poses = np.tile(go2.rollout(1, 0, "paper", 20).env.qpos, (21, 1))
    poses[12:, 2] += 0.2
    clip = Clip("test", np.arange(21) * 0.02, np.zeros(21), np.zeros(21), [], "go2", poses)
    clip.save(tmp_path)
    cli("video", tmp_path, "-o", path := tmp_path / "out.mp4")
    with av.open(path) as video:
        (stream,) = video.streams
        assert (stream.width, stream.height, stream.base_rate) == (1920, 1080, 50)
    frames = list(frames_of(path, 10))
    moved = next(f for f in frames if np.abs(f - frames[0])[:, :WIDTH].mean() > 2)
    assert marker_time(clip, moved) == pytest.approx(0.24, abs=0.02)


def test_bad_footage_or_output_says_what_to_do(cli, go2, limp, saved, tmp_path):
    options = ("video", saved(limp), "--model", go2.monitor, "-o", tmp_path / "out.mp4")
    assert "--footage" in cli(*options, status=2)
    options += ("--footage", footage := tmp_path / "a.mp4")
    assert "a.mp4: No such file" in cli(*options, status=2)
    footage.write_text("no video")
    assert "cannot read footage" in cli(*options, status=2)
    write_frames([np.zeros((16, 16, 3), np.uint8)] * 3, (16, 16), 30, footage)
    assert "no frames from 5 s" in cli(*options, "--offset", 5, status=2)
    assert "name it .mp4" in cli(*options, "-o", tmp_path / "out.webm", status=2)
    assert not list(tmp_path.glob("*out*"))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.h264"])
def test_footage_is_read_from_any_time_and_is_black_after_its_end(tmp_path, name):
    levels = 20 + np.arange(200)
    frames = (np.full((16, 16, 3), level, np.uint8) for level in levels)
    write_frames(frames, (16, 16), 10, tmp_path / name)
    read = itertools.islice(read_frames(tmp_path / name, (16, 16), 10, 15.0), 52)
    np.testing.assert_allclose([frame.mean() for frame in read], [*levels[150:], 0, 0], atol=3)


def test_footage_from_an_upright_phone_is_turned(tmp_path):
    frame = np.zeros((32, 64, 3), np.uint8)
    frame[:, :32] = 255
    write_frames([frame], (64, 32), 25, path := tmp_path / "a.mp4")
    # The track's matrix, which a phone sets to a quarter turn clockwise.
    before, track, rest = path.read_bytes().partition(b"tkhd")
    level, turned = (
        struct.pack(">5i", *(n << 16 for n in row)) for row in ((1, 0, 0, 0, 1), (0, 1, 0, -1, 0))
    )
    path.write_bytes(before + track + rest.replace(level, turned, 1))
    expected = np.zeros((64, 64))
    expected[:32, 16:48] = 255
    assert np.abs(next(read_frames(path, (64, 64), 25, 0))[..., 0] - expected).mean() < 3
