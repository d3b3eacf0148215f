"""One robot's alarm, status and lines in the log."""

from __future__ import annotations

from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import Bool

from surprise_monitor.monitoring.chores import Later
from surprise_monitor.nodes.shared.shell import Shell
from surprise_monitor.nodes.shared.statuses import status_message
from surprise_monitor.streams.live import LEVEL_OK, Report

QUEUE = 100  # messages: two seconds at 50 Hz, for a listener that stalls
_ALARMS = Bool(data=False), Bool(data=True)


class StatusShell:
    """The alarm goes out at once. A status and its line cost more than a step, so they are a chore.

    Attributes:
        message: The last status that was sent.
    """

    def __init__(self, node: Shell, prefix: str, namespace: str, soon: Later) -> None:
        self._node, self._namespace, self._soon = node, namespace, soon
        self._heading = f"{namespace}: " if prefix else ""
        self._alarm = node.create_publisher(Bool, f"{prefix}alarm", QUEUE)
        self._status = node.create_publisher(DiagnosticStatus, f"{prefix}surprise_status", QUEUE)
        self._unsent: list[Report] = []
        self._sent: Report | None = None
        self._logged = "", 0, ""
        self.message = DiagnosticStatus()

    def announce(self, report: Report) -> None:
        self._take(report)
        self._soon(self._send)

    def beat(self, report: Report) -> None:
        self._take(report)
        self._send()

    def warn(self, line: str) -> None:
        self._node.get_logger().warning(self._heading + line)

    def _take(self, report: Report) -> None:
        self._alarm.publish(_ALARMS[bool(report.alarm)])
        if self._unsent and report.completes(self._unsent[-1]):
            self._unsent.pop()
        self._unsent.append(report)

    def _send(self) -> None:
        reports, self._unsent = self._unsent, []
        for report in reports:
            if report != self._sent:
                self._sent, self.message = report, self._message_of(report)
            self._status.publish(self.message)
            self._log(report)

    def _message_of(self, report: Report) -> DiagnosticStatus:
        values = {
            "status": report.status,
            "suspects": ",".join(report.suspects),
            "fault": report.fault,
            "incident": str(report.incident or ""),
        }
        name = self._node.get_name()
        return status_message(self._namespace, name, report.level, report.words, values)

    def _log(self, report: Report) -> None:
        news = report.status, report.incident, report.fault
        if report.status == "skipped" or news == self._logged:
            return
        self._logged = news
        if report.level == LEVEL_OK:
            self._node.get_logger().info(self._heading + report.words)
        else:
            self.warn(report.words)
