"""What a channel's name says that it measures, and what is plausible for such a channel."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.channels import MAX_CHANNELS


class ChannelKind(NamedTuple):
    """Sizes are in SI units.

    Attributes:
        reach: How far past the training range a reading may lie and still be plausible.
        unit: The unit of an offset on such a channel, if it has a limit of its own.
    """

    name: str
    pattern: str
    reach: float
    unit: str = ""


def _word(words: str) -> str:
    return rf"(?<![a-z])({words})(?![a-z])"


# The first that matches counts.
_KINDS = (
    GAIN := ChannelKind("gain", r"^k[pd]\.", math.inf),
    COMMAND := ChannelKind("command", _word("commands?|cmd|joy|joystick|sticks?"), 5),
    TEMPERATURE := ChannelKind("temperature", _word("temp|temperatures?"), 0),
    CURRENT := ChannelKind(
        "current", _word("currents?|amps?") + r"|(^|\.)cur_(l|r|left|right)$", 30
    ),
    VOLTAGE := ChannelKind("voltage", _word("volts?|voltages?|vbat"), 0),
    CHARGE := ChannelKind("charge", _word("battery|soc|charge|percentage"), 0),
    COUNTER := ChannelKind(
        "counter", _word("counts?|counter|ticks?|seq|sequence|odometer|uptime"), 10
    ),
    GRAVITY := ChannelKind("gravity", "gravity", 2),
    QUATERNION := ChannelKind("quaternion", r"(orientation|quat(ernion)?)[._][xyzw0-3]$", 2),
    GYRO := ChannelKind("gyro", "ang_?vel|angular|gyro", 10, "rad/s"),
    ACCELERATION := ChannelKind("acceleration", _word("acc|accel|acceleration|accelerometer"), 100),
    TORQUE := ChannelKind("torque", _word("torques?|efforts?|tau(_est)?"), 100),
    FORCE := ChannelKind("force", _word("forces?|wrench"), 1000),
    SPEED := ChannelKind(
        "speed", _word("vel|velocity|velocities|speeds?|dq|qvel|twist|linear"), 25
    ),
    HEADING := ChannelKind("heading", r"(^|\.)(yaw|heading)$|rpy\.(z|2)$", math.pi),
    PLACE := ChannelKind("place", r"(^|[._])(pos|position|pose|odom|world|gps)[._][xy]$", 1),
    JOINT := ChannelKind("joint", _word("pos|positions?|angles?|q|qpos|targets?"), math.pi, "rad"),
    PART := ChannelKind(
        "part", _word("joints?|wheels?|gripper|fingers?|motors?|roll|pitch"), math.pi
    ),
)
UNKNOWN = ChannelKind("unknown", "", 10)
SLOW = (TEMPERATURE, VOLTAGE, CHARGE)  # they may start anywhere within their absolute limits


@lru_cache(4 * MAX_CHANNELS)
def kind_of(label: str) -> ChannelKind:
    """The term before the last dot decides if it can, since a joint may be named anything."""
    kind = _named(label.lower())
    if kind is UNKNOWN:  # its words may be joined, as in velL or wheelSpeed
        kind = _named(re.sub("(?<=[a-z])(?=[A-Z])", "_", label).lower())
    return kind


def _named(label: str) -> ChannelKind:
    term = label.rpartition(".")[0]
    found = next((kind for kind in _KINDS if re.search(kind.pattern, label)), UNKNOWN)
    of_term = next((kind for kind in _KINDS if re.search(kind.pattern, term)), UNKNOWN)
    return of_term if "joint" in term and of_term not in (PART, UNKNOWN) else found


def part_of(label: str) -> str:
    """Return the joint that a channel belongs to, or its whole name."""
    part = label.rpartition(".")[2]
    return label if part.isdigit() or part in ("x", "y", "z", "w") else part


def having(labels: Sequence[str], *kinds: ChannelKind) -> np.ndarray:
    return np.array([kind_of(label) in kinds for label in labels], bool)
