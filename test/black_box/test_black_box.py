import errno
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from messages import column, standard_events, write_bag
from std_srvs.srv import Trigger
from waiting import PATIENCE

from surprise_monitor.black_box import store
from surprise_monitor.black_box.box import BlackBox
from surprise_monitor.black_box.store import CaptureStore, find_capture
from surprise_monitor.detector.alarm import ANOMALY, OK, PAUSED, STALE
from surprise_monitor.files import atomic


class Run:
    def __init__(self, model, folder, megabytes=100):
        self.box, self.steps = BlackBox(model, CaptureStore(folder, megabytes), 2, 1), 0

    def then(self, status, steps, incident=None, score=None):
        incident = int(status == ANOMALY) if incident is None else incident
        score = score or (2.0 if status == ANOMALY else 0.5)
        self.box.note_status(status, incident)
        for _ in range(steps):
            self.box.add(
                (self.steps * 0.02, 1, np.zeros(48, "f4"), np.zeros(12, "f4"), score, status)
            )
            self.steps += 1
        self.box.store.wait()
        return self

    @property
    def files(self):
        paths = sorted(self.box.store.folder.glob("*.npz"))
        spans = [
            np.round(np.load(path)["times"][[0, -1]] / 0.02).astype(int).tolist() for path in paths
        ]
        return [
            (path.stem.split("-", 4)[4], *span) for path, span in zip(paths, spans, strict=True)
        ]


def test_the_seconds_before_are_saved_at_once_and_overlapping_incidents_merge(model, tmp_path):
    run = Run(model, tmp_path).then(OK, 500).then(ANOMALY, 1)
    assert run.files == [("first-anomaly", 401, 500)]
    run.then(OK, 120).then(ANOMALY, 9).then(OK, 370).then(ANOMALY, 1000)
    assert run.files == [("first-anomaly", 401, 680), ("anomaly", 901, 1050)]


def test_a_new_incident_within_a_standing_anomaly_gets_a_capture_of_its_own(model, tmp_path):
    run = Run(model, tmp_path).then(OK, 200).then(ANOMALY, 800).then(ANOMALY, 200, incident=2)
    assert run.files == [("first-anomaly", 101, 250), ("anomaly", 901, 1050)]


def test_the_end_of_a_long_anomaly_gets_a_capture_of_its_own(model, tmp_path):
    run = Run(model, tmp_path).then(OK, 200).then(ANOMALY, 800).then(OK, 200)
    assert run.files == [("first-anomaly", 101, 250), ("anomaly", 901, 1050)]


def test_under_a_latch_it_keeps_the_recovery_a_relapse_and_the_reset(model, tmp_path):
    run = Run(model, tmp_path).then(OK, 200).then(ANOMALY, 800).then(ANOMALY, 1000, score=0.5)
    run.then(ANOMALY, 5, score=1.1).then(ANOMALY, 995, score=0.5).then(OK, 200)
    assert [file[1:] for file in run.files] == [(101, 250), (925, 1074), (1901, 2079), (2901, 3050)]


@pytest.mark.parametrize("status", [STALE, PAUSED])
def test_an_anomaly_that_ends_with_the_robot_stopped_is_kept_as_one(model, tmp_path, status):
    run = Run(model, tmp_path).then(OK, 200).then(ANOMALY, 800).then(status, 0, incident=1)
    assert run.files[1:] == [("anomaly", 900, 999)]


def test_while_a_fault_shows_its_latest_second_is_on_disk_in_one_file(model, tmp_path):
    run = Run(model, tmp_path).then(OK, 200)
    for _ in range(12):
        run.then(ANOMALY, 50).box.flush()
        run.box.store.wait()
        assert run.files[-1][2] == run.steps - 1 and len(run.files) <= 2
    assert run.then(OK, 200).files[1:] == [("anomaly", 701, 850)]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.booleans(), st.integers(1, 400)), min_size=1, max_size=12))
def test_each_start_and_end_is_kept_with_its_seconds_around_it(model, tmp_path_factory, phases):
    run, edges, starts = Run(model, tmp_path_factory.mktemp("box")).then(OK, 100), [], []
    ringing = False
    for rings, steps in [*phases, (False, 200)]:
        edges += [run.steps] * (rings or ringing)
        starts += [run.steps] * rings
        run.then(ANOMALY if rings else OK, steps, len(starts) * rings).box.flush()
        ringing = rings
    run.box.store.wait()
    spans = [file[1:] for file in run.files]
    assert all(any(a <= edge - 99 and edge + 50 <= b for a, b in spans) for edge in edges)
    folder, name = run.box.store.folder, run.box.store.run
    for number, step in enumerate(starts, 1):
        path, seconds = find_capture(folder, name, number)
        assert np.load(path)["times"][0] + seconds == pytest.approx(step * 0.02)
    assert not find_capture(folder, name, len(starts) + 1) and not find_capture(folder, "x", 1)


def test_incidents_that_keep_merging_never_outgrow_a_small_limit(model, tmp_path):
    run = Run(model, tmp_path, megabytes=0.5).then(OK, 100)
    for incident in range(1, 40):
        run.then(ANOMALY, 100, incident)
        assert find_capture(tmp_path, run.box.store.run, incident) and not run.box.store.problem
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 500_000
    assert run.files[0][:2] == ("first-anomaly", 1)


def test_what_a_killed_writer_left_is_cleared_and_a_living_ones_is_not(model, tmp_path):
    name = "20260101-120000-7-0001-anomaly.npz"
    killed = (
        "import os, sys; from surprise_monitor.files import atomic\n"
        "with atomic(sys.argv[1]) as partial: partial.touch(); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path / name])
    assert len(list(tmp_path.glob(".*"))) == 1
    with atomic(tmp_path / name) as partial:
        partial.touch()
        Run(model, tmp_path).then(OK, 5).then(ANOMALY, 1)
        assert list(tmp_path.glob(".*")) == [partial]


def test_stale_captures_go_first_and_a_runs_first_anomaly_never(model, tmp_path):
    (tmp_path / "mine.txt").write_text("x")
    run = Run(model, tmp_path, megabytes=0.2).then(OK, 300)
    for status in (ANOMALY, ANOMALY, STALE, ANOMALY):
        run.then(status, 5).then(OK, 295)
    assert [file[:2] for file in run.files] == [
        ("first-anomaly", 201),
        ("anomaly", 501),
        ("anomaly", 1101),
    ]
    run.then(STALE, 5).then(OK, 295)
    assert [file[1] for file in run.files[:3]] == [201, 501, 1101]
    assert "full of captures" in run.box.store.problem
    run.then(ANOMALY, 5).then(OK, 295)
    assert [file[1] for file in run.files] == [201, 1101, 1701]
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 200_000
    assert (tmp_path / "mine.txt").exists() and not run.box.store.problem


def test_a_slow_or_full_disk_does_not_hold_up_the_steps(model, tmp_path, monkeypatch):
    released = threading.Event()

    def write(*_):
        assert released.wait(PATIENCE)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(store, "write_arrays", write)
    run = Run(model, tmp_path).then(OK, 10)
    assert run.box.snapshot().endswith("snapshot.npz") and not run.box.store.problem
    released.set()
    assert "No space left" in run.then(OK, 400).box.store.problem
    monkeypatch.undo()
    run.box.flush()
    assert run.then(OK, 1).files == [("snapshot", 0, 59)] and not run.box.store.problem


def test_a_killed_node_leaves_a_capture_that_scores_as_it_did_live(probe, score, go2, ros_home):
    # The capture reaches back to the first step, however long the calls below take.
    options = {"stale_seconds": PATIENCE, "black_box_before": 120}
    monitor = probe.start("monitor_node", model=str(go2.monitor), **options)
    probe.start_robot()
    probe.start("push_node", fault="dead_motor", target="FL_calf_joint", timing="manual")
    probe.reaches("ok")
    assert probe.call("surprise_monitor/snapshot", Trigger).message.endswith("0001-snapshot.npz")
    probe.until(lambda: probe.call("push/now", Trigger).success)
    probe.until(lambda: list(ros_home.rglob("2*first-anomaly.npz")) and probe.heard["/diagnostics"])
    monitor.process.kill()
    capture = next(ros_home.rglob("2*first-anomaly.npz"))
    assert capture.parent.name == Path(probe.node.get_namespace()).name
    values = {value.key: value.value for value in probe.heard["/diagnostics"][-1].status[-1].values}
    assert find_capture(Path(values["folder"]), values["run"], 1).path == capture
    live = np.load(capture)["live_status"].astype(str).tolist()
    assert column(score(capture), "status") == live and "anomaly" in live


def test_a_folder_that_cannot_be_written_shows_in_diagnostics_and_scoring_goes_on(
    probe, go2, tmp_path
):
    (tmp_path / "file").touch()
    probe.start(
        "monitor_node", model=str(go2.monitor), black_box_dir=str(tmp_path / "file" / "box")
    )
    probe.start("sim_node")
    probe.until(lambda: probe.status == "ok" and probe.heard["/diagnostics"])
    probe.call("surprise_monitor/snapshot", Trigger)
    probe.until(lambda: "cannot save" in probe.heard["/diagnostics"][-1].status[-1].message)
    scored = len(probe.heard["surprise"])
    probe.until(lambda: len(probe.heard["surprise"]) > scored + 20)


def test_a_replayed_bag_rings_step_for_step_as_it_scores(probe, score, go2, limp, tmp_path):
    steps = [*range(60), *range(62, 100), *range(110, 400)]
    bag, box = write_bag(tmp_path / "bag", standard_events(limp, steps, "/dog")), tmp_path / "box"
    probe.start(
        "monitor_node",
        model=str(go2.monitor),
        replay=True,
        black_box_dir=str(box),
        black_box_after=60,
        stale_seconds=PATIENCE,
    )
    probe.meet("surprise_monitor")
    player = probe.start("replay_node", bag=str(bag), model=str(go2.monitor), speed=4)
    probe.until(lambda: player.process.poll() is not None)
    assert player.process.returncode == 0
    rows = score(bag)
    offline = [float(value) for value in column(rows, "score") if value]
    probe.until(lambda: len(probe.heard["surprise_score"]) >= len(offline))
    probe.children[0].stop()
    live = np.load(next(box.glob("*.npz")))
    assert live["live_status"].astype(str).tolist() == column(rows, "status")
    assert {"anomaly", "stale", "skipped", "ok"} <= set(column(rows, "status"))
    np.testing.assert_allclose(probe.values("surprise_score"), offline, atol=1e-3)
    assert not probe.node.count_publishers(probe.node.resolve_topic_name("action"))
