"""Bags of every kind, whole and damaged."""

import shutil
import sqlite3
from contextlib import closing

import messages
import numpy as np
import pytest
import yaml
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from messages import STORE, column, robot_events, standard_events, write_storage
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from surprise_monitor import InputError
from surprise_monitor.detector.timing import DROPPED
from surprise_monitor.recordings.bags.decoding import Decoder
from surprise_monitor.recordings.bags.storage import TopicInfo
from surprise_monitor.recordings.find import find_sources
from surprise_monitor.recordings.open import open_recordings
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.streams import fields

STEPS = 1400


@pytest.fixture(scope="module")
def events(walk):
    return standard_events(walk, range(STEPS))


def read(*paths, **options):
    (recording,) = open_recordings(paths, ReadOptions(**options))
    return recording.whole(), " ".join(recording.notes)


def assert_steps(data, walk, count=STEPS):
    np.testing.assert_array_equal(data.obs[:, 0], walk["obs"][:count, 0])
    np.testing.assert_array_equal(data.action[: count - 1, 0], walk["actions"][: count - 1, 0])


def inner(bag):
    return next(path for path in bag.iterdir() if path.suffix != ".yaml") if bag.is_dir() else bag


def write_mcap(path, events, **options):
    """Write with the mcap library's own writer, as rosbag2 does."""
    with path.open("wb") as file:
        writer, channels = McapWriter(file, chunk_size=1 << 16, **options), {}
        writer.start("ros2")
        for time, topic, message in events:
            name = message.__msgtype__
            if topic not in channels:
                text = STORE.generate_msgdef(name, ros_version=2)[0]
                schema = writer.register_schema(name, "ros2msg", text.encode())
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            data = bytes(STORE.serialize_cdr(message, name))
            writer.add_message(channels[topic], round(time * 1e9), data, 0)
        writer.finish()
    return path


@pytest.mark.parametrize(
    ("storage", "compression"),
    [
        *((storage, mode) for storage in ("MCAP", "SQLITE3") for mode in (None, "FILE", "MESSAGE")),
        *(("MCAP", "STORAGE"), ("ROS1", None), ("ROS1", "BZ2"), ("ROS1", "LZ4")),
    ],
)
def test_each_storage_and_compression_reads_whole_and_bare(
    events, walk, tmp_path, storage, compression
):
    bag = write_storage(
        tmp_path / ("a.bag" if storage == "ROS1" else "a"), events, storage, compression
    )
    for path in (bag, inner(bag)):
        data, notes = read(path)
        assert_steps(data, walk)
        assert not notes


@pytest.mark.parametrize(
    "metadata", [None, "", "rosbag2_bagfile_information: {storage_identifier: ''}"]
)
def test_splits_join_in_any_order_without_metadata_and_past_an_empty_one(
    events, walk, tmp_path, metadata
):
    (folder := tmp_path / "run").mkdir()
    for number, start in ((9, 0), (10, 1001), (11, 2000)):
        write_mcap(folder / f"run_{number}.mcap", events[start : {0: 1001, 1001: 2000}.get(start)])
    (folder / "run_12.mcap").touch()
    if metadata is not None:
        (folder / "metadata.yaml").write_text(metadata)
    for paths in ([folder], sorted(folder.glob("*.mcap"))):
        data, notes = read(*paths)
        assert_steps(data, walk)
        assert "run_12.mcap: it is empty; that split is left out" in notes
    (folder / "run_10.mcap").unlink()
    assert "gaps: 1" in read(folder)[1]


def test_files_named_like_splits_stay_apart_if_they_overlap_in_time(events, tmp_path):
    for number in (1, 2):
        write_mcap(tmp_path / f"trial_{number}.mcap", events)
    assert len(list(find_sources([tmp_path]))) == 2


def test_a_bag_written_one_topic_after_another_is_put_in_order(events, walk, tmp_path):
    assert_steps(read(write_mcap(tmp_path / "a.mcap", [*events[::2], *events[1::2]]))[0], walk)


@pytest.mark.parametrize("kind", ["mcap", "loose", "db3", "ros1"])
@pytest.mark.parametrize("ending", [b"", bytes(5000)])
def test_a_cut_file_gives_every_whole_message_and_is_not_changed(
    events, walk, tmp_path, kind, ending
):
    if kind == "loose":
        path = write_mcap(tmp_path / "a.mcap", events, use_chunking=False)
    else:
        storage = {"mcap": "MCAP", "db3": "SQLITE3", "ros1": "ROS1"}[kind]
        path = inner(
            write_storage(tmp_path / ("a.bag" if kind == "ros1" else "a"), events, storage)
        )
    size = int(0.7 * path.stat().st_size) // 4096 * 4096
    path.write_bytes(cut := path.read_bytes()[:size] + ending)
    # An observation is whole if its values, and the two empty arrays after them, are in the file.
    values = (message.position.tobytes() + bytes(8) for _, _, message in events[::2])
    whole = sum(value in cut[:size] for value in values)
    data, notes = read(path)
    assert len(data.obs) == whole > 0.6 * STEPS
    assert_steps(data, walk, whole)
    assert "cut short" in notes and f"the last {(whole - 1) * 0.02:.2f} s into the bag" in notes
    assert path.read_bytes() == cut


@pytest.mark.parametrize("compression", [CompressionType.ZSTD, CompressionType.LZ4])
def test_a_compressed_mcap_survives_a_cut_and_a_damaged_chunk(events, walk, tmp_path, compression):
    path = write_mcap(tmp_path / "a.mcap", events, compression=compression)
    content = path.read_bytes()
    path.write_bytes(content[: int(0.7 * len(content))])
    data, notes = read(path)
    assert "cut short" in notes and len(data.obs) > 0.65 * STEPS
    assert_steps(data, walk, len(data.obs))
    path.write_bytes(content[:50_000] + bytes(99) + content[50_099:])
    data, notes = read(path)
    assert "damaged chunk" in notes and "gaps: 1" in notes and len(data.obs) > 0.95 * STEPS


def test_a_cut_zstd_file_and_rows_that_overflow_their_page_are_salvaged(tmp_path):
    wide = [(n * 0.02, "/observation", messages.array(np.arange(1000.0) + n)) for n in range(300)]
    content = inner(write_storage(tmp_path / "a", wide, "SQLITE3")).read_bytes()
    packed = zstandard.compress(content)
    (tmp_path / "b.db3.zstd").write_bytes(packed[: len(packed) * 3 // 4])
    data, notes = read(tmp_path / "b.db3.zstd")
    assert "cut short" in notes and len(data.obs) > 50
    np.testing.assert_array_equal(data.obs[:, 0, -1], 999 + np.arange(len(data.obs)))


def test_rows_in_a_write_ahead_log_are_read_from_a_copy(events, walk, tmp_path):
    path = inner(write_storage(tmp_path / "a", events[:2000], "SQLITE3"))
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0")
        for index, (time, _, message) in enumerate(events[2000:]):
            row = (
                1 + index % 2,
                round(time * 1e9),
                bytes(STORE.serialize_cdr(message, message.__msgtype__)),
            )
            database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)
        database.commit()
        crashed = shutil.copytree(tmp_path / "a", tmp_path / "crashed")
    before = {file: file.read_bytes() for file in crashed.iterdir()}
    assert_steps(read(crashed)[0], walk)
    assert {file: file.read_bytes() for file in crashed.iterdir()} == before


def test_a_humble_bag_takes_stock_types_for_granted_and_custom_ones_from_msg_files(
    cli, events, walk, tmp_path
):
    texts = {"Leg": "float32 angle\nint16 load", "Legs": "std_msgs/Header header\nLeg[] legs"}
    store, folder = get_typestore(Stores.ROS2_JAZZY), tmp_path / "my_robot" / "msg"
    folder.mkdir(parents=True)
    for name, text in texts.items():
        store.register(get_types_from_msg(text, f"my_robot/msg/{name}"))
        (folder / f"{name}.msg").write_text(text)
    leg, legs = (store.types[f"my_robot/msg/{name}"] for name in texts)
    custom = [
        (t, "/legs", legs(messages.header(t), [leg(0.5, n), leg(t, -n)]))
        for n, (t, _, _) in enumerate(events[::2])
    ]
    bag = write_storage(tmp_path / "a", [*events, *custom], "SQLITE3", store=store)
    (tmp_path / "map.yaml").write_text(
        "rate: 50\nobservation: {load: {topic: legs, field: legs.load}}"
    )
    options = ("inspect", bag, "--map", tmp_path / "map.yaml")
    assert "obs: 2 channels: load.0, load.1" in cli(*options)
    with closing(sqlite3.connect(inner(bag))) as database:
        database.execute("DROP TABLE message_definitions")
    assert_steps(read(bag)[0], walk)
    assert "does not define my_robot/msg/Legs" in cli(*options, status=2)
    for given_as in ([folder.parent], [shutil.copy(file, tmp_path) for file in folder.iterdir()]):
        assert "obs: 2 channels" in cli(
            *options, *(word for path in given_as for word in ("--msg", path))
        )


@given(st.lists(st.text(max_size=9), max_size=6), st.text(max_size=9), st.booleans(), st.booleans())
def test_reading_in_place_gives_what_decoding_gives(names, frame, ros1, little_endian):
    store = get_typestore(Stores.ROS1_NOETIC) if ros1 else STORE
    for type_name, paths in (
        ("JointState", ["", "velocity", "position[1:3]"]),
        ("Imu", ["", "angular_velocity.y"]),
    ):
        name = f"sensor_msgs/msg/{type_name}"
        definition = store.generate_msgdef(name, ros_version=2 - ros1)[0]
        decoder = Decoder("topic", TopicInfo(name, definition, "ros1msg" if ros1 else "ros2msg"))
        for step, order in enumerate([names, names, names[::-1], names]):
            values = np.arange(len(names)) + step
            message = (
                messages.imu(step, [step, 2, 3])
                if type_name == "Imu"
                else messages.joint_state(step, order, values, -values)
            )
            message.header.frame_id = frame
            data = bytes(STORE.serialize_cdr(message, name, little_endian=little_endian or ros1))
            data = bytes(STORE.cdr_to_ros1(data, name)) if ros1 else data
            for path in map(fields.parse_path, paths):
                (found, numbers), expected = decoder.read(data, path), fields.read(message, path)
                assert (found, np.float32(numbers).tolist()) == (
                    expected[0],
                    np.float32(expected[1]).tolist(),
                )


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3", "ROS1"])
def test_a_bag_with_random_damage_is_read_or_refused(events, tmp_path, storage):
    bag = write_storage(tmp_path / ("a.bag" if storage == "ROS1" else "a"), events[:40], storage)
    path, rng, outcomes = inner(bag), np.random.default_rng(0), set()
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    for _ in range(150):
        content = whole.copy()
        places = rng.integers(len(content), size=rng.integers(1, 200))
        content[places] = rng.integers(256, size=len(places))
        path.write_bytes(content.tobytes())
        try:
            outcomes.add(0 < len(read(path)[0].obs) <= 40)
        except InputError as error:
            outcomes.add(path.name in str(error) and "refused")
    assert outcomes == {True, "refused"}


def test_the_usual_topics_need_no_map_and_inspect_drafts_it(cli, score, walk, tmp_path):
    for env in range(3):
        write_storage(tmp_path / "runs" / f"run{env}", robot_events(walk, range(1500), env))
    cli("train", tmp_path / "runs", "--epochs", 3, "-o", model := tmp_path / "runs" / "model.npz")
    rows = score(tmp_path / "runs", "--start", 2, "--end", 4, model=model)
    assert column(rows, "step") == [str(step) for step in range(100, 200)] * 3
    assert "is data in an input folder" in cli(
        "score", model, tmp_path / "runs", "-o", inner(tmp_path / "runs" / "run0"), status=2
    )

    printed = cli("inspect", tmp_path / "runs" / "run0", "-o", draft := tmp_path / "map.yaml")
    assert "/imu: 6000 x sensor_msgs/msg/Imu at 200 Hz" in printed and "velocity (12)" in printed
    content = yaml.safe_load(draft.read_text())
    assert (content["rate"], content["action"]) == (
        50,
        {"target": {"topic": "joint_commands", "field": "position"}},
    )
    assert score(tmp_path / "runs", "--start", 2, "--end", 4, "--map", draft, model=model) == rows
    assert "never overwritten" in cli("inspect", tmp_path / "runs", "-o", draft, status=2)


def test_the_draft_for_unusual_topics_and_the_ros2_control_map_both_work(cli, walk, root, tmp_path):
    names = {
        "/imu": "/imu_sensor_broadcaster/imu",
        "/joint_commands": "/forward_position_controller/commands",
    }
    events = [
        (
            time,
            names.get(topic, topic),
            messages.array(message.position) if "commands" in topic else message,
        )
        for time, topic, message in robot_events(walk, range(200))
    ]
    printed = cli(
        "inspect",
        write_storage(tmp_path / "a", events),
        "--map",
        root / "config" / "ros2_control_map.yaml",
    )
    assert (
        "steps: 200 x 1" in printed
        and "projected_gravity.z" in printed
        and "non-finite values: 0" in printed
    )
    odd = write_storage(tmp_path / "b", [(t, f"{topic}_x", m) for t, topic, m in events])
    assert "not readable as it is" in cli("inspect", odd, "-o", tmp_path / "map.yaml")
    assert "steps: 200 x 1" in cli("inspect", odd, "--map", tmp_path / "map.yaml")


def restamped(message, time):
    message.header = messages.header(time)
    return message


TIMINGS = {
    "has stamps of 0": lambda t, topic, m: [(t, topic, restamped(m, 0) if topic == "/imu" else m)],
    "another clock": lambda t, topic, m: [
        (t, topic, restamped(m, t + 5e4) if topic == "/imu" else m)
    ],
    "bursts": lambda t, topic, m: [(np.ceil(t * 10 - 1e-6) / 10 + t * 1e-4, topic, m)],
    "late or repeated": lambda t, topic, m: [(t, topic, m), (t + 1e-4, topic, m)],
    "gaps": lambda t, topic, m: [] if 10 < t < 10.5 else [(t, topic, m)],
    "steps that lack a topic": lambda t, topic, m: (
        [] if topic == "/imu" and 10 < t < 10.5 else [(t, topic, m)]
    ),
}


@pytest.mark.parametrize("oddity", TIMINGS)
def test_odd_timing_is_named_and_misaligns_nothing(cli, walk, tmp_path, oddity):
    events = [new for event in robot_events(walk, range(300)) for new in TIMINGS[oddity](*event)]
    bag = write_storage(tmp_path / "a", sorted(events, key=lambda event: event[0]))
    assert oddity in cli("inspect", bag)
    data, _ = read(bag)
    data = data.part(data.link[:, 0] != DROPPED)
    steps, complete = np.round((data.time - 9) / 0.02).astype(int), np.isfinite(data.obs[:, 0, 0])
    assert complete.sum() > 270 and len(set(steps)) == len(steps)
    expected = walk["obs"][steps, 0][:, [*range(12, 36), 3, 4, 5]]
    np.testing.assert_array_equal(
        data.obs[complete, 0][:, [*range(24), 27, 28, 29]], expected[complete]
    )
    assert ((data.link[1:, 0] == 1) == (np.diff(steps) == 1)).all()


def test_a_fast_topic_that_repeats_its_samples_gives_each_once(walk, tmp_path):
    joints = [str(index) for index in range(12)]
    events = [
        (
            time,
            "/joint_states",
            messages.joint_state(time, joints, walk["obs"][int(time / 0.0203), 0, 12:24]),
        )
        for time in np.arange(1, 20, 0.002)
    ]
    data, notes = read(write_storage(tmp_path / "a", events))
    assert "repeats its values" in notes
    np.testing.assert_array_equal(data.obs[-900:, 0], walk["obs"][85:986, 0, 12:24][-900:])
