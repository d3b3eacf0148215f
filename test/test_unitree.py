"""From lowstate and lowcmd to steps, modes and alarms, without a network."""

import importlib.util
from dataclasses import replace

import numpy as np
import pytest
from messages import column
from scipy.spatial.transform import Rotation
from unitree_streams import GO2, Session, command_bytes, state_bytes, steps_of, write_raw_bag

from surprise_monitor import InputError, Monitor
from surprise_monitor.bridges import unitree_dds
from surprise_monitor.bridges.unitree_pose import UnitreeMessages
from surprise_monitor.bridges.unitree_status import LinkWatch
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.streams.unitree.robots import ROBOTS, recognise
from surprise_monitor.streams.unitree.stepper import Stepper
from surprise_monitor.training.adaptation import adapt

needs_sdk = pytest.mark.skipif(
    not importlib.util.find_spec("unitree_sdk2py"), reason="Unitree's SDK is not installed"
)


@needs_sdk
@pytest.mark.parametrize(
    ("name", "count", "joint", "slot"),
    [
        ("go2", 12, "RL_calf_joint", 11),
        ("h1", 19, "left_ankle_joint", 10),
        ("h1_2", 27, "right_shoulder_pitch_joint", 20),
        ("g1_23", 23, "right_wrist_roll_joint", 26),
        ("g1_29", 29, "waist_pitch_joint", 14),
    ],
)
def test_every_offset_agrees_with_the_sdks_own_serialiser(name, count, joint, slot):
    robot, rng = ROBOTS[name], np.random.default_rng(0)
    assert (len(robot.joints), robot.joints[joint]) == (count, slot)
    obs = rng.integers(1, 99, len(robot.obs_names)).astype(np.float32)
    action, sdk = rng.normal(size=5 * count).astype(np.float32), UnitreeMessages(robot)
    sdk.set_state(obs)
    sdk.set_command(action)
    turn = Rotation.random(random_state=1)
    sdk.lowstate.imu_state.quaternion = np.roll(turn.as_quat(), 1).tolist()
    obs[:3], sdk.lowstate.tick = turn.inv().apply([0, 0, -1]), 4_000_000_000
    motor = sdk.lowstate.motor_state[slot]
    if name in ("go2", "h1"):
        motor.temperature, motor.reserve = 81, [4, 500]
    else:
        motor.temperature, motor.motorstate = [60, 81], 4
    state, stepper = sdk.lowstate.serialize(), Stepper(robot, 0.02)
    np.testing.assert_allclose(robot.observation(state), obs, atol=1e-6)
    np.testing.assert_array_equal(robot.command(sdk.lowcmd.serialize()), action)
    assert (robot.tick(state), recognise(robot.family, state)) == (4_000_000_000, robot)
    stepper.lowstate(state, 0)
    stepper.lowcmd(sdk.lowcmd.serialize(), 0)
    motors = LinkWatch(stepper, "lo").statuses(1)["motors"]
    assert (motors.message, motors.values[f"{joint} temperature"]) == (
        f"error flags on {joint}",
        "81",
    )


def ramp(seconds, period, start=0.007, first_tick=0, lose=0.0):
    """Joint 0 reads the robot's time. Its target is the time at which the policy acted."""
    rng, events, obs = np.random.default_rng(0), [], np.zeros(len(GO2.obs_names))
    obs[2] = -1
    for tick in range(0, 1000 * seconds, 2):
        time = obs[9] = tick / 1000
        events.append(
            (time + rng.uniform(0, 3e-4), "lowstate", state_bytes(obs, first_tick + tick))
        )
    for sent in np.arange(start, seconds, period / 10) + 1e-9:
        acted = start + (sent - start) // period * period
        events.append((sent + rng.uniform(0, 3e-4), "lowcmd", command_bytes(np.full(60, acted))))
    return sorted(event for event in events if rng.random() >= lose)


@pytest.mark.parametrize("period", [0.02, 0.020004, 0.01998, 0.021])
def test_steps_keep_in_phase_with_a_policy_whose_clock_drifts(period):
    steps = steps_of(ramp(20, period, first_tick=2**32 - 5000))[100:]
    seen, acted = np.array([(step.obs[9], step.action[0]) for step in steps]).T
    np.testing.assert_allclose(acted - seen, 0.003, atol=5e-4)
    np.testing.assert_allclose(np.diff(seen), period, atol=1e-4)


def test_lost_messages_cost_no_step_and_shift_none():
    steps = steps_of(ramp(10, 0.02, lose=0.05))[50:]
    seen = np.array([step.obs[9] for step in steps])
    np.testing.assert_allclose(np.diff(seen), 0.02, atol=5e-4)


def test_without_lowcmd_steps_follow_the_tick_and_a_frozen_tick_gives_none():
    states = [event for event in ramp(2, 0.02) if event[1] == "lowstate"]
    steps = steps_of(states)
    assert (len(steps), steps[50].action) == (99, None)
    stepper = Stepper(GO2, 0.02)
    watch = LinkWatch(stepper, "lo")
    for expected in ("receiving lowstate, but no lowcmd", "the robot's tick is frozen"):
        assert not any(stepper.lowstate(states[0][2], n * 0.002) for n in range(500))
        assert watch.statuses(1)["link"].message == expected
    assert watch.statuses(1)["link"].message.startswith("no lowstate on lo")


def test_no_target_is_masked():
    obs = np.arange(len(GO2.obs_names), dtype=np.float32)
    action = GO2.action(np.repeat(np.float32([2.146e9, 16000, 0, 0, 3]), 12), obs)
    assert action[:24].tolist() == [*obs[9:21], *[0] * 12]


def statuses(model, events):
    monitor = Monitor(model)
    verdicts = [
        (s.time, monitor.step(s.obs, s.action, s.time))
        for s in steps_of(events)
        if s.action is not None
    ]
    return np.array([time for time, _ in verdicts]), np.array([v.status for _, v in verdicts])


def routine(session, seconds):
    return (
        session.hold(2, 0, 0)
        .hold(3, 60, 5)
        .walk(seconds)
        .hold(2, 0, 3)
        .hold(3, 60, 5)
        .walk(seconds)
    )


def test_a_simulated_model_calibrated_through_the_bridge_knows_modes_and_finds_faults(
    unitree_model, go2
):
    robot = replace(go2, mass_scale=1.08)
    steps = [s for s in steps_of(routine(Session(robot, 1), 45).events) if s.action is not None]
    arrays = dict(zip(("times", "obs", "actions"), zip(*steps, strict=True), strict=True))
    names = {"obs_names": GO2.obs_names, "action_names": GO2.action_names}
    model = adapt(unitree_model, [from_arrays(arrays | names)], [], Sensitivity(), 0)
    assert model.arrays["monitored_gains"].tolist() == [[25] * 12 + [0.5] * 12]
    assert "in modes that are limp or too brief" in model.training["notes"][1]

    session = routine(Session(robot, 2), 6)
    session.rollout.faults.start(Fault("dead_motor", target="FL_calf_joint"))
    times, seen = statuses(model, session.walk(1).events)
    assert (
        set(seen[(times > 0.2) & (times < 5.4)])
        == set(seen[(times > 11.1) & (times < 16.4)])
        == {"paused"}
    )
    assert (
        set(seen[(times > 5.7) & (times < 11)])
        == set(seen[(times > 16.7) & (times < 22)])
        == {"ok"}
    )
    assert times[seen == "anomaly"][0] == pytest.approx(22.3, abs=0.3)


def test_a_fall_rings_even_in_a_mode_that_is_not_monitored(unitree_model, go2):
    session = Session(go2, 3).hold(2, 60, 5)
    session.env.bodies[0].kick(np.array([0, 2.5, 1, -9, 0, 0]))
    times, seen = statuses(unitree_model, session.hold(0.6, 60, 5).hold(3, 0, 3).events)
    assert session.env.truth()["projected_gravity"][0, 2] > -0.5
    assert 2 < times[seen == "anomaly"][0] < 2.7


@needs_sdk
def test_a_raw_bag_needs_no_map_and_the_unitree_ros2_map_reads_it_too(
    cli, score, unitree_model, go2, root, tmp_path
):
    session = Session(go2, 4).walk(4)
    session.rollout.faults.start(Fault("weak_motor", 2, "RL_calf_joint"))
    bag, model = write_raw_bag(tmp_path / "bag", session.walk(2).events), tmp_path / "model.npz"
    unitree_model.save(model)
    found = [row for row in score(bag, model=model) if float(row["time"]) > 1]
    times, seen = statuses(unitree_model, session.events)
    assert column(found, "status") == seen[times > 1].tolist()
    assert any("RL_calf_joint" in name for name in column(found, "channel"))
    printed = cli("inspect", bag, "--map", root / "config" / "unitree_ros2_map.yaml")
    assert (
        "obs: 46 channels" in printed and "gaps: 0" in printed and "motor_state.q (20)" in printed
    )


def test_a_wrong_interface_or_cyclonedds_is_refused_before_dds_starts(monkeypatch):
    with pytest.raises(InputError, match=r"no network interface 'eth9'.*lo"):
        unitree_dds.check_setup("eth9")
    monkeypatch.setattr(unitree_dds, "version", lambda _: "11.0.1")
    with pytest.raises(InputError, match=r"11\.0\.1 is installed, and only 0\.10\.2"):
        unitree_dds.check_setup("lo")
