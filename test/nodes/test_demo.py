import gzip
import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
from dashboards import request
from messages import column
from rosbags.highlevel import AnyReader
from std_msgs.msg import Float64
from waiting import PATIENCE, wait_until

from surprise_monitor.nodes.launching.children import stay_local
from surprise_monitor.nodes.launching.console import Console
from surprise_monitor.nodes.launching.graph import processes
from surprise_monitor.nodes.main import run_node
from surprise_monitor.nodes.shared import distros
from surprise_monitor.nodes.shared.statuses import status_message, values_of


def start_demo(folder, seconds, *options):
    command = [sys.executable, "-m", "surprise_monitor.cli.main", "demo", "-o", folder]
    return subprocess.Popen(
        [*command, "--seconds", str(seconds), *options], stdout=subprocess.PIPE, text=True
    )


def recorded(bag, topic):
    with AnyReader([bag]) as reader:
        found = reader.messages(reader.topics[topic].connections)
        return [reader.deserialize(data, kind.msgtype) for kind, _, data in found]


def test_the_alarm_rings_at_the_push_and_the_bag_scores_as_it_did_live(score, tmp_path):
    with start_demo(tmp_path, PATIENCE) as demo:
        try:
            printed = ""
            while not ("PUSH" in printed and re.search("(?s)ALARM  anomaly: .* s  ok", printed)):
                printed += next(demo.stdout)
        finally:
            demo.send_signal(signal.SIGINT)
            demo.communicate(timeout=PATIENCE)
    assert demo.returncode == 0
    bag = tmp_path / "bag"
    assert {values_of(one)["incident"] for one in recorded(bag, "/surprise_status")} == {"", "1"}
    assert (tmp_path / "surprise.png").read_bytes().startswith(b"\x89PNG")

    rows = score(bag)
    push = [message.data for message in recorded(bag, "/disturbance")].index(True)
    assert push >= 250  # 5 s by the robot's clock
    assert push <= column(rows, "status").index("anomaly") < push + 25  # half a second
    for topic, name in (("/surprise", "surprise"), ("/surprise_score", "score")):
        live = [message.data for message in recorded(bag, topic)]
        offline = [float(value) for value in column(rows, name) if value]
        # The recorder may find the monitor's topics late, and ends with some messages under way.
        offline = offline[np.argmax(offline) - np.argmax(live) :]
        both = min(len(live), len(offline))
        assert both > 25
        np.testing.assert_allclose(live[:both], offline[:both], rtol=1e-4, atol=1e-3)


def is_alive(process):
    """An orphan stays a zombie in a container whose first process reaps none."""
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("stop", [None, signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_demo(cli, tmp_path, stop):
    demo = start_demo(tmp_path, PATIENCE if stop else 2)
    wait_until(lambda: len(psutil.Process(demo.pid).children()) == 4)
    children = psutil.Process(demo.pid).children(recursive=True)
    if stop:
        assert any(" s  surprise " in line for line in demo.stdout)
        demo.send_signal(stop)
    demo.communicate(timeout=PATIENCE)
    assert demo.returncode == (-stop if stop == signal.SIGKILL else 0)
    wait_until(lambda: not any(map(is_alive, children)))
    assert "/observation" in cli("inspect", tmp_path / "bag")
    assert (tmp_path / "surprise.png").exists() == (stop != signal.SIGKILL)


def test_the_demo_serves_its_robot_on_the_link_that_it_prints(tmp_path):
    with start_demo(tmp_path, PATIENCE, "--dashboard", "--port", "0") as demo:
        try:
            link = next(line.split()[1] for line in demo.stdout if line.startswith("dashboard: "))
            states = (
                json.loads(gzip.decompress(request(link, "/state").body)) for _ in demo.stdout
            )
            assert any(robot["state"] == "ok" for state in states for robot in state["robots"])
        finally:
            demo.send_signal(signal.SIGINT)
            demo.communicate(timeout=PATIENCE)
    assert demo.returncode == 0


@pytest.mark.parametrize("graph", ["sim", "monitor", "hardware", "isaac", "replay", "gait"])
def test_every_graph_starts_the_dashboard_only_when_asked(graph):
    arguments = {"robot": "go2", "model": "robot.npz", "sim": False, "monitor": True}
    assert "dashboard_node" not in processes(graph, arguments | {"dashboard": False})
    started = processes(graph, arguments | {"dashboard": True, "dashboard_port": 0})
    assert started["dashboard_node"].parameters == {"port": 0}


@pytest.mark.skipif(not distros.runs_on_wheels(), reason="rclpy is not from the wheels")
def test_beside_humble_a_node_is_refused_and_the_demo_takes_a_domain_of_its_own(
    monkeypatch, capsys
):
    monkeypatch.setattr(os, "environ", {**os.environ, "ROS_DISTRO": "humble", "ROS_DOMAIN_ID": "0"})
    assert run_node("monitor_node") == 2 and "Humble" in capsys.readouterr().err
    stay_local()
    assert os.environ["ROS_DOMAIN_ID"] != "0" and not distros.endangered_distro()


def test_a_cause_that_comes_after_its_alarm_is_told_once_and_is_no_new_alarm(ros, capsys):
    console = Console()
    console._on_value("surprise", Float64())
    for fault in ("unknown", "unknown", "push", "push"):
        values = {"status": "anomaly", "suspects": "knee", "fault": fault, "incident": "1"}
        console._on_status(status_message("/", "monitor", 1, f"anomaly: {fault}", values))
    console.destroy_node()
    assert re.findall(r" s  (.*)", capsys.readouterr().out) == [
        "ALARM  anomaly: unknown",
        "CAUSE  push",
    ]
    assert len(console.anomalies) == 1
