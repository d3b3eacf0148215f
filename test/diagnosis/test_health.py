import csv
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from surprise_monitor.analysis.health.history import assess
from surprise_monitor.analysis.health.trends import trends
from surprise_monitor.detector.alarm import ANOMALY
from surprise_monitor.diagnosis import edits
from surprise_monitor.diagnosis.health import inference
from surprise_monitor.diagnosis.health.readings import HealthReading
from surprise_monitor.diagnosis.mechanics import mechanics_of
from surprise_monitor.diagnosis.motors import Motors
from surprise_monitor.diagnosis.network import Network
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.monitoring.health import LiveHealth
from surprise_monitor.monitoring.tracker import Tracker
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.training.mechanics.network import LINEAR_BEYOND, slopes


def a_while(robot, fault=None, seconds=40, robots=1):
    return simulate(Plan(robot, robots, 50 * seconds, 77, "paper", math.inf, fault, (0, 0)))[0]


def readings(model, arrays):
    found = assess(model, [from_arrays(arrays)]).measurements
    return {(one.part, one.quantity): one for one in found if one.env == 0}


def standing_out(found):
    return {key for key, one in found.items() if one.stands_out >= 1}


@pytest.fixture(scope="module")
def weak(go2):
    return a_while(go2, Fault("weak_motor", 0.2 / 0.3, "FR_calf_joint"))


def test_a_healthy_robot_reads_as_trained(model, go2):
    found = readings(model, a_while(go2))
    assert not standing_out(found)
    assert all(abs(found[joint, "strength"].value - 100) < 4 for joint in go2.joints)
    assert np.mean([one.low < one.usual < one.high for one in found.values()]) > 0.85


@pytest.mark.parametrize(
    ("fault", "key", "value"),
    [
        (Fault("action_delay", 0.75), ("robot", "delay"), 6),
        (Fault("encoder_offset", 1, "RL_hip_joint"), ("RL_hip_joint", "offset"), 0.04),
        (Fault("gyro_bias", 0.6, "x"), ("base_ang_vel.x", "bias"), 0.06),
        (Fault("joint_friction", 2, "FL_calf_joint"), ("FL_calf_joint", "friction"), 0.04),
        (Fault("payload", 1), ("robot", "load"), 12),
    ],
)
def test_a_true_fault_is_read_at_its_size(model, go2, fault, key, value):
    one = readings(model, a_while(go2, replace(fault, direction=(1, 0, 0))))[key]
    assert one.low < value < one.high and one.value == pytest.approx(value, rel=0.4)


def test_the_command_writes_its_table_and_page_and_names_the_weak_joint(cli, go2, weak, saved):
    folder = saved(weak).parent / "health"
    printed = cli("health", go2.monitor, saved(weak), "-o", folder)
    assert "  FR_calf_joint is " in printed.split("stands out")[1].splitlines()[1]
    rows = list(csv.DictReader((folder / "health.csv").read_text().splitlines()))
    assert list(rows[0]) == ["source", "env", "part", "quantity", "value", "low", "high", "unit"]
    row = next(r for r in rows if (r["part"], r["quantity"]) == ("FR_calf_joint", "strength"))
    assert float(row["low"]) < 80 < float(row["high"]) < 100 and row["unit"] == "%"
    assert "FR_calf_joint" in (folder / "health.html").read_text()


def test_a_leg_that_is_steadily_weak_keeps_ringing(model, weak):
    statuses = BatchScorer(model, 1).score(*from_arrays(weak).whole()[:3]).status
    assert (statuses[1000:] == ANOMALY).all()


def test_the_live_readings_are_those_of_the_recording_and_do_not_outlive_the_data(model, weak):
    tracker, live = Tracker(model), LiveHealth(model, mechanics_of(model))
    assert all(math.isnan(one.value) for one in live.readings(0))
    for step, (obs, action) in enumerate(
        zip(weak["obs"][:, 0], weak["actions"][:, 0], strict=True)
    ):
        live.add(tracker.observe(obs, 1), step / 50)
        tracker.act(action)
    recorded = readings(model, weak)
    for one in live.readings(40):
        other = recorded[one.part, one.quantity]
        assert other.low < one.value < other.high or math.isnan(one.value + other.value)
    assert not math.isnan(live.readings(40)[0].value)
    assert all(math.isnan(one.value) for one in live.readings(60))


def test_too_few_seconds_and_a_model_with_no_checks_are_told(cli, go2, weak, saved, root):
    folder = saved(weak).parent / "health"
    printed = cli("health", go2.monitor, saved(weak), "--end", 3, "-o", folder, status=2)
    assert "only 3.0 s of the data could be used" in printed
    rows = list(csv.DictReader((folder / "health.csv").read_text().splitlines()))
    assert rows and not any(row["value"] for row in rows)
    old = root / "test" / "data" / "model_v1.npz"
    assert "calibrate" in cli("health", old, saved(weak), "-o", folder, status=2)


def test_a_robot_that_only_stands_is_not_called_weak(model, go2):
    still = replace(go2, commands=dict.fromkeys(go2.commands, (0, 0)))
    assert not standing_out(readings(model, a_while(still, seconds=20)))


def test_recordings_are_put_in_time_order(model, weak):
    times = weak["times"]
    by_name = [from_arrays(weak, name).between(0, 1) for name in ("day10", "day9")]
    assert [one.name for one in assess(model, by_name).sources] == ["day9", "day10"]
    dated = [
        from_arrays(weak | {"times": times + start}, name).between(0, 1)
        for name, start in (("a", 1.8e9), ("b", 1.7e9))
    ]
    assert [(one.name, one.start) for one in assess(model, dated).sources] == [
        ("b", 1.7e9),
        ("a", 1.8e9),
    ]


def days(rng, lost):
    values = 100 + rng.normal(0, 2, (len(lost), 1)) + rng.normal(0, 1.5, (len(lost), 20))
    values[:, 3] -= lost
    return [
        [
            HealthReading(f"j{n}", "strength", v, v - 3.3, v + 3.3, "%", 0, "", 6, v - 100, 1.7)
            for n, v in enumerate(day)
        ]
        for day in values
    ]


def test_wear_is_singled_out_and_ordinary_days_are_not():
    rng, wearing = np.random.default_rng(0), np.r_[np.zeros(5), np.arange(1, 9)]

    def named(lost):
        return [one.part for one in trends(0, days(rng, lost)) if one.stands_out >= 1]

    assert sum(named(wearing) == ["j3"] for _ in range(50)) >= 44
    assert sum(bool(named(np.zeros(40))) for _ in range(50)) <= 2
    assert all(math.isnan(one.stands_out) for one in trends(0, days(rng, np.zeros(3))))


def test_a_bias_gets_worse_only_as_it_leaves_the_trained_one():
    def stands_out(biases):
        rows = [
            [HealthReading("gyro.x", "bias", b, b - 0.005, b + 0.005, "", 0, "", 0.02, b, 0.003)]
            for b in biases
        ]
        return next(trends(0, rows)).stands_out >= 1

    assert stands_out([0, 0, 0, -0.05, -0.05]) and stands_out([0, 0, 0, 0.05, 0.05])
    assert not stands_out([0.05, 0.05, 0, 0, 0])


@given(seed=st.integers(0, 1000), steps=st.floats(0.01, 0.45), factor=st.floats(0.3, 1.3))
def test_an_edit_leaves_the_motor_with_the_drive_that_it_had(model, walk, seed, steps, factor):
    """By the laws as the simulator has them: a mix of two targets, and gains scaled by a factor."""
    first = seed % 500
    obs, action = (walk[key][first : first + 60, seed % 7] for key in ("obs", "actions"))
    late, weak = (edits.Log(obs.copy(), action.copy(), np.ones(60)) for _ in range(2))
    edits.delay(late, model.arrays, steps, 1)
    np.testing.assert_allclose(
        (1 - steps) * late.action[1:] + steps * late.action[:-1], action[1:], atol=1e-3
    )
    edits.strength(weak, model.arrays, np.full(12, factor), 1)
    motors = Motors.of(model.arrays)
    order, angles = motors.drive - model.obs.width, obs[:, motors.position]
    held = motors.slope * (angles[1:] + angles[:-1]) / 2 + motors.damping * np.diff(angles, axis=0)
    torques = (one[:-1, order] - held for one in (weak.action, action))
    np.testing.assert_allclose(factor * next(torques)[1:], next(torques)[1:], atol=1e-3)
    np.testing.assert_allclose(weak.obs[2:, motors.echo], weak.action[1:-1, order], atol=0.02)


def test_the_laws_are_found_from_raw_actions(model, go2):
    motors = Motors.of(model.arrays)
    assert [model.labels[n] for n in motors.position] == [f"joint_pos.{j}" for j in go2.joints]
    np.testing.assert_allclose(motors.slope, 1 / go2.action_scale, rtol=0.15)


def test_the_networks_slopes_agree_with_torch():
    rng = np.random.default_rng(0)
    layers = [rng.normal(0, 0.5, shape) for shape in ((6, 4), (5, 4), (5, 6))]
    own, (inputs, blurred) = np.array([[0, 2], [1, 4]]), rng.normal(size=(2, 9, 5))
    targets = rng.normal(size=(9, 2))
    weights = [torch.tensor(layer, requires_grad=True) for layer in layers]
    seen = torch.tensor(blurred)
    for weight in weights[:2]:
        seen = torch.nn.functional.silu(seen @ weight[:-1] + weight[-1])
    head = seen @ weights[2][:-1] + weights[2][-1]
    terms = torch.tensor(inputs)
    outputs = head[:, :2] + head[:, 2:4] * terms[:, own[:, 0]] + head[:, 4:] * terms[:, own[:, 1]]
    loss = torch.nn.functional.huber_loss(outputs, torch.tensor(targets), "sum", LINEAR_BEYOND)
    (loss / 9).backward()
    found = slopes(Network(*layers, own), blurred, inputs, targets)
    for slope, weight in zip(found, weights, strict=True):
        np.testing.assert_allclose(slope, weight.grad, atol=1e-6)


def test_the_inference_agrees_with_one_large_least_squares(monkeypatch):
    monkeypatch.setattr(inference, "FREEDOM", 1e12)  # which makes each motor's prior a Gaussian
    rng, own, shared = np.random.default_rng(0), np.array([0.3, 0.5]), np.array([2.0, 1.0])
    columns, errors = rng.normal(size=(3, 40, 3)), rng.uniform(0.1, 0.3, (3, 2))
    sums = columns.transpose(0, 2, 1) @ columns
    belief = inference.infer(sums, 40, errors, own, shared)
    fits = [np.linalg.lstsq(one[:, :2], one[:, 2], rcond=None) for one in columns]
    prior = np.kron(np.ones((3, 3)), np.diag(shared**2)) + np.kron(np.eye(3), np.diag(own**2))
    noise = np.diag(errors.ravel() ** 2)
    for n, fit in enumerate(fits):
        noise[2 * n : 2 * n + 2, 2 * n : 2 * n + 2] += np.linalg.inv(sums[n, :2, :2]) * fit[1] / 40
    gain = prior @ np.linalg.inv(prior + noise)
    expected = gain @ np.concatenate([fit[0] for fit in fits])
    np.testing.assert_allclose(belief.sizes.ravel(), expected, rtol=1e-4)
    np.testing.assert_allclose(belief.covariances[1], (prior - gain @ prior)[2:4, 2:4], atol=1e-5)
