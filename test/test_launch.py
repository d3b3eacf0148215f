"""The launch files under the real `ros2 launch`. They need a sourced colcon build."""

import importlib.util
import shutil
import signal
import subprocess
import threading

import pytest

pytestmark = pytest.mark.skipif(
    not (importlib.util.find_spec("launch_ros") and shutil.which("ros2")),
    reason="launch_ros and ros2 are not installed",
)


def launch_until(wanted, file, *arguments):
    command = ["ros2", "launch", "--noninteractive", "surprise_monitor", file, *arguments]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    timeout = threading.Timer(40, process.send_signal, [signal.SIGINT])
    timeout.start()
    seen = any(wanted in line for line in process.stdout)
    timeout.cancel()
    process.send_signal(signal.SIGINT)
    rest = process.communicate(timeout=30)[0]
    assert seen
    assert "Traceback" not in rest and "died" not in rest, rest


def test_sim_launch_rings_and_records_in_a_namespace(cli, tmp_path):
    launch_until("anomaly: ", "sim.launch.py", "namespace:=dog", f"record:={tmp_path / 'bag'}")
    assert "/dog/observation" in cli("inspect", tmp_path / "bag")


def test_monitor_launch_takes_a_parameter_file_and_names_quiet_topics(go2, tmp_path):
    (tmp_path / "mine.yaml").write_text("/**:\n  ros__parameters:\n    stale_seconds: 1.0\n")
    arguments = f"model:={go2.monitor}", f"params:={tmp_path / 'mine.yaml'}"
    launch_until("stale: no messages on observation", "monitor.launch.py", *arguments)
