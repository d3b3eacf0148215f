"""Two robots, each in a network namespace behind its own link, and one monitor. See test_fleet.py.

It must itself run in a new network namespace, which is the monitor's.
"""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from probe import Probe
from waiting import wait_until

from surprise_monitor.nodes.launching.children import Child
from surprise_monitor.sim.robot import load_robot


def run(command):
    subprocess.run(command.split(), check=True)


def wait_for_carrier(link, inside=""):
    """DDS uses only the interfaces that are running when it starts."""
    show = f"{inside} ip link show {link}".split()
    wait_until(lambda: "state UP" in subprocess.check_output(show, text=True))


def start_robot(stack, name, number):
    host = subprocess.Popen(["unshare", "-n", "sleep", "600"])
    stack.callback(host.kill)
    wait_until(lambda: not Path(f"/proc/{host.pid}/ns/net").samefile("/proc/self/ns/net"))
    inside = f"nsenter -t {host.pid} -n"
    run(f"ip link add name {name} master hub up type veth peer name eth0 netns {host.pid}")
    for step in ("link set lo up", f"address add 10.9.0.{number}/24 dev eth0", "link set eth0 up"):
        run(f"{inside} ip {step}")
    wait_for_carrier("eth0", inside)
    node = f"{inside} {sys.executable} -m surprise_monitor.nodes.main sim_node --ros-args -r"
    stack.callback(subprocess.Popen([*node.split(), f"__ns:=/{name}"]).kill)
    return inside


def main(folder, stack):
    assert not any(s.isup for s in psutil.net_if_stats().values()), "this needs a new namespace"
    os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}
    for step in (
        "link set lo up",
        "link add name hub up type bridge mcast_snooping 0",
        "address add 10.9.0.1/24 dev hub",
    ):
        run(f"ip {step}")
    far, _ = start_robot(stack, "far", 2), start_robot(stack, "near", 3)
    wait_for_carrier("hub")
    parameters = {
        "robots": ["/far", "/near"],
        "model": str(load_robot("go2").monitor),
        "black_box": False,
        "stale_seconds": 3.0,  # a busy machine can hold the near robot up for a moment
    }
    stack.callback(Child("monitor_node", parameters, folder / "monitor.log").stop)
    rclpy.init()
    probe = Probe(folder)
    for name in ("far", "near"):
        probe.listen(f"/{name}/surprise_status", DiagnosticStatus)

    def statuses(name):
        return [status.values[0].value for status in probe.heard[f"/{name}/surprise_status"]]

    def counted(name, key):
        arrays = probe.heard["/diagnostics"]
        status = next(s for s in arrays[-1].status if s.name == f"{name}/surprise_monitor")
        return int(next(pair.value for pair in status.values if pair.key == key))

    probe.until(lambda: statuses("far")[-15:] == statuses("near")[-15:] == ["ok"] * 15)
    probe.hears("/diagnostics", 2)
    probe.heard["/near/surprise_status"].clear()
    gaps = {name: counted(name, "gaps") for name in ("far", "near")}

    run(f"{far} tc qdisc add dev eth0 root tbf rate 850kbit burst 4k limit 4k")  # drops the excess
    probe.until(lambda: counted("far", "gaps") > gaps["far"] + 10)
    run(f"{far} tc qdisc del dev eth0 root")
    probe.until(lambda: statuses("far")[-1] == "ok")

    run("ip link set far down")
    probe.until(lambda: statuses("far")[-20:] == ["stale"] * 20)
    run("ip link set far up")
    probe.until(lambda: statuses("far")[-5:] == ["ok"] * 5)
    assert "anomaly" not in statuses("far")
    assert set(statuses("near")) == {"ok"} and counted("near", "gaps") == gaps["near"]


if __name__ == "__main__":
    with ExitStack() as stack:
        main(Path(sys.argv[1]), stack)
