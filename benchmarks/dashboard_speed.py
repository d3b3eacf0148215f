"""Time the dashboard in Chromium against real nodes, and watch what its node uses.

By default: alarm to screen, CPU with three viewers, and silence to "Not monitoring".
With --fleet: its CPU for that many robots.
With --memory: that many hours of one robot's messages and three viewers' requests, at --speed.
"""

import argparse
import gzip
import itertools
import json
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from std_msgs.msg import Bool, Float64
from std_srvs.srv import Trigger

from surprise_monitor.nodes.launching.children import stay_local
from surprise_monitor.nodes.shared.statuses import status_message
from surprise_monitor.sim.robot import load_robot

sys.path.insert(0, str(Path(__file__).parent.parent / "test" / "support"))
from browser import chromium
from dashboards import links_of, request, values
from probe import Probe

VIEWERS, RATE = 3, 50
# Notes each new headline once the frame that holds it has been drawn.
WATCH = """
window.seen = [];
new MutationObserver(() => {
  const headline = byId("headline").textContent;
  requestAnimationFrame(() => setTimeout(() => seen.push([headline, Date.now() / 1000])));
}).observe(byId("headline"), { childList: true });
"""


def start_dashboard(probe):
    dashboard = probe.start("dashboard_node", port=0)
    probe.until(lambda: links_of(dashboard), 60)
    return dashboard, links_of(dashboard)[0]


def headline(browser):
    return browser.execute_script("return byId('headline').textContent")


def wait_for(probe, browsers, wanted):
    """Asks seldom, so that asking does not hold up the pages."""

    def all_show_it():
        probe.wait(0.5)
        return all(headline(browser) == wanted for browser in browsers)

    probe.until(all_show_it, 60)


def shown_after(browser, wanted, moment):
    seen = browser.execute_script("return seen")
    return min(
        (at - moment for words, at in seen if words == wanted and at > moment), default=np.inf
    )


def time_alarms(probe, browsers, dashboard, pushes):
    rang, alarm = [], [True]

    def note_alarm(message, info):
        if message.data and not alarm[0] and probe.status.startswith(("ok", "changed", "anomaly")):
            rang.append(info["source_timestamp"] * 1e-9)  # when the monitor published it
        alarm[0] = message.data

    wait_for(probe, browsers, "OK")
    probe.node.create_subscription(Bool, "alarm", note_alarm, 100)
    process, start = psutil.Process(dashboard.process.pid), time.monotonic()
    used, rng = sum(process.cpu_times()[:2]), np.random.default_rng(0)
    for _ in range(pushes):
        probe.wait(rng.uniform(0.2, 0.7))  # so that pushes meet the page's redraws at random
        probe.call("push/now", Trigger)
        probe.wait(1)
        probe.until(lambda: not alarm[0], 60)
    seconds = time.monotonic() - start
    share = (sum(process.cpu_times()[:2]) - used) / seconds
    delays = 1000 * np.array([shown_after(b, "Alarm", moment) for b in browsers for moment in rang])
    print(
        f"alarm to screen, {len(rang)} alarms in {len(browsers)} browsers: median "
        f"{np.median(delays):.0f} ms, 95% {np.percentile(delays, 95):.0f}, most {delays.max():.0f}"
    )
    print(f"node: {share:.1%} of a core over {seconds:.0f} s, {process.memory_info().rss >> 20} MB")


def time_silence(probe, browsers, children, repeats):
    for name, child in children.items():
        delays = []
        for _ in range(repeats):
            wait_for(probe, browsers, "OK")
            child.process.send_signal(signal.SIGSTOP)
            stopped = time.time()
            try:
                probe.wait(2)
                wait_for(probe, browsers, "Not monitoring")
            finally:
                child.process.send_signal(signal.SIGCONT)
            delays += [shown_after(browser, "Not monitoring", stopped) for browser in browsers]
        print(f"{name} frozen to 'Not monitoring': at most {max(delays):.2f} s in {len(delays)}")


def measure_time(probe, pushes, repeats):
    robot = load_robot("go2")
    dashboard, link = start_dashboard(probe)
    with ExitStack() as stack:
        browsers = [stack.enter_context(chromium()) for _ in range(VIEWERS)]
        for browser in browsers:
            browser.get(link)
            browser.execute_script(WATCH)
        folder = str(probe.folder)
        monitor = probe.start("monitor_node", model=str(robot.monitor), black_box_dir=folder)
        probe.start("sim_node", robot="go2")
        probe.start("push_node", timing="manual", size=robot.push)
        time_alarms(probe, browsers, dashboard, pushes)
        time_silence(probe, browsers, {"monitor": monitor, "dashboard node": dashboard}, repeats)


class Imitator:
    """Publishes what a 50 Hz monitor of 12 joints does, with an incident every five seconds."""

    def __init__(self, node, name=""):
        self.robot, self.rng = (
            f"{node.get_namespace()}/{name}".rstrip("/"),
            np.random.default_rng(0),
        )
        topics = {"surprise_score": Float64, "alarm": Bool, "surprise_status": DiagnosticStatus}
        topics = {f"{self.robot}/{topic}": kind for topic, kind in topics.items()}
        topics["/diagnostics"] = DiagnosticArray
        self.publishers = [node.create_publisher(kind, name, 1000) for name, kind in topics.items()]

    def play(self, second):
        """Yield after each step."""
        score, alarm, status, diagnostics = self.publishers
        ringing = second % 5 == 0
        said = values("anomaly", second // 5 + 1) if ringing else values("ok")
        message = f"anomaly: joint {second} is weak" if ringing else "ok"
        monitor = status_message(self.robot, "monitor", int(ringing), message, said)
        for step in range(RATE):
            score.publish(Float64(data=self.rng.random() + ringing))
            if step % 5 == 0:
                alarm.publish(Bool(data=ringing))
                status.publish(monitor)
            yield
        readings = {
            f"joint{joint} {quantity}": f"{self.rng.random():.3f} % (0 to 1)"
            for joint in range(12)
            for quantity in ("strength", "friction", "offset")
        }
        health = status_message(self.robot, "monitor: health", 0, "", readings)
        diagnostics.publish(DiagnosticArray(status=[monitor, health]))


def imitated(probe, names):
    """Start a dashboard, and wait until it hears a robot of each name."""
    dashboard, link = start_dashboard(probe)
    imitators = [Imitator(probe.node, name) for name in names]
    for subscription in list(probe.node.subscriptions):
        probe.node.destroy_subscription(subscription)
    probe.until(
        lambda: all(p.get_subscription_count() for one in imitators for p in one.publishers)
    )
    probe.wait(1)
    paths = VIEWERS * (5 * ["/state"] + 2 * [f"/details?robot={imitators[0].robot}"])
    return imitators, psutil.Process(dashboard.process.pid), link, paths


def measure_fleet(probe, robots, seconds=10):
    """The robots' steps are spread evenly in time, so that each wakes the node."""
    imitators, process, link, paths = imitated(probe, [f"r{n}" for n in range(robots)])
    start, used, sent = time.monotonic(), sum(process.cpu_times()[:2]), itertools.count(1)
    with ThreadPoolExecutor(1) as viewers:
        for second in range(seconds):
            viewers.map(lambda path: request(link, path), paths)
            plays = [imitator.play(second) for imitator in imitators]
            for play in plays * RATE:
                next(play)
                time.sleep(max(start + next(sent) / (robots * RATE) - time.monotonic(), 0))
            list(itertools.chain(*plays))
    share = (sum(process.cpu_times()[:2]) - used) / (time.monotonic() - start)
    shown = json.loads(gzip.decompress(request(link, "/state").body))["robots"]
    print(
        f"{robots} robots: {share:.1%} of a core over {time.monotonic() - start:.1f} s, "
        f"{process.memory_info().rss >> 20} MB, {sum(one['incidents'] for one in shown)} of "
        f"{robots * len(range(0, seconds, 5))} incidents heard"
    )


def measure_memory(probe, hours, speed):
    (imitator,), process, link, paths = imitated(probe, [""])
    seconds, start = round(3600 * hours), time.monotonic()
    with ThreadPoolExecutor(len(paths)) as viewers:
        for second in range(seconds):
            time.sleep(max(start + second / speed - time.monotonic(), 0))
            list(imitator.play(second))
            answers = list(viewers.map(lambda path: request(link, path), paths))
            if (second + 1) % (seconds // 6) == 0:
                heard = json.loads(gzip.decompress(answers[0].body))["robots"][0]["incidents"]
                print(
                    f"{(second + 1) / 60:.0f} min of traffic in {time.monotonic() - start:.0f} s: "
                    f"{process.memory_info().rss / 1e6:.1f} MB, "
                    f"{heard} of {second // 5 + 1} incidents heard",
                    flush=True,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pushes", type=int, default=20)
    parser.add_argument("--silences", type=int, default=3)
    parser.add_argument("--memory", type=float, metavar="HOURS")
    parser.add_argument("--fleet", type=int, metavar="ROBOTS")
    parser.add_argument("--speed", type=float, default=1, help="times real time, at most")
    args = parser.parse_args()
    stay_local()
    rclpy.init()
    with tempfile.TemporaryDirectory() as folder:
        probe = Probe(Path(folder))
        try:
            if args.fleet:
                measure_fleet(probe, args.fleet)
            elif args.memory:
                measure_memory(probe, args.memory, args.speed)
            else:
                measure_time(probe, args.pushes, args.silences)
        finally:
            for child in probe.children:
                child.stop()


if __name__ == "__main__":
    main()
