import re
from dataclasses import replace

import numpy as np
import pytest

from surprise_monitor import InputError, Monitor
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.experiments.evaluation import metrics
from surprise_monitor.experiments.evaluation.simulated import judge
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.training.adaptation import adapt
from surprise_monitor.training.dataset import gather
from surprise_monitor.training.tail import power_law
from surprise_monitor.training.train import TrainingOptions, train


def without(arrays, *keys):
    return {key: value for key, value in arrays.items() if key not in keys}


def rings(model, arrays):
    return metrics.false_alarms(judge(model, arrays, [])[1]).total


def test_three_minutes_give_a_quiet_model_that_finds_a_weak_knee(small_model, go2, limp):
    assert rings(small_model, simulate(Plan(go2, 8, 1000, seed=600))[0]) <= 1
    assert rings(small_model, limp) == 3
    curve = small_model.training["curves"]["validation"]
    assert curve[-1] < curve[0] - 0.1


def test_roles_and_motors_are_found_without_names(walk):
    obs = np.concatenate([walk["obs"], np.full((1500, 7, 1), 24.0, np.float32)], axis=-1)
    data = from_arrays(without(walk, "obs_names", "action_names") | {"obs": obs})
    model = train([data], TrainingOptions(epochs=10))
    roles = {f"obs.{n}": "command" for n in (9, 10, 11)} | {
        f"obs.{n}": "echo" for n in range(36, 48)
    }
    assert model.training["unscored"] == roles | {"obs.48": "constant"}
    assert (model.arrays["motors"][0] == np.arange(12, 24)).sum() >= 10
    assert model.arrays["motors"][2].tolist() == list(range(36, 48))


@pytest.mark.parametrize("method", ["default", "paper"])
def test_training_is_repeatable_by_seed(walk, method):
    one, same, other = (
        train([from_arrays(walk)], TrainingOptions(method, seed, 1)) for seed in (1, 1, 2)
    )
    assert all(np.array_equal(one.arrays[name], same.arrays[name]) for name in one.arrays)
    assert one.threshold == same.threshold != other.threshold


def test_a_model_can_do_without_actions(walk, limp):
    model = train([from_arrays(without(walk, "actions"))], TrainingOptions())
    assert model.action.width == 0
    assert rings(model, limp) >= 2


def test_under_a_minute_is_refused(walk):
    short = {key: walk[key][:400] for key in ("obs", "actions")}
    with pytest.raises(InputError, match=r"at least 60 s .* found 55\.9 s"):
        gather([from_arrays(short)])


def test_falls_are_left_out_by_tilt_alone_but_an_odd_step_is_kept(go2, walk):
    fall = Fault("push", 12.0, direction=(0, 1, 0))
    fallen = simulate(Plan(go2, 4, 600, seed=7, fault=fall, onset=(6, 6)))[0]
    assert fallen["fell"].sum() >= 3
    bare = {key: fallen[key] for key in ("obs", "actions", "dones")}
    odd = walk["obs"].copy()
    odd[300, 0, 30] = 40
    data = gather([from_arrays(bare, "falls"), from_arrays(walk | {"obs": odd})])
    assert len(data.notes) == 1 and "falls: left out" in data.notes[0]
    kept = np.concatenate([run.obs for run in data.runs])
    assert kept[:, 8].max() < -np.cos(1)
    assert kept[:, 30].max() == 40


def test_the_fitted_tail_predicts_a_known_one_beyond_the_data():
    # Independent steps with P(x > level) = level ** -10, so the true level is known exactly.
    ratios = []
    for seed in range(8):
        scores = np.random.default_rng(seed).random(180_000) ** -0.1
        level = power_law(scores, 0.02).level_at(0.5)
        ratios.append(180_000 * level**-10 / 0.5)
    assert 0.5 < np.median(ratios) < 2


@pytest.fixture(scope="module")
def changed_robot(go2):
    joints = {name: replace(j, kp=j.kp * 0.9, kd=j.kd * 1.2) for name, j in go2.joints.items()}
    noise = {term: 1.5 * sd for term, sd in go2.noise.items()}
    return replace(go2, joints=joints, noise=noise, mass_scale=1.1, delay=0.004)


def test_calibration_bridges_a_gap_in_mass_gains_delay_and_noise(model, changed_robot):
    few_minutes = from_arrays(simulate(Plan(changed_robot, 9, 1000, seed=1))[0])
    fresh = simulate(Plan(changed_robot, 16, 1000, seed=2))[0]
    adapted = adapt(model, [few_minutes], [], Sensitivity(5), seed=0)
    assert rings(model, fresh) > 3
    assert rings(adapted, fresh) <= 3  # 0.44 are expected, and over 3 once in 1,000 runs
    assert metrics.false_alarms(judge(adapted, fresh, [])[1]).alarm_share < 0.01
    faulty = simulate(Plan(changed_robot, 16, 400, seed=3, fault=Fault("weak_motor", 1.0)))
    assert np.isfinite([trial.delay() for trial in judge(adapted, *faulty)[0]]).mean() >= 0.8


def test_an_incident_marked_as_normal_rings_no_more_but_a_fault_does(model, go2, walk):
    def run(fault):
        return simulate(Plan(go2, 1, 300, seed=8, fault=fault, onset=(3, 3)))[0]

    bump, broken = run(Fault("shove", 1.5)), run(Fault("dead_motor", target="FL_calf_joint"))
    assert rings(model, bump) == 1
    with pytest.raises(InputError, match=r"would be \d\.\d\dx higher .* --force"):
        adapt(model, [], [from_arrays(bump)], Sensitivity())
    for nominal in ([], [from_arrays(walk)]):
        adapted = adapt(model, nominal, [from_arrays(bump)], Sensitivity(), force=True)
        assert (rings(adapted, bump), rings(adapted, broken) > 0) == (0, True)


@pytest.mark.parametrize(("channels", "noise"), [(1, 0.05), (5, 0.05), (5, 0)])
def test_a_system_that_is_no_robot_trains_and_shows_an_offset(channels, noise):
    rng = np.random.default_rng(0)
    actions, obs = rng.normal(size=(6000, channels)), np.zeros((6000, channels))
    for step in range(5999):
        obs[step + 1] = 0.9 * obs[step] + 0.3 * actions[step] + rng.normal(0, noise, channels)
    model = train(
        [from_arrays({"obs": obs[:5000], "actions": actions[:5000]})], TrainingOptions(epochs=10)
    )
    obs[5500:, -1] += 1
    monitor = Monitor(model)
    verdicts = [monitor.step(*step) for step in zip(obs[5000:], actions[5000:], strict=True)]
    first = next(step for step, verdict in enumerate(verdicts) if verdict.status == "anomaly")
    assert 500 <= first < 520
    assert verdicts[first].channels[0] == f"obs.{channels - 1}"


def test_over_60_000_transitions_train_one_forecast_with_days_of_its_own(go2, limp):
    arrays = simulate(Plan(go2, 16, 4000, seed=601, day=None))[0]
    model = train([from_arrays(arrays)], TrainingOptions(epochs=8))
    assert model.training["transitions"] > 60_000
    assert model.threshold.hours == pytest.approx(64_000 / 180_000 / 3, rel=0.05)
    assert rings(model, simulate(Plan(go2, 8, 1000, seed=602))[0]) <= 1
    assert rings(model, limp) >= 3


def test_train_says_what_the_data_covers_and_lacks(walk):
    obs = walk["obs"].copy()
    obs[..., 9], obs[..., 5] = np.abs(obs[..., 9]), np.abs(obs[..., 5])
    covers, lacks = train([from_arrays(walk | {"obs": obs})], TrainingOptions(epochs=1)).training[
        "coverage"
    ]
    assert "3.5 minutes in 7 run(s)" in covers and "command.x from 0 to" in covers
    assert "command.x below 0" in lacks and "turns to the right" in lacks
    standing = np.mean(~walk["obs"][..., 9:12].any(axis=-1))
    assert standing > 0.03 and int(re.search(r"standing (\d+)%", covers)[1]) == pytest.approx(
        100 * standing, abs=2
    )
    assert "command.y" not in lacks and "to the left" not in lacks
