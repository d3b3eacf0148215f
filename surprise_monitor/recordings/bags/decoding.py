"""Message types from a bag or from .msg files, and messages that are decoded only when read."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.store import Typestore

from surprise_monitor.errors import InputError
from surprise_monitor.recordings.bags.layout import MAX_BYTES, MessageLayout
from surprise_monitor.recordings.bags.storage import TopicInfo
from surprise_monitor.streams import fields

_IDL_SEPARATOR = "=" * 80 + "\nIDL: "
_MOST_LAYOUTS = 8  # each is tried in turn, so messages that keep changing are simply decoded
# A Humble bag defines no types, and this one of every arm's is not among the stock ones.
_CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
_POINTS = ("reference", "feedback", "error", "output", "desired", "actual")
_HUMBLE_CONTROLLER_STATE = "\n".join(
    [
        "std_msgs/Header header",
        "string[] joint_names",
        *(f"trajectory_msgs/JointTrajectoryPoint {name}" for name in _POINTS),
        "string[] multi_dof_joint_names",
        *(f"trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_{name}" for name in _POINTS),
    ]
)


def _types_of(info: TopicInfo, definitions: Sequence[Path]) -> Typestore:
    if info.definition.strip():
        store = get_typestore(Stores.EMPTY)
        if info.encoding == "ros2idl":
            for part in info.definition.split(_IDL_SEPARATOR)[1:]:
                store.register(get_types_from_idl(part.partition("\n")[2]))
        else:
            store.register(get_types_from_msg(info.definition, info.type_name))
        return store
    store = get_typestore(Stores.ROS2_HUMBLE)
    for given in definitions:
        if not given.exists():
            raise InputError(f"{given} does not exist")
        for path in sorted(given.rglob("*.msg")) if given.is_dir() else [given]:
            # A file outside a package's msg folder is taken to be of the topic's package.
            inside = path.parent.name == "msg"
            package = path.absolute().parents[1].name if inside else info.type_name.split("/")[0]
            name = f"{package}/msg/{path.stem}"
            if name not in store.types:
                store.register(get_types_from_msg(path.read_text(encoding="utf-8-sig"), name))
    if _CONTROLLER_STATE not in store.types:
        store.register(get_types_from_msg(_HUMBLE_CONTROLLER_STATE, _CONTROLLER_STATE))
    return store


class Decoder:
    """One topic's type."""

    def __init__(self, topic: str, info: TopicInfo, definitions: Sequence[Path] = ()) -> None:
        self.type_name, self.ros1 = info.type_name, info.encoding == "ros1msg"
        try:
            self.store = _types_of(info, definitions)
            self.store.get_msgdef(self.type_name)
        except KeyError as error:
            raise InputError(
                f"the bag does not define {error.args[0]}, which {topic} needs; give its .msg "
                "file, or the folder of its package, with --msg"
            ) from None
        except (TypesysError, UnicodeDecodeError, SyntaxError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"cannot parse the definition of {self.type_name}: {cause}") from None
        self._layouts: list[MessageLayout] = []

    @cached_property
    def stamp(self) -> struct.Struct | None:
        """Where the stamp is, in a type that starts with a header."""
        first = self.store.fielddefs[self.type_name][1][:1]
        has_header = first == [("header", (Nodetype.NAME, "std_msgs/msg/Header"))]
        return struct.Struct("<4xiI") if has_header else None  # CDR's header, or ROS 1's `seq`

    def decode(self, data: bytes) -> Any:
        decode = self.store.deserialize_ros1 if self.ros1 else self.store.deserialize_cdr
        try:
            return decode(data, self.type_name)
        except (SerdeError, AssertionError, IndexError) as error:
            raise InputError(f"a damaged message: {error}") from None

    def cdr(self, data: bytes) -> bytes:
        return bytes(self.store.ros1_to_cdr(data, self.type_name)) if self.ros1 else data

    def read(
        self, data: bytes, path: fields.Path | None
    ) -> tuple[Sequence[str] | None, np.ndarray]:
        for layout in self._layouts:
            if layout.fits(data):
                return layout.reader(path)(data)
        message = self.decode(data)
        if len(self._layouts) < _MOST_LAYOUTS and len(data) < MAX_BYTES:
            with suppress(ValueError, KeyError):
                self._layouts.append(MessageLayout(self.store, self.type_name, data, self.ros1))
        return fields.read(message, path)


class Serialised(fields.Packed):
    __slots__ = ("_data", "_decoder")

    def __init__(self, decoder: Decoder, data: bytes) -> None:
        self._decoder, self._data = decoder, data

    def stamp(self) -> float | None:
        form, data = self._decoder.stamp, self._data
        if form is None or len(data) < form.size:
            return None
        if not (data[1] or self._decoder.ros1):  # big-endian
            return fields.stamp_of(self.decoded())
        sec, nanosec = form.unpack_from(data)
        return sec + nanosec * 1e-9

    def read(self, path: fields.Path | None) -> tuple[Sequence[str] | None, np.ndarray]:
        return self._decoder.read(self._data, path)

    def cdr(self) -> bytes:
        return self._decoder.cdr(self._data)

    def decoded(self) -> Any:
        return self._decoder.decode(self._data)
