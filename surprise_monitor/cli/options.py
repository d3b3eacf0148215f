"""Options that several commands share."""

from __future__ import annotations

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surprise_monitor.detector.threshold import PRESETS, Sensitivity
from surprise_monitor.errors import InputError

if TYPE_CHECKING:
    from surprise_monitor.recordings.open import Reading


def ranged(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        value = kind(text)
        if not (low <= value <= high and math.isfinite(value)):
            span = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:,.0f}"
            raise ArgumentTypeError(f"must be {span}, found {text}")
        return value

    return number


def add_seed(parser: ArgumentParser, default: int = 0) -> None:
    parser.add_argument("--seed", type=ranged(int, 0, 2**32 - 1), default=default)


def add_robot(parser: ArgumentParser) -> None:
    parser.add_argument("--robot", default="go2", help="go2, or a robot's YAML file")


def add_output(parser: ArgumentParser, metavar: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=metavar)


def add_jobs(parser: ArgumentParser) -> None:
    parser.add_argument("--jobs", type=ranged(int, 1), help="processes; one per core by default")


def add_reading(parser: ArgumentParser) -> None:
    parser.add_argument("--map", type=Path, metavar="MAP.yaml", help="a channel map, for bags")
    parser.add_argument("--namespace", help="which robot to read, if a bag holds several")


def reading(args: Namespace) -> Reading:
    from surprise_monitor.recordings.open import Reading
    from surprise_monitor.streams.channel_map import load_map

    return Reading(args.map and load_map(args.map), args.namespace)


def add_sensitivity(parser: ArgumentParser) -> None:
    level = parser.add_mutually_exclusive_group()
    level.add_argument("--false-alarms-per-hour", type=float, metavar="RATE")
    rates = ", ".join(f"{rate:g}" for rate in PRESETS.values())
    level.add_argument("--preset", choices=PRESETS, help=f"{rates} false alarms per hour")
    level.add_argument("--surprise-threshold", type=float, metavar="NATS", help="as in the paper")


def sensitivity(args: Namespace) -> Sensitivity:
    return Sensitivity(args.false_alarms_per_hour, args.preset, args.surprise_threshold)


def check_output(output: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Fail before the work, not after it, and never replace an input."""
    if output.is_dir():
        raise InputError(f"the output {output} is a folder; give a file name")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"the output {output} is also an input; choose another name")
    output.parent.mkdir(parents=True, exist_ok=True)
