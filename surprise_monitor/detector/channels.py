"""Channel names, and how a source's channels are lined up with a model's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surprise_monitor.errors import InputError, listing

AXES, COMMAND_AXES = ("x", "y", "z"), ("x", "y", "yaw")
MAX_CHANNELS = 1024
RATE_TOLERANCE = 0.1  # real loops run a few per cent off their nominal rate


@dataclass(frozen=True)
class Channels:
    """The observation's or the action's channels. `names` is None where the data has none."""

    role: str
    width: int
    names: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.width > MAX_CHANNELS:
            raise InputError(f"{self.role} has {self.width} channels; the limit is {MAX_CHANNELS}")
        if self.names is None:
            return
        if len(self.names) != self.width:
            raise InputError(f"{self.role} has {self.width} values but {len(self.names)} names")
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise InputError(f"{self.role} repeats the name {listing(repeated)}")

    @classmethod
    def of(cls, role: str, width: int, names: Sequence[str] | None) -> Channels:
        return cls(
            role, width, tuple(map(str, names)) if names is not None and len(names) else None
        )

    @property
    def labels(self) -> tuple[str, ...]:
        return self.names or tuple(f"{self.role}.{index}" for index in range(self.width))

    def order_in(self, found: Channels) -> np.ndarray | None:
        """Return where each of these channels is in `found`, or None if they are in order."""
        if self.names and found.names and set(self.names) != set(found.names):
            spelled = {name.lower(): name for name in self.names}
            respelled = tuple(spelled.get(name.lower(), name) for name in found.names)
            if len(spelled) == self.width and len(set(respelled)) == found.width:
                found = Channels(found.role, found.width, respelled)
        if self.names and found.names and set(self.names) != set(found.names):
            missing = [name for name in self.names if name not in found.names]
            unexpected = [name for name in found.names if name not in self.names]
            raise InputError(
                f"wrong {self.role} names: expected {self.width} channels, found {found.width}; "
                f"missing {listing(missing)}; unexpected {listing(unexpected)}"
            )
        if self.width != found.width:
            hint = "" if found.width else f"; that needs a model trained without {self.role}s"
            raise InputError(
                f"wrong {self.role} width: expected {self.width} channels, "
                f"found {found.width}{hint}"
            )
        if self.names and found.names and self.names != found.names:
            return np.array([found.names.index(name) for name in self.names])
        return None


NO_ACTION = Channels("action", 0)


def wrong_rate(expected_dt: float, found_dt: float) -> str:
    return f"wrong rate: expected {1 / expected_dt:.4g} Hz, found {1 / found_dt:.4g} Hz"


def check_rate(expected_dt: float, found_dt: float) -> None:
    if abs(found_dt / expected_dt - 1) > RATE_TOLERANCE:
        raise InputError(wrong_rate(expected_dt, found_dt))
