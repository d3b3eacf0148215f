"""Read each joint's strength, friction and offset, the IMU's bias, the delay and the load."""

from __future__ import annotations

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path

from surprise_monitor.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    options.add_data(parser)
    options.add_output(parser, "DIR")


def run(args: Namespace) -> None:
    from surprise_monitor.analysis.health.history import assess
    from surprise_monitor.analysis.health.table import describe_health, write_health_table
    from surprise_monitor.detector.model import Model
    from surprise_monitor.errors import InputError
    from surprise_monitor.pages.health.page import write_health_page
    from surprise_monitor.recordings.open import open_for

    table, page = args.output / "health.csv", args.output / "health.html"
    for output in (table, page):
        options.check_output(output, [args.model, *args.data, args.map])
    model = Model.load(args.model)
    health = assess(model, open_for(model, args.data, options.read_options(args)))
    write_health_table(table, health)
    write_health_page(page, health, args.model.name)
    print(*describe_health(health), f"table: {table}", f"page: {page}", sep="\n")
    if all(math.isnan(one.value) for one in health.measurements):
        raise InputError("no reading could be made, for the reasons above")
