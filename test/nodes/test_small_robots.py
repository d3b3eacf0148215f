"""Arms and wheeled robots, from a bag with no map, and then live."""

import sqlite3
from contextlib import closing

import messages
import numpy as np
import pytest
import small_robots
import yaml
from rclpy.serialization import deserialize_message
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from sensor_msgs.msg import JointState
from small_robots import ARM_JOINTS, START, WHEELS

from surprise_monitor.analysis.scoring import Account, score_recording
from surprise_monitor.detector.model import Model
from surprise_monitor.recordings.open import open_for, open_recordings
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.streams import live
from surprise_monitor.streams.channel_map import load_map, parse_map
from surprise_monitor.training.train import TrainingOptions, train


@pytest.fixture
def bag(tmp_path_factory):
    return lambda events: small_robots.write(tmp_path_factory.mktemp("bags") / "bag", events)


def trained(folder, events):
    return train(
        open_recordings([small_robots.write(folder / "bag", events)]), TrainingOptions(epochs=8)
    )


@pytest.fixture(scope="module")
def arm_model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("arm"), small_robots.arm(240, 21, rate=50))


@pytest.fixture(scope="module")
def drive_model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("drive"), small_robots.drive(240, 21))


def read(path, **options):
    (recording,) = open_recordings([path], ReadOptions(**options))
    return recording, recording.whole(), "\n".join(recording.notes)


def scored(model, path):
    (recording,) = open_for(model, [path])
    account, scores = Account(model, recording), []
    for chunk, found in score_recording(model, recording):
        account.add(chunk, found)
        scores += found.score[np.isfinite(found.score)].tolist()
    return account.finish(), scores


def named(term, joints):
    return [f"{term}.{joint}" for joint in joints]


def is_finger(message):
    return getattr(message, "name", None) == ["finger_joint"]


def test_an_arm_gives_its_efforts_its_gripper_and_its_reference(bag):
    events = list(small_robots.arm(6, 1, rate=250))
    recording, data, notes = read(bag(events))
    assert list(recording.obs.names) == [
        *named("joint_pos", [*ARM_JOINTS, "finger_joint"]),
        *named("joint_vel", ARM_JOINTS),
        *named("joint_torque", ARM_JOINTS),
    ]
    terms = ("target", "target_vel", "target_acc")
    assert list(recording.action.names) == [n for term in terms for n in named(term, ARM_JOINTS)]
    assert "left out joint_torque of finger_joint: effort is empty" in notes
    assert recording.dt == 0.02 and set(data.link[:, 0]) == {1}
    ticks = np.round((data.time[5:] - START) * 250).astype(int)
    joints = [m for _, topic, m in events if topic == "/joint_states" and not is_finger(m)]
    states = [m for _, topic, m in events if topic.endswith("controller_state")]
    np.testing.assert_allclose(data.obs[5:, 0, 13:], [joints[n].effort for n in ticks], 1e-6)
    expected = [states[n].reference.positions for n in ticks]
    np.testing.assert_allclose(data.action[5:, 0, :6], expected, 1e-6)


def test_an_uneven_reference_with_empty_fields_and_a_second_controller_cost_no_step(bag):
    """Humble's controller misses its 50 Hz by a cycle now and then."""
    rng, due, events = np.random.default_rng(0), 0, []
    for time, topic, message in small_robots.arm(6, 1, gripper=False):
        if topic == "/joint_states":
            events.append((time, topic, message))
        elif time > due:
            due = time + rng.choice([0.015, 0.025])
            if time > START + 3:
                message.reference.accelerations = np.zeros(0)
            point = message.feedback
            hand = type(message)(message.header, list("abcdef"), point, point)
            events += [(time, "/arm/state", message), (time, topic, message)]
            events.append((time, "/hand_controller/controller_state", hand))
    recording, data, notes = read(bag(events))
    assert recording.dt == 0.01 and set(data.link[:, 0]) == {1}
    assert np.isfinite(data.action[1:]).all() and not data.action[-1, 0, 12:18].any()
    assert recording.action.width == 36 and "target_2.a" in recording.action.names
    assert "left out arm/state" in notes


def test_a_humble_bag_gives_the_reference_though_it_defines_no_types(tmp_path):
    points = ("reference", "feedback", "error", "output", "desired", "actual")
    lines = ["std_msgs/Header header", "string[] joint_names"]
    lines += [f"trajectory_msgs/JointTrajectoryPoint {point}" for point in points]
    lines += ["string[] multi_dof_joint_names"]
    lines += [f"trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_{p}" for p in points]
    store, kind = get_typestore(Stores.ROS2_HUMBLE), small_robots.CONTROLLER_STATE
    store.register(get_types_from_msg("\n".join(lines), kind))
    zero = messages.build("builtin_interfaces/Duration", 0, 0)
    empty = messages.build("trajectory_msgs/MultiDOFJointTrajectoryPoint", [], [], [], zero)
    events = []
    for time, topic, message in small_robots.arm(3, 1):
        if topic != "/joint_states":
            last, others = message.reference, [message.feedback] * 5
            message = store.types[kind](message.header, ARM_JOINTS, last, *others, [], *[empty] * 6)
        events.append((time, topic, message))
    path = messages.write_storage(tmp_path / "bag", events, "SQLITE3", store=store)
    with closing(sqlite3.connect(next(path.glob("*.db3")))) as database:
        database.execute("DROP TABLE message_definitions")
    np.testing.assert_allclose(read(path)[1].action[-1, 0, :6], last.positions, 1e-6)


def test_a_map_that_numbers_a_controllers_values_keeps_its_channels(bag):
    term = {"topic": "arm_controller/controller_state", "field": "reference.positions"}
    path, observation = bag(small_robots.arm(1, 1)), {"q": {"topic": "joint_states"}}
    for extra, first in (({}, "0"), ({"names": list("uvwxyz")}, "u")):
        content = {"rate": 100, "observation": observation, "action": {"target": term | extra}}
        assert read(path, channel_map=parse_map(content))[0].action.names[0] == f"target.{first}"


def test_a_drive_keeps_the_joints_that_have_numbers_and_says_which_do_not(cli, bag, tmp_path):
    events = list(small_robots.drive(4, 1))
    events[0][2].velocity[0] = np.nan  # before the hardware's first reading
    path = bag(events)
    recording, _, notes = read(path)
    speeds = [name for name in recording.obs.names if name.startswith("joint_vel")]
    assert speeds == named("joint_vel", WHEELS)
    assert "left out joint_vel of caster_joint: velocity is NaN" in notes
    assert "velocity is NaN" in cli("inspect", path, "-o", draft := tmp_path / "map.yaml")
    assert "joint_torque" in yaml.safe_load(draft.read_text())["observation"]
    assert read(path, channel_map=load_map(draft))[0].obs == recording.obs


def test_a_field_that_is_nan_for_all_and_a_rare_publisher_are_left_out_by_name(bag):
    events = [
        (t, "/joint_states", messages.joint_state(t, ["a", "b"], [t, -t], [np.nan] * 2))
        for t in 1 + np.arange(500) / 50
    ]
    events += [
        (t, "/joint_states", messages.joint_state(t, ["lid"], [0], [0])) for t in (5.01, 8.01)
    ]
    recording, data, notes = read(bag(sorted(events, key=lambda event: event[0])))
    assert recording.obs.names == ("joint_pos.a", "joint_pos.b") and len(data.obs) == 500
    assert "joint_pos of lid: position is published under 2 Hz" in notes
    assert "velocity is NaN" in notes


def test_commands_that_come_now_and_then_are_held(bag):
    events = [(t, "/joint_states", messages.joint_state(t, ["a"], [t])) for t in np.r_[1:9:0.02]]
    events += [(t, "/forward_controller/commands", messages.array([t])) for t in (0.9, 3.01, 3.51)]
    _, data, _ = read(bag(sorted(events, key=lambda event: event[0])))
    assert set(data.link[:, 0]) == {1}
    assert np.unique(data.action).tolist() == pytest.approx([0.9, 3.01, 3.51])


def test_a_collision_of_15_newtons_rings_in_time_and_nothing_else_does(arm_model, bag):
    onsets = [14.0, 29.0, 44.0]
    summary, _ = scored(arm_model, bag(small_robots.arm(60, 22, onsets, rate=50)))
    starts = np.array([found.start for found in summary.incidents])
    delays = np.round(starts[:, None] - onsets, 3)
    assert ((delays >= 0) & (delays <= 0.5)).any(axis=0).all()
    assert ((delays >= 0) & (delays <= 2)).any(axis=1).all()
    assert {found.finding.fault for found in summary.incidents} - {"unknown"} == {"push"}
    assert set(named("joint_pos", ARM_JOINTS)) <= set(arm_model.scored_labels)


def test_a_slip_of_a_tenth_rings_in_time_and_nothing_else_does(drive_model, bag):
    times = small_robots.driving(60, 22)
    onsets = times[np.searchsorted(times, [10, 30])]
    summary, _ = scored(drive_model, bag(small_robots.drive(60, 22, onsets)))
    starts = np.array([found.start for found in summary.incidents])
    delays = np.round(starts[:, None] - onsets, 3)
    assert ((delays >= 0) & (delays <= 0.5)).any(axis=0).all()
    assert ((delays >= 0) & (delays <= 2)).any(axis=1).all()
    assert {found.finding.fault for found in summary.incidents} - {"unknown"} == {"slip"}
    assert drive_model.training["unscored"]["base_lin_vel.x"] == "echo"


def test_a_drive_stays_quiet_with_another_zero_on_its_accelerometer(drive_model, bag):
    events = list(small_robots.drive(60, 25))
    for _, topic, message in events:
        if topic.endswith("imu"):
            message.linear_acceleration.z += 0.2
    assert set(scored(drive_model, bag(events))[0].statuses) == {"warming_up", "ok"}


class Live:
    def __init__(self, model, events):
        self.scores, self.now = [], START
        channel_map = parse_map(model.channel_map)
        self.monitor = live.LiveMonitor(model, channel_map, self, clock=lambda: self.now)
        for self.now, topic, message in events:
            self.monitor.feed(topic[1:], message, self.now)
            self.monitor.tick()
        self.report = self.monitor.report()

    def on_score(self, surprise, score):
        self.scores.append(score)

    def on_step(self, step):
        pass

    def on_status(self):
        pass


def test_live_scores_are_the_bags(arm_model, bag):
    events = list(small_robots.arm(8, 23, [5.0], rate=50))
    expected, found = scored(arm_model, bag(events))[1], Live(arm_model, events).scores
    assert len(found) > 380
    np.testing.assert_allclose(found, expected[: len(found)], rtol=0.01, atol=0.01)


@pytest.mark.parametrize(
    ("finger", "status", "cause", "note"),
    [
        (True, "stale", "no message on joint_states (finger_joint)", "(finger_joint) is 2."),
        (False, "invalid", "missing shoulder_pan_joint", "joint_states ends 3.0 s before"),
    ],
)
def test_one_publisher_going_quiet_is_not_hidden_by_the_other(
    arm_model, bag, finger, status, cause, note
):
    events = [
        (time, topic, message)
        for time, topic, message in small_robots.arm(6, 23, rate=50)
        if time < START + 3 or topic != "/joint_states" or is_finger(message) != finger
    ]
    report = Live(arm_model, events).report
    assert (report.status, report.alarm) == (status, True) and cause in report.cause
    summary, _ = scored(arm_model, bag(events))
    assert note in " ".join(summary.notes) and summary.unchecked.seconds > 2.5


def test_the_node_takes_an_arm_and_its_gripper_but_not_two_arms(probe, bag, tmp_path):
    """The controller's messages need a package that only a ROS install has, so it is left out."""
    events = [e for e in small_robots.arm(70, 24, rate=50) if e[1] == "/joint_states"]
    model = train(open_recordings([bag(events)]), TrainingOptions("paper", epochs=1))
    model.save(path := tmp_path / "arm.npz")
    assert "joint_pos.finger_joint" in Model.load(path).obs.names
    probe.start("monitor_node", model=str(path), black_box=False, stale_seconds=30.0)
    arm, gripper = (probe.publisher(JointState, "joint_states", "surprise_monitor") for _ in "ag")
    stream = iter(events)

    def publish_some():
        for _, _, message in (next(stream) for _ in range(3)):
            data = bytes(messages.STORE.serialize_cdr(message, message.__msgtype__))
            (gripper if is_finger(message) else arm).publish(deserialize_message(data, JointState))
        probe.wait(0.03)
        return probe.status == "ok" and len(probe.values("surprise_score")) > 50

    probe.until(publish_some)
    probe.node.create_publisher(JointState, "joint_states", 100)
    probe.reaches("invalid: 3 publishers on")
    assert "only 2 with joints" in probe.status
