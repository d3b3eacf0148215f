import json
import math

import numpy as np
import pytest

from surprise_monitor.detector.alarm import ANOMALY
from surprise_monitor.diagnosis import edits
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.experiments.evaluation import metrics
from surprise_monitor.experiments.evaluation.simulated import judge
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rehearsal import fingerprints
from surprise_monitor.rehearsal.faults import Edit, Editor
from surprise_monitor.rehearsal.survey import Survey
from surprise_monitor.rehearsal.trials import smallest, stages


@pytest.fixture(scope="module")
def fresh(go2):
    return simulate(Plan(go2, 3, 900, 601, day=None))[0]


def surveyed(model, arrays, count, piece):
    data, survey = from_arrays(arrays).whole(), Survey(model.dt, count, 0)
    parts = [data.part(slice(n, n + piece)) for n in range(0, len(data.link), piece)]
    survey.add(model, data.link.shape[1], [(edits.Log(*p[:3]), p.abnormal) for p in parts])
    return survey


def test_evaluate_on_recordings_gives_the_same_files_and_names_what_it_could_not_try(
    cli, go2, fresh, saved, tmp_path
):
    out = tmp_path / "out"
    printed = cli("evaluate", "--model", go2.monitor, saved(fresh), "--episodes", 8, "-o", out)
    assert "Not tried: push, " in printed and "was trained on" not in printed
    assert "| FR_calf_joint | " in printed and "95% interval" in printed
    files = {"summary.md", "results.json", "trials.csv", "severity.png", "clip.npz"}
    assert {path.name for path in out.iterdir()} == files
    results = json.loads((out / "results.json").read_text())
    assert results["false_alarms"]["hours"] == pytest.approx(54 / 3600)
    assert results["faults"]["stuck_sensor"]["found"] == 1
    assert results["faults"]["stuck_sensor"]["joint_named"] == 1
    assert {"weak_motor", "encoder_offset", "gyro_bias", "action_delay"} <= set(results["faults"])
    assert 0.02 < results["smallest"]["weak_motor"]["FR_calf_joint"] < 0.5
    assert "simulator" in results["not_tried"]["slippery_floor"]


def test_requests_that_cannot_be_met_are_told(cli, go2, fresh, saved, tmp_path):
    def run(*options, status=2):
        return cli("evaluate", saved(fresh), *options, "-o", tmp_path / "out", status=status)

    given = ("--model", go2.monitor)
    assert "need the --model" in run()
    assert "not both" in run(*given, "--robot", "go2")
    assert "push: it changes how the robot moves" in run(*given, "--fault", "push")
    assert "unknown target" in run(*given, "--fault", "weak_motor", "--target", "elbow")
    assert "cannot be edited in" in run(*given, "--fault", "weak_motor", "--severity", 4)
    assert "that takes 5 s in a row" in run(*given, "--end", 3, status=0)


@pytest.mark.parametrize("piece", [97, 4096])
def test_a_survey_counts_the_alarms_that_a_plain_scoring_does(model, fresh, piece):
    arrays = fresh | {"obs": fresh["obs"].copy()}
    for step, robot in ((90, 0), (300, 0), (580, 2)):
        arrays["obs"][step : step + 20, robot, 15] += 0.3
    expected, survey = (
        metrics.false_alarms(judge(model, arrays, [])[1]),
        surveyed(model, arrays, 5, piece),
    )
    assert survey.alarms == expected.total >= 3
    assert survey.ringing / survey.steps == pytest.approx(expected.alarm_share, abs=1e-3)
    assert len(survey.spells) == 5


def test_a_trial_rings_as_the_whole_edited_log_does(model, fresh):
    survey, editor = surveyed(model, fresh, 3, 4096), Editor(model)
    data, sizes = from_arrays(fresh).whole(), np.geomspace(0.02, 0.6, 8)
    tried = [Edit("weak_motor", "FL_calf_joint", size) for size in sizes]
    for stage, spell in zip(stages(survey, editor), sorted(survey.spells), strict=True):
        (first, robot), *_ = np.argwhere((data.obs == spell.log.obs[0]).all(axis=2))
        onset, logs = first + survey.lead, []
        for edit in tried:
            logs.append(edits.Log(*(array[:, robot].copy() for array in data[:3])))
            editor.apply(edit, logs[-1], onset, survey.rng)
        whole = BatchScorer(model, len(logs)).score(
            *(np.stack(a, 1) for a in zip(*logs, strict=True))
        )
        rings = (whole.status[onset : onset + survey.watch] == ANOMALY).any(axis=0)
        assert stage.rings(tried).tolist() == rings.tolist() and rings[-1] and not rings[0]


def test_the_smallest_fault_is_the_one_that_nine_in_ten_spells_find():
    class Fixed:
        def __init__(self, least):
            self.least = least

        def rings(self, tried):
            return np.array([abs(edit.size) >= self.least[edit.target] for edit in tried])

    staged = [
        Fixed({"a": size, "b": 0.1 if size < 0.075 else 9}) for size in np.arange(1, 11) / 100
    ]
    found = smallest(staged, [("encoder_offset", "a"), ("encoder_offset", "b")], 8)
    assert [one.size for one in found] == [pytest.approx(0.091, rel=0.02), math.inf]


def test_training_data_is_known_again_in_any_cut(cli, small_model, walk, fresh, saved, tmp_path):
    checked, known = fingerprints.recognised(small_model, walk["obs"][300:900, 2:4])
    assert checked == known > 50
    assert fingerprints.recognised(small_model, fresh["obs"])[1] == 0
    small_model.save(tmp_path / "m.npz")
    options = ("--fault", "gyro_bias", "--episodes", 2, "--end", 10, "-o", tmp_path / "out")
    printed = cli("evaluate", saved(walk, "renamed.npz"), "--model", tmp_path / "m.npz", *options)
    assert "The model was trained on" in printed and "renamed.npz (about 100% of it)" in printed


def test_a_trained_model_says_what_it_finds(cli, small_model, tmp_path):
    small_model.save(tmp_path / "m.npz")
    printed = cli("inspect", tmp_path / "m.npz")
    assert "held-out minutes" in printed and "stuck_sensor 100%" in printed
    assert "smallest found nine times in ten" in printed
