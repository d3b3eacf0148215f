"""Fit the forecast to ten minutes with our SOAP and with libraries' optimisers.

    pip install pytorch-optimizer
    python benchmarks/optimisers.py

All get the same network, batches and slopes. The loss is that of 16 other days, per channel.
"""

import argparse
import time
from dataclasses import replace
from functools import partial

import torch

from surprise_monitor.experiments.collection import Plan, collect_arrays
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.sim.robot import load_robot
from surprise_monitor.training.dataset import gather
from surprise_monitor.training.forecast import fitting, soap
from surprise_monitor.training.forecast.recipe import Recipe
from surprise_monitor.training.layout import for_fitting, lay_out


def library_soap(matrices, weight_decay):
    from pytorch_optimizer import SOAP

    settings = {"betas": (soap.MOMENTUM, 0.99), "shampoo_beta": 0.99, "eps": 1e-10}
    return SOAP(
        matrices, weight_decay=weight_decay, precondition_frequency=soap.BASIS_EVERY, **settings
    )


LIBRARIES = {
    "adamw": partial(torch.optim.AdamW, betas=(0.9, 0.99), fused=True),
    "muon": partial(torch.optim.Muon, adjust_lr_fn="match_rms_adamw"),
    "soap": library_soap,
}


class Library:
    """Stands in for `Soap`. The matrices go to the library's optimiser, and the rest to Adam."""

    def __init__(self, make, weights, weight_decay):
        self._tensors = matrices, rest = self._split(weights)
        self._optimisers = make(matrices, weight_decay=weight_decay), torch.optim.Adam(rest)

    @staticmethod
    def _split(arrays):
        matrices = [torch.from_numpy(one) for stack in arrays if stack.ndim == 3 for one in stack]
        return matrices, [torch.from_numpy(one) for one in arrays if one.ndim != 3]

    def step(self, slopes, rate):
        groups = zip(self._optimisers, self._tensors, self._split(slopes), strict=True)
        for optimiser, tensors, gradients in groups:
            for tensor, gradient in zip(tensors, gradients, strict=True):
                tensor.grad = gradient
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()


def main():
    optimisers = {"ours": soap.Soap} | {n: partial(Library, one) for n, one in LIBRARIES.items()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--optimisers", nargs="+", choices=optimisers, default=list(optimisers))
    parser.add_argument("--rates", nargs="+", type=float, default=[0.004, 0.0086, 0.02])
    parser.add_argument("--steps", type=int, help="the recipe's by default")
    args = parser.parse_args()
    torch.set_num_threads(1)
    robot = load_robot("go2")
    seen, unseen = (
        from_arrays(collect_arrays(plan)[0])
        for plan in (Plan(robot, 10, 3000, 31, day=None), Plan(robot, 16, 500, 77, day=None))
    )
    layout, data = lay_out(gather([seen]), seen.obs.labels + seen.action.labels, {}, 0)
    watched, recipe = (
        for_fitting(gather([unseen]).runs),
        Recipe.for_data(data.transitions).hurried(),
    )
    print("| optimiser | rate | steps | seconds of CPU | loss |")
    for name in args.optimisers:
        fitting.Soap = optimisers[name]
        for rate in args.rates:
            tried = replace(recipe, learning_rate=rate, steps=args.steps or recipe.steps)
            fit, start = fitting.Fit(data.runs, layout, tried, seed=0), time.process_time()
            loss = fit.run(lambda _: None, watched)["validation"][-1]
            cells = name, rate, tried.steps, f"{time.process_time() - start:.1f}", f"{loss:.3f}"
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
