"""Atomic writes, and reads of npz and YAML files that fail with a clear message."""

from __future__ import annotations

import os
import re
import struct
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import yaml

from surprise_monitor.errors import InputError, listing

MAX_YAML_BYTES, MAX_YAML_VALUES = 1 << 20, 100_000  # far above any real file, and parsed in seconds
_DAMAGE = (
    OSError,
    ValueError,
    EOFError,
    RuntimeError,
    TokenError,
    SyntaxError,
    TypeError,
    OverflowError,
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
)


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(path)
        sync_folder(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def remove_abandoned(folder: Path, names: re.Pattern[str]) -> None:
    """Remove what `atomic` left of files with these names, in processes that were killed."""
    for partial in folder.glob(".*"):
        pid, _, name = partial.name[1:].partition(".")
        if pid.isdecimal() and names.fullmatch(name) and not _is_running(int(pid)):
            partial.unlink(missing_ok=True)


def _is_running(pid: int) -> bool:
    try:
        os.getpgid(pid)
    except (ProcessLookupError, OverflowError):
        return False
    return True


def sync_folder(folder: Path) -> None:
    """Without this, a power cut can lose a new file's name. Not every system allows it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from reading a name as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def write_text(path: str | Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_npz(path: str | Path, arrays: Mapping[str, Any]) -> None:
    """Write arrays to exactly `path`, atomically."""
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


@contextmanager
def reading_npz(path: str | Path, what: str) -> Iterator[None]:
    if not Path(path).is_file():
        raise InputError(f"{what} {path} does not exist, or is not a file")
    try:
        yield
    except (*_DAMAGE, MemoryError) as error:
        raise InputError(f"cannot read {what} {path} as an npz file: {error}") from None


def read_npz(
    path: str | Path, what: str, max_bytes: int, keys: Collection[str] | None = None
) -> dict[str, np.ndarray]:
    """Read an npz file's arrays, or only those in `keys`. Pickles are never loaded."""
    with reading_npz(path, what), zipfile.ZipFile(path) as archive:
        members = {m.filename.removesuffix(".npy"): m for m in archive.infolist()}
        members = {k: m for k, m in members.items() if keys is None or k in keys}
        size = sum(member.file_size for member in members.values())
        if size > max_bytes:
            raise ValueError(f"it unpacks to {size >> 20} MB; the limit is {max_bytes >> 20}")
        return {
            key: np.lib.format.read_array(archive.open(member), allow_pickle=False)
            for key, member in members.items()
        }


class _UniqueKeys(yaml.SafeLoader):
    """PyYAML alone keeps the last value of a repeated key, and says nothing."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise ValueError(f"{key.value} is given twice (line {key.start_mark.line + 1})")
                seen.add(key.value)
        return node


def _expanded_size(value: Any, known: dict[int, int]) -> int:
    if not isinstance(value, dict | list):
        return 1
    if id(value) not in known:
        parts = value.values() if isinstance(value, dict) else value
        known[id(value)] = 1 + sum(_expanded_size(part, known) for part in parts)
    return known[id(value)]


def read_yaml(path: str | Path, what: str) -> dict[str, Any]:
    """Read a YAML file that holds a mapping."""
    try:
        if Path(path).stat().st_size > MAX_YAML_BYTES:
            raise ValueError(f"it is over the limit of {MAX_YAML_BYTES >> 20} MB")
        content = yaml.load(Path(path).read_bytes(), _UniqueKeys)
        if _expanded_size(content, {}) > MAX_YAML_VALUES:
            raise yaml.YAMLError(f"its aliases unfold to over {MAX_YAML_VALUES:,} values")
    except (OSError, yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"cannot read {what} {path}: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{what} {path} must hold `key: value` lines")
    return content


def check_keys(
    where: str, found: Any, required: Collection[str], optional: Collection[str] = ()
) -> None:
    """Refuse a mapping that lacks a key, or has one that would be silently ignored."""
    valid = [*required, *optional]
    if not isinstance(found, dict):
        raise InputError(f"{where} must be a mapping with the keys {listing(valid, 30)}")
    if unknown := [key for key in found if key not in valid]:
        raise InputError(f"{where}: unknown key {listing(unknown)}; valid: {listing(valid, 30)}")
    if missing := [key for key in required if key not in found]:
        raise InputError(f"{where}: missing key {listing(missing)}")
