"""Steps from the timings of Unitree's own programs, and from every topic that commands a G1."""

import importlib.util
import itertools
import struct
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from messages import column
from scipy.spatial.transform import Rotation
from unitree_streams import GO2, Session, command_bytes, state_bytes, steps_of, write_raw_bag

from surprise_monitor.bridges.unitree_status import LinkWatch
from surprise_monitor.detector.timing import INVALID, StepClock
from surprise_monitor.recordings.find import find_sources
from surprise_monitor.recordings.open import open_source
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.streams.live import LEVEL_ERROR, LEVEL_OK, LEVEL_STALE
from surprise_monitor.streams.unitree.robots import ROBOTS
from surprise_monitor.streams.unitree.samples import window_weights
from surprise_monitor.streams.unitree.stepper import WINDOW, Stepper

needs_sdk = pytest.mark.skipif(
    not importlib.util.find_spec("unitree_sdk2py"), reason="Unitree's SDK is not installed"
)
G1 = ROBOTS["g1_29"]
INSTANTS, MEANS, NO_MODEL = (), (WINDOW,), None
either_way = pytest.mark.parametrize("way", [INSTANTS, MEANS], ids=["instants", "means"])
TICKS = {
    "milliseconds": lambda count, time: 2**32 - 5000 + int(1000 * time + 1e-6),
    "empty": lambda count, time: 0,
    "count": lambda count, time: count + 1,
}


def upright(robot=GO2):
    obs = np.zeros(len(robot.obs_names))
    obs[2] = -1
    return obs


def states(seconds, rate=500, tick="milliseconds", robot=GO2):
    """Joint 0 reads the robot's time."""
    rng, obs = np.random.default_rng(0), upright(robot)
    for count in range(round(rate * seconds)):
        time = obs[9] = count / rate
        data = state_bytes(obs, TICKS[tick](count, time), robot)
        yield time + rng.uniform(0, 3e-4), "lowstate", data


def commands(acted, repeats=1):
    """Each target is the time at which the policy acted."""
    rng = np.random.default_rng(1)
    for start, end in itertools.pairwise(acted):
        for sent in np.linspace(start, end, repeats, endpoint=False):
            yield sent + rng.uniform(0, 3e-4), "lowcmd", command_bytes(np.full(60, start))


def ramp(seconds, period, lose=0.0):
    rng, acted = np.random.default_rng(2), np.arange(0.007, seconds + period, period)
    return [e for e in sorted([*states(seconds), *commands(acted, 10)]) if rng.random() >= lose]


def links(steps):
    clock = StepClock(0.02)
    return [clock.link(step.time) for step in steps], clock.problem


def link_status(events, way=INSTANTS):
    stepper = Stepper(GO2, 0.02, way)
    for arrived, topic, data in events:
        stepper.feed(topic, data, arrived)
    return LinkWatch(stepper, "lo", 0).statuses(1)["link"]


@given(st.lists(st.floats(1e-3, 1), min_size=1, max_size=12), st.floats(0, 0.4), st.floats(0.5, 1))
def test_the_windows_weights_integrate_the_line_through_the_samples(spacings, start, end):
    times = np.cumsum([0, *spacings])
    start, end, values = start * times[-1], end * times[-1], np.cos(7 * times)
    fine = np.interp(np.linspace(start, end, 20_001), times, values)
    mean = np.dot(window_weights(times.tolist(), start, end), values)
    assert mean == pytest.approx((fine[1:] + fine[:-1]).mean() / 2, abs=1e-4)


@pytest.mark.parametrize("period", [0.02, 0.020004, 0.01998, 0.021])
def test_steps_keep_in_phase_with_a_policy_whose_clock_drifts(period):
    steps = steps_of(ramp(8, period))[100:]
    seen, acted = np.array([(step.obs[9], step.action[0]) for step in steps]).T
    np.testing.assert_allclose(acted - seen, 0.003, atol=5e-4)
    np.testing.assert_allclose(np.diff(seen), period, atol=1e-4)


@either_way
def test_lost_messages_cost_no_step_and_shift_none(way):
    steps = steps_of(ramp(10, 0.02, lose=0.05), GO2, way)[50:]
    np.testing.assert_allclose(np.diff([step.obs[9] for step in steps]), 0.02, atol=5e-4)


def test_a_hole_is_a_gap_and_is_not_drawn_across():
    steps = steps_of([e for e in ramp(2, 0.02) if not 1.005 < e[0] < 1.05], GO2, MEANS)
    assert not any(1.005 < step.time < 1.065 for step in steps)
    assert [link for link in links(steps)[0][10:] if link != 1] == [4]


@pytest.mark.parametrize(
    "periods",
    [
        np.random.default_rng(0).uniform(0.022, 0.03, 400),
        0.026 + 0.004 * np.sin(np.arange(400) / 30),
        np.random.default_rng(0).uniform(0.02, 0.0215, 400),
        *(np.full(400, period) for period in (0.0208, 0.022, 0.03)),
    ],
)
def test_a_wandering_loop_gives_unbroken_steps_that_hold_its_mean_command(periods):
    acted = np.cumsum(periods)
    steps = steps_of(sorted([*states(acted[-2]), *commands(acted)]), GO2, MEANS)
    assert set(links(steps)[0]) == {1} and len(steps) >= 0.99 * 50 * acted[-2]
    for step in steps[8:-1]:
        during = step.time + np.linspace(0, 0.02, 200)
        held = acted[np.searchsorted(acted, during) - 1]
        assert step.action[0] == pytest.approx(held.mean(), abs=1e-3)


@pytest.mark.parametrize(
    ("periods", "repeats", "means"),
    [((0.0195, 0.0205), 10, False), ((0.02, 0.0205), 1, False)]
    + [
        (periods, repeats, True) for periods in ((0.022, 0.03), (0.03, 0.03)) for repeats in (1, 10)
    ],
)
def test_with_no_model_the_policys_first_actions_decide_for_good(periods, repeats, means):
    first = np.cumsum(np.random.default_rng(0).uniform(*periods, 40))
    acted = np.append(first, first[-1] + np.arange(1, 60) * (0.02 if means else 0.0215))
    steps = steps_of(sorted([*states(acted[-2]), *commands(acted, repeats)]), GO2, NO_MODEL)
    widths = [len(step.action) for step in steps if step.action is not None]
    assert set(widths) == {60 + means} and len(steps) - len(widths) < 42


def test_with_no_model_commands_that_show_no_loop_end_as_instants():
    steps = steps_of(sorted([*states(11), *commands([0.5, 11], 600)]), GO2, NO_MODEL)
    assert steps[400].action is None and len(steps[-5].action) == 60


@either_way
@pytest.mark.parametrize("rate", [10, 25, 30, 60, 100])
def test_a_really_wrong_rate_is_invalid_and_named_and_the_right_one_recovers(rate, way):
    acted = np.append(np.arange(0.007, 5, 1 / rate), np.arange(5.007, 7.1, 0.02))
    events = sorted([*states(7), *commands(acted)])
    wrong = [event for event in events if event[0] < 5]
    found, problem = links(steps_of(wrong, GO2, way))
    assert set(found[-10:]) == {INVALID}
    assert float(problem.split()[-2]) == pytest.approx(rate, rel=0.03)
    status = link_status(wrong, way)
    assert status.level == LEVEL_ERROR and "not 50 Hz" in status.message
    assert set(links(steps_of(events, GO2, way))[0][-20:]) == {1}


@either_way
def test_interpolated_targets_are_no_wrong_rate(way):
    events = sorted([*states(2), *commands(np.arange(0.001, 2, 0.002))])
    assert (
        set(links(steps_of(events, GO2, way))[0][5:]) == {1}
        and link_status(events, way).level == LEVEL_OK
    )


def test_a_steady_loops_model_refuses_a_loop_that_has_slowed():
    events = sorted([*states(2), *commands(np.arange(0.007, 2, 0.03))])
    assert (
        link_status(events, MEANS).level == LEVEL_OK and links(steps_of(events))[0][-1] == INVALID
    )
    status = link_status(events)
    assert status.level == LEVEL_ERROR and "runs at 33 Hz" in status.message


@pytest.mark.parametrize(
    ("tick", "rate", "timed_by"),
    [
        ("milliseconds", 500, "tick"),
        ("milliseconds", 1040, "tick"),
        ("empty", 200, "arrival, as tick is empty"),
        ("count", 100, "arrival, as tick counts messages"),
        ("count", 500, "arrival, as tick counts messages"),
    ],
)
@either_way
def test_every_kind_of_tick_gives_steps_of_20_ms(tick, rate, timed_by, way):
    events = list(states(3, rate, tick))
    steps = steps_of(events, GO2, way)
    assert len(steps) in (148, 149) and steps[50].action is None
    np.testing.assert_allclose(np.diff([step.obs[9] for step in steps]), 0.02, atol=1e-3)
    status = link_status(events)
    assert (status.message, status.values["timed_by"]) == (
        "receiving lowstate, but no lowcmd",
        timed_by,
    )


@pytest.mark.parametrize("tick", ["milliseconds", "count"])
@pytest.mark.parametrize("frozen_at_zero", [False, True])
def test_a_tick_that_ran_and_then_froze_is_stale(tick, frozen_at_zero):
    stepper, events = Stepper(GO2, 0.02), list(states(2, 500, tick))
    watch = LinkWatch(stepper, "lo", 0)
    frozen = state_bytes(upright(), 0) if frozen_at_zero else events[-1][2]
    for arrived, topic, data in [*events, (2, "lowstate", frozen)]:
        stepper.feed(topic, data, arrived)
    assert watch.statuses(1)["link"].level == LEVEL_OK
    assert not any(stepper.feed("lowstate", frozen, 2 + n / 500) for n in range(1500))
    assert watch.statuses(1)["link"][:2] == (LEVEL_STALE, "the robot's tick is frozen")
    silent = watch.statuses(1)["link"].message
    assert silent.startswith("no lowstate on lo in domain 0") and "use domain 1" in silent


def test_a_simulator_that_runs_slowly_keeps_its_own_time():
    steps = steps_of((3 * arrived, *rest) for arrived, *rest in states(2))
    np.testing.assert_allclose(np.diff([step.obs[9] for step in steps]), 0.02, atol=1e-5)


@pytest.mark.parametrize("yaw", [0, 0.5, np.pi / 2, -2])
@pytest.mark.parametrize(("tick", "w_last"), [("count", True), ("count", False), ("empty", False)])
def test_the_isaac_simulators_quaternion_is_read_in_its_own_order(yaw, tick, w_last):
    events = []
    for arrived, topic, data in states(1, 100, tick, G1):
        turn, data = Rotation.from_euler("ZY", [yaw, 0.4 * (arrived > 0.5)]), bytearray(data)
        struct.pack_into(
            "<4f", data, 4 + G1.family.quaternion, *np.roll(turn.as_quat(), 1 - w_last)
        )
        events.append((arrived, topic, bytes(data)))
    steps = steps_of(events, G1)
    np.testing.assert_allclose(steps[0].obs[:3], [0, 0, -1], atol=1e-6)
    np.testing.assert_allclose(steps[-1].obs[:3], turn.inv().apply([0, 0, -1]), atol=1e-6)


def g1_command(target, kp, joints=slice(None), weight=0.0):
    terms = np.zeros((5, 29))
    terms[0, joints], terms[3, joints] = target, kp
    data = bytearray(command_bytes(terms.ravel(), G1))
    struct.pack_into("<f", data, 4 + G1.family.motor_cmd + 29 * G1.family.command_stride, weight)
    return bytes(data)


ARMS = slice(15, 29)


@pytest.mark.parametrize(
    ("sent", "knee", "elbow"),
    [
        ({"user_lowcmd": g1_command(2, 60)}, (2, 60), (2, 60)),
        ({"lowcmd": g1_command(1, 40), "user_lowcmd": g1_command(2, 60)}, (2, 60), (2, 60)),
        ({"lowcmd": g1_command(1, 40), "arm_sdk": g1_command(3, 80, ARMS, 1)}, (1, 40), (3, 80)),
        ({"lowcmd": g1_command(1, 40), "arm_sdk": g1_command(3, 80, ARMS, 0.5)}, (1, 40), (2, 60)),
        ({"lowcmd": g1_command(1, 40), "arm_sdk": g1_command(3, 80, ARMS, 0)}, (1, 40), (1, 40)),
        ({"arm_sdk": g1_command(3, 80, ARMS, 1)}, (0, 0), (3, 80)),
    ],
)
def test_a_g1s_other_command_topics_reach_the_action_until_they_stop(sent, knee, elbow):
    heard = [(time, *item) for time in np.arange(0.007, 1, 0.02) for item in sent.items()]
    steps = steps_of(sorted([*states(2, robot=G1), *heard]), G1)
    target, kp = steps[30].action.reshape(5, 29)[[0, 3]]
    assert ((target[3], kp[3]), (target[18], kp[18])) == (knee, elbow)
    assert steps[-5].action is None


@needs_sdk
def test_a_raw_bag_of_a_g1_takes_its_actions_from_user_lowcmd(tmp_path):
    obs = np.where(upright(G1), -1, 0.1)
    events = [(1 + n / 500, "lowstate", state_bytes(obs, 2 * n + 2, G1)) for n in range(500)]
    events += [(1.007 + n / 50, "user_lowcmd", g1_command(n, 60)) for n in range(50)]
    bag = write_raw_bag(tmp_path / "bag", sorted(events), package="unitree_hg")
    action = open_source(*find_sources([bag]), ReadOptions()).whole().action
    assert np.diff(action[-15:, 0, 3]).tolist() == [1] * 14


@needs_sdk
def test_deploy_reals_routine_is_paused_until_the_policy_runs_and_then_scored(
    cli, score, go2, tmp_path
):
    def routine(seed, seconds):
        session = Session(go2, seed, "deploy_real", jitter=3e-4)
        return session.hold(1, 0, 0).hold(4, 25, 0.5).walk(seconds)

    normal, model = (
        write_raw_bag(tmp_path / "normal", routine(1, 90).events),
        tmp_path / "model.npz",
    )
    cli("train", normal, "--epochs", 8, "-o", model)
    session = routine(2, 12)
    session.rollout.faults.start(Fault("weak_motor", 1, "RL_calf_joint"))
    rows = score(write_raw_bag(tmp_path / "test", session.walk(2).events), model=model)
    times, seen = np.array(column(rows, "time"), float), np.array(column(rows, "status"))
    times -= times[0]
    assert set(seen[(times > 0.2) & (times < 4.9)]) == {"paused"}
    walking = Counter(seen[(times > 5.2) & (times < 16.9)])
    assert walking["ok"] + walking["changed"] >= 0.99 * 50 * 11.7, walking
    first = seen.tolist().index("anomaly")
    assert times[first] > 16.9 and "RL_calf_joint" in rows[first + 10]["channel"]


def test_a_policy_that_hangs_is_not_taken_for_a_script_that_waits(go2):
    stepper, events = Stepper(GO2, 0.02, INSTANTS), Session(go2, 1).hold(1, 0, 0).walk(2).events
    last = events[-1][2]
    events = [(t, topic, last if topic == "lowcmd" and t > 2 else d) for t, topic, d in events]
    fed = [m for arrived, topic, data in events for m in stepper.feed(topic, data, arrived)]
    assert {m.values[-1] for m in fed if m.topic == "observation" and m.time > 1.2} == {0}
