"""Read numbers and their names from a message, whether rclpy or rosbags decoded it."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from surprise_monitor.errors import InputError, listing

Path = tuple[str | int | slice, ...]
_STEP = re.compile(r"([A-Za-z]\w*)(?:\[(\d+)\]|\[(\d*):(\d*)\])?")
JOINT_STATE_FIELDS = ("position", "velocity", "effort")
# Of a trajectory controller's state, whose `joint_names` name the values of each of its points.
_POINT_FIELDS = ("positions", "velocities", "accelerations", "effort")


class Packed:
    """A message that gives its numbers without being decoded."""

    __slots__ = ()

    def stamp(self) -> float | None:
        raise NotImplementedError

    def read(self, path: Path | None) -> tuple[Sequence[str] | None, np.ndarray]:
        raise NotImplementedError

    def decoded(self) -> Any:
        raise NotImplementedError


class Values(Packed):
    """Named numbers that come from no message, such as a row of a table."""

    __slots__ = ("_names", "_stamp", "values")

    def __init__(self, names: Sequence[str], values: np.ndarray, stamp: float | None) -> None:
        self._names, self.values, self._stamp = names, values, stamp

    def stamp(self) -> float | None:
        return self._stamp

    def read(self, path: Path | None) -> tuple[Sequence[str] | None, np.ndarray]:
        return self._names, self.values

    def decoded(self) -> Any:
        return self.values


def parse_path(text: str) -> Path:
    """Parse a field such as `twist.twist.linear`, `data[3]` or `motor_state[0:12].q`."""
    path: list[str | int | slice] = []
    for part in text.split(".") if text else ():
        if not (match := _STEP.fullmatch(part)):
            raise InputError(f"field {text!r} is not of the form a.b, a[0] or a[0:3].b")
        name, index, start, stop = match.groups()
        path.append(name)
        if index:
            path.append(int(index))
        elif start is not None:
            path.append(slice(int(start or 0), int(stop) if stop else None))
    return tuple(path)


def field_names(message: Any) -> list[str]:
    if hasattr(message, "get_fields_and_field_types"):
        return list(message.get_fields_and_field_types())
    if dataclasses.is_dataclass(message):  # rosbags lists constants as fields with defaults
        return [f.name for f in dataclasses.fields(message) if f.default is dataclasses.MISSING]
    return []


def stamp_of(message: Any) -> float | None:
    """Return a message's stamp in seconds, or None if it has none."""
    if isinstance(message, Packed):
        return message.stamp()
    header = getattr(message, "header", None)
    stamp = getattr(header, "stamp", None)
    return None if stamp is None else stamp.sec + stamp.nanosec * 1e-9


def usual_path(message: Any) -> Path:
    """Return the field with the values of a JointState or an array; else the whole message."""
    if hasattr(message, "effort"):
        return ("position",)
    return ("data",) if hasattr(message, "data") else ()


def follow(value: Any, path: Path) -> Any:
    value = value.decoded() if isinstance(value, Packed) else value
    for depth, step in enumerate(path):
        if not isinstance(step, str):
            if not hasattr(value, "__len__") or (isinstance(step, int) and step >= len(value)):
                raise InputError(f"{path[depth - 1]} has no entry {step}")
            value = value[step]
        elif isinstance(value, list):
            return [follow(item, path[depth:]) for item in value]
        elif hasattr(value, step):
            value = getattr(value, step)
        else:
            raise InputError(
                f"there is no field {step!r}; there is {listing(field_names(value), 20)}"
            )
    return value


def read(message: Any, path: Path | None) -> tuple[Sequence[str] | None, np.ndarray]:
    """Return a field's part names, if it has any, and its values. None is the usual field."""
    if isinstance(message, Packed):
        return message.read(path)
    path = path or usual_path(message)
    value = follow(message, path)
    if hasattr(value, "typecode") or isinstance(value, np.ndarray):
        if is_of_point(path):
            return getattr(message, "joint_names", None) or None, np.asarray(value)
        named = path[0] in JOINT_STATE_FIELDS and getattr(message, "name", None)
        return (follow(named, path[1:]) if named else None), np.asarray(value)
    leaves = dict(numeric_leaves(value))
    if not leaves and value != []:
        raise InputError(f"field {'.'.join(map(str, path))} holds no numbers")
    names = None if all(name.isdigit() for name in leaves) else list(leaves)
    return names, np.array(list(leaves.values()), float)


def is_of_point(path: Path) -> bool:
    return len(path) == 2 and path[1] in _POINT_FIELDS


def joint_names(message: Any) -> Sequence[str] | None:
    """Return the names in a JointState. What is wrong with a message shows when it is read."""
    if not isinstance(message, Packed):
        return getattr(message, "name", None) if hasattr(message, "effort") else None
    try:
        return message.read(None)[0]
    except InputError:
        return None


def numeric_leaves(value: Any, prefix: str = "") -> list[tuple[str, float]]:
    """Flatten a message to its numbers. Headers and covariances are not measurements."""
    if isinstance(value, Real | np.bool_):
        return [(prefix, float(value))]
    if isinstance(value, str | bytes):
        return []
    if hasattr(value, "__len__"):
        parts = [(str(index), item) for index, item in enumerate(value)]
    else:
        wanted = [n for n in field_names(value) if n != "header" and not n.endswith("covariance")]
        parts = [(name, getattr(value, name)) for name in wanted]
    dot = prefix and f"{prefix}."
    return [leaf for name, item in parts for leaf in numeric_leaves(item, dot + name)]


def projected_gravity(w: Any, x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
    """Return the way down in a body's frame. Unlike its orientation, that has no heading."""
    return 2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1
