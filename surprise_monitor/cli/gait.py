"""Learn a gait on a simulated robot or the test function, compare learners, or replay a gait."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surprise_monitor.cli import options

if TYPE_CHECKING:
    from surprise_monitor.gait.simulated.run import GaitRun

LEARNERS = (
    "bayes, random, uniform-hill, gaussian-hill, policy-gradient, nelder-mead, linear, svr, "
    "hyperneat or all"
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--learner", nargs="+", default=["bayes"], metavar="NAME", help=LEARNERS)
    add(
        "--robot",
        default="quadratot",
        help="quadratot, quadruped12, go2, test-function or a YAML file",
    )
    add("--trials", type=options.ranged(int, 1, 10**6), help="120 by default")
    add(
        "--noise",
        type=options.ranged(float, 0, 100),
        default=0.0,
        help="as a share of each distance",
    )
    add("--seeds", type=options.ranged(int, 1, 10**4), default=1, help="how many, to compare over")
    add("--form", default="code", help="of SineModel5: code, paper or draft")
    add("--start", type=float, nargs=5, default=(), metavar="P", help="the first parameters to try")
    add("--speed", type=options.ranged(float, 0.01, 100), help="the guard's limit in rad/s")
    add("--bump-by", type=options.ranged(float, 0, 1), default=0.01, help="for svr; 0 turns it off")
    add("--substrate", help="for hyperneat: open or closed; the robot's own by default")
    add("--population", type=options.ranged(int, 2, 10**4), default=9, help="for hyperneat")
    add(
        "--generations",
        type=options.ranged(int, 1, 10**4),
        help="for hyperneat, in place of --trials",
    )
    add(
        "--monitor", action="store_true", help="end a trial on an alarm, with the robot's own model"
    )
    add("--model", type=Path, help="the same, with this model")
    add("--relearn", action="store_true", help="after damage, recalibrate and go on")
    add(
        "--simulator",
        default="",
        metavar="ROBOT",
        help="what --relearn searches for new gaits: the robot's own description, another, or none",
    )
    add("--record", action="store_true", help="keep each trial's steps in DIR/steps, for `train`")
    add(
        "--fault",
        action="append",
        default=[],
        metavar="TRIAL:NAME[:TARGET]",
        help="as in 30:dead_motor:inner0",
    )
    add("--replay", type=Path, metavar="result.json", help="only run that gait again")
    add("--no-video", action="store_true")
    options.add_seed(parser)
    options.add_jobs(parser)
    options.add_output(parser, "DIR")


def _fault(text: str) -> tuple[int, Any]:
    from surprise_monitor.errors import InputError
    from surprise_monitor.rollouts.faults import Fault

    trial, *parts = text.split(":")
    if not (trial.isdecimal() and 1 <= len(parts) <= 2):
        raise InputError(f"a fault is TRIAL:NAME or TRIAL:NAME:TARGET, found {text!r}")
    return int(trial), Fault(parts[0], 1.0, *parts[1:])  # type: ignore[arg-type]


def _planned(args: Namespace, learner: str) -> GaitRun:
    from surprise_monitor.errors import InputError
    from surprise_monitor.gait.setup import DEFAULT_TRIALS, TEST_FUNCTION, Setup
    from surprise_monitor.gait.simulated.run import GaitRun
    from surprise_monitor.sim.servo_robot import load_servo_robot

    robot = None if args.robot == TEST_FUNCTION else load_servo_robot(args.robot)
    model = args.model or (robot.monitor_for(learner) if robot and args.monitor else None)
    if (args.monitor or args.relearn) and not model:
        raise InputError(
            "that needs a monitor: give --model, or --monitor for a robot with its own"
        )
    setup = Setup(
        robot.description if robot else TEST_FUNCTION,
        learner,
        args.seed,
        args.noise,
        args.form,
        args.substrate or (robot.substrate if robot else "open"),
        args.population,
        args.bump_by,
        tuple(args.start),
        args.speed,
        bool(model),
    )
    evolved = args.generations and args.generations * args.population
    trials = args.trials or evolved or DEFAULT_TRIALS
    faults = tuple(map(_fault, args.fault))
    return GaitRun(
        setup, args.output, trials, model, args.relearn, args.record, faults, args.simulator
    )


def _film(args: Namespace, run: GaitRun, gait: Any) -> None:
    from surprise_monitor.errors import InputError
    from surprise_monitor.gait.simulated.outputs import film_gait

    if args.robot != "test-function" and not args.no_video:
        try:
            film_gait(run, gait, args.output / "best_gait.mp4")
            print(f"video: {args.output / 'best_gait.mp4'}")
        except InputError as error:
            print(f"no video: {error}")


def run(args: Namespace) -> int:
    from surprise_monitor.files import read_yaml
    from surprise_monitor.gait import setup
    from surprise_monitor.gait.simulated.outputs import compare, plot_trials
    from surprise_monitor.gait.trial import gait_of

    names = [n for n in setup.LEARNERS if n != "hyperneat" or args.robot != setup.TEST_FUNCTION]
    learners = names if args.learner == ["all"] else list(dict.fromkeys(args.learner))
    if args.replay:
        saved = read_yaml(args.replay, "gait")
        args.robot, gait = str(saved.get("robot", args.robot)), gait_of(saved)
        planned = _planned(args, "bayes")
        print(f"score: {planned.true_value(gait):.2f}")
        _film(args, planned, gait)
        return 0
    planned, *others = [_planned(args, name) for name in learners]
    if others or args.seeds > 1:
        print(compare(planned, learners, args.seeds, options.workers(args)))
        return 0
    result = planned.learn(progress=True)
    plot_trials(planned)
    print(
        *(f"damage: {suspects}" for suspects in result["damage"]),
        f"trials: {result['trials']}",
        sep="\n",
    )
    if result["stopped_by_damage"]:
        print("stopped by damage; run again with --relearn to go on")
        return 1
    named = zip(result.get("parameter_names", ()), result["parameters"], strict=False)
    print(
        *(f"{name}: {value:.4g}" for name, value in named),
        f"remeasured: {result['remeasured']:.2f}",
        sep="\n",
    )
    _film(args, planned, gait_of(result))
    return 0
