"""Play a recording to robots' topics in real time, and judge a node's answers.

An answer's time is the stamp that DDS gave it as the node sent it, so it does not depend on when
the player reads it. The node runs on one core, and the player on another.
"""

import os
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.qos import QoSProfile
from std_msgs.msg import Bool, Float64

from surprise_monitor.nodes.launching.children import Child
from surprise_monitor.nodes.shared.statuses import values_of
from surprise_monitor.nodes.shared.step_topics import StepPublisher

PLAYER_CORE, NODE_CORE = sorted(os.sched_getaffinity(0))[:2]
OUTPUTS = {"surprise": Float64, "alarm": Bool, "surprise_status": DiagnosticStatus}
KEPT = QoSProfile(depth=4000)  # DDS keeps no more than 5,000 by default
LAST_ANSWER_SECONDS, MEETING_SECONDS = 0.3, 120


class Answer(NamedTuple):
    time: float
    message: object


@contextmanager
def on_core(core):
    os.sched_setaffinity(0, {core})
    yield
    os.sched_setaffinity(0, {PLAYER_CORE})


@contextmanager
def monitor_node(model, namespaces, core=NODE_CORE, **settings):
    """Yield the process of a node with its black box, and the folder of that."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        settings |= {"model": str(model), "robots": namespaces, "black_box_dir": folder}
        with on_core(core):
            child = Child("monitor_node", settings, Path(folder, "log"))
        stack.callback(child.stop)
        yield child.process, Path(folder)


class Robots:
    """All send the same step in one burst, which is the hardest case for a node.

    Attributes:
        sent: When each observation was published, as [steps, robots].
        heard: For each of the `OUTPUTS`, each robot's answers.
    """

    def __init__(self, namespaces, arrays):
        self.node, self._arrays = rclpy.create_node("robots"), arrays
        self._namespaces, names = namespaces, (arrays["obs_names"], arrays["action_names"])
        self._publishers = [StepPublisher(self.node, *names, f"{name}/") for name in namespaces]
        self.sent = np.zeros((len(arrays["obs"]), len(namespaces)))
        self.heard = {topic: [[] for _ in namespaces] for topic in OUTPUTS}
        self._inboxes = [
            (self.node.create_subscription(kind, f"{name}/{topic}", print, KEPT), answers)
            for topic, kind in OUTPUTS.items()
            for name, answers in zip(namespaces, self.heard[topic], strict=True)
        ]
        self.node.create_subscription(DiagnosticArray, "/diagnostics", print, 1)

    def meet(self):
        deadline = time.monotonic() + MEETING_SECONDS
        for name in self._namespaces:
            while not self.node.count_subscribers(f"{name}/action"):
                if time.monotonic() > deadline:
                    raise SystemExit(f"no node listens to {name}")
                time.sleep(0.1)
        time.sleep(3)  # matching is done by each side apart

    def play(self):
        """Return the steps a second that were reached."""
        arrays, dt, start = self._arrays, float(self._arrays["dt"]), time.monotonic()
        for step, values in enumerate(
            zip(arrays["obs"][:, 0], arrays["actions"][:, 0], strict=True)
        ):
            time.sleep(max(start + step * dt - time.monotonic(), 0))
            for robot, publisher in enumerate(self._publishers):
                self.sent[step, robot] = time.time()
                publisher.publish(round((step + 1) * dt * 1e9), *values)
            if len(self._publishers) == 1:  # a fast robot would overflow its inbox
                self._read()
        return len(self.sent) / (time.monotonic() - start + dt)

    def collect(self):
        time.sleep(LAST_ANSWER_SECONDS)
        self._read()

    def _read(self):
        for inbox, answers in self._inboxes:
            while taken := inbox.handle.take_message(inbox.msg_type, False):
                answers.append(Answer(taken[1]["source_timestamp"] * 1e-9, taken[0]))

    def waits(self, steps):
        """Return the seconds until each of these steps' surprise, and the number never answered.

        Answers are matched in order, so after a lost step the waits read too long.
        """
        waits, lost = [], 0
        for sent, answers in zip(self.sent[steps].T, self.heard["surprise"], strict=True):
            waits += [answer.time - at for at, answer in zip(sent, answers, strict=False)]
            lost += max(len(sent) - len(answers), 0)
        return np.array(waits), lost

    def alarm_waits(self, step):
        """Return the seconds from a step to each robot's alarm."""
        return self._until("alarm", step, lambda message: message.data)

    def finding_waits(self, step, finding):
        """Return the seconds from a step until each robot's status gives this finding."""
        wanted = f"anomaly: {finding.words}", finding.fault, ",".join(finding.channels)

        def gives_it(status):
            values = values_of(status)
            return (status.message, values["fault"], values["suspects"]) == wanted

        return self._until("surprise_status", step, gives_it)

    def longest_silence(self):
        """Return the longest time between two of a robot's `alarm` messages."""
        times = ([answer.time for answer in answers] for answers in self.heard["alarm"])
        return max(np.diff(np.clip(one, self.sent[0, 0], None)).max(initial=0) for one in times)

    def _until(self, topic, step, is_wanted):
        return [
            next((a.time - at for a in answers if a.time >= at and is_wanted(a.message)), np.inf)
            for at, answers in zip(self.sent[step], self.heard[topic], strict=True)
        ]


def milliseconds(seconds):
    """The median, the 99th percentile and the largest."""
    if not len(seconds):
        return "never"
    figures = np.percentile(seconds, [50, 99, 100], method="higher") * 1000
    return ", ".join(f"{figure:.1f}" for figure in figures) + " ms"


def report_on_ringing(robots, scores, steps):
    """Hold the node's alarms and findings against `score`'s, whose rows are of these steps."""
    findings, first = scores.finding[:, 0], scores.begins[:, 0].argmax()
    news = [n for n in range(first, len(steps)) if findings[n] and findings[n] != findings[n - 1]]
    assert news, "the fault did not ring"
    waits = np.array([robots.finding_waits(steps[n], findings[n]) for n in news])
    told = np.isfinite(waits)
    print(f"  alarm after: {milliseconds(robots.alarm_waits(steps[first]))}")
    print(f"  findings as `score` gives them: {told.sum()} of {told.size}")
    print(f"  finding after: {milliseconds(waits[told])}")
    print(f"  longest time between heartbeats: {1000 * robots.longest_silence():.0f} ms")
