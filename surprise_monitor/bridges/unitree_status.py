"""What the Unitree bridge tells people about its link and the robot's motors."""

from __future__ import annotations

from typing import NamedTuple

from surprise_monitor.streams.live import ERROR, OK, STALE, WARN
from surprise_monitor.streams.unitree.stepper import Stepper

HOT_CELSIUS = 75


class Status(NamedTuple):
    level: int
    message: str
    values: dict[str, str]


class LinkWatch:
    """Each call covers the time since the last."""

    def __init__(self, stepper: Stepper, interface: str) -> None:
        self._stepper, self._interface, self._counts = stepper, interface, (0, 0, 0)

    def statuses(self, seconds: float) -> dict[str, Status]:
        stepper = self._stepper
        before = self._counts
        self._counts = stepper.states, stepper.commands, stepper.repeated_ticks
        states, commands, repeated = (a - b for a, b in zip(self._counts, before, strict=True))
        rates = {"lowstate_rate": states, "lowcmd_rate": commands}
        values = {name: f"{count / seconds:.0f}" for name, count in rates.items()}
        if not states:
            silent = f"no lowstate on {self._interface}; check the cable and the robot's power"
            return dict.fromkeys(("link", "motors"), Status(STALE, silent, values))
        if repeated == states:
            frozen = Status(STALE, "the robot's tick is frozen", values)
            return dict.fromkeys(("link", "motors"), frozen)
        heard = "lowstate and lowcmd" if commands else "lowstate, but no lowcmd"
        return {"link": Status(OK, f"receiving {heard}", values), "motors": self._motors()}

    def _motors(self) -> Status:
        health = self._stepper.robot.motor_health(self._stepper.last_state)
        values = {f"{joint} temperature": str(heat) for joint, (heat, _) in health.items()}
        flagged = {joint: f"{flags:#x}" for joint, (_, flags) in health.items() if flags}
        values |= {f"{joint} error flags": flags for joint, flags in flagged.items()}
        hottest = max(health, key=lambda joint: health[joint][0])
        if flagged:
            return Status(ERROR, f"error flags on {', '.join(flagged)}", values)
        heat = health[hottest][0]
        return Status(WARN if heat >= HOT_CELSIUS else OK, f"{hottest} is at {heat} C", values)
