"""The recorder keeps what it heard, however it ends."""

import errno
import os
import signal
import threading

import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from std_msgs.msg import Float64
from waiting import PATIENCE

from surprise_monitor.recordings.bags import writer as bag_writer
from surprise_monitor.recordings.bags.writer import BagWriter
from surprise_monitor.recordings.find import find_sources

BOOL, TRUE = "std_msgs/msg/Bool", b"\0\1\0\0\1"


def times_in(path, topic="/alarm"):
    return [time for time, _, _ in next(find_sources([path])).messages([topic])]


def test_a_finished_bag_is_read_by_other_libraries_through_its_metadata_and_index(tmp_path):
    writer = BagWriter(tmp_path / "bag")
    for time in range(1, 101):
        writer.write(f"/alarm{time % 2}", BOOL, time, TRUE)
    writer.close()
    with AnyReader([tmp_path / "bag"]) as reader:
        assert (reader.message_count, reader.start_time) == (100, 1)
        assert [reader.deserialize(data, BOOL).data for *_, data in reader.messages()] == [1] * 100
    with (tmp_path / "bag" / "bag.mcap").open("rb") as file:
        found = make_reader(file, validate_crcs=True).iter_messages(["/alarm1"], reverse=True)
        assert [message.log_time for *_, message in found] == list(range(99, 0, -2))


def test_a_power_cut_leaves_all_that_was_synced_whatever_follows_it(tmp_path, monkeypatch):
    writer, sizes, synced = BagWriter(tmp_path / "bag"), [], threading.Semaphore(0)

    def fsync(descriptor):
        sizes.append(os.fstat(descriptor).st_size)
        synced.release()

    monkeypatch.setattr(bag_writer.os, "fsync", fsync)
    for time in (1, 2, 3):
        writer.write("/alarm", BOOL, time, TRUE)
        assert synced.acquire(timeout=PATIENCE)
    writer.close()
    content = (tmp_path / "bag" / "bag.mcap").read_bytes()
    for count, size in enumerate(sizes[:3], 1):
        for unsynced in (b"", content[size : size + 30], bytes(4096)):
            (tmp_path / "cut.mcap").write_bytes(content[:size] + unsynced)
            assert times_in(tmp_path / "cut.mcap") == [1, 2, 3][:count]


def test_a_full_disk_is_an_error_that_names_the_bag(tmp_path, monkeypatch):
    def fsync(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    writer = BagWriter(tmp_path / "bag")
    monkeypatch.setattr(bag_writer.os, "fsync", fsync)
    writer.write("/alarm", BOOL, 1, TRUE)
    for attempt in (writer.close, lambda: writer.write("/alarm", BOOL, 2, TRUE)):
        with pytest.raises(OSError, match=r"bag\.mcap: No space left"):
            attempt()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGHUP])
def test_a_recorder_that_is_killed_or_hung_up_on_leaves_what_it_heard(probe, tmp_path, ending):
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    recorder = probe.start("record_node", bag=str(bag := tmp_path / "bag"))
    signal.signal(signal.SIGHUP, inherited)
    publisher = probe.node.create_publisher(Float64, "surprise", 10)
    probe.until(lambda: publisher.get_subscription_count() == 2)
    timer = probe.node.create_timer(0.02, lambda: publisher.publish(Float64()))
    probe.until(lambda: len(times_in(bag, publisher.topic_name)) > 10)
    heard = times_in(bag, publisher.topic_name)
    recorder.process.send_signal(ending)
    recorder.process.wait(PATIENCE)
    timer.cancel()
    assert times_in(bag, publisher.topic_name)[: len(heard)] == heard
    assert (bag / "metadata.yaml").exists() == (ending == signal.SIGHUP)
