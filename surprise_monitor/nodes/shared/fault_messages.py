"""Faults as `diagnostic_msgs/DiagnosticArray`: one status per fault, with its fields as values."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from surprise_monitor.errors import InputError
from surprise_monitor.files import check_keys
from surprise_monitor.nodes.shared.statuses import values_of
from surprise_monitor.rollouts.faults import Fault


def to_message(fault: Fault) -> DiagnosticArray:
    texts = {
        key: ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        for key, value in asdict(fault).items()
        if value is not None
    }
    values = [KeyValue(key=key, value=text) for key, text in texts.items()]
    return DiagnosticArray(status=[DiagnosticStatus(name=fault.kind, values=values)])


def from_status(status: DiagnosticStatus) -> Fault:
    """The kind is the value `kind`, or else the status's name."""
    given: dict[str, Any] = {"kind": status.name}
    given |= {key: text for key, text in values_of(status).items() if text}
    check_keys("fault message", given, ("kind",), ("severity", "target", "duration", "direction"))
    try:
        for key in given.keys() & {"severity", "duration"}:
            given[key] = float(given[key])
        if "direction" in given:
            given["direction"] = tuple(map(float, given["direction"].split(",")))
    except ValueError as error:
        raise InputError(f"fault message: {error}") from None
    return Fault(**given)
