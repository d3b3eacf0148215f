"""The output of `rostopic echo -p`: one ROS 1 message a row, under `%time,field.a.b0`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from surprise_monitor.recordings.tables.csv_file import CsvFile

HEADER_START = b"%time,field"
_JOINT_TERMS = {"position": "joint_pos", "velocity": "joint_vel", "effort": "joint_torque"}
_ELEMENT = re.compile(r"(.*?)(\d+)")


class RostopicFile(CsvFile):
    """Joints take their names from the first row. Channels are named as in a bag of the topic."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        first = dict(zip(self.header, self.first_row, strict=False))
        self._joints = [
            cell for name, cell in first.items() if re.fullmatch(r"field\.name\d+", name)
        ]
        self._fields = [name.removeprefix("field").lstrip(".") for name in self.names]
        self.names = [self._name(field) for field in self._fields]

    def topic_names(self) -> list[str]:
        """The file is taken to be named for its topic."""
        topic, names = f"/{self.path.stem.strip('_')}", []
        for field in self._fields:
            array, part = self._element(field)
            path = f"{part}/{array}" if part in self._joints else f"{array}.{part}".strip(".")
            names.append(f"{topic}/{path.replace('.', '/')}")
        return names

    def _element(self, field: str) -> tuple[str, str]:
        """Split off an array's index, or the joint that it stands for. Arrays count from 0."""
        match = _ELEMENT.fullmatch(field)
        if not match or f"{match[1]}0" not in self._fields:
            return field, ""
        of_joint = match[1] in _JOINT_TERMS and int(match[2]) < len(self._joints)
        return match[1], self._joints[int(match[2])] if of_joint else match[2]

    def _name(self, field: str) -> str:
        array, part = self._element(field)
        term = _JOINT_TERMS[array] if part in self._joints else array or self.path.stem
        return f"{term}.{part}" if part else term

    def _pieces(self, offset: int, size: int) -> Iterator[tuple[int, bytes]]:
        """Leave out other publishers' rows, whose numbers would pass for those of these joints."""
        for start, data in super()._pieces(offset, size):
            joints = f",{','.join(self._joints)},".encode() if offset and self._joints else b""
            rows = data.count(b"\n") if joints else 0
            if rows and data.count(joints) < rows:
                lines = data.splitlines(keepends=True)
                if any(line[:1].isdigit() and joints not in line for line in lines):
                    self.notes["joints"] = "rows that name other joints than its first are left out"
                data = b"".join(line if joints in line else b"\n" for line in lines)
            yield start, data
