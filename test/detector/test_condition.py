"""The design's table of how a robot may differ from training, on the shipped Go2 monitor."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from surprise_monitor import InputError, Monitor
from surprise_monitor.analysis.scoring import write_scores
from surprise_monitor.detector.alarm import ANOMALY, CHANGED, OK
from surprise_monitor.detector.gauges import Gauge
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts.environment import AS_DESCRIBED
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.training import differences
from surprise_monitor.training.adaptation import adapt

WEAK = Fault("weak_motor", 1.0, "FR_thigh_joint")


def walked(robot, robots, seconds, fault=None, onset=0, seed=70):
    return simulate(
        Plan(robot, robots, 50 * seconds, seed, "paper", math.inf, fault, (onset,) * 2, None)
    )[0]


def scored(model, arrays):
    data = from_arrays(arrays).whole()
    return BatchScorer(model, data.link.shape[1]).score(*data[:3])


@pytest.fixture(scope="module")
def stiffer(go2):
    joints = {name: replace(j, kp=1.2 * j.kp, kd=1.2 * j.kd) for name, j in go2.joints.items()}
    return replace(go2, joints=joints)


def test_each_power_up_differs_and_warms_up_unless_a_day_is_given(go2):
    def motors(day, steps=1):
        rollout = go2.rollout(3, 5, "paper", 20, day)
        for _ in range(steps):
            rollout.step()
        return np.array([body.model.actuator_gainprm[:, 0] for body in rollout.env.bodies]) / 25

    own, shared = motors(None), motors(7)
    assert (np.abs(own - 1) < 0.051).all() and len(np.unique(own)) == own.size
    assert (shared == shared[0]).all() and (shared != 1).all() and (motors(AS_DESCRIBED) == 1).all()
    assert (motors(7, 101) < shared).all()


def test_other_days_are_ok_from_power_up(model, go2):
    scores = scored(model, walked(go2, 16, 40))
    assert scores.alarm[1:].mean() < 0.005 and (scores.status == OK).mean() > 0.95


def test_a_robot_that_differs_as_a_whole_is_changed_and_an_encoder_jump_is_still_found(
    model, stiffer
):
    arrays = walked(stiffer, 6, 32, Fault("encoder_offset", 4.0), onset=30)
    scores = scored(model, arrays)
    assert (scores.status[1400] == CHANGED).sum() >= 5 and scores.alarm[1:1500].mean() < 0.05
    assert (scores.status[1500:] == ANOMALY).any(axis=0).all()
    monitor, env = Monitor(model), np.argmax(scores.status[1400] == CHANGED)
    for step in range(1401):
        monitor.step(arrays["obs"][step, env], arrays["actions"][step, env])
    assert "stronger" in monitor.change and "surprise-monitor calibrate" in monitor.change


@pytest.mark.parametrize("fault", [WEAK, Fault("encoder_offset", 2.0, "FR_thigh_joint")])
@pytest.mark.parametrize("onset", [0, 20])
def test_a_fault_is_never_learned_away(model, go2, fault, onset):
    scores = scored(model, walked(go2, 2, 130, fault, onset))
    assert (scores.status[50 * (onset + 30) :] == ANOMALY).mean() > 0.9
    assert any("FR_thigh_joint" in name for name in scores.finding[-1, 0].channels)


def test_a_push_is_not_learned_so_the_alarm_ends_with_it(model, go2):
    scores = scored(model, walked(go2, 6, 14, Fault("push", 1.5), onset=5))
    assert (scores.status[250:300] == ANOMALY).any(axis=0).all() and not scores.alarm[500:].any()


def test_limits_can_be_set(cli, go2, stiffer, tmp_path):
    arrays = walked(stiffer, 1, 30)
    assert "all_strength=3" in cli(
        "calibrate", go2.monitor, "--limit", "all_strength=3", "-o", tmp_path / "m.npz"
    )
    found = scored(Model.load(tmp_path / "m.npz"), arrays).finding[-1, 0]
    assert found.cause.startswith("all motors are") and found.cause.endswith("stronger")
    with pytest.raises(InputError, match="unknown limit 'vigour'; choose from: strength"):
        Monitor.load(go2.monitor, limits={"vigour": 3})
    with pytest.raises(InputError, match="must be above 0"):
        Monitor.load(go2.monitor, limits={"delay": -1})


@pytest.mark.parametrize("latch", [False, True])
def test_a_fall_within_a_standing_anomaly_is_a_new_incident(model, go2, tmp_path, latch):
    arrays = walked(go2, 1, 16, WEAK, onset=3)
    assert len(write_scores(model, [from_arrays(arrays)], tmp_path / "s.csv", latch).incidents) == 1
    arrays["obs"][600:, :, 6:9] = 0, -1, 0
    first, *later = write_scores(model, [from_arrays(arrays)], tmp_path / "s.csv", latch).incidents
    assert 150 < first.step < 200 and first.end <= 12
    assert [(found.step, found.finding.fault) for found in later] == [
        (pytest.approx(600, abs=1), "fall")
    ]


def test_a_second_faulty_part_is_a_new_incident(model, go2, tmp_path):
    arrays = walked(go2, 1, 16, replace(WEAK, severity=0.6), onset=3)
    arrays["obs"][600:, :, 23] += 0.2
    incidents = write_scores(model, [from_arrays(arrays)], tmp_path / "s.csv").incidents
    assert len(incidents) == 2 and incidents[1].finding.channels[0] == "joint_pos.RR_calf_joint"
    assert 600 <= incidents[1].step <= 650


def test_calibrate_says_what_changed_and_keeps_the_old_set_up(model, go2, stiffer):
    adapted = adapt(model, [from_arrays(walked(stiffer, 2, 90))], [], Sensitivity())
    assert any("what changed" in note and "stronger" in note for note in adapted.training["notes"])
    for robot in (stiffer, go2):
        scores = scored(adapted, walked(robot, 6, 50, seed=71))
        assert (scores.status[1000:] == OK).mean() > 0.7 and scores.alarm[1:].mean() < 0.05


@pytest.mark.parametrize("version", [1, 2])
def test_calibrate_refuses_to_learn_a_weak_motor_unless_forced(
    cli, go2, root, saved, tmp_path, version
):
    old = go2.monitor if version == 2 else root / "test" / "data" / "model_v1.npz"
    command = (
        "calibrate",
        old,
        saved(walked(go2, 1, 100, WEAK), fault_active=None),
        "-o",
        tmp_path / "new.npz",
    )
    printed = cli(*command, status=2)
    assert "FR_thigh_joint" in printed and "--force" in printed
    assert not (tmp_path / "new.npz").exists()
    assert "what changed" in cli(*command, "--force")


@pytest.mark.parametrize(("legs", "refused"), [(["FR"], True), (["FR", "FL"], False)])
def test_a_misfit_that_twin_joints_share_is_a_gap_and_no_fault(model, legs, refused):
    labels = [f"joint_vel.{leg}_calf_joint" for leg in legs]
    gauges = [Gauge("misfit", model.obs.labels.index(label)) for label in labels]
    unusual = [SimpleNamespace(gauge=gauge, value=1.0, words="missed") for gauge in gauges]
    assert bool(differences._standing_out(model, unusual)) == refused
