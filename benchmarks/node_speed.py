"""Time the monitor node beside an echo node and a plain torch node, and watch what it uses."""

import argparse
import subprocess
import sys
import tempfile
import time
from array import array
from pathlib import Path

import numpy as np
import psutil
import rclpy
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64

from surprise_monitor.nodes.launching.children import Child, stay_local
from surprise_monitor.nodes.shared.shell import LISTEN

DT = 0.02


def run_peer(kind, namespace):
    """Subscribe to both topics, and answer each observation with one number."""
    rclpy.init()
    node = rclpy.create_node(kind, namespace=namespace or kind)
    out, last = node.create_publisher(Float64, "surprise", 100), {}
    if kind == "torch":
        from peers import TorchSurprise

        network = TorchSurprise(48, 12)

    def on_observation(message):
        value = message.position[0]
        if kind == "torch":
            obs = np.array(message.position[:48], np.float32)[None]
            if "action" in last:
                action = np.array(last["action"].position, np.float32)[None]
                value = network.surprise(last["obs"], action, obs).item()
            last["obs"] = obs
        out.publish(Float64(data=value))

    node.create_subscription(JointState, "observation", on_observation, LISTEN)
    node.create_subscription(JointState, "action", lambda m: last.update(action=m), LISTEN)
    rclpy.spin(node)


class Player:
    """Plays a simulated Go2 into one namespace, and notes when each answer comes."""

    def __init__(self, namespace, arrays):
        self.arrays, self.step, self.answers, self.answered_at = arrays, 0, 0, 0.0
        node = rclpy.create_node("player", namespace=namespace)
        self.topics = [
            node.create_publisher(JointState, t, 1000) for t in ("observation", "action")
        ]
        names = [*arrays["obs_names"], "episode"], list(arrays["action_names"])
        self.messages = [JointState(name=name) for name in names]
        node.create_subscription(Float64, "surprise", self.on_answer, 1000)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(node)

    def on_answer(self, _):
        self.answered_at = time.perf_counter()
        self.answers += 1

    def publish(self):
        """Return when the observation was published."""
        episode, row = divmod(self.step, len(self.arrays["obs"]))
        values = (
            [*self.arrays["obs"][row, 0].tolist(), episode],
            self.arrays["actions"][row, 0].tolist(),
        )
        self.step += 1
        for message, position in zip(self.messages, values, strict=True):
            stamp = message.header.stamp
            stamp.sec, stamp.nanosec = divmod(self.step * round(DT * 1e9), 10**9)
            message.position = array("d", position)
        sent = time.perf_counter()
        for topic, message in zip(self.topics, self.messages, strict=True):
            topic.publish(message)
        return sent

    def listen_until(self, deadline, answers=np.inf):
        while self.answers < answers and (left := deadline - time.perf_counter()) > 0:
            self.executor.spin_once(left)

    def round_trip(self):
        wanted, sent = self.answers + 1, self.publish()
        self.listen_until(sent + DT / 4, wanted)
        return self.answered_at - sent if self.answers >= wanted else np.nan


def measure(players, processes, seconds):
    # Each node gets 50 Hz, a third of a step apart, so all three meet the same machine.
    trips = {name: [] for name in players}
    start = time.perf_counter()
    used = {name: sum(process.cpu_times()[:2]) for name, process in processes.items()}
    for step in range(round(seconds / DT)):
        for turn, (name, player) in enumerate(players.items()):
            player.listen_until(start + (step + turn / len(players)) * DT)
            trips[name].append(player.round_trip())
    elapsed = time.perf_counter() - start
    # An answer that did not come in time counts as the whole wait.
    figures = {
        n: np.percentile(np.nan_to_num(t, nan=DT / 4), [50, 99]) * 1e6 for n, t in trips.items()
    }
    for name, (median, p99) in figures.items():
        usual, worst = figures[name] / figures["echo"]
        print(f"{name}: median {median:.0f} us ({usual:.2f}x), p99 {p99:.0f} us ({worst:.2f}x)")
        share = (sum(processes[name].cpu_times()[:2]) - used[name]) / elapsed
        print(f"  {share:.1%} of a core, {processes[name].memory_info().rss / 1e6:.0f} MB")


def play_fast(player, steps):
    length, first, before = len(player.arrays["obs"]), player.step, player.answers
    start = time.perf_counter()
    for step in range(steps):
        player.listen_until(start + step * DT / 20)
        player.executor.spin_once(0)
        player.publish()
    speed = steps * DT / (time.perf_counter() - start)
    player.listen_until(time.perf_counter() + 2)
    resets = sum(step % length == 0 for step in range(first, player.step))
    print(f"at {speed:.1f}x: {player.answers - before} of {steps - resets} steps scored")


def soak(player, monitor, steps):
    """Play as fast as the answers come, and watch the memory."""
    for tenth in range(1, 11):
        for _ in range(steps // 1000):
            wanted = player.answers + 99
            for _ in range(100):
                player.publish()
            player.listen_until(time.perf_counter() + 1, wanted)
        print(f"{tenth * steps // 10} steps: {monitor.memory_info().rss / 1e6:.1f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--steps", type=int, default=20_000, help="played at 20x")
    parser.add_argument("--soak", type=int, metavar="STEPS", help="watch memory, not time")
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    parser.add_argument("--namespace", help=argparse.SUPPRESS)
    args = parser.parse_args()
    stay_local()
    if args.peer:
        return run_peer(args.peer, args.namespace)

    from surprise_monitor.experiments.collection import Plan, simulate
    from surprise_monitor.sim.robot import load_robot

    robot = load_robot("go2")
    arrays, _ = simulate(Plan(robot, 1, 5000, seed=78, episode_seconds=np.inf))
    command, quiet = [sys.executable, __file__, "--peer"], subprocess.DEVNULL
    peers = [subprocess.Popen([*command, kind], stderr=quiet) for kind in ("echo", "torch")]
    with tempfile.TemporaryDirectory() as folder:
        settings = {"model": str(robot.monitor), "black_box_dir": folder}
        child = Child("monitor_node", settings, Path(folder) / "log", "/ours")
        try:
            rclpy.init()
            players = {name: Player(name, arrays) for name in ("echo", "ours", "torch")}
            for player in players.values():
                deadline = time.perf_counter() + 30
                while player.answers < 60 and time.perf_counter() < deadline:
                    player.listen_until(player.publish() + DT)
            started = zip(("echo", "torch", "ours"), (*peers, child.process), strict=True)
            processes = {name: psutil.Process(process.pid) for name, process in started}
            if args.soak:
                soak(players["ours"], processes["ours"], args.soak)
            else:
                measure(players, processes, args.seconds)
                play_fast(players["ours"], args.steps)
        finally:
            child.stop()
            for peer in peers:
                peer.terminate()
                peer.wait()
    return None


if __name__ == "__main__":
    main()
