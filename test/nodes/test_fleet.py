"""One monitor for many robots, on one machine and across a network."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger
from waiting import PATIENCE

from surprise_monitor.nodes.launching.children import Child
from surprise_monitor.sim.robot import load_robot


def test_each_robot_has_its_own_model_alarm_and_black_box(probe, go2, tmp_path):
    names, home = ["dog", "man", "silent", "garbled", "lost"], probe.node.get_namespace()
    models = [
        go2.monitor,
        load_robot("h1").monitor,
        go2.monitor,
        go2.monitor,
        tmp_path / "absent.npz",
    ]
    probe.start(
        "monitor_node", robots=names, models=list(map(str, models)), black_box_dir=str(tmp_path)
    )
    for name, robot in (("dog", "go2"), ("man", "h1")):
        options = {"robot": robot, "wait_for": [f"{home}/surprise_monitor"]}
        probe.children.append(
            Child("sim_node", options, tmp_path / f"{name}.log", f"{home}/{name}")
        )
    for name in names:
        probe.listen(f"{name}/surprise_status", DiagnosticStatus)
    garbled = probe.node.create_publisher(JointState, "garbled/observation", 100)

    def statuses():
        garbled.publish(JointState(name=["x"], position=[np.nan]))
        return [
            [s.values[0].value for s in probe.heard[f"{n}/surprise_status"][-1:]] for n in names
        ]

    probe.until(lambda: statuses() == [["ok"], ["ok"], ["stale"], ["invalid"], ["invalid"]])
    probe.heard["man/surprise_status"].clear()
    options = {"fault": "dead_motor", "target": "FL_calf_joint", "first": 1.0}
    probe.children.append(Child("push_node", options, tmp_path / "push.log", f"{home}/dog"))
    probe.until(lambda: statuses()[0] == ["anomaly"])
    probe.until(lambda: list(tmp_path.glob("*/dog/2*first-anomaly.npz")))
    assert "anomaly" not in {s.values[0].value for s in probe.heard["man/surprise_status"]}
    assert "/man/" in probe.call("man/surprise_monitor/snapshot", Trigger).message
    assert not list(tmp_path.glob("*/man/*anomaly.npz"))


def test_a_fleet_with_a_repeated_name_is_refused(probe, go2):
    child = probe.start("monitor_node", robots=["a", "a/"], model=str(go2.monitor))
    assert child.process.wait(PATIENCE) == 2 and "different namespaces" in child.log.read_text()


@pytest.mark.skipif(
    os.geteuid() or not shutil.which("ip"), reason="it makes network namespaces, as root"
)
def test_loss_and_a_partition_on_one_robots_link_touch_no_other(root, tmp_path):
    command = ["unshare", "-n", sys.executable, root / "test/support/two_links.py", tmp_path]
    if subprocess.run(
        ["unshare", "-n", "ip", "link", "add", "name", "a", "type", "veth"]
    ).returncode:
        pytest.skip("this kernel makes no virtual links")
    done = subprocess.run(command, capture_output=True, text=True, timeout=5 * PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
