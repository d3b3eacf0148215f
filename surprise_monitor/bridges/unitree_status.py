"""What the Unitree bridge tells people about its link and the robot's motors."""

from __future__ import annotations

from typing import NamedTuple

from surprise_monitor.streams.live import LEVEL_ERROR, LEVEL_OK, LEVEL_STALE, LEVEL_WARN
from surprise_monitor.streams.unitree.clock import COUNT, EMPTY
from surprise_monitor.streams.unitree.stepper import LONGEST_PERIOD, Stepper

HOT_CELSIUS = 75
SIMULATORS_DOMAIN = 1
_TIMED_BY = {EMPTY: "arrival, as tick is empty", COUNT: "arrival, as tick counts messages"}


class Status(NamedTuple):
    level: int
    message: str
    values: dict[str, str]


class LinkWatch:
    """Each call covers the time since the last."""

    def __init__(self, stepper: Stepper, interface: str, domain: int) -> None:
        self._stepper, self._counts = stepper, (0, 0, 0, 0)
        self._silent = (
            f"no lowstate on {interface} in domain {domain}; check the cable and the robot's power"
        )
        if domain != SIMULATORS_DOMAIN:
            self._silent += f". Unitree's simulators use domain {SIMULATORS_DOMAIN}"

    def statuses(self, seconds: float) -> dict[str, Status]:
        stepper, before = self._stepper, self._counts
        self._counts = stepper.states, stepper.commands, stepper.repeated_ticks, stepper.steps
        states, commands, repeated, steps = (
            now - then for now, then in zip(self._counts, before, strict=True)
        )
        rates = {"lowstate_rate": states, "lowcmd_rate": commands}
        values = {name: f"{count / seconds:.0f}" for name, count in rates.items()}
        if not states or repeated == states:
            cause = "the robot's tick is frozen" if states else self._silent
            return dict.fromkeys(("link", "motors"), Status(LEVEL_STALE, cause, values))
        values["timed_by"] = _TIMED_BY.get(stepper.clock.kind, "tick")
        values["steps"] = {None: "undecided", False: "instants", True: "means"}[stepper.means]
        if stepper.loop.period:
            values["policy_rate"] = f"{1 / stepper.loop.period:.1f}"
        return {"link": Status(*self._link(commands, steps), values), "motors": self._motors()}

    def _link(self, commands: int, steps: int) -> tuple[int, str]:
        stepper, period = self._stepper, self._stepper.loop.period
        if not steps:
            return LEVEL_WARN, "lowstate gives no steps: it is too sparse, or its tick jumps"
        if period and stepper.wrong_rate:
            found = f"the policy runs at {1 / period:.0f} Hz, not {1 / stepper.dt:.4g} Hz"
            if stepper.dt < period < LONGEST_PERIOD * stepper.dt:
                return (
                    LEVEL_ERROR,
                    f"{found} as it did at first or in training; record and train again",
                )
            return LEVEL_ERROR, f"{found}; record and train with that `rate`"
        return LEVEL_OK, f"receiving lowstate{' and' if commands else ', but no'} lowcmd"

    def _motors(self) -> Status:
        health = self._stepper.robot.motor_health(self._stepper.last_state)
        values = {f"{joint} temperature": str(heat) for joint, (heat, _) in health.items()}
        flagged = {joint: f"{flags:#x}" for joint, (_, flags) in health.items() if flags}
        values |= {f"{joint} error flags": flags for joint, flags in flagged.items()}
        hottest = max(health, key=lambda joint: health[joint][0])
        if flagged:
            return Status(LEVEL_ERROR, f"error flags on {', '.join(flagged)}", values)
        heat = health[hottest][0]
        return Status(
            LEVEL_WARN if heat >= HOT_CELSIUS else LEVEL_OK, f"{hottest} is at {heat} C", values
        )
