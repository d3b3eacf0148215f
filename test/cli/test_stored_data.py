"""Files written by released versions. Add new ones here; never replace these."""

import csv
import json
import shutil

import numpy as np
import pytest

from surprise_monitor.detector.model import Model


@pytest.mark.parametrize("data", ["recording_v1.npz", "bag_v1"])
def test_version_1_files_open_and_give_the_alarms_that_they_gave(cli, root, tmp_path, data):
    folder = root / "test" / "data"
    cli("score", folder / "model_v1.npz", folder / data, "-o", tmp_path / "scores.csv")
    found, expected = (
        list(csv.DictReader(path.read_text().splitlines()))
        for path in (tmp_path / "scores.csv", folder / "scores_v1.csv")
    )
    assert "anomaly" in {row["status"] for row in expected}
    assert [row["status"] for row in found] == [row["status"] for row in expected]
    now, then = (np.array([float(row["score"]) for row in rows[1:]]) for rows in (found, expected))
    # Version 1 damped this run's evidence throughout, and damping now ends after 60 steps.
    np.testing.assert_allclose(now[:60], then[:60], atol=2e-3)
    np.testing.assert_allclose(now, then, rtol=0.2)


def test_a_version_2_model_opens_whole_and_rings_at_the_same_fault(root, score):
    folder = root / "test" / "data"
    model = Model.load(folder / "model_v2.npz")
    assert model.limits == {"offset": 0.04} and "strength" in {g.quantity for g in model.gauges}
    rows = score(folder / "recording_v1.npz", model=folder / "model_v2.npz")
    expected = csv.DictReader((folder / "scores_v1.csv").read_text().splitlines())
    found, known = ([row["status"] for row in one].index("anomaly") for one in (rows, expected))
    assert abs(found - known) <= 5


def test_a_version_1_trial_log_opens_whole_and_goes_on(cli, root, tmp_path):
    folder = shutil.copytree(root / "test" / "data" / "gait_v1", tmp_path / "run")
    before = (folder / "trials.csv").read_text()
    options = ("--robot", "test-function", "--learner", "random", "--noise", 0.2)
    cli("gait", *options, "--trials", 7, "-o", folder)
    after = (folder / "trials.csv").read_text()
    assert after.startswith(before) and after.count("\n") == before.count("\n") + 1
    assert json.loads((folder / "result.json").read_text())["trials"] == 7


def test_a_version_1_capture_opens_and_rings(root, score):
    rows = score(root / "test" / "data" / "black_box_v1.npz")
    assert len(rows) == 60 and (rows[49]["status"], rows[-1]["status"]) == ("ok", "anomaly")
