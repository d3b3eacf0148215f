"""Score recordings, and write one row per step."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from surprise_monitor.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    options.add_data(parser)
    options.add_output(parser, "scores.csv")
    parser.add_argument("--latch", action="store_true", help="an anomaly never ends")
    options.add_sensitivity(parser)
    options.add_jobs(parser)


def run(args: Namespace) -> None:
    from surprise_monitor.analysis.archive import score_archive
    from surprise_monitor.analysis.description import describe_scores
    from surprise_monitor.detector.model import Model
    from surprise_monitor.errors import InputError

    options.check_output(args.output, [args.model, *args.data, args.map])
    model, read_options = (
        Model.load(args.model).at(options.sensitivity(args)),
        options.read_options(args),
    )
    summary, failures = score_archive(
        model, args.data, read_options, args.output, args.latch, options.workers(args)
    )
    print(*describe_scores(summary, args.output), sep="\n")
    if failures:
        raise InputError("\n  ".join([f"{args.output} is written, but without these:", *failures]))
    summary.require_scores()
