"""Tell a file's format, and name the formats that are not supported."""

from __future__ import annotations

import re
import zipfile
from contextlib import suppress
from pathlib import Path

from surprise_monitor.errors import InputError

BAG = re.compile(r".*\.(mcap|db3|bag)(\.zstd|\.active)?", re.IGNORECASE)
CSV, PARQUET = (".csv", ".tsv"), (".parquet", ".pq")
LEROBOT_INFO = "meta/info.json"
SUPPORTED = "Supported are rosbags, npz, CSV, Parquet and LeRobot data sets"
_STARTS = {
    b"\x89HDF": "HDF5",
    b"MATLAB": "MATLAB",
    b"\x93NUMPY": "a bare NumPy array (npy)",
    b"ULog": "PX4's ULog",
    b"ARROW1": "Arrow's Feather",
    **{bytes([0x80, protocol]): "a pickle" for protocol in range(2, 6)},
    b"\x1f\x8b": "gzip; unpack it",
}
_SPREADSHEET, _TEXT = "a spreadsheet; save it as CSV", "unknown; name it .csv if it is a table"
_SUFFIXES = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), _SPREADSHEET),
    **dict.fromkeys((".log", ".dat", ""), _TEXT),
    **dict.fromkeys((".pt", ".pth"), "a PyTorch pickle"),
    ".zip": "zip; unpack it",
}


def lerobot_root(path: Path) -> Path | None:
    """Return the data set that is this folder, or that has this file in a chunk of its data."""
    if path.is_dir():
        return path if (path / LEROBOT_INFO).is_file() else None
    above = path.absolute().parents
    in_data = path.suffix.lower() in PARQUET and len(above) > 2 and above[1].name == "data"
    return lerobot_root(above[2]) if in_data else None


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (*CSV, ".txt", *PARQUET) or path.is_dir()


def require_npz(path: Path) -> None:
    """Refuse, by name, a file of another format. An npz file may have any suffix."""
    with path.open("rb") as file:
        start, suffix = file.read(8), path.suffix.lower()
    known = next((name for magic, name in _STARTS.items() if start.startswith(magic)), None)
    if not known and (suffix == ".npz" or _holds_arrays(path)):
        return
    name = known or _SUFFIXES.get(suffix, suffix[1:].upper())
    raise InputError(f"{path} is in an unsupported format ({name}). {SUPPORTED}")


def _holds_arrays(path: Path) -> bool:
    with (
        suppress(zipfile.BadZipFile, ValueError, NotImplementedError),
        zipfile.ZipFile(path) as file,
    ):
        return any(name.endswith(".npy") for name in file.namelist())
    return False
