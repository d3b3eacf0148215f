"""Wild stamps, holes, repeated samples and resting joints, in messages and in bags."""

from dataclasses import replace

import messages
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from messages import column, joint_state, robot_events, standard_events, write_storage
from test_assembler import Steps
from test_live import Rig

from surprise_monitor import InputError
from surprise_monitor.detector import timing
from surprise_monitor.recordings.open import open_recordings
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.streams.channel_map import STANDARD_MAP, parse_map
from surprise_monitor.streams.repeats import held_interval

JOINTS = {"rate": 50, "observation": {"joint_pos": {"topic": "joint_states", "names": ["a"]}}}
LEAPS = [-100.0, -60.0, -0.3, 0.2, 3.0, 3600.0, 2e9]  # the first gives a stamp near 0


def read(path, **options):
    (recording,) = open_recordings([path], ReadOptions(**options))
    return recording, recording.whole(), "\n".join(recording.notes)


def stream(times, values, topic="joint_states"):
    return [(t, topic, joint_state(t, ["a"], [v])) for t, v in zip(times, values, strict=True)]


@pytest.mark.parametrize("leap", LEAPS)
@pytest.mark.parametrize("topic", ["observation", "action", "both", "joint_states", "imu"])
def test_one_wild_stamp_costs_at_most_its_own_step(walk, tmp_path, topic, leap):
    usual = topic in ("joint_states", "imu")
    events = list(robot_events(walk, range(40), start=100)) if usual else []
    for step in range(40 * (not usual)):
        time = 100 + step * 0.02
        events += [(time, f"/{name}", m) for name, m in messages.standard(walk, step, time)]
    _, clean, _ = read(write_storage(tmp_path / "clean", events))
    for time, name, message in events:
        if abs(time - 100.4) < 1e-6 and topic in (name[1:], "both"):
            message.header = messages.header(time + leap)
    _, data, notes = read(write_storage(tmp_path / "wild", events))
    assert "wild stamps" in notes and (data.link == clean.link).all()
    np.testing.assert_allclose(data.time, clean.time, atol=1e-6)
    np.testing.assert_array_equal(np.delete(data.obs, 20, 0), np.delete(clean.obs, 20, 0))
    np.testing.assert_array_equal(np.delete(data.action, 20, 0), np.delete(clean.action, 20, 0))


@pytest.mark.parametrize("leap", [-60.0, 3600.0])
@pytest.mark.parametrize(("place", "links"), [(0, [1, timing.JUMP, *[1] * 28]), (29, [1] * 29)])
def test_a_wild_stamp_at_either_end_is_no_hole(place, links, leap):
    events = stream(100 + np.arange(30) * 0.02, range(30))
    events[place][2].header = messages.header(events[place][0] + leap)
    assert Steps(parse_map(JOINTS), events).links == links


@given(st.lists(st.sampled_from([1, 1, 1, 1, 1, 1, 2, 4, 300]), min_size=1, max_size=30))
def test_real_gaps_are_never_mended(steps):
    counts = np.cumsum([*[1] * 30, *steps])
    found = Steps(parse_map(JOINTS), stream(100 + counts * 0.02, counts))
    assert found.obs == counts[:, None].tolist()
    np.testing.assert_allclose(found.times, 100 + counts * 0.02, atol=1e-6)


def test_a_wild_stamp_on_a_held_topic_loses_none_of_its_later_messages():
    held = {"topic": "goal", "hold": True}
    events = stream(100 + np.arange(50) * 0.02, range(50))
    goals = ((99.9, 99.9, 1), (100.21, 5e8, 2), (100.41, 100.41, 3))
    events += [(at, "goal", joint_state(stamp, ["a"], [v])) for at, stamp, v in goals]
    content = JOINTS | {"observation": JOINTS["observation"] | {"goal": held}}
    found = Steps(parse_map(content), sorted(events, key=lambda event: event[0]))
    assert [obs[1] for obs in found.obs] == [1] * 11 + [2] * 10 + [3] * 29


def test_live_a_wild_stamp_leaves_the_status_ok(model, walk):
    rig = Rig(model, walk)
    rig.run(50)
    before = len(rig.statuses)
    rig.run(1, stamp_step=3600.02)
    rig.stamp -= 3600
    rig.run(50)
    assert len(rig.scores) == 100 and len(rig.statuses) == before
    assert rig.monitor.statistics()["wild_stamps"] == "2"


def test_a_hole_in_a_sampled_topic_is_given_with_its_length(walk, tmp_path):
    events = [e for e in robot_events(walk, range(200)) if e[1] != "/imu" or not 10 < e[0] < 11.5]
    assert "longest hole in imu is 1.48 s" in read(write_storage(tmp_path / "a", events))[2]


@pytest.mark.parametrize("rate", [100, 125, 250, 500, 1000])
@pytest.mark.parametrize("resolution", [2e-5, 1e-3, 0.01])
def test_a_joint_that_rests_and_creeps_makes_no_gaps(rate, resolution):
    times = np.arange(12 * rate) / rate
    angles = np.round(np.sin(1.3 * times).clip(0) ** 3 / resolution) * resolution
    found = Steps(parse_map(JOINTS), stream(100 + times, angles))
    assert set(found.links) == {1} and len(found.links) == pytest.approx(600, rel=0.03)
    assert not held_interval(times, np.diff(angles, prepend=0) != 0)


@pytest.mark.parametrize("drift", [-1e-3, 2e-4, 2e-3])
def test_a_drifting_clock_with_jitter_is_thinned_evenly(drift):
    ticks = np.arange(5000)
    times = 100 + ticks * (1 + drift) / 250 + np.random.default_rng(0).normal(0, 1e-4, 5000)
    found = Steps(parse_map(JOINTS), stream(times, ticks))
    assert set(np.diff(np.ravel(found.obs))[2:]) == {5}


def test_a_source_that_repeats_and_then_rests_makes_no_gaps():
    ticks = np.arange(1500)
    found = Steps(parse_map(JOINTS), stream(100 + ticks / 250, (ticks // 5).clip(0, 150) % 200))
    assert set(found.links) == {1} and found.assembler.irregularities() == [
        "joint_states repeats its values, so steps follow its changes"
    ]


@pytest.mark.parametrize("rate", [100, 250, 500])
@pytest.mark.parametrize("interpolated", [False, True])
def test_an_action_that_rests_makes_no_gaps(rate, interpolated):
    times = np.arange(10 * rate) / rate
    chosen = times if interpolated else np.arange(len(times)) // (rate // 50) / 50
    events = stream(100 + times, times) + stream(100 + times, np.sin(2 * chosen).clip(0), "goal")
    content = JOINTS | {"action": {"target": {"topic": "goal"}}}
    found = Steps(parse_map(content), sorted(events, key=lambda event: event[0]))
    assert set(found.links) == {1} and len(found.links) == pytest.approx(500, abs=5)


def repeated(walk, repeats, steps=120, held=True):
    for tick in range(steps * repeats):
        time = 7 + tick * 0.02 / repeats
        for topic, message in messages.standard(walk, tick // repeats if held else tick, time):
            yield time, f"/{topic}", message


@pytest.mark.parametrize("repeats", [2, 10])
def test_repeats_on_the_standard_topics_give_each_sample_once(score, walk, tmp_path, repeats):
    recording, data, notes = read(bag := write_storage(tmp_path / "a", repeated(walk, repeats)))
    assert recording.dt == 0.02 and "repeats its values" in notes
    assert parse_map(recording.channel_map).thin
    np.testing.assert_array_equal(data.obs[:, 0], walk["obs"][:120, 0])
    np.testing.assert_array_equal(data.action[:, 0], walk["actions"][:120, 0])
    assert set(column(score(bag), "status")[1:]) == {"ok"}


def test_live_repeats_are_thinned_once_seen_but_new_values_at_that_rate_are_invalid(walk):
    def links(**options):
        events = [(t, topic[1:], m) for t, topic, m in repeated(walk, 10, **options)]
        return Steps(replace(STANDARD_MAP, action=()), events[::2]).links

    assert links()[-80:] == [1] * 80
    assert set(links(held=False)[5:]) == {timing.INVALID}


def test_a_fast_standard_topic_is_thinned_only_when_asked(cli, go2, walk, tmp_path):
    bag = write_storage(tmp_path / "a", repeated(walk, 5, held=False))
    np.testing.assert_array_equal(
        read(bag, rate=50, row_rate=50)[1].obs[:, 0], walk["obs"][:600:5, 0]
    )
    printed = cli("score", go2.monitor, bag, "-o", tmp_path / "s.csv", status=2)
    assert "expected 50 Hz, found 250 Hz" in printed
    with pytest.raises(InputError, match="cannot be thinned to --rate 500"):
        read(bag, rate=500, row_rate=500)


def test_steps_that_repeat_at_the_rate_asked_for_are_noted(walk, tmp_path):
    bag = write_storage(tmp_path / "a", repeated(walk, 2))
    assert "new ones come at only 50 Hz" in read(bag, rate=100, row_rate=100)[2]
    assert not read(write_storage(tmp_path / "b", standard_events(walk, range(100))))[2]
