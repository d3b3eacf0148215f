"""A test's own ROS node, which starts the real executables and listens to them."""

import time
from collections import defaultdict
from itertools import count

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import Bool, Float64

from surprise_monitor.nodes.launching.children import Child

NAMESPACES = (f"/robot{number}" for number in count())
HEARD = {
    "surprise": Float64,
    "surprise_score": Float64,
    "alarm": Bool,
    "disturbance": Bool,
    "surprise_status": DiagnosticStatus,
    "/diagnostics": DiagnosticArray,
}


class Probe:
    def __init__(self, folder):
        self.folder, self.children, self.heard = folder, [], defaultdict(list)
        self.node = rclpy.create_node("probe", namespace=next(NAMESPACES))
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        for topic, message in HEARD.items():
            self.listen(topic, message)

    def listen(self, topic, message):
        def keep(received):
            self.heard[topic].append(received)

        self.node.create_subscription(message, topic, keep, 2000)

    def start(self, executable, **parameters):
        log = self.folder / f"{executable}{len(self.children)}.log"
        self.children.append(Child(executable, parameters, log, self.node.get_namespace()))
        return self.children[-1]

    def until(self, condition, seconds=20):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, (
                self.status,
                [c.log.read_text() for c in self.children],
            )
            self.executor.spin_once(0.02)

    def wait(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.executor.spin_once(left)

    @property
    def status(self):
        return self.heard["surprise_status"][-1].message if self.heard["surprise_status"] else ""

    def reaches(self, status):
        self.until(lambda: self.status.startswith(status))

    def values(self, topic):
        return [message.data for message in self.heard[topic]]

    def call(self, service, kind, **fields):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()

    def publishers(self, message, qos=1000):
        pair = [
            self.node.create_publisher(message, topic, qos) for topic in ("observation", "action")
        ]
        self.until(lambda: all(p.get_subscription_count() for p in pair) and self.status)
        self.wait(3.2)  # DDS repeats a lost discovery message after 3 s
        return pair
