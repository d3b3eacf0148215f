import messages
import numpy as np
import pytest

from surprise_monitor import InputError
from surprise_monitor.detector import timing
from surprise_monitor.streams.assembler import Assembler
from surprise_monitor.streams.channel_map import STANDARD_MAP, load_map, parse_map

ROBOT = {
    "rate": 50,
    "observation": {
        "joint_pos": {"topic": "joint_states", "field": "position", "names": ["a"]},
        "gyro": {"topic": "imu", "field": "angular_velocity"},
        "command": {"topic": "cmd_vel", "field": "linear.x", "hold": True},
    },
    "action": {"target": {"topic": "joint_commands", "field": "position"}},
}


class Steps:
    def __init__(self, channel_map, events, dt=0.02):
        self.times, self.links, self.obs, self.actions = [], [], [], []
        self.assembler = Assembler(channel_map, dt, self)
        for received, topic, message in events:
            self.assembler.feed(topic, message, received)
        self.assembler.flush()

    def observe(self, time, link, obs):
        self.times.append(time)
        self.links.append(link)
        self.obs.append(None if obs is None else obs.tolist())

    def act(self, action):
        self.actions.append(None if action is None else action.item())


def stamped(topic, step, start=10):
    return 1000 + step * 0.02, topic, messages.joint_state(start + step * 0.02, ["x"], [step])


@pytest.mark.parametrize("start", [0, 10])
@pytest.mark.parametrize("lag", [-3, -0.5, 0.5, 3.5])
def test_an_action_joins_the_observation_with_its_stamp_in_any_order(lag, start):
    order = sorted(
        [(n, "observation", n) for n in range(30)] + [(n + lag, "action", n) for n in range(30)]
    )
    steps = Steps(STANDARD_MAP, [stamped(topic, n, start) for _, topic, n in order])
    assert steps.actions == list(range(30))
    assert set(steps.links) == {1}


def test_at_1_khz_actions_that_are_delivered_50_ms_late_are_not_lost():
    events = sorted(
        (n / 1000 + delay, topic, messages.joint_state(10 + n / 1000, ["x"], [n]))
        for n in range(300)
        for topic, delay in (("observation", 0), ("action", 0.05))
    )
    assert Steps(STANDARD_MAP, events, dt=0.001).actions == list(range(300))


@pytest.mark.parametrize("delay", [-0.001, 0.004])
@pytest.mark.parametrize("make", [messages.array, lambda v: messages.joint_state(0, ["x"], v)])
def test_a_lost_action_without_stamps_shifts_nothing_after_it(make, delay):
    events = [(n * 0.02, "observation", make([n])) for n in range(30)]
    events += [(n * 0.02 + delay, "action", make([n])) for n in range(30) if n != 12]
    steps = Steps(STANDARD_MAP, sorted(events, key=lambda event: event[0]))
    assert steps.actions == [None if n == 12 else n for n in range(30)]


def test_a_new_episode_is_a_reset_even_if_its_clock_starts_again():
    def step(n, episode):
        return 0, "observation", messages.joint_state(1 + n * 0.02, ["x", "episode"], [n, episode])

    events = [step(0, 0), step(1, 0), step(2, 1), step(1, 0), step(3, 1), step(0, 2), step(1, 2)]
    steps = Steps(STANDARD_MAP, events)
    assert steps.links == [1, 1, timing.RESET, timing.DROPPED, 1, timing.RESET, 1]
    assert steps.assembler.obs.channels.names == ("x",)


def robot_events(seconds=2.0, policy_period=0.02, repeats=1, imu_until=99, imu_clock=0):
    """Joints at 500 Hz and an IMU at 200 Hz report the time. The action is the policy's step."""
    events = [(4.9, "cmd_vel", messages.twist((0.5, 0, 0)))]
    for t in 5 + np.arange(0, seconds, 0.002):
        events.append((t + 0.003, "joint_states", messages.joint_state(t, ["b", "a"], [0, t])))
    for t in 5 + np.arange(0, min(seconds, imu_until), 0.005):
        events.append((t + 0.001, "imu", messages.imu(t + imu_clock, (t, 0, 0))))
    for tick, t in enumerate(5.0501 + np.arange(0, seconds - 0.1, policy_period / repeats)):
        events.append((t, "joint_commands", messages.joint_state(t, ["a"], [tick // repeats])))
    return sorted(events, key=lambda event: event[0])


@pytest.mark.parametrize(("repeats", "period"), [(1, 0.02), (10, 0.02), (10, 0.0203), (4, 0.0197)])
def test_fast_topics_are_sampled_in_step_with_a_drifting_policy(repeats, period):
    steps = Steps(parse_map(ROBOT), robot_events(policy_period=period, repeats=repeats))
    times, obs, actions = (
        np.array(column[3:]) for column in (steps.times, steps.obs, steps.actions)
    )
    assert steps.assembler.obs.channels.names == (
        "joint_pos.a",
        "gyro.x",
        "gyro.y",
        "gyro.z",
        "command",
    )
    assert (np.diff(actions) == 1).all()
    np.testing.assert_allclose(times, 5.0501 + actions * period, atol=1e-6)
    np.testing.assert_allclose(times - obs[:, 0], 0.001, atol=0.00101)
    np.testing.assert_allclose(times - obs[:, 1], 0.0025, atol=0.00251)
    assert (obs[:, 4] == 0.5).all()


def test_a_topic_on_another_clock_is_matched_by_receive_time():
    steps = Steps(parse_map(ROBOT), robot_events(imu_clock=1e6))
    np.testing.assert_allclose(np.array(steps.times) - np.array(steps.obs)[:, 1], 0.004, atol=0.003)


def test_a_dead_topic_is_named_and_its_old_value_is_not_used():
    steps = Steps(parse_map(ROBOT), robot_events(imu_until=1))
    assert [obs is None for obs in steps.obs] == [time > 6.005 for time in steps.times]
    assert steps.assembler.missing == ["imu"]


def test_a_held_topic_needs_a_first_message_or_initial_values():
    events = robot_events()[1:]
    assert set(Steps(parse_map(ROBOT), events).obs) == {None}
    command = {
        "topic": "cmd_vel",
        "field": "linear",
        "hold": True,
        "initial": {"x": 7, "y": 0, "z": 0},
    }
    with_initial = ROBOT | {"observation": ROBOT["observation"] | {"command": command}}
    assert Steps(parse_map(with_initial), events).obs[-1][4:] == [7, 0, 0]


def test_without_actions_the_first_topic_is_thinned_to_the_rate():
    events = [event for event in robot_events() if event[1] != "joint_commands"]
    steps = Steps(parse_map(ROBOT | {"action": {}}), events)
    np.testing.assert_allclose(np.diff(steps.times[2:]), 0.02, atol=1e-6)


def test_a_mode_that_is_not_monitored_pauses():
    modes = [
        (t, "mode", messages.build("std_msgs/String", m)) for t, m in ((5, "Walk"), (6, "sit"))
    ]
    events = sorted(robot_events() + modes, key=lambda event: event[0])
    steps = Steps(parse_map(ROBOT | {"mode": {"topic": "mode", "monitor": ["walk"]}}), events)
    assert steps.links == [timing.UNMONITORED if time > 6 else 1 for time in steps.times]


@pytest.mark.parametrize("field", ["position[12:19]", "position[1:1]"])
def test_a_term_that_takes_nothing_is_refused(field):
    terms = ROBOT["observation"] | {"arm": {"topic": "joint_states", "field": field}}
    steps = Steps(parse_map(ROBOT | {"observation": terms}), robot_events(0.5))
    assert set(steps.links) == {timing.INVALID}
    assert "the term arm would have no channels" in steps.assembler.problem


def joints_from(*publishers):
    """Each publisher has names, a rate and its stamps' lag. A joint's position is its arrival."""
    events = [
        (t, "joint_states", messages.joint_state(t - lag, names, [t] * len(names)))
        for number, (names, rate, lag) in enumerate(publishers)
        for t in 9 + np.arange(3 * rate) / rate - number * 1e-4
    ]
    return sorted(events, key=lambda event: event[0])


@pytest.mark.parametrize(
    ("other", "names", "oldest"),
    [
        ((["finger"], 10, 0), ["a", "b"], 0),
        ((["finger"], 10, 0), ["a", "FINGER"], 0.1),
        ((["finger"], 10, -1e6), ["a", "finger"], 0.1),
        ((["c", "d"], 250, 0), ["a", "d"], 0.004),
        ((["finger", "b", "a"], 10, 0), ["a", "finger"], 0.1),  # a node that merges the others
    ],
)
def test_joints_are_taken_from_whichever_publisher_has_them(other, names, oldest):
    term = {"topic": "joint_states", "names": names}
    events = joints_from((["a", "b"], 250, 0), other)
    steps = Steps(parse_map({"rate": 50, "observation": {"q": term}}), events)
    times, obs = np.array(steps.times[8:]), np.array(steps.obs[8:])
    assert set(steps.links[8:]) == {1} and len(times) > 140
    np.testing.assert_allclose(obs[:, 0], times, atol=1e-6)
    assert ((times - obs[:, 1] > -1e-6) & (times - obs[:, 1] < oldest + 1e-3)).all()


def test_a_misspelt_joint_is_named_wherever_it_is_in_the_list():
    for names in (["a", "typo"], ["typo", "a"]):
        term = {"topic": "joint_states", "names": names}
        events = joints_from((["a", "b"], 50, 0))
        found = Steps(parse_map({"rate": 50, "observation": {"q": term}}), events)
        assert "missing typo" in (found.assembler.refusal or found.assembler.problem)
        assert not any(found.obs)


def test_an_episode_of_minus_one_pauses():
    events = [
        (0, "observation", messages.joint_state(1 + n * 0.02, ["x", "episode"], [n, episode]))
        for n, episode in enumerate([0, -1, -1, 1, 1])
    ]
    assert Steps(STANDARD_MAP, events).links == [1, *[timing.UNMONITORED] * 2, timing.RESET, 1]


def test_a_wrong_field_lists_the_right_ones():
    wrong = ROBOT | {"observation": {"gyro": {"topic": "imu", "field": "gyro"}}}
    steps = Steps(
        parse_map(wrong), [e for e in robot_events() if e[1] in ("imu", "joint_commands")]
    )
    assert set(steps.links) == {timing.INVALID}
    assert "topic imu: there is no field 'gyro'" in steps.assembler.problem
    assert "angular_velocity" in steps.assembler.problem


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "key: value"),
        ("rate: [", "cannot read channel map"),
        ("observation: {a: {topic: t}}", "missing key rate"),
        ("rate: fast\nobservation: {a: {topic: t}}", "rate must be a number"),
        ("rate: 50\nobservation: {a: {topic: t, feild: x}}", "unknown key feild"),
        ("rate: 50\nobservation: {a: {topic: t, field: 'x[y]'}}", "not of the form"),
        ("rate: 50\nobservation: {a: {topic: t, hold: true}}", "without `hold`"),
        ("rate: 50\nobservation: [a]", "must map"),
        ("rate: 1e300\nobservation: {a: {topic: t}}", "rate must be a number from 0.1 to 10000"),
        ("rate: yes\nobservation: {a: {topic: t}}", "rate must be a number"),
        ("rate: 50\nobservation: {a: {topic: t}, a: {topic: u}}", "a is given twice"),
        ("rate: 50\nobservation: {'': {topic: t}}", "has no name"),
        ("rate: 50\nobservation: {a: {topic: t, gravity: 'no'}}", "true or false"),
        ("rate: 50\nobservation: {a: {topic: t, hold: true, initial: {x: .nan}}}", "initial.x"),
        ("rate: 50\nlead: u\nobservation: {a: {topic: t}}", "lead must be one of t"),
        ("rate: 50\nmode: {topic: m, monitor: [a], grace: 1.0e+308}", "grace must be a number"),
        (f"rate: 50\nmode: {{topic: m, monitor: [a], grace: {10**400}}}", "grace must be"),
    ],
)
def test_a_bad_map_names_its_fault(tmp_path, text, cause):
    (tmp_path / "map.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_map(tmp_path / "map.yaml")


def test_the_shipped_map_is_valid(root):
    assert "imu" in load_map(root / "config" / "example_map.yaml").topics
