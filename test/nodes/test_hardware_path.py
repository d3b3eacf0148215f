"""The hardware path, against `sim_node` posing as a Unitree robot through the real SDK."""

import importlib.util
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Twist
from messages import column
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger
from unitree_streams import GO2, write_raw_bag
from waiting import PATIENCE

from surprise_monitor.bridges.unitree_dds import UnitreeListener
from surprise_monitor.nodes.shared.fault_messages import to_message
from surprise_monitor.nodes.shared.handshake import listeners
from surprise_monitor.nodes.unitree_bridge import POLL_SECONDS
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.streams.unitree.clock import TICK_SECONDS
from surprise_monitor.streams.unitree.stepper import WINDOW

needs_sdk = pytest.mark.skipif(
    not importlib.util.find_spec("unitree_sdk2py"), reason="Unitree's SDK is not installed"
)
DOMAIN = 10 + os.getpid() % 30
LINK = {"interface": "lo", "domain": DOMAIN}


def diagnostic(probe, part):
    statuses = (s for array in reversed(probe.heard["/diagnostics"]) for s in array.status)
    return next((s.message for s in statuses if s.name.endswith(part)), "")


@needs_sdk
def test_record_train_monitor_fault_and_a_pulled_cable(probe, cli, score, tmp_path, ros_home):
    sim = probe.start("sim_node", unitree=True, domain=DOMAIN, seed=5)
    probe.start("unitree_bridge", **LINK)
    recorder = probe.start("record_node", bag=str(tmp_path / "walk"))
    probe.listen("observation", JointState)
    probe.until(lambda: len(probe.heard["observation"]) > 3300, 5 * PATIENCE)
    probe.until(lambda: diagnostic(probe, "link") == "receiving lowstate and lowcmd")
    assert diagnostic(probe, "motors").endswith("is at 30 C")
    recorder.stop()
    sim.stop()
    probe.until(lambda: not listeners(probe.node, "fault"))
    cli("train", tmp_path / "walk", "--preset", "aggressive", "-o", model := tmp_path / "robot.npz")

    # The same seed walks the same way, so a minute of training is enough to stay quiet.
    probe.start("monitor_node", model=str(model))
    probe.meet("surprise_monitor")
    sim = probe.start("sim_node", unitree=True, domain=DOMAIN, seed=5)
    faults = probe.publisher(DiagnosticArray, "fault", "sim")
    probe.reaches("ok")
    sim.process.send_signal(signal.SIGSTOP)
    probe.reaches("stale: no messages on observation")
    probe.until(lambda: diagnostic(probe, "link").startswith("no lowstate on lo"))
    sim.process.send_signal(signal.SIGCONT)
    probe.reaches("ok")

    listener, events = UnitreeListener(GO2, **LINK), []
    probe.node.create_timer(POLL_SECONDS, lambda: events.extend(listener.poll()))

    def alarms():
        return [s for s in probe.heard["surprise_status"] if s.message.startswith("anomaly")]

    def robot_seconds():
        """Since the listener began, by the robot's own clock, which a busy machine slows."""
        events.extend(listener.poll())
        states = [data for _, topic, data in events if topic == "lowstate"]
        return (GO2.tick(states[-1]) - GO2.tick(states[0])) * TICK_SECONDS

    probe.until(lambda: len(events) > 4000)  # 4 s of lowstate and lowcmd
    assert not alarms()
    sent = robot_seconds()
    faults.publish(to_message(Fault("encoder_offset", 10, "RR_thigh_joint")))
    probe.until(alarms)
    rang = robot_seconds()
    assert "RR_thigh_joint" in alarms()[0].message.split(",")[0]
    probe.hears("surprise_score", 50)
    probe.until(lambda: list(ros_home.rglob("*first-anomaly.npz")))

    # The raw bag began later, so its steps may fall between the live ones.
    rows = score(write_raw_bag(tmp_path / "raw", events), model=model)
    onset = rows[column(rows, "status").index("anomaly")]
    assert "RR_thigh_joint" in onset["channel"]
    assert sent - 0.04 <= float(onset["time"]) - float(rows[0]["time"]) <= rang + 0.04


@needs_sdk
@pytest.mark.parametrize(
    ("timing", "timed_by", "means"),
    [
        ("deploy_real", "tick", True),
        ("unitree_mujoco", "arrival, as tick is empty", False),
        ("unitree_sim_isaaclab", "arrival, as tick counts messages", False),
    ],
)
def test_the_timings_of_unitrees_own_programs_give_upright_steps_of_20_ms(
    probe, timing, timed_by, means
):
    probe.start("unitree_bridge", **LINK)
    probe.start("sim_node", unitree=True, domain=DOMAIN, timing=timing)
    for topic in ("observation", "action"):
        probe.listen(topic, JointState)
    probe.until(lambda: len(probe.heard["action"]) > 100)
    steps = probe.heard["observation"][-80:]
    stamps = [step.header.stamp.sec + 1e-9 * step.header.stamp.nanosec for step in steps]
    assert np.median(np.diff(stamps)) == pytest.approx(0.02, abs=5e-4)
    assert (WINDOW in probe.heard["action"][-1].name) == means
    gravity = np.array([step.position[:3] for step in steps])
    assert gravity[:, 2].max() < -0.9 and gravity[:, :2].std(axis=0).min() > 1e-3
    said = probe.heard["/diagnostics"]
    probe.until(lambda: timed_by in {v.value for a in said for s in a.status for v in s.values})


@needs_sdk
@pytest.mark.parametrize(
    ("robot", "cause"), [("h1", "those of go2"), ("g1_29", "lowstate is unitree_go")]
)
def test_a_wrong_robot_type_ends_the_bridge_with_its_cause(probe, robot, cause):
    probe.start("sim_node", unitree=True, domain=DOMAIN)
    bridge = probe.start("unitree_bridge", robot=robot, **LINK)
    assert bridge.process.wait(PATIENCE) == 2
    assert cause in bridge.log.read_text()


@needs_sdk
def test_the_bridge_has_no_writer_on_the_robots_network(probe):
    from cyclonedds import builtin
    from cyclonedds.domain import DomainParticipant

    listener = UnitreeListener(GO2, "lo", DOMAIN + 100)
    probe.start("unitree_bridge", interface="lo", domain=DOMAIN + 100)
    participant = DomainParticipant(DOMAIN + 100)
    readers, writers = (
        builtin.BuiltinDataReader(participant, topic)
        for topic in (builtin.BuiltinTopicDcpsSubscription, builtin.BuiltinTopicDcpsPublication)
    )
    probe.until(lambda: sum(r.topic_name == "rt/lowcmd" for r in readers.read(99)) == 2)
    probe.until(lambda: diagnostic(probe, "link"))
    assert [writer.topic_name for writer in writers.read(99)] == [*listener.state_types()] == []


def test_by_hand_the_push_node_counts_down_marks_the_window_and_pushes_nothing(probe):
    node = probe.start("push_node", by_hand=True, timing="manual")
    probe.until(lambda: probe.heard["disturbance"])
    asked = time.monotonic()
    assert probe.call("push/now", Trigger).success
    probe.until(lambda: any(probe.values("disturbance")))
    assert time.monotonic() - asked >= 3
    probe.until(lambda: "hands off" in node.log.read_text() and not probe.values("disturbance")[-1])
    assert re.findall("\a(.*)", node.log.read_text()) == ["3", "2", "1", "PUSH NOW", "hands off"]
    assert not probe.node.count_publishers(probe.node.resolve_topic_name("push"))


def test_the_example_controller_slows_on_warn_and_stops_on_silence(probe, root):
    command = [sys.executable, root / "examples" / "slow_down.py", "--ros-args", "-r"]
    example = subprocess.Popen([*command, f"__ns:={probe.node.get_namespace()}"])
    statuses = probe.node.create_publisher(DiagnosticStatus, "surprise_status", 1)
    commands, asked = probe.node.create_publisher(Twist, "cmd_vel_in", 1), Twist()
    probe.listen("cmd_vel", Twist)
    asked.linear.x = 1.0

    def gives(level, message, speed):
        if level:
            statuses.publish(DiagnosticStatus(level=level, message=message))
        commands.publish(asked)
        return [twist.linear.x for twist in probe.heard["cmd_vel"][-1:]] == [speed]

    try:
        for case in (
            (DiagnosticStatus.OK, "ok", 1),
            (DiagnosticStatus.WARN, "anomaly", 0.3),
            (DiagnosticStatus.WARN, "changed: all motors are stronger", 1),
            (None, "", 0),
        ):
            probe.until(lambda case=case: gives(*case))
    finally:
        example.kill()
        example.wait()
