"""What the report holds: its opening lines, and the plots of its incidents."""

import base64
import json
import re
import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surprise_monitor.pages.report import details, page
from surprise_monitor.pages.report.heat import ALARM_LEVEL, HeatMap
from surprise_monitor.pages.report.packing import packed_roughly
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.training.runs import PowerUp
from surprise_monitor.training.steps import remembered


def one_robot(arrays, steps=1000, env=0):
    return {key: arrays[key][:steps, env].copy() for key in ("obs", "actions", "dones")}


def jolted(walk, model, jolts, repeats=1):
    """Return 20 s of walking, repeated, with each (step, channel, size) added for one step."""
    arrays = {key: np.concatenate([value] * repeats) for key, value in one_robot(walk).items()}
    for step, channel, size in jolts:
        arrays["obs"][step, model.labels.index(channel)] += size
    return arrays


def content_of(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text())[1])


def unpacked(text, dtype):
    planes = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
    return np.frombuffer(planes.reshape(np.dtype(dtype).itemsize, -1).T.tobytes(), dtype)


def lines_of(opening):
    return {label: text for label, text, *_ in opening["lines"]}


@pytest.fixture
def report(cli, go2, tmp_path):
    def make(*arguments, model=go2.monitor):
        cli("report", model, *arguments, "-o", tmp_path / "report.html")
        return content_of(tmp_path / "report.html")

    return make


def test_it_opens_with_the_worst_the_most_blamed_and_any_fall(report, model, walk, saved):
    knee, hip = "joint_pos.RL_calf_joint", "joint_pos.FR_hip_joint"
    arrays = jolted(walk, model, [(200, knee, 0.3), (600, hip, 1.0), (1300, knee, 0.3)], 2)
    opening = report(saved(arrays))["opening"]
    lines = lines_of(opening)
    assert (opening["tone"], opening["headline"]) == ("bad", "3 incidents in 40 s")
    assert "at 12.00 s" in lines["Worst"] and "at 4.00 s" in lines["First"] and "Fell" not in lines
    assert lines["Most often blamed"] == "RL_calf_joint, the first suspect in 2 of 3 incidents."

    gravity = [n for n, label in enumerate(model.labels) if "gravity" in label]
    arrays["obs"][1800:, gravity] = [0, 1, 0]
    opening = report(saved(arrays))["opening"]
    assert opening["headline"].endswith("with 1 fall")
    assert all("at 36." in lines_of(opening)[label] for label in ("Worst", "Fell"))


def test_only_a_whole_recording_that_was_checked_is_green(report, walk, saved):
    arrays = one_robot(walk)
    assert report(saved(arrays))["opening"]["tone"] == "good"

    excerpt = report(saved(arrays), "--start", 5, "--end", 15)["opening"]
    assert (excerpt["tone"], excerpt["headline"]) == ("", "No incident in an excerpt of 10 s")
    assert lines_of(excerpt)["Excerpt"].startswith("only 5.0 s to 15.0 s was read")

    arrays["obs"][100:900:40, 4] = np.nan  # no stretch is long, but they add up
    opening = report(saved(arrays))["opening"]
    assert opening["tone"] == "warn" and "went unchecked" in opening["headline"]
    assert "base_ang_vel.y (0.8 s)" in lines_of(opening)["Not checked"]


def test_a_stored_capture_says_that_it_is_an_excerpt(report, root):
    folder = root / "test" / "data"
    opening = report(folder / "black_box_v1.npz", model=folder / "model_v1.npz")["opening"]
    assert "an excerpt of" in opening["headline"] and "Black box" in lines_of(opening)


def test_each_robot_answers_for_its_own_unchecked_time(report, walk, saved):
    arrays = {key: walk[key][:500, :2].copy() for key in ("obs", "actions")}
    arrays["obs"][100:200, 1, 4] = np.nan
    content = report(saved(arrays))
    assert [run["opening"]["tone"] for run in content["runs"]] == ["good", "warn"]
    assert (content["opening"]["tone"], content["first_shown"]) == ("warn", 1)
    assert "robot 1" in lines_of(content["opening"])["Longest unchecked stretch"]


def test_an_incident_does_not_last_through_a_gap(report, score, limp, saved):
    times = 0.02 * np.arange(400) + 30 * (np.arange(400) >= 300)
    data = saved(one_robot(limp), times=times)
    incidents = report(data)["runs"][0]["incidents"]
    ringing = sum(row["status"] == "anomaly" for row in score(data))
    assert sum(one["lasted"] for one in incidents) == pytest.approx(0.02 * ringing)
    assert max(one["end"] - one["start"] for one in incidents) > 30


@pytest.mark.parametrize("chunk_steps", [37, 4096])
@pytest.mark.parametrize("lead", [0.1, details.BEFORE_PEAK_SECONDS])
def test_plots_cover_the_start_and_a_late_peak(
    model, limp, tmp_path, monkeypatch, chunk_steps, lead
):
    monkeypatch.setattr(details, "BEFORE_PEAK_SECONDS", lead)
    monkeypatch.setattr(details, "AFTER_SECONDS", 0.2)
    arrays = one_robot(limp)
    whole = (recording := from_arrays(arrays | {"dt": model.dt})).whole()
    pieces = [whole.part(slice(n, n + chunk_steps)) for n in range(0, 400, chunk_steps)]
    page.write_report(model, [replace(recording, chunks=lambda: iter(pieces))], tmp_path / "page")
    incidents = content_of(tmp_path / "page")["runs"][0]["incidents"]
    assert any(one["detail"]["resumes"] for one in incidents) == (lead < 1)
    for one in incidents:
        detail = one["detail"]
        times = detail["first"] + np.cumsum(unpacked(detail["ticks"], "<u4")) / 10_000
        steps, scores = np.round(times / model.dt).astype(int), unpacked(detail["score"], "<f4")
        assert times[0] < one["start"] and (np.diff(steps) > 0).all()
        assert steps[-1] >= min(one["peak_at"] / model.dt + 8, 399)
        assert scores[np.isclose(times, one["peak_at"])] == pytest.approx(one["peak"], rel=1e-3)
        curves = unpacked(detail["curves"], "<f4").reshape(len(one["channels"]), 3, -1)
        suspect = model.labels.index(one["channels"][0])
        np.testing.assert_array_equal(curves[0, 0], arrays["obs"][steps, suspect])


def test_an_incident_may_run_into_the_end(report, limp, saved, monkeypatch):
    monkeypatch.setattr(details, "AFTER_SECONDS", 40.0)  # as many steps as 2 s has at 1 kHz
    incidents = report(saved(one_robot(limp)))["runs"][0]["incidents"]
    assert incidents and all(one["detail"]["resumes"] is None for one in incidents)


def test_the_worst_incidents_keep_their_plots(report, model, walk, saved, monkeypatch):
    monkeypatch.setattr(details, "MOST_DETAILED", 2)
    sizes = {200: 0.2, 600: 1.0, 1200: 0.2, 1600: 0.8}
    arrays = jolted(walk, model, [(n, "joint_pos.FR_hip_joint", s) for n, s in sizes.items()], 2)
    incidents = report(saved(arrays))["runs"][0]["incidents"]
    assert [(one["step"], bool(one["detail"])) for one in incidents] == [
        (step, size > 0.5) for step, size in sizes.items()
    ]


def test_the_heat_map_tells_unscored_steps_from_healthy_ones(report, model, walk, saved):
    arrays, channel = one_robot(walk), model.labels.index("command.x")
    arrays["obs"][:, channel] = np.where(np.arange(1000) < 500, arrays["obs"][:, channel], np.nan)
    heat = unpacked(report(saved(arrays))["runs"][0]["steps"]["heat"], "u1").reshape(1000, -1)
    assert (heat[1:500] > 0).all() and (heat[1:500] < ALARM_LEVEL).all() and not heat[500:].any()


def test_many_recordings_share_one_budget_for_heat_maps(report, walk, saved, monkeypatch):
    monkeypatch.setattr(page, "ALL_HEAT_CELLS", 20_000)
    runs = report(*(saved(one_robot(walk, 500, n), f"{n}.npz") for n in range(4)))["runs"]
    assert 5000 < sum(unpacked(run["steps"]["heat"], "u1").size for run in runs) <= 20_000


@pytest.mark.parametrize("name", ["model", "paper_model"])
def test_the_band_holds_about_95_percent_of_nominal_steps(request, walk, name):
    model = request.getfixturevalue(name)
    method, run = (
        model.detector.method,
        PowerUp(walk["obs"][:900, 0], walk["actions"][:900, 0], np.ones(900)),
    )
    obs, memory = next(remembered(run, model.arrays, method.memory_decay))
    centre, spread = method.expected(method.forecast(memory), model.scored)
    assert 0.92 < np.mean(np.abs(obs[:, model.scored] - centre) < 2 * spread) < 0.995


@given(st.lists(st.integers(1, 40), min_size=1, max_size=8), st.integers(6, 200))
def test_each_bin_of_the_heat_map_is_the_peak_of_its_steps(pieces, cells):
    levels, heat = np.random.default_rng(0).integers(255, size=(sum(pieces), 1, 3)), HeatMap(cells)
    for piece in np.split(levels.copy(), np.cumsum(pieces)[:-1]):
        heat.add(piece)
    expected = [
        levels[start : start + heat.width].max(axis=0)
        for start in range(0, len(levels), heat.width)
    ]
    np.testing.assert_array_equal(heat.whole(), expected)
    assert heat.whole().size <= cells


@given(st.lists(st.floats(width=32, allow_subnormal=False) | st.floats(0.99, 1.01), min_size=1))
def test_a_packed_score_keeps_its_size_and_its_side_of_the_alarm_level(values):
    scores = np.array(values, np.float32)
    kept = unpacked(packed_roughly(scores), "<f4")
    np.testing.assert_allclose(kept, scores, rtol=1 / 2000)
    np.testing.assert_array_equal(kept >= 1, scores >= 1)
