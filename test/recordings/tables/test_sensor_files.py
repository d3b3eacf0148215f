"""One CSV file for each sensor, at different rates."""

import numpy as np
import pytest
from messages import column

from surprise_monitor.recordings.find import find_groups
from surprise_monitor.recordings.open import open_recordings
from surprise_monitor.recordings.tables import csv_file


def write(path, header, times, *columns):
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, np.column_stack([times, *columns]), "%.17g", ",", header=header, comments="")


def test_a_run_split_by_sensor_scores_as_the_arrays_do(score, saved, limp, tmp_path):
    obs, names, times = limp["obs"][:300, 0], list(limp["obs_names"]), 1.7e9 + np.arange(300) / 50
    fast = 1.7e9 + np.arange(1200) / 200 - 0.001
    write(tmp_path / "run/imu.csv", ",".join(["t", *names[:9]]), fast, obs[:, :9].repeat(4, 0))
    write(tmp_path / "run/joints.csv", ",".join(["t", *names[9:]]), times + 2e-4, obs[:, 9:])
    header = ",".join(["t", *limp["action_names"]])
    write(tmp_path / "run/actions.csv", header, times, limp["actions"][:300, 0])
    expected = score(saved({key: limp[key][:300, 0] for key in ("obs", "actions")}))
    assert column(score(tmp_path / "run"), "score") == column(expected, "score")


@pytest.mark.parametrize("block", [300, 5000, 1 << 20])
def test_each_step_takes_the_newest_sample_but_not_across_a_hole(tmp_path, monkeypatch, block):
    monkeypatch.setattr(csv_file, "BLOCK_BYTES", block)
    fast, slow = np.arange(4000) / 200, np.arange(110) / 6.5
    slow = slow[(slow < 5) | (slow > 8)]
    write(tmp_path / "imu.csv", "time,x", fast, np.sin(fast))
    write(tmp_path / "wheels.csv", "time,x", slow, np.cos(slow))
    write(tmp_path / "battery.csv", "time,volts", [0, 9, 18], [24.5, 24.25, 24.125])
    (recording,) = open_recordings([tmp_path])
    whole = recording.whole()
    assert recording.obs.names == ("volts", "imu.x", "wheels.x") and recording.dt == 0.02
    volts, imu, wheels = whole.obs[:, 0].T
    assert imu == pytest.approx(np.sin(np.arange(1000) / 50), abs=1e-6)
    assert volts.tolist() == [24.5] * 450 + [24.25] * 450 + [24.125] * 100
    for time, value in zip(whole.time, wheels, strict=True):
        newest = slow[slow <= time + 0.005][-1]
        expected = np.cos(newest) if time - newest <= 2.5 * 0.1538 else np.nan
        assert value == pytest.approx(expected, abs=1e-6, nan_ok=True)
    notes = "\n".join(recording.notes)
    assert "wheels.csv: a hole of 3.08 s at 5.08 s" in notes and "ends 3.2 s before" in notes


@pytest.mark.parametrize(
    "runs",
    [
        ["imu_00:a pro_00:b", "imu_01:a pro_01:b", "imu_02:a"],
        ["imu_00:a pro_00:b", "imu_01:a"],
        ["trot_imu:a trot_legs:b", "walk_imu:a walk_legs:b"],
        ["accel:x gps:a gyro:x"],
        ["imu_left:x imu_right:x"],
        ["left:x", "right:x"],
        ["imu_fault:x", "motor_fault:x", "normal:x"],
        ["imu_1:x", "imu_2:x"],
        ["monday:a,b,c", "tuesday:a,b,c,d"],
    ],
)
def test_sensors_of_a_run_are_told_from_separate_runs(tmp_path, runs):
    for name, columns in (file.split(":") for run in runs for file in run.split()):
        values = np.random.default_rng(0).normal(size=(columns.count(",") + 1, 9))
        write(tmp_path / f"{name}.csv", f"time,{columns}", np.arange(9) / 50, *values)
    found = [[file.stem for file in group.files] for group in find_groups([tmp_path])]
    assert found == [[file.split(":")[0] for file in run.split()] for run in runs]


def test_files_with_no_header_are_named_alike_in_every_run(tmp_path):
    times = 1.77e18 + np.arange(99) * 2e7
    for run in (1, 2):
        write(tmp_path / f"imu_history_{run}.csv", "", times, np.sin(times), np.cos(times))
        write(tmp_path / f"state_history_{run}.csv", "", times, np.sin(times), np.cos(times))
    both, alone = open_recordings([tmp_path]), open_recordings(sorted(tmp_path.glob("*2.csv")))
    names = "imu.1", "imu.2", "state.1", "state.2"
    assert [recording.obs.names for recording in (*both, *alone)] == [names] * 3


@pytest.mark.parametrize(
    ("times", "cause"),
    [(1000 + np.arange(400) / 20, "shares no time"), (np.arange(400) % 50 / 20, "runs back")],
)
def test_files_that_cannot_be_matched_by_time_say_so(cli, tmp_path, times, cause):
    write(tmp_path / "imu.csv", "time,a", np.arange(400) / 50, np.sin(np.arange(400)))
    write(tmp_path / "wheels.csv", "time,b", times, np.cos(np.arange(400)))
    printed = cli("inspect", tmp_path, status=2)
    assert cause in printed and "wheels.csv" in printed
