"""From lowstate and lowcmd to steps, modes and alarms, without a network."""

import importlib.util
import struct
from dataclasses import replace

import numpy as np
import pytest
from messages import column
from scipy.spatial.transform import Rotation
from unitree_streams import GO2, Session, steps_of, write_raw_bag

from surprise_monitor import InputError, Monitor
from surprise_monitor.bridges import unitree_dds
from surprise_monitor.bridges.unitree_pose import UnitreeMessages
from surprise_monitor.bridges.unitree_status import LinkWatch
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.streams.unitree.identity import Identity
from surprise_monitor.streams.unitree.robots import ROBOTS
from surprise_monitor.streams.unitree.stepper import Stepper
from surprise_monitor.streams.unitree.wire import GO, HG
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
    sdk.set_state(obs, 0)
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
    np.testing.assert_allclose(robot.observations([state])[0], obs, atol=1e-6)
    np.testing.assert_array_equal(robot.command(sdk.lowcmd.serialize()), action)
    (identity := Identity(robot.family)).hear(state)
    assert (robot.tick(state), identity.robot()) == (4_000_000_000, robot)
    stepper.feed("lowstate", state, 0)
    stepper.feed("lowcmd", sdk.lowcmd.serialize(), 0)
    motors = LinkWatch(stepper, "lo", 0).statuses(1)["motors"]
    assert (motors.message, motors.values[f"{joint} temperature"]) == (
        f"error flags on {joint}",
        "81",
    )


def slots_state(family, slots):
    data = bytearray(b"\x00\x01" + bytes(2 + family.state_bytes))
    for slot in slots:
        struct.pack_into("<f", data, 4 + family.motor_state + family.state_stride * slot, 0.3)
    return bytes(data)


@pytest.mark.parametrize(
    ("family", "slots", "named"),
    [
        (GO, range(16), r"16 motors of unitree_go \(slots 0 to 15\), as on a Go2-W"),
        (GO, [*range(9), 10, 11], "H1 without its arms"),
        (GO, range(6), "no robot that is known"),
        (HG, range(31), "31 motors .* an H2"),
        (HG, range(12), "an A2"),
        (HG, [*range(14), *range(15, 20), *range(22, 27), 29, 30], "22 to 26, 29 to 30"),
        (HG, [], "no motor"),
    ],
)
def test_an_unknown_robot_is_refused_by_name(family, slots, named):
    (identity := Identity(family)).hear(slots_state(family, slots))
    assert identity.fitting() is None
    for robot in ROBOTS.values():
        with pytest.raises(InputError, match=named):
            identity.check(robot)


@pytest.mark.parametrize(
    ("name", "slots"),
    [("g1_29", {*range(29)} - {13, 14}), ("h1", range(20)), ("go2", {*range(12)} - {4})],
)
def test_a_locked_waist_a_spare_slot_or_a_dead_motor_is_still_that_robot(name, slots):
    (identity := Identity(ROBOTS[name].family)).hear(slots_state(ROBOTS[name].family, slots))
    assert identity.robot().name == name


@needs_sdk
def test_a_bag_is_refused_even_if_its_wheels_turn_only_late(cli, tmp_path):
    states = [slots_state(GO, range(12))] * 5100 + [slots_state(GO, range(16))] * 50
    events = [(1 + n / 500, "lowstate", state) for n, state in enumerate(states)]
    bag = write_raw_bag(tmp_path / "bag", events)
    assert "Go2-W" in cli("train", bag, "-o", tmp_path / "model.npz", status=2)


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
