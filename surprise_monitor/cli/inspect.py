"""Describe a model or a recording."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from surprise_monitor.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="MODEL_OR_DATA")
    options.add_reading(parser)


def run(args: Namespace) -> None:
    from surprise_monitor.analysis.description import describe_model, describe_recording
    from surprise_monitor.detector.model import Model, is_model
    from surprise_monitor.recordings.open import is_bag, open_recording

    if is_bag(args.path):
        from surprise_monitor.recordings.bag import list_topics

        for topic, (type_name, count) in list_topics(args.path).items():
            print(f"{topic}: {count} x {type_name}")
    elif is_model(args.path):
        print(*describe_model(Model.load(args.path)), sep="\n")
        return
    print(*describe_recording(open_recording(args.path, options.reading(args))), sep="\n")
