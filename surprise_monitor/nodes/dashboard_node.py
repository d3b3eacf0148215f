"""The live dashboard as a ROS node. Its logic is in `pages.dashboard`."""

from __future__ import annotations

import threading
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from std_msgs.msg import Bool, Float64
from std_srvs.srv import Trigger

from surprise_monitor.errors import InputError
from surprise_monitor.nodes.shared.lean_spin import lean_spin
from surprise_monitor.nodes.shared.shell import LISTEN, Shell, check_namespace
from surprise_monitor.nodes.shared.statuses import values_of
from surprise_monitor.pages.dashboard import access
from surprise_monitor.pages.dashboard.board import MOST_ROBOTS, TICK_SECONDS, Board, Diagnostic
from surprise_monitor.pages.dashboard.server import Server
from surprise_monitor.streams.names import absolute, as_prefix

DISCOVERY_SECONDS = 0.5
ANSWER_SECONDS = 3.0  # a monitor's services answer within 0.1 s
REST_SECONDS = 0.01  # too short to see, and a fleet's messages then come in batches
SERVICES = ("snapshot", "reset")


def _robot_of(topic: str) -> str:
    return topic.rpartition("/")[0] or "/"


class DashboardNode(Shell):
    """It only listens, and at best effort, so no monitor ever waits for it."""

    def __init__(self) -> None:
        super().__init__("dashboard")
        host, port = self.setting("host", access.HOST), self.setting("port", access.PORT)
        names = self.setting("robots", [""])
        prefixes = [as_prefix(check_namespace(name)) for name in names] if any(names) else []
        expected = {_robot_of(self.resolve_topic_name(f"{prefix}alarm")) for prefix in prefixes}
        if len(expected) > MOST_ROBOTS:
            raise InputError(f"robots may name up to {MOST_ROBOTS}, found {len(expected)}")
        listener = access.listen(host, port)
        self._board = Board(expected)
        self._triggers: dict[str, dict[str, Any]] = {}
        for robot in expected:
            self._follow(robot)
        if not expected:
            self.every(DISCOVERY_SECONDS, self._discover)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, LISTEN)
        self.every(TICK_SECONDS, self._board.tick)
        allowed = access.Access(*listener.getsockname()[:2])
        self._server = Server(self._board, self._call, listener, allowed)
        # Not through the logger, which would send the token to /rosout and into bags.
        print("\n".join(f"dashboard: {link}" for link in allowed.links()), flush=True)

    def spin(self) -> None:
        lean_spin(self, rest=REST_SECONDS)

    def close(self) -> None:
        self._server.close()

    def _discover(self) -> None:
        below = f"{absolute(self.get_namespace())}/"
        for topic, types in self.get_topic_names_and_types():
            is_status = types == ["diagnostic_msgs/msg/DiagnosticStatus"]
            if not (is_status and topic.startswith(below) and topic.endswith("/surprise_status")):
                continue
            if (robot := _robot_of(topic)) in self._triggers:
                continue
            if len(self._triggers) < MOST_ROBOTS:
                self._follow(robot)
            else:
                self.get_logger().error(
                    f"over {MOST_ROBOTS} robots: {robot} and any later ones are not shown",
                    once=True,
                )

    def _follow(self, robot: str) -> None:
        board, prefix = self._board, as_prefix(robot)
        heard = (
            (Float64, "surprise_score", lambda score: board.note_score(robot, score.data)),
            (Bool, "alarm", lambda alarm: board.note_alarm(robot, alarm.data)),
            (
                DiagnosticStatus,
                "surprise_status",
                lambda status: board.note_status(robot, status.message, values_of(status)),
            ),
        )
        # Clients first: a monitor that is heard then knows where to reply (see `handshake`).
        self._triggers[robot] = {
            name: self.create_client(Trigger, f"{prefix}surprise_monitor/{name}")
            for name in SERVICES
        }
        for message, topic, callback in heard:
            self.create_subscription(message, prefix + topic, callback, LISTEN)

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        self._board.note_diagnostics(
            Diagnostic(one.hardware_id, one.name, one.level[0], one.message, values_of(one))
            for one in message.status
            if one.hardware_id in self._triggers
        )

    def _call(self, robot: str, service: str) -> str:
        """Called on one of the web server's threads."""
        client = self._triggers[robot][service]
        if not client.service_is_ready():
            raise InputError(f"nothing serves {client.srv_name}")
        answered, future = threading.Event(), client.call_async(Trigger.Request())
        future.add_done_callback(lambda _: answered.set())
        if not answered.wait(ANSWER_SECONDS):
            client.remove_pending_request(future)
            raise InputError(f"no answer in {ANSWER_SECONDS:g} s; it may still take effect")
        if not future.result().success:
            raise InputError(future.result().message)
        return future.result().message
