"""Guards and roles, on a made-up robot with the kinds of channel that real ones have."""

import numpy as np
import pytest
from scipy.signal import lfilter

from surprise_monitor import InputError, Monitor
from surprise_monitor.detector import kinds
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.training.train import TrainingOptions, train

JOINTS = ("hip", "knee", "ankle")


def robot(steps, seed, since=0.0):
    """It sways in spells and rests between them. `since` is how long it has already driven."""
    rng, time = np.random.default_rng(seed), since + 0.02 * np.arange(steps)
    busy = np.repeat(np.arange(steps // 250 + 1) % 3 != 1, 250)[:steps, None]
    sway = lfilter([0.02], [1, -1.8, 0.82], rng.normal(0, 0.6, (steps, 5)) * busy, axis=0)
    rates = np.gradient(sway, 0.02, axis=0) + rng.normal(0, 0.02, sway.shape)
    roll, pitch = sway[:, :2].T / 3
    wheel = 5 + np.sin(time / 3) + rng.normal(0, 0.05, steps)
    turned = 5 * since + 0.02 * np.cumsum(wheel)
    channels = {
        "projected_gravity.x": np.sin(pitch),
        "projected_gravity.y": -np.sin(roll) * np.cos(pitch),
        "projected_gravity.z": -np.cos(roll) * np.cos(pitch),
        **{f"base_ang_vel.{axis}": rates[:, n] / 3 for n, axis in enumerate("xy")},
        **{f"joint_pos.{name}": sway[:, 2 + n].round(3) for n, name in enumerate(JOINTS)},
        **{f"joint_vel.{name}": rates[:, 2 + n] for n, name in enumerate(JOINTS)},
        "joint_pos.axle": turned,
        "joint_vel.axle": wheel,
        "joint_pos.turret": (0.5 * turned + np.pi) % (2 * np.pi) - np.pi,
        "joint_pos.gripper": 0.04 * (time % 20 > 10),
        "joint_pos.finger": 0 * time + 0.3,
        "odom.position.x": 0.1 * turned,
        "battery.percent": 100 - time // 40,
        "battery.voltage": 29 - time / 1000 + rng.normal(0, 0.01, steps),
        "motor.temperature": 30 + time // 60,
        "header.seq": time * 50,
        "command.x": np.repeat(rng.uniform(-1, 1, steps // 250 + 1), 250)[:steps],
    }
    return {"obs": np.stack([*channels.values()], 1, dtype="f4"), "obs_names": [*channels]}


NAMES = robot(2, 0)["obs_names"]


@pytest.fixture(scope="module")
def learned():
    """A minute and a half, with one wild sample of a moving joint and one of a still one."""
    arrays = robot(4500, 1)
    arrays["obs"][700, NAMES.index("joint_pos.knee")] = 500
    arrays["obs"][900, NAMES.index("joint_pos.finger")] = 0
    return train([from_arrays(arrays)], TrainingOptions(epochs=20))


def watch(model, change, steps=500):
    obs = robot(steps + 600, 2)["obs"]
    change({name: obs[600:, n] for n, name in enumerate(NAMES)})
    monitor = Monitor(model)
    verdicts = [monitor.step(step) for step in obs]
    assert {verdict.status for verdict in verdicts[2:600]} == {"ok"}
    return verdicts[600:], monitor


def test_only_the_command_is_a_command_and_growing_channels_count_by_their_change(learned):
    slow = ("battery.percent", "battery.voltage", "motor.temperature", "header.seq")
    roles = {"command.x": "command", "joint_pos.finger": "constant"} | dict.fromkeys(
        slow, "guarded"
    )
    unscored = {k: v for k, v in learned.training["unscored"].items() if v != "echo"}
    assert unscored == roles
    growing = {name for name, p in zip(NAMES, learned.arrays["periods"], strict=True) if p}
    assert growing == {"joint_pos.axle", "joint_pos.turret", "odom.position.x", "header.seq"}


@pytest.mark.parametrize("minutes", [2, 60])
def test_a_long_healthy_drive_stays_quiet(learned, minutes):
    obs = robot(3000, 3, since=60 * minutes)["obs"][:, None]
    scores = BatchScorer(learned, 1).score(obs, obs[..., :0], np.ones((3000, 1), int))
    assert not scores.alarm[2:].any()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("joint_pos.finger", 1e6),
        ("joint_pos.knee", 40),
        ("command.x", 50),
        ("battery.percent", -20),
        ("battery.voltage", 12),
        ("motor.temperature", 200),
    ],
)
def test_any_channel_far_out_of_range_rings_and_is_named(learned, name, value):
    verdicts, _ = watch(learned, lambda channels: channels[name].fill(value), 100)
    assert all(verdict.status == "anomaly" for verdict in verdicts[3:])
    assert (verdicts[-1].channels[0], verdicts[-1].fault) == (name, "out_of_range")


def test_a_plausible_move_of_a_channel_that_never_moved_is_a_change(learned):
    verdicts, monitor = watch(learned, lambda channels: channels["joint_pos.finger"].fill(0.8), 50)
    assert (verdicts[-1].status, verdicts[-1].alarm) == ("changed", False)
    assert "joint_pos.finger never moved" in monitor.change and "calibrate" in monitor.change


@pytest.mark.parametrize("name", ["joint_pos.hip", "joint_vel.knee", "base_ang_vel.x"])
def test_a_frozen_sensor_rings_though_a_resting_one_repeats_for_seconds(learned, name):
    rest = robot(1100, 2)["obs"][350:500, NAMES.index("joint_pos.hip")]
    assert np.ptp(rest) == 0
    verdicts, _ = watch(learned, lambda channels: channels[name].fill(channels[name][0]), 100)
    assert (verdicts[-1].channels[0], verdicts[-1].fault) == (name, "stuck_sensor")


def test_one_wild_sample_in_training_does_not_hide_a_small_jump(learned):
    def jump(channels):
        channels["joint_pos.knee"] += 0.1

    verdicts, _ = watch(learned, jump, 5)
    assert verdicts[-1].channels[0] == "joint_pos.knee"


def test_a_slow_roll_onto_the_back_rings_as_a_fall_for_as_long_as_it_lasts(learned):
    def roll(channels):
        angle = np.minimum(np.arange(3000) / 200, np.pi)
        channels["projected_gravity.y"][:], channels["projected_gravity.z"][:] = (
            -np.sin(angle),
            -np.cos(angle),
        )

    verdicts, _ = watch(learned, roll, 3000)
    assert all(verdict.alarm for verdict in verdicts[200:])
    assert verdicts[-1].fault == "fall"


def imu(angle, rng, names):
    vertical = np.stack([0 * angle, np.sin(angle), np.cos(angle)], 1)
    half = np.stack([np.sin(angle / 2), 0 * angle, 0 * angle, np.cos(angle / 2)], 1)
    values = {"gravity": -vertical, "acc": 9.8 * vertical, "orientation": half}[names]
    columns = [values + rng.normal(0, 0.003, values.shape), rng.normal(size=(len(angle), 1))]
    return {
        "obs": np.hstack(columns),
        "obs_names": [*(f"imu.{names}.{a}" for a in "xyzw"[: values.shape[1]]), "noise"],
    }


@pytest.mark.parametrize("names", ["gravity", "acc", "orientation"])
@pytest.mark.parametrize(("swing", "falls"), [(0.1, True), (2.0, False)])
def test_tipping_is_judged_against_the_tilts_of_training(names, swing, falls):
    rng, wave = np.random.default_rng(0), np.sin(np.arange(4000) / 80)
    model = train([from_arrays(imu(swing * wave, rng, names))], TrainingOptions(epochs=2))
    monitor = Monitor(model)
    verdicts = [monitor.step(step) for step in imu(2.0 * wave[:150], rng, names)["obs"]]
    assert (verdicts[-1].fault == "fall") == falls


def test_no_input_keeps_the_damping_on(model, go2):
    fault = Fault("weak_motor", 0.5, "RL_calf_joint")
    limp = simulate(Plan(go2, 3, 700, 9, fault=fault, onset=(12, 12)))[0]

    def found(jitter):
        obs = limp["obs"].copy()
        obs[..., 9:12] += np.random.default_rng(0).normal(0, jitter, obs[..., 9:12].shape)
        scores = BatchScorer(model, 3).score(obs, limp["actions"], np.ones(obs.shape[:2], int))
        return np.nanmean(scores.score[620:])

    assert found(0.5) > 0.9 * found(0)


def test_a_role_overrides_a_guess(cli, saved, tmp_path):
    arrays = robot(3100, 1)
    arrays["obs"][:, NAMES.index("header.seq")] = np.nan
    roles = ["HEADER.*=ignore", "battery.voltage=measurement", "joint_pos.gripper=Command"]
    options = [part for role in roles for part in ("--role", role)]
    printed = cli("train", saved(arrays), *options, "--epochs", 2, "-o", tmp_path / "m.npz")
    monitor = Monitor.load(tmp_path / "m.npz")
    assert "battery.voltage" in monitor.model.scored_labels
    assert "(commands, so inputs only): joint_pos.gripper, command.x" in printed
    assert [monitor.step(step) for step in arrays["obs"][:9]][-1].status == "ok"
    for role, cause in (("nose=ignore", "no channel 'nose'"), ("command.x=boss", "must be one of")):
        assert cause in cli("train", saved(arrays), "--role", role, "-o", tmp_path / "m", status=2)


@pytest.mark.parametrize(
    ("label", "kind"),
    [
        ("joint_pos.battery_door", kinds.JOINT),
        ("joint_vel.left_hip_yaw_joint", kinds.SPEED),
        ("Battery.Current", kinds.CURRENT),
        ("cmd_vel.linear.x", kinds.COMMAND),
        ("imu.linear_acceleration.z", kinds.ACCELERATION),
        ("odom.pose.pose.position.x", kinds.PLACE),
        ("obs.7", kinds.UNKNOWN),
    ],
)
def test_a_name_gives_the_kind(label, kind):
    assert kinds.kind_of(label) is kind


@pytest.mark.parametrize("rate", [1, 10, 1000])
def test_any_rate_gives_a_quiet_model_that_finds_an_offset(rate):
    steps = max(61 * rate, 4000)
    noise = np.random.default_rng(0).normal(size=(steps + 2000, 4))
    obs = lfilter([1], [1, -0.8], noise, axis=0).astype("f4")
    model = train([from_arrays({"obs": obs[:steps], "dt": 1 / rate})], TrainingOptions(epochs=2))
    obs = obs[steps:, None]
    obs[1500:, 0, 2] += 12
    scores = BatchScorer(model, 1).score(obs, obs[..., :0], np.ones((2000, 1), int))
    assert scores.alarm[1:1500].mean() < 0.02
    assert scores.finding[1500 + max(20, rate // 5), 0].channels[0] == "obs.2"


def test_a_model_that_rings_through_its_own_data_is_not_saved(walk):
    low = Sensitivity(
        surprise_threshold=train(
            [from_arrays(walk)], TrainingOptions(epochs=1)
        ).threshold.median_surprise
        + 1
    )
    with pytest.raises(InputError, match=r"rings on \d+% of its own data"):
        train([from_arrays(walk)], TrainingOptions(epochs=1, sensitivity=low))
