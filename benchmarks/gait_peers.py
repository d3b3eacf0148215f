"""Set the learners beside Optuna's samplers on the test function, with the same noise."""

import argparse

import numpy as np
import optuna

from surprise_monitor.gait.gaussian_peak import true_value, with_noise
from surprise_monitor.gait.setup import LEARNERS, TEST_FUNCTION, Setup

SAMPLERS = {"optuna-tpe": optuna.samplers.TPESampler, "optuna-gp": optuna.samplers.GPSampler}


class Optuna:
    def __init__(self, name, seed):
        self.study = optuna.create_study(direction="maximize", sampler=SAMPLERS[name](seed=seed))

    def ask(self):
        self.trial = self.study.ask()
        return np.array([self.trial.suggest_float(str(axis), 0, 1) for axis in range(5)])

    def tell(self, score):
        self.study.tell(self.trial, score)

    def recommend(self):
        return np.array(list(self.study.best_params.values()))


def run(name, seed, noise, floor, bump_by=0.01):
    setup = None if name in SAMPLERS else Setup(TEST_FUNCTION, name, seed, bump_by=bump_by)
    learner, rng, values = (
        setup.new_learner() if setup else Optuna(name, seed),
        np.random.default_rng(seed),
        [],
    )
    for trial in range(120):
        measured = with_noise(true_value(learner.ask(), seed), noise, [seed, trial])
        learner.tell(abs(measured + floor * rng.standard_normal()))
        values += [true_value(learner.recommend(), seed)] if trial + 1 in (60, 120) else []
    return values


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learners", nargs="*", default=[*list(LEARNERS)[:-1], *SAMPLERS])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--noise", type=float, default=0.22)
    parser.add_argument("--floor", type=float, default=0.0, help="noise that does not shrink")
    parser.add_argument("--bump-by", type=float, default=0.01)
    args = parser.parse_args()
    for name in args.learners:
        values = [
            run(name, seed, args.noise, args.floor, args.bump_by) for seed in range(args.seeds)
        ]
        print(
            f"| {name} | {' | '.join(f'{mean:.1f}' for mean in np.mean(values, axis=0))} |",
            flush=True,
        )
