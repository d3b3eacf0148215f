import csv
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
from rosbags.highlevel import AnyReader
from std_msgs.msg import Float64

from surprise_monitor.nodes.launching.children import stay_local
from surprise_monitor.nodes.launching.console import Console
from surprise_monitor.nodes.launching.graph import processes
from surprise_monitor.nodes.main import run_node
from surprise_monitor.nodes.shared import distros
from surprise_monitor.nodes.shared.statuses import status_message


def start_demo(folder, seconds, *options):
    command = [sys.executable, "-m", "surprise_monitor.cli.main", "demo", "-o", folder]
    return subprocess.Popen(
        [*command, "--seconds", str(seconds), *options], stdout=subprocess.PIPE, text=True
    )


def test_the_alarm_rings_at_the_push_and_the_bag_scores_as_it_did_live(cli, go2, tmp_path):
    demo = start_demo(tmp_path, 9)
    printed = demo.communicate(timeout=90)[0]
    assert demo.returncode == 0
    push = float(re.search(r"([\d.]+) s  PUSH", printed)[1])
    alarms = re.findall(r"([\d.]+) s  ALARM  anomaly: ", printed)
    assert len(alarms) == 1 and push <= float(alarms[0]) < push + 0.5
    assert (tmp_path / "surprise.png").read_bytes().startswith(b"\x89PNG")

    cli("score", go2.monitor, tmp_path / "bag", "-o", tmp_path / "scores.csv")
    with (tmp_path / "scores.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["surprise"]]
    with AnyReader([tmp_path / "bag"]) as bag:
        found = bag.messages(bag.topics["/surprise"].connections)
        live = np.array([bag.deserialize(data, c.msgtype).data for c, _, data in found])
    offline = np.array([float(row["surprise"]) for row in rows])
    assert any(row["status"] == "anomaly" for row in rows)
    around_the_push = (series[series.argmax() - 20 :][:100] for series in (live, offline))
    # The two began at different steps, so each has its own estimate of the robot's condition.
    assert np.median(np.abs(np.subtract(*around_the_push))) < 0.1 * np.median(np.abs(np.diff(live)))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_demo(cli, tmp_path, stop):
    demo = start_demo(tmp_path, 60)
    assert any("PUSH" in line for line in demo.stdout)
    children = psutil.Process(demo.pid).children(recursive=True)
    assert len(children) == 4
    demo.send_signal(stop)
    demo.communicate(timeout=30)
    _, left = psutil.wait_procs(children, timeout=5)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in left)
    assert "/observation" in cli("inspect", tmp_path / "bag")
    assert (tmp_path / "surprise.png").exists() == (stop == signal.SIGINT)


def test_the_demo_serves_its_robot_on_the_link_that_it_prints(tmp_path):
    with start_demo(tmp_path, 60, "--dashboard", "--port", "0") as demo:
        try:
            link = next(line.split()[1] for line in demo.stdout if line.startswith("dashboard: "))
            states = (
                json.loads(gzip.decompress(request(link, "/state").body)) for _ in demo.stdout
            )
            assert any(robot["state"] == "ok" for state in states for robot in state["robots"])
        finally:
            demo.send_signal(signal.SIGINT)
            demo.communicate(timeout=60)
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
