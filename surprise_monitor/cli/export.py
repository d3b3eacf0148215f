"""Write a whole detector step, with its state, as an ONNX graph for a C++ control loop."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from surprise_monitor.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    options.add_output(parser, "MODEL.onnx")
    options.add_sensitivity(parser)


def run(args: Namespace) -> None:
    from surprise_monitor.detector.model import Model
    from surprise_monitor.export.step import export

    options.check_output(args.output, [args.model])
    model = Model.load(args.model).at(options.sensitivity(args))
    print(f"{args.output}: start from a state of {export(model, args.output)} zeros")
