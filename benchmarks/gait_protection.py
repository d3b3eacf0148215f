"""Measure the monitor on QuadraTot's trials, and the share of a trial spent outside MuJoCo."""

import argparse
import time
from collections import defaultdict

import mujoco
import numpy as np

from surprise_monitor.detector.model import Model
from surprise_monitor.gait.gaussian_peak import with_noise
from surprise_monitor.gait.setup import Setup
from surprise_monitor.gait.simulated.trials import SimulatedTrials
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.sim.servo_robot import load_servo_robot

ROBOT = load_servo_robot("quadratot")
SIM = SimulatedTrials(ROBOT)


def alarms(learner_name, model, seeds, trials):
    """Every tenth gait that the learner tries is also run with a dead servo, and with a push."""
    rung, gaits = defaultdict(list), []
    for seed in seeds:
        setup, rng = (
            Setup("quadratot", learner_name, seed, population=30),
            np.random.default_rng(seed),
        )
        learner = setup.new_learner()
        for number in range(trials):
            gait, seeds_of_trial = setup.gait(learner.ask()), [seed, number]
            trial = SIM.run(gait, seeds_of_trial, model)
            rung["healthy"].append(trial.suspects)
            if number % 10 == 9:
                gaits.append(gait)
                dead = Fault("dead_motor").draw(tuple(ROBOT.joints), rng)
                for name, fault, usual_lags in (
                    ("dead servo", dead, 0.0),
                    ("dead servo, by the monitor alone", dead, np.inf),
                    ("pushed at 1 m/s", Fault("push", 1 / ROBOT.push).draw((), rng), 0.0),
                    ("pushed at 2 m/s", Fault("push", 2 / ROBOT.push).draw((), rng), 0.0),
                ):
                    found = SIM.run(gait, seeds_of_trial, model, True, [fault], usual_lags).suspects
                    rung[name].append(found)
                    if fault.target and found:
                        rung[f"{name}, named first"].append(found.split()[0].endswith(fault.target))
            walked = SIM.run(gait, seeds_of_trial).distance if trial.suspects else trial.distance
            learner.tell(with_noise(walked, 0.2, seeds_of_trial))
    shares = (f"{k}: {np.mean([bool(x) for x in v]):.1%} of {len(v)}" for k, v in rung.items())
    print(learner_name, *shares, sep="; ", flush=True)
    return gaits


def outside_mujoco(gaits, model):
    """The clock around each step is itself counted as outside."""
    step, inside = mujoco.mj_step, [0.0]

    def timed(*arguments):
        start = time.perf_counter()
        step(*arguments)
        inside[0] += time.perf_counter() - start

    mujoco.mj_step, start = timed, time.perf_counter()
    for gait in gaits:
        SIM.run(gait, [0], model)
    whole, mujoco.mj_step = time.perf_counter() - start, step
    return f"{1 - inside[0] / whole:.0%} of {1000 * whole / len(gaits):.0f} ms"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--trials", type=int, default=60)
    args = parser.parse_args()
    for name, count in (("bayes", args.seeds), ("hyperneat", max(args.seeds // 4, 1))):
        model = Model.load(ROBOT.monitor_for(name))
        tried = alarms(name, model, range(200, 200 + count), args.trials)
        print(
            "  outside MuJoCo:",
            outside_mujoco(tried, None),
            "; watched:",
            outside_mujoco(tried, model),
        )
