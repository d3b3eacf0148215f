"""Describe a model or recordings. For a bag, also draft a channel map."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from surprise_monitor.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser, "a model; or data")
    parser.add_argument("-o", "--output", type=Path, metavar="MAP.yaml", help="save the draft map")


def run(args: Namespace) -> None:
    from surprise_monitor.analysis.description import describe_model, describe_recording
    from surprise_monitor.detector.model import Model
    from surprise_monitor.errors import InputError
    from surprise_monitor.files import write_text
    from surprise_monitor.recordings.find import find_sources, is_bag, is_model_file
    from surprise_monitor.recordings.open import open_source

    if args.output and args.output.exists():
        raise InputError(f"{args.output} exists already; a map is never overwritten")
    read_options, drafts = options.read_options(args), []
    for source in find_sources(args.data):
        print(f"== {getattr(source, 'source', source)}")
        if is_bag(source):
            from surprise_monitor.analysis.bag_description import describe_bag

            lines, draft = describe_bag(source, read_options)
            drafts.append(draft)
        elif isinstance(source, Path) and is_model_file(source):
            lines = describe_model(Model.load(source))
        else:
            lines = describe_recording(open_source(source, read_options))
        print(*lines, sep="\n")
    if args.output:
        if not drafts:
            raise InputError("only a bag has a draft map to save")
        write_text(args.output, drafts[0])
        print(f"map: {args.output}")
