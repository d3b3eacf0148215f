"""A test's own ROS node, which starts the real executables and listens to them."""

import threading
import time
from collections import defaultdict
from contextlib import suppress
from itertools import count

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import NodeNameNonExistentError
from std_msgs.msg import Bool, Float64
from waiting import PATIENCE

from surprise_monitor.nodes.launching.children import Child
from surprise_monitor.nodes.shared.handshake import listeners, shake_hands
from surprise_monitor.streams.names import as_prefix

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
        self.threads, self.ended = [], threading.Event()
        self.node = rclpy.create_node("probe", namespace=next(NAMESPACES))
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        for topic, message in HEARD.items():
            self.listen(topic, message)

    def listen(self, topic, message):
        def keep(received):
            self.heard[topic].append(received)

        self.node.create_subscription(message, topic, keep, 2000)

    def start_robot(self, **parameters):
        """Start a simulator whose first step the monitor hears, so that every run is the same."""
        return self.start("sim_node", wait_for=["surprise_monitor"], **parameters)

    def start(self, executable, **parameters):
        log = self.folder / f"{executable}{len(self.children)}.log"
        self.children.append(Child(executable, parameters, log, self.node.get_namespace()))
        return self.children[-1]

    def keep_publishing(self, seconds, publish):
        """Unlike a timer, this goes on while the test waits for a browser."""

        def repeat():
            while not self.ended.wait(seconds):
                publish()

        self.threads.append(threading.Thread(target=repeat))
        self.threads[-1].start()

    def until(self, condition, seconds=PATIENCE):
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

    def hears(self, topic, more):
        """Let time pass in messages, which a slow machine cannot cut short."""
        wanted = len(self.heard[topic]) + more
        self.until(lambda: len(self.heard[topic]) >= wanted)

    def call(self, service, kind, **fields):
        """Call once, and only when the server knows where to reply."""
        client = self.node.create_client(kind, service)
        self.until(lambda: client.service_is_ready() and self._servers(service))
        shake_hands(self.node, self._servers(service), self.until)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def _servers(self, service):
        found, service = [], self.node.resolve_service_name(service)
        for name, namespace in self.node.get_node_names_and_namespaces():
            with suppress(NodeNameNonExistentError):  # it has just ended
                if service in dict(self.node.get_service_names_and_types_by_node(name, namespace)):
                    found.append(as_prefix(namespace) + name)
        return found

    def publisher(self, message, topic, listener, qos=1000):
        """Return a publisher whose very first message reaches the node named `listener`."""
        publisher = self.node.create_publisher(message, topic, qos)
        listener = self.node.resolve_topic_name(listener)
        self.until(
            lambda: publisher.get_subscription_count() and listener in listeners(self.node, topic)
        )
        self.meet(listener)
        return publisher

    def meet(self, name):
        """Wait until a node has started, and has discovered all that the probe has made so far."""
        shake_hands(self.node, [self.node.resolve_topic_name(name)], self.until)

    def publishers(self, message, qos=1000):
        """Return publishers of `observation` and `action`, which the monitor hears."""
        topics = "observation", "action"
        pair = [self.publisher(message, topic, "surprise_monitor", qos) for topic in topics]
        self.until(lambda: self.status)
        return pair
