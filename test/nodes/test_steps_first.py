"""The real node's order of work, in this process. No test here depends on how long work takes."""

import time

import pytest
import rclpy
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool

from surprise_monitor.black_box import store
from surprise_monitor.diagnosis.finding import Diagnoser
from surprise_monitor.monitoring import health
from surprise_monitor.monitoring.chores import Chores
from surprise_monitor.nodes.monitor import node as monitor_node
from surprise_monitor.nodes.shared.lean_spin import serve
from surprise_monitor.nodes.shared.shell import Shell


def test_no_chore_is_done_while_a_message_waits(ros):
    node, chores, order = rclpy.create_node("steps_first"), Chores(lambda: 0.0), []
    publisher, later = node.create_publisher(Bool, "steps_first", 100), chores.line(1)
    inbox = node.create_subscription(Bool, "steps_first", lambda _: order.append("step"), 100)
    while not inbox.handle.take_message(Bool, False):
        publisher.publish(Bool())
        publisher.wait_for_all_acked()
    for _ in range(20):
        publisher.publish(Bool())
    publisher.wait_for_all_acked()
    later(lambda: order.append("chore"))
    while chores:
        serve(node, time.monotonic_ns(), chores)
    node.destroy_node()
    assert order.index("chore") == len(order) - 1 >= 20


@pytest.fixture
def ringing(ros, go2, limp, tmp_path, monkeypatch):
    """Give a node 260 steps of each robot with no gap. Return it, and a list of what it does."""
    nodes, done = [], []

    def noting(owner, name, note):
        work = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: done.append(note(*args)) or work(*args))

    def start(robots, until_alarm=False):
        given = {"robots": robots, "model": str(go2.monitor), "black_box_dir": str(tmp_path)}
        monkeypatch.setattr(Shell, "setting", lambda _, key, usual, **__: given.get(key, usual))
        monkeypatch.setattr(monitor_node, "Chores", lambda: Chores(lambda: 0.0))
        nodes.append(node := monitor_node.MonitorNode())
        noting(Diagnoser, "__call__", lambda *_: "diagnosis")
        noting(health, "read", lambda *_: "health")
        noting(store, "write_arrays", lambda *_: "capture")
        for publisher in node.publishers:
            if publisher.topic_name.endswith("/alarm"):
                noting(publisher, "publish", lambda alarm: f"alarm {alarm.data}")
            if publisher.topic_name.endswith("/surprise_status"):
                noting(publisher, "publish", lambda status: status.message)
        for step in range(260):
            for inbox in node.subscriptions:
                observes = inbox.topic_name.endswith("observation")
                values, names = ("obs", "obs_names") if observes else ("actions", "action_names")
                message = JointState(name=limp[names], position=limp[values][step, 0].tolist())
                stamp = message.header.stamp
                stamp.sec, stamp.nanosec = divmod((step + 1) * 20_000_000, 10**9)
                inbox.callback(serialize_message(message))
            if until_alarm and done[-2:] == ["alarm False", "alarm True"]:
                break
        return node, done

    yield start
    for node in nodes:
        node.close()
        node.destroy_node()


def test_a_fleets_steps_bring_only_alarms_and_its_statuses_go_before_its_diagnoses(ringing):
    node, done = ringing(["a", "b", "c"])
    assert set(done) == {"alarm False", "alarm True"} and done[-3:] == ["alarm True"] * 3
    node._chores.take_turn(steps_wait=False)
    node.close()
    assert done[: done.index("diagnosis")].count("anomaly: not yet diagnosed") >= 3
    assert (done.count("diagnosis"), done.count("health")) == (12, 3) and done.count("capture") >= 3
    assert len([line for line in done if line.startswith("anomaly: RL_calf_joint is")]) >= 3


def test_a_lone_robots_first_status_has_its_diagnosis(ringing):
    node, done = ringing([""], until_alarm=True)
    node._chores.take_turn(steps_wait=False)
    anomalies = [line for line in done if line.startswith("anomaly")]
    assert len(anomalies) == 1 and "RL_calf_joint" in anomalies[0]
