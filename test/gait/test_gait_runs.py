"""Whole runs: the log, resuming, and damage."""

import csv
import json
import shutil

import numpy as np
import pytest

from surprise_monitor import InputError
from surprise_monitor.gait.protection import TrialResult
from surprise_monitor.gait.session import Session
from surprise_monitor.gait.setup import Setup
from surprise_monitor.gait.sine import HIGH, LOW


def rows_of(folder):
    return list(csv.DictReader((folder / "trials.csv").read_text().splitlines()))


def result_of(folder):
    return json.loads((folder / "result.json").read_text())


@pytest.fixture
def gait(cli):
    def run(folder, *options, robot="test-function", status=0):
        return cli(
            "gait",
            "--robot",
            robot,
            "--noise",
            0.2,
            "--no-video",
            *options,
            "-o",
            folder,
            status=status,
        )

    return run


@pytest.mark.parametrize(
    ("learner", "robot"),
    [
        ("bayes", "test-function"),
        ("svr", "test-function"),
        ("nelder-mead", "test-function"),
        ("hyperneat", "quadratot"),
    ],
)
def test_a_run_cut_at_any_byte_goes_on_as_it_would_have(gait, tmp_path, learner, robot):
    options = ("--learner", learner, "--trials", 16, "--population", 5)
    gait(tmp_path / "whole", *options, robot=robot)
    log = (tmp_path / "whole" / "trials.csv").read_bytes()
    for size in (0, 20, len(log) // 2, log.index(b"\n", len(log) * 3 // 4), len(log) - 3):
        folder = shutil.copytree(tmp_path / "whole", tmp_path / str(size))
        (folder / "trials.csv").write_bytes(log[:size])
        for _ in range(2):
            gait(folder, *options, robot=robot)
        resumed = (folder / "trials.csv").read_bytes()
        assert resumed.startswith(log[:size])
        assert [
            line for line in resumed.splitlines() if not line.endswith(b"torn")
        ] == log.splitlines()
        assert result_of(folder) == result_of(tmp_path / "whole")


def test_the_result_holds_the_true_value_and_more_trials_only_append(gait, tmp_path):
    gait(tmp_path, "--learner", "gaussian-hill", "--trials", 30)
    before = (tmp_path / "trials.csv").read_bytes()
    gait(tmp_path, "--learner", "gaussian-hill", "--trials", 60)
    result = result_of(tmp_path)
    offsets = (np.array(result["parameters"]) - result["centre"]) / (0.2 * (HIGH - LOW))
    assert result["remeasured"] == pytest.approx(100 * np.exp(-np.square(offsets).sum()))
    assert (tmp_path / "trials.csv").read_bytes().startswith(before) and len(
        rows_of(tmp_path)
    ) == 60


def test_a_log_of_another_set_up_or_an_edited_one_is_refused_and_left_whole(gait, tmp_path):
    options, path = ("--learner", "random", "--trials", 5), tmp_path / "trials.csv"
    gait(tmp_path, *options)
    log = path.read_text()
    assert "seed was 0, not 1" in gait(tmp_path, *options, "--seed", 1, status=2)
    assert "amplitude must be from 0 to 400" in gait(tmp_path, "--start", 500, 1, 0, 0, 0, status=2)
    lines, distance = log.splitlines(keepends=True), rows_of(tmp_path)[2]["distance"]
    for edited, cause in [
        (log.replace(distance, "nan"), "line 4: its distance is nan"),
        (log.replace(distance, "7.5"), "line 4: it does not match its check"),
        ("".join(lines[:2] + lines[3:]), "a row is missing"),
    ]:
        path.write_text(edited)
        assert cause in gait(tmp_path, *options, status=2)
        assert path.read_text() == edited
    path.write_bytes(b"\xef\xbb\xbf" + log.replace("\n", "\r\n\r\n").encode())
    gait(tmp_path, *options)


def test_two_runs_cannot_share_a_log_and_a_nan_is_not_logged(tmp_path):
    session = Session(Setup("quadratot"), tmp_path, 5)
    with pytest.raises(InputError, match="another run"):
        Session(Setup("quadratot"), tmp_path, 5)
    with pytest.raises(InputError, match="not logged"):
        session.report(session.order(), TrialResult(np.nan))
    assert session.log.path.read_bytes() == b""


def test_a_gait_that_always_rings_is_blamed_only_if_a_sound_one_does_not(tmp_path):
    session = Session(Setup("quadratot", "random", monitored=True), tmp_path, 9)
    sound = session.order()
    session.report(sound, TrialResult(5.0))
    for control_rings in (False, True):
        gaits = []
        for _ in range(3):
            gaits.append((order := session.order()).gait)
            session.report(order, TrialResult(99.0, "joint_pos.centre"))
        assert len(set(gaits)) == 1 and session.order().gait == sound.gait != gaits[0]
        suspects = "joint_pos.centre" if control_rings else ""
        session.report(session.order(), TrialResult(5.0, suspects))
    assert (session.learner.scores, session.damage, session.order()) == (
        [5, 0],
        "joint_pos.centre",
        None,
    )


def test_a_push_is_repeated_and_dead_servos_are_named_and_walked_around(gait, tmp_path):
    faults = ("--fault", "8:dead_motor:outer1", "--fault", "34:dead_motor:inner3")
    options = ("--monitor", "--trials", 36, "--seed", 4, "--fault", "3:push_repeated", *faults)
    assert "stopped by damage" in gait(tmp_path, *options, robot="quadratot", status=1)
    rows = rows_of(tmp_path)
    assert [row["outcome"] for row in rows if row["trial"] == "3"] == ["disturbed", "learned"]
    assert [(row["trial"], row["outcome"], row["distance"]) for row in rows[-3:]] == [
        ("8", "disturbed", "")
    ] * 3
    gait(tmp_path, *options, "--relearn", "--simulator", "none", robot="quadratot")
    result = result_of(tmp_path)
    assert [suspects.split()[0].split(".")[1] for suspects in result["damage"]] == [
        "outer1",
        "inner3",
    ]
    assert result["remeasured"] > 10 and (tmp_path / "model_after_damage_2.npz").exists()


def test_a_comparison_does_not_depend_on_the_number_of_workers(gait, tmp_path):
    options = ("--learner", "random", "linear", "--seeds", 3, "--trials", 16)
    tables = [gait(tmp_path / str(jobs), *options, "--jobs", jobs) for jobs in (1, 2)]
    assert tables[0] == tables[1] and "| linear |" in tables[0]
    assert (tmp_path / "1" / "learning_curves.png").exists()
