"""Write one HTML page that shows when something went wrong in a recording, and where."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from surprise_monitor.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    options.add_data(parser)
    options.add_output(parser, "report.html")
    options.add_sensitivity(parser)


def run(args: Namespace) -> None:
    from surprise_monitor.analysis.description import describe_scores
    from surprise_monitor.detector.model import Model
    from surprise_monitor.pages.report.page import write_report
    from surprise_monitor.recordings.open import open_for

    options.check_output(args.output, [args.model, *args.data, args.map])
    model = Model.load(args.model).at(options.sensitivity(args))
    read_options = options.read_options(args)
    recordings, span = (
        open_for(model, args.data, read_options),
        (read_options.start, read_options.end),
    )
    summary = write_report(model, recordings, args.output, args.model.name, span)
    print(*describe_scores(summary, args.output), sep="\n")
    summary.require_scores()
