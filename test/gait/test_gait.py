"""Gait models, the guard and the learners."""

import json
import random
from dataclasses import replace

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from surprise_monitor import InputError
from surprise_monitor.gait import gaussian_peak
from surprise_monitor.gait.guard import Guard
from surprise_monitor.gait.learners import surrogate
from surprise_monitor.gait.setup import LEARNERS, TEST_FUNCTION, Setup
from surprise_monitor.gait.simulated.trials import SimulatedTrials
from surprise_monitor.gait.sine import SineGait, parameters_at
from surprise_monitor.gait.substrates import NetworkGait
from surprise_monitor.gait.trial import trial_targets
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.sim.servo_robot import load_servo_robot

ROBOT = load_servo_robot("quadratot")
BEST = SineGait((381, 0.5, 0.35, -1, 0.15))


def servo_units(angles):
    return 512 + np.degrees(angles) / 0.2933


@pytest.mark.parametrize(
    ("form", "gains"),
    [
        ("code", [0.5, -0.8, 1, -0.4]),
        ("paper", [-0.8, 1, 0.5, -0.4]),
        ("draft", [-0.4, -0.8, 1, 0.5]),
    ],
)
def test_sine_model_5_gives_the_published_commands(form, gains):
    found = servo_units(SineGait((300, 2.0, 1.5, -0.8, 0.5), form).targets(ROBOT, 480))
    for tick in (7, 55, 333):
        wave = (
            300
            * np.sin(2.0 * tick / 40 if form == "draft" else np.pi * tick / 40)
            * np.array(gains)
        )
        inner, outer = (1.5 * wave, wave) if form == "draft" else (wave, 1.5 * wave)
        expected = [
            *np.stack([np.clip(800 + inner, 150, 770), np.clip(40 + outer, 30, 680)]).T.flat,
            512,
        ]
        np.testing.assert_allclose(found[tick], expected, atol=0.2)


def test_a_trial_is_12_s_and_blends_from_the_crouch_and_back():
    targets, gait = trial_targets(ROBOT, BEST), BEST.targets(ROBOT, 480)
    np.testing.assert_allclose(targets[39:400], gait[39:400], atol=1e-12)
    np.testing.assert_allclose(targets[[19, 439]], (gait[[19, 439]] + ROBOT.crouch) / 2)
    np.testing.assert_allclose(targets[479:], [ROBOT.crouch])


@given(st.integers(0, 10**6), st.sampled_from([0.01, 1, 100]))
def test_no_targets_get_past_the_guard(seed, wildness):
    rng = np.random.default_rng(seed)
    targets = ROBOT.crouch + wildness * rng.standard_normal((200, 9))
    targets[rng.random(targets.shape) < 0.05] = rng.choice([np.nan, np.inf, -np.inf])
    commands = np.vstack([ROBOT.crouch, Guard(ROBOT, ROBOT.crouch).all(targets)])
    assert (commands >= ROBOT.ranges[0] - 1e-9).all() and (commands <= ROBOT.ranges[1] + 1e-9).all()
    assert 0 < np.abs(np.diff(commands, axis=0)).max() <= 2.9 / 40 + 1e-9
    for changes in np.diff(commands, axis=0).T:
        moved = np.flatnonzero(changes)
        assert np.diff(moved[1:][np.diff(np.sign(changes[moved])) != 0]).min(initial=8) >= 8


def test_the_guard_leaves_a_gentle_gait_alone():
    targets = trial_targets(ROBOT, SineGait((100, 2, 1, 0.5, -1)))
    np.testing.assert_allclose(Guard(ROBOT, ROBOT.crouch).all(targets), targets, atol=1e-8)


def test_quadratot_has_its_mass_and_its_servos_limits():
    body = SimulatedTrials(ROBOT).env.body
    assert body.model.body_subtreemass[1] == pytest.approx(1.88)
    body.model.opt.gravity[:], body.qpos[2] = 0, 5
    speeds, torques = [], []
    for _ in range(60):
        body.advance(
            ROBOT.ranges[1] * [0, 1, 0, 1, 0, 1, 0, 1, 0]
            + ROBOT.crouch * [1, 0, 1, 0, 1, 0, 1, 0, 1],
            1,
        )
        speeds.append(np.abs(body.qvel[6:]).max())
        torques.append(np.abs(body.data.actuator_force).max())
    assert (max(speeds), max(torques)) == pytest.approx((6.2, 1.5), rel=0.05)


def test_the_three_named_gaits_come_in_the_real_order_and_within_twice_the_real_distance():
    slow, fast = (SimulatedTrials(replace(ROBOT, speed=speed)) for speed in (1.05, 2.9))
    a, b = (
        SineGait((216.7, 7.087, 1.963, 0.028, -0.428)),
        SineGait((201.2, 1.821, 1.617, -0.404, 0.751)),
    )
    walked = [
        np.mean([sim.run(gait, [n]).distance for n in range(3)])
        for sim, gait in ((slow, a), (slow, b), (fast, BEST))
    ]
    assert walked[0] < 1 and 10.8 / 2 < walked[1] < 10.8 * 2 and 35 / 2 < walked[2] < 35 * 2


def test_the_quick_way_through_a_trial_moves_the_robot_as_the_way_with_faults_does():
    env, commands = (
        SimulatedTrials(ROBOT).env,
        trial_targets(ROBOT, SineGait((200, 2, 1, 0, 1)))[:100],
    )
    env.begin([1])
    quick = env.play(commands, sensed=True)
    env.begin([1], [(1000, Fault("push"))])
    slow = env.play(commands, sensed=True)
    np.testing.assert_allclose(quick.poses, slow.poses, atol=1e-6)
    assert (
        np.abs(quick.obs - slow.obs).max() < 0.7
        and np.abs(quick.obs - slow.obs)[:, 9:18].max() < 0.03
    )


def test_the_open_substrate_agrees_with_a_plain_loop_over_its_nodes():
    weights = np.random.default_rng(0).uniform(-2, 2, (2, 12, 12))
    outputs, found = [np.zeros(12)], NetworkGait(tuple(weights.ravel())).targets(ROBOT, 200)
    for step in range(-1000, 800):
        inputs = outputs[-1].copy()
        inputs[[2, 5, 8]] = (
            np.sin(2 * np.pi * 0.8 * step / 160),
            np.cos(2 * np.pi * 0.8 * step / 160),
            0,
        )
        hidden = 2 / (1 + np.exp(-inputs @ weights[0])) - 1
        outputs.append(2 / (1 + np.exp(-hidden @ weights[1])) - 1)
    shares = np.reshape(outputs[1001:], (200, 4, 12)).mean(axis=1)[:, [0, 1, 6, 7, 3, 4, 9, 10, 11]]
    np.testing.assert_allclose(
        found, ROBOT.ranges[0] + (shares + 1) / 2 * np.ptp(ROBOT.ranges, axis=0), atol=1e-6
    )


def test_the_closed_substrate_runs_3_s_unless_the_robot_falls():
    sim = SimulatedTrials(load_servo_robot("quadruped12"))

    def length(weights):
        sim.run(NetworkGait(tuple(weights), "closed"), [0])
        return len(sim.poses)

    assert length(np.zeros(800)) == 301
    lengths = map(length, np.random.default_rng(0).uniform(-3, 3, (6, 800)))
    assert min(lengths) < 301
    assert mujoco.mj_getTotalmass(sim.env.body.model) > 14


def learned(name, seed, trials, noise=0.0, **options):
    learner = Setup(TEST_FUNCTION, name, seed, **options).new_learner()
    for trial in range(trials):
        point = learner.ask()
        assert (point == learner.ask()).all() and (point >= 0).all() and (point <= 1).all()
        learner.tell(
            gaussian_peak.with_noise(gaussian_peak.true_value(point, seed), noise, [seed, trial])
        )
    return learner


@pytest.mark.parametrize("name", [name for name in LEARNERS if name not in ("bayes", "hyperneat")])
def test_each_learner_of_the_draft_climbs_the_test_function(name):
    learners = [learned(name, seed, 120) for seed in range(5)]
    gains = [max(one.scores) > 10 * one.scores[0] + 1 for one in learners]
    assert sum(gains) >= 3
    assert all(
        (one.points[0] == learned("random", one.seed, 1).points[0]).all() for one in learners
    )


def test_nelder_mead_takes_scipys_steps():
    def height(point):
        return -np.square((point - 0.47) * [1, 2, 3, 4, 5]).sum() - abs(point[0] - point[1])

    start = np.array([0.3, 0.42, 0.55, 0.61, 0.4])
    learner, theirs = (
        Setup(TEST_FUNCTION, "nelder-mead", start=tuple(parameters_at(start))).new_learner(),
        [],
    )
    options = {"initial_simplex": np.vstack([start, start + 0.1 * np.eye(5)]), "maxfev": 80}
    minimize(
        lambda x: theirs.append(x.copy()) or -height(x),
        start,
        method="Nelder-Mead",
        options=options,
    )
    for _ in theirs:
        learner.tell(height(learner.ask()))
    np.testing.assert_allclose(learner.points, theirs, atol=1e-9)


def test_bayes_finds_the_peak_through_noise_and_beats_its_luckiest_trial():
    learners = [learned("bayes", seed, 50, 0.22) for seed in (31, 32, 33)]
    assert np.mean([gaussian_peak.true_value(one.recommend(), one.seed) for one in learners]) > 70
    chosen = [[one.recommend(), one.points[np.argmax(one.scores)]] for one in learners]
    values = [
        [gaussian_peak.true_value(p, one.seed) for p in pair]
        for one, pair in zip(learners, chosen, strict=True)
    ]
    assert np.less(*np.mean(values, axis=0)[::-1])


def test_bayes_beats_the_hill_climbers_when_the_noise_is_as_large_as_the_value():
    def mean_value(name):
        learners = [learned(name, seed, 60, 1.0) for seed in (31, 32, 33, 34)]
        assert any(0 in one.scores for one in learners)
        return np.mean([gaussian_peak.true_value(one.recommend(), one.seed) for one in learners])

    assert mean_value("bayes") > max(mean_value("uniform-hill"), mean_value("gaussian-hill"))


@pytest.mark.parametrize("cause", ["noise", "a cliff", "a robot that cannot move"])
def test_the_surrogate_puts_zeros_down_to_noise_only_if_the_noise_is_large_enough(cause):
    rng = np.random.default_rng(0)
    inputs = rng.random((80, 2))
    rising = np.exp(12 * inputs[:, 0])
    scores = {
        "noise": rising * np.maximum(1 + rng.standard_normal(80), 0),
        "a cliff": rising * (1 + 0.1 * rng.standard_normal(80)) * (inputs[:, 0] < 0.8),
        "a robot that cannot move": np.zeros(80),
    }[cause]
    assert np.sum(scores == 0) > 5
    fit, line = surrogate.best_fit(inputs, scores), np.linspace([0, 0.5], [1, 0.5], 21)
    predicted = surrogate.conditioned(fit, inputs, scores).predict(line)
    if cause == "noise":
        assert fit.power == 0 and np.corrcoef(predicted, line[:, 0])[0, 1] > 0.99
    elif cause == "a cliff":
        assert 0.6 < line[predicted.argmax(), 0] < 0.8
    else:
        assert not predicted.any()


def test_hyperneat_evolves_and_leaves_the_global_generator_alone():
    state, learner = random.getstate(), Setup("quadratot", "hyperneat", population=20).new_learner()
    for _ in range(300):
        learner.tell(float(np.mean(learner.ask()[::2] - learner.ask()[1::2])) + 6)
    assert np.mean(learner.scores[-40:]) > np.mean(learner.scores[:20]) + 0.3
    assert random.getstate() == state


def test_bad_parameters_and_a_nan_are_refused():
    with pytest.raises(InputError, match=r"period must be from 0\.5 to 8, found 0\.1"):
        SineGait((100, 0.1, 0, 0, 0))
    learner = learned("svr", 0, 3)
    with pytest.raises(InputError, match="finite"):
        learner.tell(np.nan)
    assert len(learner.scores) == 3


@pytest.mark.parametrize("robot", ["go2", "quadruped12"])
def test_other_robots_learn_and_replay(cli, tmp_path, robot):
    cli(
        "gait", "--robot", robot, "--learner", "random", "--trials", 3, "--no-video", "-o", tmp_path
    )
    result = json.loads((tmp_path / "result.json").read_text())
    printed = cli("gait", "--replay", tmp_path / "result.json", "--no-video", "-o", tmp_path)
    assert float(printed.split()[-1]) == pytest.approx(result["remeasured"], rel=0.5)
    assert result["remeasured"] > 0.5
