"""The launch files under the real `ros2 launch`. They need a sourced colcon build."""

import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import threading
import time

import psutil
import pytest
from messages import standard_events, write_bag
from waiting import PATIENCE

pytestmark = pytest.mark.skipif(
    not (importlib.util.find_spec("launch_ros") and shutil.which("ros2")),
    reason="launch_ros and ros2 are not installed",
)


def launch_until(wanted, file, *arguments):
    command = ["ros2", "launch", "--noninteractive", "surprise_monitor", file, *arguments]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    timeout = threading.Timer(PATIENCE, process.send_signal, [signal.SIGINT])
    timeout.start()
    unseen = {wanted} if isinstance(wanted, str) else set(wanted)
    for line in process.stdout:
        if not (unseen := {words for words in unseen if words not in line}):
            break
    timeout.cancel()
    # launch can hang on a Ctrl-C that comes while it prints, so let it get back to its wait.
    launcher = psutil.Process(process.pid)
    while launcher.status() == psutil.STATUS_RUNNING:
        time.sleep(0.01)
    family = [launcher, *launcher.children(recursive=True)]
    process.send_signal(signal.SIGINT)
    try:
        rest = process.communicate(timeout=PATIENCE)[0]
    finally:
        for member in filter(psutil.Process.is_running, family):
            member.kill()
    assert not unseen
    assert "Traceback" not in rest and "died" not in rest, rest


def test_sim_launch_rings_and_records_in_a_namespace(cli, tmp_path):
    launch_until("anomaly: ", "sim.launch.py", "namespace:=dog", f"record:={tmp_path / 'bag'}")
    assert "/dog/observation" in cli("inspect", tmp_path / "bag")


def test_monitor_launch_takes_a_parameter_file_and_names_quiet_topics(go2, tmp_path):
    (tmp_path / "mine.yaml").write_text("/**:\n  ros__parameters:\n    stale_seconds: 1.0\n")
    arguments = f"model:={go2.monitor}", f"params:={tmp_path / 'mine.yaml'}"
    launch_until("stale: no messages on observation", "monitor.launch.py", *arguments)


def test_monitor_launch_serves_a_fleet(go2):
    launch_until("/b: stale", "monitor.launch.py", f"model:={go2.monitor}", "robots:=a,b")


def test_replay_launch_rings_where_the_bag_does(go2, limp, tmp_path):
    bag = write_bag(tmp_path / "bag", standard_events(limp, range(400)))
    launch_until("anomaly: ", "replay.launch.py", f"bag:={bag}", f"model:={go2.monitor}")


def test_gait_launch_runs_a_watched_trial_when_asked(tmp_path):
    launch_until("resting before trial 1", "gait.launch.py", "start:=true", f"output:={tmp_path}")


@pytest.mark.skipif(not importlib.util.find_spec("unitree_sdk2py"), reason="it needs Unitree's SDK")
def test_hardware_launch_records_and_says_that_the_robot_is_silent(tmp_path):
    arguments = "interface:=lo", "domain:=9", "push:=true", f"record:={tmp_path / 'bag'}"
    launch_until("no lowstate on lo", "hardware.launch.py", *arguments)
    assert (tmp_path / "bag" / "metadata.yaml").exists()


@pytest.mark.skipif(not os.getenv("ISAAC_TEST_ARGUMENTS"), reason="ISAAC_TEST_ARGUMENTS is not set")
def test_isaac_launch_hands_over_to_isaac_labs_python():
    """The variable holds python:=, task:=, policy:= and model:=."""
    launch_until(
        "anomaly: ",
        "isaac.launch.py",
        *os.environ["ISAAC_TEST_ARGUMENTS"].split(),
        "push_size:=1.5",
    )


@pytest.mark.parametrize("file", ["sim", "monitor", "hardware", "isaac", "replay", "gait"])
def test_every_launch_file_takes_the_dashboard(file):
    command = ["ros2", "launch", "surprise_monitor", f"{file}.launch.py", "--show-args"]
    assert "'dashboard':" in subprocess.check_output(command, text=True)


def test_the_dashboard_prints_its_link(go2):
    arguments = f"model:={go2.monitor}", "robots:=a,b", "dashboard:=true", "dashboard_port:=0"
    launch_until(["dashboard: http://127.0.0.1:", "/b: stale"], "monitor.launch.py", *arguments)


def test_the_monitor_goes_on_when_the_dashboards_port_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments = "dashboard:=true", f"dashboard_port:={taken.getsockname()[1]}"
        launch_until(["in use", "process has died", "anomaly: "], "sim.launch.py", *arguments)
