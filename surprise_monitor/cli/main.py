"""The `surprise-monitor` command. Each sub-command imports what it needs only when it runs."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from surprise_monitor import __version__
from surprise_monitor.cli import (
    calibrate,
    collect,
    demo,
    evaluate,
    export,
    gait,
    health,
    inspect,
    paper,
    policy,
    report,
    score,
    train,
    video,
)
from surprise_monitor.failures import run_reporting
from surprise_monitor.threads import calm_threads

COMMANDS = (
    *(demo, collect, train, calibrate, score, report, health, evaluate),
    *(inspect, export, paper, video, gait, policy),
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="surprise-monitor", description="Tell that something is wrong with a robot, and where."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run, command=name)
    args = parser.parse_args(argv)
    calm_threads()
    return run_reporting(parser.prog, lambda: args.run(args), args.command)


if __name__ == "__main__":
    sys.exit(main())
