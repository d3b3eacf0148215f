import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.experiments.evaluation import metrics
from surprise_monitor.experiments.evaluation.simulated import judge
from surprise_monitor.rollouts.faults import Fault


def series(high=(), length=400):
    score = np.full(length, 0.2)
    score[list(high)] = 2
    return metrics.ScoreSeries(score, np.ones(length, int), 0.02)


@pytest.mark.parametrize(
    ("high", "delay"),
    [([110], 0.2), ([200], 2.0), ([201], np.nan), (range(90, 150), np.nan), ([20, 105], 0.1)],
)
def test_a_fault_is_found_only_by_a_new_anomaly_within_two_seconds(high, delay):
    found = metrics.FaultEpisode("shove", 1, None, series(high), onset=100).delay()
    assert found == pytest.approx(delay, nan_ok=True)


def test_false_alarms_and_their_interval_match_the_poisson_table():
    alarms = metrics.false_alarms([series([1000, 1010, 5000, 9000], 180_000)])
    assert (alarms.total, alarms.hours) == (3, 1)
    assert alarms.interval == pytest.approx((0.619, 8.767), abs=1e-3)


def test_auroc_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    usual, faulty = rng.normal(0, 1, (50, 101)), rng.normal(0.4, 1, (30, 101))
    trials = [
        metrics.FaultEpisode("shove", 1, None, metrics.ScoreSeries(s, None, 0.02), 0)
        for s in faulty
    ]
    expected = roc_auc_score([0] * 50 + [1] * 30, np.vstack([usual, faulty]).max(axis=1))
    assert metrics.auroc(trials, [metrics.ScoreSeries(usual.ravel(), None, 0.02)]) == pytest.approx(
        expected
    )


def test_a_hard_push_just_after_a_new_command_is_not_hidden(model, go2):
    def missed(seed):
        commands = simulate(Plan(go2, 1, 420, seed))[0]["obs"][:, 0, 9:12]
        onset = 0.02 * (np.diff(commands, axis=0).any(axis=1).argmax() + 8)
        pushed = simulate(Plan(go2, 1, 450, seed, fault=Fault("push", 2), onset=(onset, onset)))
        return np.isnan(judge(model, *pushed, explain=False)[0][0].delay())

    assert sum(map(missed, range(12))) == 0


def test_evaluate_writes_its_table_and_warns_before_the_tilt_limit(cli, tmp_path):
    options = ("--episodes", 6, "--hours", 0.02, "--severity", 12, "--jobs", 1)
    assert "False alarms per hour" in cli("evaluate", "--fault", "push", *options, "-o", tmp_path)
    push = json.loads((tmp_path / "results.json").read_text())["faults"]["push"]
    assert push["found"] == push["auroc"] == 1
    assert push["falls"] > 0
    assert push["median_warning"] > push["median_tilt_warning"]
    assert {path.name for path in tmp_path.iterdir()} >= {
        "severity.png",
        "trials.csv",
        "summary.md",
    }
