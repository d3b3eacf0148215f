"""What the two kinds of robot description share."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

from surprise_monitor.errors import InputError, listing
from surprise_monitor.files import check_keys, read_yaml


def built_in(file_name: str) -> dict[str, Path]:
    paths = sorted(Path(__file__).parent.glob(f"robots/*/{file_name}"))
    return {path.parent.name: path for path in paths}


def read_description(
    name_or_path: str | Path, known: dict[str, Path], kind: type
) -> tuple[Path, dict[str, Any]]:
    """Return the file and its keys, which are the fields of the dataclass `kind`."""
    path = known.get(str(name_or_path).lower(), Path(name_or_path))
    if not path.is_file():
        raise InputError(
            f"unknown robot {str(name_or_path)!r}; give a YAML file or one of: {listing(known)}"
        )
    name = path.parent.name if path.stem in ("robot", "gait") else path.stem
    content = {"name": name} | read_yaml(path, "robot description")
    required = [f.name for f in fields(kind) if f.default is f.default_factory is MISSING]
    optional = [f.name for f in fields(kind) if f.name not in required and not f.metadata]
    check_keys(str(path), content, required, optional)
    for key in content.keys() & {"mjcf", "policy", "monitor", "hyperneat_monitor"}:
        content[key] = path.parent / str(content[key])
    return path, content | {"description": name if path in known.values() else str(path.resolve())}


def positive(content: dict[str, Any], keys: Collection[str]) -> None:
    for key in content.keys() & set(keys):
        content[key] = float(content[key])
        if not 0 < content[key] < math.inf:
            raise ValueError(f"{key} must be above 0, found {content[key]}")
