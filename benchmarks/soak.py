"""Run the live graph while nodes are killed, stamps jump and the disk fills. Check every status.

    unshare -nm sh -c 'ip link set lo up && python benchmarks/soak.py --minutes 60'

One monitor serves two robots. /a is the simulator itself. /b is its copy, with stamps that jump.
"""

import argparse
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool

from surprise_monitor.nodes.children import Child, stay_local
from surprise_monitor.nodes.shell import LISTEN
from surprise_monitor.sim.robot import load_robot

ALARM = {"ok": False, "anomaly": True, "warming_up": True, "stale": True, "invalid": True}
BLIND_SECONDS, HANG_SECONDS, RECOVERY_SECONDS = 2.0, 2.0, 35.0


class Soak:
    def __init__(self, folder, disk):
        self.node, self.folder, self.disk = rclpy.create_node("soak"), folder, disk
        self.counts, self.problems, self.offset, self.usage = Counter(), Counter(), 0, []
        self.alarms, self.heard, self.fed, self.was_ok = ({"a": [], "b": []}, {}, 0.0, {})
        self.statuses, self.children, self.started = {"a": [], "b": []}, {}, 0.0
        self.awake, self.last = time.monotonic(), "the start"
        for robot in "ab":
            self.node.create_subscription(
                Bool, f"/{robot}/alarm", partial(self.on_alarm, robot), 1000
            )
            self.node.create_subscription(
                DiagnosticStatus, f"/{robot}/surprise_status", partial(self.on_status, robot), 1000
            )
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self.on_diagnostics, 10)
        for topic in ("observation", "action"):
            copy = self.node.create_publisher(JointState, f"/b/{topic}", 100)
            self.node.create_subscription(
                JointState, f"/a/{topic}", partial(self.relay, copy), LISTEN, raw=True
            )

    def start(self, executable):
        parameters = {"seed": random.randrange(1000)}
        if executable == "monitor_node":
            parameters = {
                "robots": ["/a", "/b"],
                "model": str(load_robot("go2").monitor),
                "black_box_dir": str(self.disk),
            }
            self.heard, self.started = {}, time.monotonic()
        self.children[executable] = Child(
            executable, parameters, self.folder / f"{executable}.log", "/a"
        )

    def relay(self, copy, data):
        self.fed, seconds = time.monotonic(), int.from_bytes(data[4:8], "little") + self.offset
        copy.publish(data[:4] + seconds.to_bytes(4, "little") + data[8:])

    def on_alarm(self, robot, message):
        self.heard[robot] = time.monotonic()
        self.alarms[robot] = [*self.alarms[robot][-2:], message.data]
        # Only /b's input is known exactly: /a's can reach the monitor before it reaches us.
        if robot == "b" and not message.data and time.monotonic() - self.fed > BLIND_SECONDS:
            self.problems[f"no alarm, though there is no input, after {self.last}"] += 1

    def on_status(self, robot, message):
        status = message.values[0].value
        self.counts[status] += 1
        recent = self.statuses[robot] = [*self.statuses[robot][-5:], status]
        self.was_ok[robot] = time.monotonic() if status == "ok" else self.was_ok.get(robot, 0)
        # The two topics race, so they are compared once a status has held for a while.
        if recent == [status] * 6 and status in ALARM and ALARM[status] not in self.alarms[robot]:
            self.problems[f"the alarm does not follow {status}"] += 1

    def on_diagnostics(self, array):
        self.counts["full disk shown"] += any("No space left" in s.message for s in array.status)

    def spin(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            if time.monotonic() - self.awake > 1:
                # This process was itself held up, so it cannot tell what came in time.
                self.counts["the checker stalled"] += 1
                self.fed = time.monotonic()
                self.heard = dict.fromkeys(self.heard, self.fed)
            self.awake = time.monotonic()
            rclpy.spin_once(self.node, timeout_sec=0.1)
            if any(time.monotonic() - heard > HANG_SECONDS for heard in self.heard.values()):
                self.problems["the heartbeat stopped"], self.heard = (
                    self.problems["the heartbeat stopped"] + 1,
                    {},
                )

    def disturb(self, kind):
        if kind.endswith("_node"):
            self.children[kind].process.kill()
            self.children[kind].process.wait()
            self.heard = {} if kind == "monitor_node" else self.heard
            self.spin(random.uniform(0, 4))
            self.start(kind)
        elif kind == "freeze":
            self.children["sim_node"].process.send_signal(signal.SIGSTOP)
            self.spin(random.uniform(0.1, 5))
            self.children["sim_node"].process.send_signal(signal.SIGCONT)
        elif kind == "clock jump":
            self.offset += random.choice([-86400, -100, -1, 1, 100, 86400])
        elif (self.disk / "filler").exists():
            (self.disk / "filler").unlink()
        else:
            subprocess.run(
                ["dd", "if=/dev/zero", f"of={self.disk / 'filler'}", "bs=64k"], capture_output=True
            )

    def run(self, minutes):
        for executable in ("monitor_node", "sim_node", "push_node"):
            self.start(executable)
        start, kinds = (
            time.monotonic(),
            ["sim_node", "push_node", "freeze", "clock jump", "clock jump", "disk"],
        )
        while (elapsed := time.monotonic() - start) < 60 * minutes:
            self.spin(random.uniform(5, 15))
            # The monitor lives through the last three quarters, so that a leak can show.
            kind = random.choice(kinds + ["monitor_node"] * 2 * (elapsed < 15 * minutes))
            self.counts[kind], self.last = self.counts[kind] + 1, kind
            self.disturb(kind)
            self.spin(1)
            disturbed = time.monotonic()
            while min(self.was_ok.get(robot, 0) for robot in "ab") < disturbed:
                self.spin(0.2)
                if time.monotonic() - disturbed > RECOVERY_SECONDS:
                    self.problems[f"not ok again after {kind}"] += 1
                    break
            if any(child.process.poll() is not None for child in self.children.values()):
                self.problems["a node ended by itself"] += 1
                break
            monitor = psutil.Process(self.children["monitor_node"].process.pid)
            if elapsed > 20 * minutes:
                self.usage.append(
                    (monitor.memory_info().rss >> 20, monitor.num_fds(), monitor.num_threads())
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    minutes = parser.parse_args().minutes
    random.seed(0)
    stay_local()
    rclpy.init()
    with tempfile.TemporaryDirectory() as scratch:
        (disk := Path(scratch) / "disk").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disk], check=True)
        soak = Soak(Path(scratch), disk)
        try:
            soak.run(minutes)
        finally:
            codes = [child.stop() for child in soak.children.values()]
            subprocess.run(["umount", disk], check=True)
    print(dict(soak.counts), f"exit codes: {codes}", f"problems: {dict(soak.problems)}", sep="\n")
    print(
        "monitor's MB, files and threads:",
        *soak.usage[:: max(len(soak.usage) // 6, 1)],
        *soak.usage[-1:],
    )
    raise SystemExit(bool(soak.problems) or any(codes))
