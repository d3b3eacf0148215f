"""Options that several commands share."""

from __future__ import annotations

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surprise_monitor.detector.threshold import PRESETS, Sensitivity
from surprise_monitor.errors import InputError

if TYPE_CHECKING:
    from surprise_monitor.parallel import Workers
    from surprise_monitor.recordings.options import ReadOptions
    from surprise_monitor.rollouts.loop import EnvironmentMaker


def ranged(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        value = kind(text)
        if not (low <= value <= high and math.isfinite(value)):
            span = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:,.0f}"
            raise ArgumentTypeError(f"must be {span}, found {text}")
        return value

    return number


def assignment(kind: Callable[[str], Any]) -> Callable[[str], tuple[str, Any]]:
    def pair(text: str) -> tuple[str, Any]:
        name, _, value = text.rpartition("=")
        if not name.strip():
            raise ArgumentTypeError(f"must be a name, = and a value, found {text}")
        try:
            return name.strip(), kind(value.strip())
        except ValueError as error:
            raise ArgumentTypeError(f"in {text}: {error}") from None

    return pair


def add_limits(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--limit",
        type=assignment(float),
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="how far the robot may differ before it rings, such as strength=20",
    )


def add_seed(parser: ArgumentParser, default: int = 0) -> None:
    parser.add_argument("--seed", type=ranged(int, 0, 2**32 - 1), default=default)


def add_robot(parser: ArgumentParser) -> None:
    parser.add_argument("--robot", default="go2", help="go2, g1, h1, or a robot's YAML file")


def add_day(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--day",
        type=ranged(int, 0, 2**32 - 1),
        help="one power-up for all robots, or 0 for none; by default each draws its own",
    )


def add_task(parser: ArgumentParser) -> None:
    parser.add_argument("--task", help="an Isaac Lab task's id, in place of --robot")
    parser.add_argument("--policy", type=Path, help="the task's RSL-RL checkpoint or policy.pt")


def simulator(args: Namespace, envs: int) -> AbstractContextManager[EnvironmentMaker]:
    if bool(args.task) != bool(args.policy):
        raise InputError("--task and --policy go together")
    if args.task and args.day:
        raise InputError("--day needs --robot: an Isaac Lab task draws its own differences")
    if args.task:
        from surprise_monitor.bridges.isaac_task import open_task

        return open_task(args.task, args.policy, envs, args.seed)
    from surprise_monitor.sim.robot import load_robot

    return nullcontext(load_robot(args.robot))


def add_output(parser: ArgumentParser, metavar: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=metavar)


def add_jobs(parser: ArgumentParser) -> None:
    parser.add_argument("--jobs", type=ranged(int, 1), help="processes; one per core by default")
    parser.add_argument("--cluster", metavar="ADDRESS", help="run on this Ray cluster")


def workers(args: Namespace) -> Workers:
    from surprise_monitor.parallel import Workers

    return Workers(args.jobs, args.cluster)


def add_data(parser: ArgumentParser, what: str = "data", count: str = "+") -> None:
    kinds = "bags, npz, CSV, Parquet, LeRobot data sets or folders"
    parser.add_argument("data", type=Path, nargs=count, help=f"{what}: {kinds}")
    parser.add_argument(
        "--rate",
        type=ranged(float, 1, 10_000),
        metavar="HZ",
        help="rows per second, for a table with no times; faster data is thinned to it",
    )
    parser.add_argument("--map", type=Path, metavar="MAP.yaml", help="a channel map, for bags")
    parser.add_argument("--namespace", help="which robot to read, if a bag holds several")
    parser.add_argument(
        "--msg",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="a .msg file or a folder of them, for types that a bag does not define",
    )
    for name, default in (("--start", 0.0), ("--end", math.inf)):
        parser.add_argument(
            name,
            type=ranged(float, 0),
            default=default,
            metavar="S",
            help="seconds from each recording's first step",
        )


def read_options(args: Namespace) -> ReadOptions:
    from surprise_monitor.recordings.options import ReadOptions
    from surprise_monitor.streams.channel_map import load_map

    return ReadOptions(
        args.map and load_map(args.map),
        args.namespace,
        definitions=tuple(args.msg),
        start=args.start,
        end=args.end,
        rate=args.rate,
        row_rate=args.rate,
    )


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
    if output.exists() and any(
        path and path.resolve() in output.resolve().parents for path in inputs
    ):
        from surprise_monitor.recordings.find import is_data

        if is_data(output):
            raise InputError(f"the output {output} is data in an input folder; choose another name")
    output.parent.mkdir(parents=True, exist_ok=True)
