"""Run the live graph while nodes are killed, stamps jump and the disk fills. Check every status.

It also checks that a killed recorder loses at most a second, and that the black box holds each
incident's start and each anomaly's end, within its limit. Run it with and without --latch.

    unshare -nm sh -c 'ip link set lo up && python benchmarks/soak.py --minutes 60'

One monitor serves two robots. /a is the simulator itself. /b is its copy, with stamps that jump.
"""

import argparse
import random
import shutil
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
from soak_losses import Coverage, seconds_lost
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from surprise_monitor.nodes.launching.children import Child, stay_local
from surprise_monitor.nodes.shared.fault_messages import to_message
from surprise_monitor.nodes.shared.shell import LISTEN
from surprise_monitor.nodes.shared.statuses import values_of
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.sim.robot import load_robot

ALARM = {"ok": False, "anomaly": True, "warming_up": True, "stale": True, "invalid": True}
BLIND_SECONDS, HANG_SECONDS, RECOVERY_SECONDS = 2.0, 2.0, 35.0
MOST_LOST_SECONDS, MEGABYTES = 1.0, 5.0  # a limit so low that captures soon have to go
FORGETTING_SECONDS = 120.0
LONG_FAULT = Fault("encoder_offset", 2.0, "FL_thigh_joint", 18.0)  # it outlasts a capture


class Soak:
    def __init__(self, folder, disk, latch):
        self.node, self.folder, self.disk = rclpy.create_node("soak"), folder, disk
        self.counts, self.problems, self.offset, self.usage = Counter(), Counter(), 0, []
        self.alarms, self.heard, self.fed, self.was_ok = ({"a": [], "b": []}, {}, 0.0, {})
        self.statuses, self.children, self.started = {"a": [], "b": []}, {}, 0.0
        self.awake, self.last = time.monotonic(), "the start"
        self.latch, self.fed_at, self.losses, self.largest = latch, 0.0, [], 0.0
        self.coverage = {robot: Coverage(disk / robot) for robot in "ab"}
        self.faulted = -FORGETTING_SECONDS
        self.faults = self.node.create_publisher(DiagnosticArray, "/a/fault", 1)
        self.resets = [
            self.node.create_client(Trigger, f"/{robot}/surprise_monitor/reset") for robot in "ab"
        ]
        for robot in "ab":
            self.node.create_subscription(
                Bool, f"/{robot}/alarm", partial(self.on_alarm, robot), 1000
            )
            self.node.create_subscription(
                DiagnosticStatus, f"/{robot}/surprise_status", partial(self.on_status, robot), 1000
            )
        self.node.create_timer(0.5, self.check_captures)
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
                "black_box_megabytes": MEGABYTES,
                "latch": self.latch,
            }
            self.heard, self.started = {}, time.monotonic()
            for coverage in self.coverage.values():
                coverage.restart()
        elif executable == "record_node":
            shutil.rmtree(self.folder / "bag", ignore_errors=True)
            parameters = {"bag": str(self.folder / "bag")}
        self.children[executable] = Child(
            executable, parameters, self.folder / f"{executable}.log", "/a"
        )

    def relay(self, copy, data):
        self.fed, seconds = time.monotonic(), int.from_bytes(data[4:8], "little") + self.offset
        self.fed_at = time.time()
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
        self.coverage[robot].hear(int(values_of(message)["incident"] or 0))
        recent = self.statuses[robot] = [*self.statuses[robot][-5:], status]
        # The robot's condition has followed a long fault, and is slow to forget it.
        settling = status == "changed" and time.monotonic() - self.faulted < FORGETTING_SECONDS
        if status == "ok" or settling:
            self.was_ok[robot] = time.monotonic()
        # The two topics race, so they are compared once a status has held for a while.
        if recent == [status] * 6 and status in ALARM and ALARM[status] not in self.alarms[robot]:
            self.problems[f"the alarm does not follow {status}"] += 1

    def on_diagnostics(self, array):
        self.counts["full disk shown"] += any("No space left" in s.message for s in array.status)
        pid = self.children["monitor_node"].process.pid
        for status in array.status:
            if (run := values_of(status).get("run", "")).endswith(f"-{pid}"):
                self.coverage[status.hardware_id[1:]].run = run

    def check_captures(self):
        for coverage in self.coverage.values():
            self.largest = max(self.largest, coverage.megabytes())
            if (self.disk / "filler").exists():
                coverage.postpone()
            for edge, found in coverage.due():
                self.counts[edge] += 1
                if not found:
                    self.problems[f"no capture of an {edge}, after {self.last}"] += 1

    def kill_recorder(self):
        recorder, heard = self.children["record_node"].process, self.fed_at
        recorder.send_signal(random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGHUP]))
        recorder.wait()
        self.losses.append(seconds_lost(self.folder / "bag", "/a/observation", heard))
        if self.losses[-1] > MOST_LOST_SECONDS:
            self.problems["the recorder lost over a second"] += 1
        self.start("record_node")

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
            # A killed monitor's last messages may still arrive.
            alive = self.children["monitor_node"].process.returncode is None
            if alive and any(time.monotonic() - at > HANG_SECONDS for at in self.heard.values()):
                self.problems[f"the heartbeat stopped, after {self.last}"] += 1
                self.heard = {}

    def disturb(self, kind):
        if kind == "record_node":
            self.kill_recorder()
        elif kind == "long fault":
            self.faults.publish(to_message(LONG_FAULT))
            self.spin(LONG_FAULT.duration)
            self.faulted = time.monotonic()
        elif kind.endswith("_node"):
            for coverage in self.coverage.values() if kind == "monitor_node" else ():
                coverage.restart()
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
        for executable in ("monitor_node", "sim_node", "push_node", "record_node"):
            self.start(executable)
        kinds = ["sim_node", "push_node", "freeze", "clock jump", "clock jump", "disk"]
        kinds += ["disk", "record_node", "record_node", "long fault"]
        start, deck = time.monotonic(), []
        while (elapsed := time.monotonic() - start) < 60 * minutes:
            self.spin(random.uniform(5, 15))
            # The monitor lives through the last three quarters, so that a leak can show.
            early = ["monitor_node"] * 2 * (elapsed < 15 * minutes)
            deck = deck or random.sample(kinds + early, len(kinds + early))
            kind = deck.pop()
            self.counts[kind], self.last = self.counts[kind] + 1, kind
            self.disturb(kind)
            self.spin(1)
            disturbed = time.monotonic()
            while min(self.was_ok.get(robot, 0) for robot in "ab") < disturbed:
                for client in self.resets if self.latch else ():
                    client.call_async(Trigger.Request())
                self.spin(2 if self.latch else 0.2)
                if time.monotonic() - disturbed > RECOVERY_SECONDS:
                    self.problems[f"not ok again after {kind}, but {self.statuses['a'][-1]}"] += 1
                    break
            if any(child.process.poll() is not None for child in self.children.values()):
                self.problems["a node ended by itself"] += 1
                break
            monitor = psutil.Process(self.children["monitor_node"].process.pid)
            if elapsed > 20 * minutes and "monitor_node" not in (kind, *deck):
                self.usage.append(
                    (monitor.memory_info().rss >> 20, monitor.num_fds(), monitor.num_threads())
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--latch", action="store_true", help="and reset it after each event")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    random.seed(args.seed)
    stay_local()
    rclpy.init()
    with tempfile.TemporaryDirectory() as scratch:
        (disk := Path(scratch) / "disk").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disk], check=True)
        soak = Soak(Path(scratch), disk, args.latch)
        try:
            soak.run(args.minutes)
        finally:
            codes = [child.stop() for child in soak.children.values()]
            subprocess.run(["umount", disk], check=True)
    if soak.largest > MEGABYTES:
        soak.problems["the black box outgrew its limit"] += 1
    print(f"the recorder lost at most {max(soak.losses, default=0):.2f} s")
    print(f"the black box took at most {soak.largest:.2f} of {MEGABYTES:g} MB")
    print(dict(soak.counts), f"exit codes: {codes}", f"problems: {dict(soak.problems)}", sep="\n")
    print(
        "monitor's MB, files and threads:",
        *soak.usage[:: max(len(soak.usage) // 6, 1)],
        *soak.usage[-1:],
    )
    raise SystemExit(bool(soak.problems) or any(codes))
