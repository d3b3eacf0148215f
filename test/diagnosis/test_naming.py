import re

import numpy as np
import pytest

from surprise_monitor import Monitor
from surprise_monitor.diagnosis.finding import Finding
from surprise_monitor.diagnosis.naming import referee
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.experiments.evaluation.simulated import judge
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.monitoring.incidents import Incidents
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts.faults import NAMED, Fault
from surprise_monitor.sim.robot import load_robot


def faulty(robot, fault, robots=8, seed=11):
    return simulate(Plan(robot, robots, 260, seed, fault=fault, onset=(3, 3), day=None))


def causes(model, arrays):
    """Return each robot's cause, a second into its alarm."""
    scores = BatchScorer(model, arrays["obs"].shape[1]).score(*from_arrays(arrays).whole()[:3])
    found = [[one for one in column[150:] if one][:50] for column in scores.finding.T]
    return [findings[-1].cause for findings in found if findings]


@pytest.mark.parametrize(
    "kind",
    [
        *("encoder_offset", "weak_motor", "dead_motor", "swapped_joints", "stuck_sensor"),
        *("action_delay", "wrong_action_scale", "dropped_observations", "push", "torque"),
    ],
)
def test_a_clear_fault_is_located_and_named(model, go2, kind):
    trials, _ = judge(model, *faulty(go2, Fault(kind, 1.0)))
    names, right = [trial.named_fault for trial in trials], NAMED.get(kind, kind)
    assert names.count(right) >= 6
    assert sum(name not in (right, "unknown", "") for name in names) <= 1
    places = 2 if kind == "swapped_joints" else 1
    assert sum(any(n.endswith(t.target or "") for n in t.suspects[:places]) for t in trials) >= 7


def test_a_dead_motor_of_the_g1_is_not_taken_for_its_encoder():
    from surprise_monitor.detector.model import Model

    g1 = load_robot("g1")
    model, names = Model.load(g1.monitor), []
    for joint in ("left_ankle_roll_joint", "right_shoulder_pitch_joint", "left_knee_joint"):
        trials, _ = judge(model, *faulty(g1, Fault("dead_motor", target=joint), 3))
        assert {trial.first_suspect for trial in trials} == {f"joint_pos.{joint}"}
        names += [trial.named_fault for trial in trials]
    assert names.count("dead_motor") >= 7 and set(names) <= {"dead_motor", "weak_motor", "unknown"}


@pytest.mark.parametrize(
    ("fault", "words", "size", "within"),
    [
        (Fault("weak_motor", 0.25 / 0.3, "FR_calf_joint"), r"FR_calf_joint is (\d+)% weak", 25, 7),
        (Fault("action_delay", 1.0), r"actions are ([\d.]+) ms late", 8, 2.5),
        (
            Fault("encoder_offset", 2.5, "RL_hip_joint", direction=(-1, 0, 0)),
            r"RL_hip_joint reads ([\d.]+) rad too low",
            0.1,
            0.02,
        ),
    ],
)
def test_the_cause_is_told_with_its_size(model, go2, fault, words, size, within):
    told = [re.fullmatch(words, cause) for cause in causes(model, faulty(go2, fault)[0])]
    sizes = [float(match[1]) for match in told if match]
    assert len(sizes) >= 6 and np.median(sizes) == pytest.approx(size, abs=within)


def test_a_push_is_told_with_the_side_that_it_came_from(model, go2):
    arrays, _ = faulty(go2, Fault("push", 2, direction=(1, 0, 0)), 12)
    # Each robot has a heading of its own, so its true side is in how its own speed changed.
    kicks = arrays["obs"][151, :, :2] - arrays["obs"][150, :, :2]
    sides = [
        (("behind", "the front"), ("the right", "the left"))[axis][int(kick[axis] < 0)]
        for kick, axis in zip(kicks, np.abs(kicks).argmax(axis=1), strict=True)
    ]
    told = causes(model, arrays)
    right = [cause == f"push from {side}" for cause, side in zip(told, sides, strict=True)]
    assert sum(right) >= 9


def test_the_words_reach_the_verdict_and_the_table(model, limp, saved, score):
    monitor = Monitor(model)
    verdicts = [
        monitor.step(*pair)
        for pair in zip(*(limp[k][:230, 0] for k in ("obs", "actions")), strict=True)
    ]
    assert (verdicts[100].cause, verdicts[100].fault) == ("", "unknown")
    assert re.fullmatch(r"RL_calf_joint is \d\d% weak", verdicts[-1].cause)
    rows = [row for row in score(saved(limp)) if row["env"] == "0"]
    assert list(rows[0])[-3:] == ["channel", "cause", "fault"]
    assert (rows[100]["cause"], rows[100]["fault"]) == ("", "")
    assert (rows[229]["cause"], rows[229]["fault"]) == (verdicts[-1].cause, "weak_motor")


def test_a_name_outlasts_a_later_doubt_but_not_its_incident(model):
    incidents = Incidents(model)
    for steps, told, expected in [
        (1, "unknown", "unknown"),
        (12, "push", "push"),
        (30, "unknown", "push"),
        (251, "load", "load"),
        (1, "unknown", "unknown"),
    ]:
        incidents.steps = steps
        incidents.diagnose(lambda told=told: Finding(("a",), told))
        assert incidents.finding().fault == expected


def test_the_referee_does_not_depend_on_the_order_of_the_parts():
    rng, width = np.random.default_rng(0), referee.weights()["first"].shape[1] - 1
    table = rng.normal(0, 0.5, (9, width)).astype(np.float32)
    possible, order = rng.random((9, len(referee.KINDS))) < 0.7, [*rng.permutation(8), 8]
    chances = referee.chances(table, possible)
    assert chances.sum() == pytest.approx(1, abs=1e-5) and not chances[~possible].any()
    np.testing.assert_allclose(
        referee.chances(table[order], possible[order]), chances[order], atol=1e-5
    )
