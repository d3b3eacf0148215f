"""A LeRobot data set, of version 2 or 3: Parquet under data/, described by meta/info.json."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from surprise_monitor.errors import InputError
from surprise_monitor.files import MAX_YAML_BYTES
from surprise_monitor.recordings.formats import LEROBOT_INFO
from surprise_monitor.recordings.tables.parquet_file import Field, ParquetFile

_ACTION = re.compile(r"actions?(\..+)?")
_OBSERVATION = re.compile(r"observations?\.(?!images?\b)(.+)|(state)")
_STEP = ("timestamp", "episode_index")


class LeRobotSet(ParquetFile):
    """`path` is the data set's folder, or one of its files.

    Version 2 has a file for each episode, and version 3 has many episodes in each file. In both,
    `episode_index` tells them apart, and `timestamp` starts again with each.
    """

    def __init__(self, path: Path, root: Path) -> None:
        try:
            if (root / LEROBOT_INFO).stat().st_size > MAX_YAML_BYTES:
                raise ValueError(f"it is over the limit of {MAX_YAML_BYTES >> 20} MB")
            info = json.loads((root / LEROBOT_INFO).read_bytes())
            self._parts = {key: _flat(one.get("names")) for key, one in info["features"].items()}
            if not (rate := float(info["fps"])) > 0:
                raise ValueError(f"fps is {rate:g}")
        except KeyError as error:
            raise InputError(f"{root / LEROBOT_INFO} lacks {error}") from None
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"cannot read {root / LEROBOT_INFO}: {error}") from None
        files = sorted(path.glob("data/*/[!.]*.parquet"), key=str) if path.is_dir() else [path]
        if not files:
            raise InputError(f"the LeRobot data set {path} has no Parquet file under data/")
        super().__init__(path, files)
        self.rate, self.left_out = rate, [n for n in self.left_out if self._wants(n)]

    def _wants(self, name: str) -> bool:
        return name in _STEP or bool(_ACTION.fullmatch(name) or _OBSERVATION.fullmatch(name))

    def _names(self, field: Field) -> list[str]:
        if field.name in _STEP:
            return [field.name] * field.width
        if action := _ACTION.fullmatch(field.name):
            term = f"action.action{action[1] or ''}"
        else:
            term = "".join(_OBSERVATION.findall(field.name)[0])
        parts = self._parts.get(field.name, [])
        if len(set(parts)) != field.width or len(parts) != field.width:
            return [f"{term}.{index}" for index in range(field.width)] if field.listed else [term]
        return [_channel(term, part) for part in parts]


def _flat(names: Any) -> list[str]:
    """Data sets give names as a list, as a list in a list, or as {"motors": [...]}."""
    if isinstance(names, dict):
        nested = [value for value in names.values() if isinstance(value, list | dict)]
        return _flat(nested or list(names))
    if isinstance(names, list):
        return [name for inner in names for name in _flat(inner)]
    return [] if names is None else [str(names)]


def _channel(term: str, part: str) -> str:
    """LeRobot writes `elbow.pos`, but a channel's name ends in its joint."""
    joint, _, quantity = part.rpartition(".")
    if joint and quantity == "pos":
        return f"{term}.{joint}"
    return f"{term}_{quantity}.{joint}" if joint and quantity == "vel" else f"{term}.{part}"
