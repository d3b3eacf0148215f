"""Measure the Unitree bridge's CPU use beside the SDK's own callbacks, on loopback."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import rclpy
from sensor_msgs.msg import JointState

from surprise_monitor.bridges.unitree_dds import message_type
from surprise_monitor.bridges.unitree_pose import TOPICS
from surprise_monitor.nodes.launching.children import Child, stay_local
from surprise_monitor.nodes.shared.shell import LISTEN
from surprise_monitor.streams.unitree.robots import robot_named

DOMAIN = 77


def listen_with_callbacks(robot):
    """As the SDK's examples do: keep the latest message of each topic, and do nothing with it."""
    from unitree_sdk2py.core.channel import ChannelFactoryInitialize, ChannelSubscriber

    ChannelFactoryInitialize(DOMAIN, "lo")
    latest, family = {}, robot_named(robot).family
    subscribers = {t: ChannelSubscriber(f"rt/{t}", message_type(family, t)) for t in TOPICS}
    for topic, subscriber in subscribers.items():
        subscriber.Init(lambda message, topic=topic: latest.update({topic: message}), 10)
    time.sleep(1e6)


def compare(simulated, robot, seconds, folder):
    node, steps = rclpy.create_node("counter"), []
    node.create_subscription(JointState, "action", steps.append, LISTEN, raw=True)
    with ExitStack() as stack:
        sim = Child(
            "sim_node", {"robot": simulated, "unitree": True, "domain": DOMAIN}, folder / "a"
        )
        stack.callback(sim.stop)
        settings = {"robot": robot, "interface": "lo", "domain": DOMAIN}
        bridge = Child("unitree_bridge", settings, folder / "b")
        stack.callback(bridge.stop)
        peer = stack.enter_context(subprocess.Popen([sys.executable, __file__, "--peer", robot]))
        stack.callback(peer.terminate)

        def used_after(wait):
            end = time.monotonic() + wait
            while (left := end - time.monotonic()) > 0:
                rclpy.spin_once(node, timeout_sec=left)
            return [sum(psutil.Process(p.pid).cpu_times()[:2]) for p in (bridge.process, peer)]

        before, first = used_after(6), len(steps)
        ours, theirs = ((b - a) / seconds for a, b in zip(before, used_after(seconds), strict=True))
    node.destroy_node()
    print(
        f"{robot}: the bridge takes {ours:.1%} of a core for {(len(steps) - first) / seconds:.1f} "
        f"steps a second; the SDK's callbacks take {theirs:.1%} ({theirs / ours:.1f}x)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        listen_with_callbacks(args.peer)
    stay_local()
    rclpy.init()
    with tempfile.TemporaryDirectory() as scratch:
        for pair in (("go2", "go2"), ("h1", "h1")):
            compare(*pair, args.seconds, Path(scratch))
