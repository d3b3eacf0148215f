"""Build diagnostic messages."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from surprise_monitor.diagnosis.health.readings import HealthReading
from surprise_monitor.diagnosis.words import MOST_TOLD
from surprise_monitor.streams.live import LEVEL_OK, LEVEL_STALE, LEVEL_WARN


def status_message(
    namespace: str, name: str, level: int, message: str, values: Mapping[str, str]
) -> DiagnosticStatus:
    return DiagnosticStatus(
        level=bytes([level]),
        name=name,
        message=message,
        hardware_id=namespace,
        values=[KeyValue(key=key, value=value) for key, value in values.items()],
    )


def health_message(
    namespace: str, name: str, readings: Sequence[HealthReading]
) -> DiagnosticStatus:
    told = [one for one in readings if not math.isnan(one.value)]
    worst = sorted((one for one in told if one.stands_out >= 1), key=lambda one: -one.stands_out)
    values = {f"{one.part} {one.quantity}": "unknown" for one in readings}
    for one in told:
        interval = f"({one.low:.4g} to {one.high:.4g})"
        values[f"{one.part} {one.quantity}"] = f"{one.value:.4g} {one.unit} {interval}"
    values["stands_out"] = ",".join(f"{one.part} {one.quantity}" for one in worst)
    if not told:
        return status_message(
            namespace, name, LEVEL_STALE, f"cannot tell: {readings[0].words}", values
        )
    said = "; ".join(one.words for one in worst[:MOST_TOLD]) or "nothing stands out"
    return status_message(namespace, name, LEVEL_WARN if worst else LEVEL_OK, said, values)


def values_of(status: DiagnosticStatus) -> dict[str, str]:
    return {pair.key: pair.value for pair in status.values}


def diagnostics(node: Node, statuses: Sequence[DiagnosticStatus]) -> DiagnosticArray:
    array = DiagnosticArray(status=statuses)
    array.header.stamp = node.get_clock().now().to_msg()
    return array
