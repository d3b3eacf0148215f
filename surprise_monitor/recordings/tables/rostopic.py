"""The output of `rostopic echo -p`: one ROS 1 message a row, under `%time,field.a.b0`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from surprise_monitor.recordings.tables.cells import is_number
from surprise_monitor.recordings.tables.csv_file import CsvFile
from surprise_monitor.recordings.tables.csv_header import split

_JOINT = re.compile(r"field\.name\d+", re.IGNORECASE)
_JOINT_TERMS = {"position": "joint_pos", "velocity": "joint_vel", "effort": "joint_torque"}
_ELEMENT = re.compile(r"(.*?)(\d+)")


class RostopicFile(CsvFile):
    """Joints take their names from the first row. Channels are named as in a bag of the topic."""

    def __init__(self, path: Path) -> None:
        self._named: dict[int, str] = {}  # each joint by its column; none while the header is read
        super().__init__(path)
        cells = zip(self.header, self.first_row, strict=False)
        self._named = {n: cell for n, (name, cell) in enumerate(cells) if _JOINT.fullmatch(name)}
        in_order = sorted(self._named, key=lambda n: (len(self.header[n]), self.header[n]))
        self._joints = [self._named[place] for place in in_order]
        self._fields = [name.lower().removeprefix("field").lstrip(".") for name in self.names]
        self.names = [self._name(field) for field in self._fields]

    def topic_names(self) -> list[str]:
        """The file is taken to be named for its topic."""
        topic, names = f"/{self.path.stem.strip('_')}", []
        for field in self._fields:
            array, part = self._element(field)
            path = (
                f"{part}/{array}" if self._is_joint(array, part) else f"{array}.{part}".strip(".")
            )
            names.append(f"{topic}/{path.replace('.', '/')}")
        return names

    def _element(self, field: str) -> tuple[str, str]:
        """Split off an array's index, or the joint that it stands for. Arrays count from 0."""
        match = _ELEMENT.fullmatch(field)
        if not match or f"{match[1]}0" not in self._fields:
            return field, ""
        of_joint = match[1] in _JOINT_TERMS and int(match[2]) < len(self._joints)
        return match[1], self._joints[int(match[2])] if of_joint else match[2]

    def _is_joint(self, array: str, part: str) -> bool:
        return array in _JOINT_TERMS and part in self._joints

    def _name(self, field: str) -> str:
        array, part = self._element(field)
        term = _JOINT_TERMS[array] if self._is_joint(array, part) else array or self.path.stem
        return f"{term}.{part}" if part else term

    def _pieces(self, offset: int, size: int) -> Iterator[tuple[int, bytes]]:
        """Leave out other publishers' rows, whose numbers would pass for those of these joints."""
        usual = (
            self._separator.join(["", *self._named.values(), ""]).encode() if self._named else b""
        )
        for start, data in super()._pieces(offset, size):
            if usual and data.count(usual) < max(data.count(b"\n"), 1):
                lines = data.splitlines(keepends=True)
                data = b"".join(
                    row if usual in row or self._is_own(row) else b"\n" for row in lines
                )
            yield start, data

    def _is_own(self, line: bytes) -> bool:
        """A last row that is cut short stays, to be reported as that."""
        row = split(line.decode(errors="replace"), self._separator)
        same = all(row[place : place + 1] == [name] for place, name in self._named.items())
        whole = line.endswith(b"\n") or len(row) == len(self.header)
        if same or not (whole and any(map(is_number, row))):
            return True
        self.notes["joints"] = "rows that name other joints than its first are left out"
        return False


def is_rostopic(table: CsvFile) -> bool:
    names = [name.lower() for name in table.header]
    return "%time" in names and any(name.startswith("field") for name in names)
