"""Numbers and dates, as people write them in a table's cells."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache

import numpy as np
import pyarrow as pa
from dateutil import parser as dates

_SPREADSHEET_ERRORS = "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"
MISSING = ("", "na", "n/a", "null", "none", "-", "nat", *_SPREADSHEET_ERRORS)
FLAGS = {"true": 1.0, "false": 0.0}
_WORDS = {*FLAGS, "nan", "inf", "infinity"}
_NUMBER_START = re.compile(r"[\[(]?[-+\N{MINUS SIGN}]?[.,]?\d")
_DATE = re.compile(r"\d:\d\d|^\d{1,4}([-/.])\d\d?\1\d")
_MINUTE_AND_SECONDS = re.compile(r"(.*?\d:\d\d):(\d\d(?:[.,]\d+)?)(.*)")
_EPOCH = datetime(1970, 1, 1)


def bare(cell: str) -> str:
    return cell.strip().strip("'\"")


def is_missing(cell: str) -> bool:
    return bare(cell).lower() in MISSING


def is_comment(start: str) -> bool:
    """Take a line, or its first cell."""
    return start.startswith("#") and not start.lower().startswith(_SPREADSHEET_ERRORS)


def is_date(cell: str) -> bool:
    return bool(_DATE.search(bare(cell)))


def is_text(cell: str) -> bool:
    """What only starts like a number is no text: it is a number that cannot be read."""
    word = bare(cell).lower()
    return not (word.lstrip("+-") in _WORDS or _NUMBER_START.match(word))


def is_number(cell: str) -> bool:
    with suppress(ValueError):
        return not is_missing(cell) and isinstance(number(cell), float)
    return False


def number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        word = bare(cell).lower().replace("\N{MINUS SIGN}", "-")
    if word in MISSING or word in FLAGS:
        return FLAGS.get(word, math.nan)
    try:
        return float(word.replace(",", "."))
    except ValueError:
        raise ValueError("is not a number") from None


def moment(cell: str) -> float:
    """Return a date or a time of day in seconds. One with no zone is taken as UTC."""
    if is_missing(cell):
        return math.nan
    if parts := _MINUTE_AND_SECONDS.fullmatch(bare(cell)):
        return _parsed(f"{parts[1]}:00{parts[3]}") + number(parts[2])
    return _parsed(bare(cell))


@lru_cache(maxsize=64)  # parsing is slow, and thousands of rows share a minute
def _parsed(text: str) -> float:
    try:
        readings = {
            dates.parse(text, default=_EPOCH, dayfirst=first, tzinfos=lambda _, offset: offset)
            for first in (False, not re.match(r"\d{4}", text))
        }
        seconds = {
            date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp() for date in readings
        }
    except (ValueError, OverflowError):
        raise ValueError("is neither seconds nor a date") from None
    if len(seconds) > 1:
        raise ValueError("could be day first or month first; write it as YYYY-MM-DD")
    return seconds.pop()


def moments(texts: pa.Array) -> np.ndarray:
    """Return a column of dates in seconds. Arrow reads those in ISO 8601, much faster."""
    first = texts[0].as_py() if len(texts) else None
    zoned = re.search(r":\d\d(\.\d+)?(Z|[-+][\d:]+)$", first or "")
    with suppress(pa.ArrowInvalid):
        return seconds_of(texts.cast(pa.timestamp("ns", "UTC" if zoned else None)))
    return np.array([moment(text or "") for text in texts.to_pylist()], float)


def seconds_of(times: pa.Array) -> np.ndarray:
    """Return Arrow's time stamps, times of day or durations in seconds."""
    ticks = times.view(pa.int32() if times.type.bit_width == 32 else pa.int64())
    per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[times.type.unit]
    return ticks.to_numpy(zero_copy_only=False) / per_second
