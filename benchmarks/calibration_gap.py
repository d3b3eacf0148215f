"""Take a model across a gap in mass, gains, delay and noise, with and without `calibrate`."""

import argparse
from dataclasses import replace

import numpy as np

from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.experiments.evaluation import metrics
from surprise_monitor.experiments.evaluation.simulated import fault_plans, judge, nominal_plans
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts.faults import SUBTLE, Fault
from surprise_monitor.sim.robot import load_robot
from surprise_monitor.training.adaptation import adapt
from surprise_monitor.training.train import TrainingOptions, train

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("robot")
parser.add_argument("model", help="trained on that robot, in the sensors layout")
args = parser.parse_args()

robot = load_robot(args.robot)
robot = replace(
    robot,
    joints={name: replace(j, kp=0.9 * j.kp, kd=1.2 * j.kd) for name, j in robot.joints.items()},
    noise={term: 1.5 * sd for term, sd in robot.noise.items()},
    mass_scale=1.1,
    delay=0.004,
)
base, asked = Plan(robot, 1, 9000, 3000, "sensors"), Sensitivity(5)
few_minutes, before = from_arrays(simulate(base)[0]), Model.load(args.model).at(asked)
models = {
    "as trained": before,
    "calibrated": adapt(before, [few_minutes], [], asked, seed=0),
    "trained on those minutes alone": train([few_minutes], TrainingOptions(sensitivity=asked)),
}
nominal = [simulate(plan) for plan in nominal_plans(base, hours=1)]
faulty = [simulate(plan) for plan in fault_plans(base, [Fault(kind) for kind in SUBTLE], 32)]
for name, model in models.items():
    series = [one for run in nominal for one in judge(model, *run, explain=False)[1]]
    trials = [one for run in faulty for one in judge(model, *run, explain=False)[0]]
    alarms, found = metrics.false_alarms(series), np.isfinite([t.delay() for t in trials]).mean()
    print(
        f"{name}: {alarms.rate:.1f} an hour, {alarms.alarm_share:.2%} in alarm, {found:.0%} found"
    )
