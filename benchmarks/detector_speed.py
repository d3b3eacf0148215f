"""Time the whole default detector beside the paper's network, in one run on one core.

Batches are compiled where llvmlite is installed. That is timed on its own, like loading the peers.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import time

import numpy as np
import torch
from peers import TorchSurprise

from surprise_monitor import Monitor
from surprise_monitor.analysis.scoring import score_recording
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.sim.robot import load_robot

HOUR = 180_000


def compare(title, steps, rounds, contenders):
    """Take turns, so that a change in the machine's speed touches all alike."""
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            times[name].append((time.perf_counter() - start) / steps * 1e6)
    ours = np.median(times["ours"])
    cells = [
        f"{name} {np.median(t):.2f} us ({np.median(t) / ours:.2f}x)" for name, t in times.items()
    ]
    print(f"{title}: {', '.join(cells)}", flush=True)


def main():
    robot = load_robot("go2")
    arrays, _ = simulate(Plan(robot, 16, 1000, seed=77))
    obs, actions = arrays["obs"], arrays["actions"]
    eager = TorchSurprise(obs.shape[-1], actions.shape[-1])
    peers = {"torch": eager.surprise, "ONNX Runtime": eager.as_onnx()}

    def stepping(width):
        columns = np.arange(width or 1) % obs.shape[1]
        o, a = (np.ascontiguousarray(array[:, columns]) for array in (obs, actions))
        monitor = Monitor.load(robot.monitor)
        steps = list(zip(o, a, strict=True) if width else zip(o[:, 0], a[:, 0], strict=True))
        transitions = list(zip(o, a, np.roll(o, -1, axis=0), strict=True))
        monitor.step(*steps[0])

        def ours():
            monitor.reset()
            for step in steps:
                monitor.step(*step)

        theirs = {n: lambda f=f: [f(*t) for t in transitions] for n, f in peers.items()}
        return {"ours": ours, **theirs}

    def on_tensors(device, width=4096, count=100):
        columns = np.arange(width) % obs.shape[1]
        o, a = (torch.tensor(x[: count + 1, columns], device=device) for x in (obs, actions))
        monitor, peer = Monitor.load(robot.monitor), TorchSurprise(o.shape[-1], a.shape[-1])
        monitor.step(o[0], a[0])
        peer.to(device)

        def ours():
            monitor.reset()
            return [monitor.step(o[step], a[step]).alarm for step in range(count)][-1].cpu()

        @torch.inference_mode()
        def theirs():
            return [peer(o[step], a[step], o[step + 1]) for step in range(count)][-1].cpu()

        title = f"Monitor.step, {width} robots as tensors on {device}"
        compare(title, count, 5, {"ours": ours, "torch": theirs})

    start = time.perf_counter()
    Monitor.load(robot.monitor).step(obs[0], actions[0])
    print(f"A batch's first step: {time.perf_counter() - start:.2f} s")
    compare("Monitor.step, one robot", len(obs), 21, stepping(None))
    compare("Monitor.step, 64 robots", len(obs), 3, stepping(64))
    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        on_tensors(device)

    model = Monitor.load(robot.monitor).model
    for robots in (1, 64):
        hour = {}
        for key in ("obs", "actions", "dones"):
            episodes = np.concatenate(arrays[key].swapaxes(0, 1))
            flat = np.resize(episodes, (robots * (HOUR // robots), *episodes.shape[1:]))
            runs = flat.reshape(robots, -1, *flat.shape[1:])
            hour[key] = np.ascontiguousarray(runs.swapaxes(0, 1))
        o, a = (hour[key].reshape(-1, hour[key].shape[-1]) for key in ("obs", "actions"))

        def batched(peer, size, o=o, a=a, robots=robots):
            for start in range(0, len(o) - robots - size, size):
                rows = slice(start, start + size)
                peer(o[rows], a[rows], o[start + robots : start + robots + size])

        list(score_recording(model, from_arrays(hour)))
        contenders = {"ours": lambda hour=hour: list(score_recording(model, from_arrays(hour)))}
        for size in (512, 2048):
            contenders[f"torch by {size}"] = lambda size=size: batched(peers["torch"], size)
        contenders["ONNX Runtime"] = lambda: batched(peers["ONNX Runtime"], 512)
        compare(f"An hour in memory as {robots} run(s), per step", len(o), 3, contenders)


if __name__ == "__main__":
    main()
