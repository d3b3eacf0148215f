"""Score recordings, and write one row per step."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from surprise_monitor.cli import options

MOST_LISTED = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, nargs="+", help="npz files or rosbags")
    options.add_output(parser, "scores.csv")
    parser.add_argument("--latch", action="store_true", help="an anomaly never ends")
    options.add_sensitivity(parser)
    options.add_reading(parser)


def run(args: Namespace) -> None:
    from surprise_monitor.analysis.scoring import write_scores
    from surprise_monitor.detector.model import Model
    from surprise_monitor.recordings.open import open_for

    options.check_output(args.output, [args.model, *args.data, args.map])
    model, reading = Model.load(args.model).at(options.sensitivity(args)), options.reading(args)
    recordings = (open_for(model, path, reading) for path in args.data)
    summary = write_scores(model, recordings, args.output, args.latch)
    counts = ", ".join(f"{count} {status}" for status, count in summary.statuses.items())
    print(
        *summary.notes, f"{args.output}: {counts}", f"anomalies: {len(summary.incidents)}", sep="\n"
    )
    for found in summary.incidents[:MOST_LISTED]:
        print(
            f"  {found.source} env {found.env} step {found.step}: peak {found.peak:.1f}, "
            f"{', '.join(found.finding.channels)}; fault: {found.finding.fault}"
        )
