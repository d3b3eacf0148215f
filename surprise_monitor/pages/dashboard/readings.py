"""Read the health that a monitor publishes on /diagnostics."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

QUANTITIES = ("strength", "friction", "offset", "bias", "delay", "load")
MOST_READINGS = 2000  # a humanoid has about a hundred; bounds the work that a message can cause
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_VALUE = re.compile(rf"({_NUMBER}) (.*?) ?\(({_NUMBER}) to ({_NUMBER})\)")
_LONGEST_VALUE = 200  # characters; keeps the pattern quick


class ShownReading(NamedTuple):
    """The numbers are None where the data cannot tell."""

    part: str
    quantity: str
    stands_out: bool
    value: float | None = None
    low: float | None = None
    high: float | None = None
    unit: str = ""


def parse_readings(values: Mapping[str, str]) -> list[ShownReading]:
    """Take pairs such as `"FR_calf_joint strength": "97.2 % (95.1 to 99.3)"`.

    Other keys are left out. A value that cannot be read counts as unknown, never as healthy.
    """
    standing_out = f",{values.get('stands_out', '')},"  # not split: a name may hold a comma
    readings = []
    for key, text in list(values.items())[:MOST_READINGS]:
        part, _, quantity = key.rpartition(" ")
        if not part or quantity not in QUANTITIES:
            continue
        stands_out = f",{key}," in standing_out or f", {key}," in standing_out
        reading = ShownReading(part, quantity, stands_out)
        if match := _VALUE.fullmatch(text.strip()[:_LONGEST_VALUE]):
            value, low, high = (float(match[group]) for group in (1, 3, 4))
            if all(map(math.isfinite, (value, low, high))):
                reading = reading._replace(value=value, low=low, high=high, unit=match[2])
        readings.append(reading)
    return readings
