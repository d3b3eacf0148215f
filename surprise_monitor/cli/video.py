"""Put footage beside the moving surprise graph."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from surprise_monitor.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser, "a folder from `paper` or `evaluate`; with --model, one recording")
    options.add_output(parser, "synced.mp4")
    parser.add_argument("--model", type=Path, help="scores a recording, which then needs --footage")
    parser.add_argument("--footage", type=Path, help="a video to show, in place of the simulation")
    parser.add_argument(
        "--offset",
        type=options.ranged(float, -1e6, 1e6),
        default=0.0,
        metavar="S",
        help="the footage's time at the data's first step",
    )
    parser.add_argument(
        "--window",
        type=float,
        nargs=2,
        action="append",
        metavar=("FROM", "TO"),
        help="a disturbance, in the data's seconds; by default, the data's own",
    )
    parser.add_argument("--fps", type=options.ranged(int, 1, 50), default=50)


def run(args: Namespace) -> None:
    from surprise_monitor.experiments.video.composing import load_clip, write_video

    options.check_output(args.output, [*args.data, args.model, args.footage])
    clip = load_clip(args.data, args.model, options.read_options(args))
    clip = clip._replace(windows=args.window) if args.window else clip
    frames = write_video(clip, args.output, args.fps, args.footage, args.offset)
    print(f"{args.output}: {frames} frames at {args.fps} fps")
