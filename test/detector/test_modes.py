"""No pause lasts without end, and none hides a fault."""

import numpy as np
import pytest

from surprise_monitor import Monitor
from surprise_monitor.detector.engine import Engine
from surprise_monitor.detector.modes import in_grace
from surprise_monitor.experiments.collection import Plan, simulate

KP, KD, GAINS, ON_ITS_SIDE = slice(36, 48), slice(48, 60), slice(36, 60), (0, -1, 0)


@pytest.fixture(scope="module")
def play(go2, unitree_model):
    arrays = simulate(Plan(go2, 1, 800, 41, "unitree", np.inf))[0]

    def run(change):
        obs, actions = arrays["obs"][:, 0].copy(), arrays["actions"][:, 0].copy()
        change(obs[200:], actions[200:])
        monitor = Monitor(unitree_model)
        verdicts = [monitor.step(*step) for step in zip(obs, actions, strict=True)]
        assert verdicts[200].status == "ok"
        return verdicts[201:]

    return run


def test_unknown_gains_set_the_alarm_after_five_seconds_but_a_limp_robot_never_does(play):
    def stiff(_, actions):
        actions[:, GAINS] *= 3

    def limp(_, actions):
        actions[:, KP] = 0

    assert [(v.status, v.alarm) for v in play(stiff)[248:251]] == [
        ("paused", n > 0) for n in range(3)
    ]
    assert {(v.status, v.alarm) for v in play(limp)} == {("paused", False)}


def test_brief_returns_to_known_gains_do_not_start_the_five_seconds_again(play):
    def flicker(_, actions):
        actions[np.arange(len(actions)) % 100 < 90, GAINS] *= 3

    assert any(v.alarm and v.status == "paused" for v in play(flicker)[:300])


@pytest.mark.parametrize("gain", [0, 50, np.nan])
def test_one_joints_gain_is_a_fault_and_is_named(play, gain):
    def one(_, actions):
        actions[:, 38] = gain

    verdicts = play(one)
    assert {v.status for v in verdicts} == {"anomaly"}
    assert verdicts[0].channels[0] == "kp.FR_calf_joint"


def test_all_gains_scaled_alike_are_a_change_and_are_still_scored(play):
    def scaled(_, actions):
        actions[:, GAINS] *= 1.2

    assert {(v.status, v.alarm) for v in play(scaled)} == {("changed", False)}


@pytest.mark.parametrize(
    ("stiffness", "after", "rings"), [(3, 200, True), (0, 20, True), (0, 300, False)]
)
def test_tipping_rings_in_any_mode_unless_the_robot_was_limp_and_at_rest(
    play, stiffness, after, rings
):
    def tip(obs, actions):
        actions[:, KP] *= stiffness
        obs[:, :3], obs[after:, :3] = obs[0, :3].copy(), ON_ITS_SIDE

    verdicts = play(tip)
    assert not any(v.alarm for v in verdicts[: after - 1])
    assert {(v.alarm, v.fault) for v in verdicts[after + 2 :]} == {
        (True, "fall") if rings else (False, "unknown")
    }


@pytest.mark.parametrize("every", [1, 10, 26, 99, 101])
def test_changes_of_mode_cannot_keep_the_grace_time_running(every):
    ops = Engine()
    paused = [in_grace(ops, step % every == 0, True, 25) for step in range(1000)]
    assert all(paused[:25]) and np.mean(paused) <= 0.25
