"""Time how long the report and the health page take to open in a fresh Chromium, and to respond."""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from surprise_monitor.detector.model import Model
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.pages.health.page import write_health_page
from surprise_monitor.pages.report.page import write_report
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.recordings.recording import Timeline
from surprise_monitor.sim.robot import load_robot

sys.path.insert(0, str(Path(__file__).parent.parent / "test" / "support"))
from browser import chromium, errors
from made_up_health import made_up_health

# Gives the time at which the frame after the page's drawing has been painted.
PAINTED = """const done = arguments[0];
(function wait() {
  if (document.body.dataset.shown !== location.hash) return setTimeout(wait, 2);
  requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000)));
})();"""
BROWSER_START_SECONDS = 2  # its own start-up work is no part of opening a page


def write_long_report(path, minutes, robot_name):
    """Repeat a minute's walk with one jolt. Noise keeps the repeats from compressing."""
    robot = load_robot(robot_name)
    model, rng = Model.load(robot.monitor), np.random.default_rng(0)
    recording = from_arrays(simulate(Plan(robot, 1, round(60 / model.dt), seed=77))[0])
    minute = recording.whole()
    noise, steps = 1e-4 * minute.obs.std(axis=0), len(minute.obs)

    def chunks():
        timeline = Timeline(model.dt)
        for n in range(minutes):
            obs, link = minute.obs + noise * rng.normal(size=minute.obs.shape), minute.link.copy()
            obs[rng.integers(100, steps), 0, rng.choice(model.scored)] += 2
            link[0] = link.min()
            times = 1.8e9 + 60 * n + model.dt * np.arange(steps) + rng.normal(0, 5e-4, steps)
            yield timeline.chunk(obs.astype(np.float32), minute.action, link, times)

    write_report(model, [replace(recording, chunks=chunks)], path, robot.monitor.name)


def timed(path, change):
    with chromium() as browser:
        time.sleep(BROWSER_START_SECONDS)
        browser.get(path.as_uri())
        opened = browser.execute_async_script(PAINTED)
        script = "const now = performance.now(); location.hash = arguments[0]; return now / 1000"
        asked = browser.execute_script(script, change)
        responded = browser.execute_async_script(PAINTED) - asked
        assert not errors(browser)
    return opened, responded


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robot", default="go2")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="keep the pages here, and use those it has")
    args = parser.parse_args()
    pages = {
        "report, one minute": (lambda p: write_long_report(p, 1, args.robot), "time=10_20"),
        "report, ten hours": (lambda p: write_long_report(p, 600, args.robot), "incident=7"),
        "health, 300 recordings of 37 joints": (
            lambda p: write_health_page(p, made_up_health(300), "made up"),
            "recording=7",
        ),
    }
    print("| page | size | opens: median (range) | then responds |")
    with tempfile.TemporaryDirectory() as scratch:
        for n, (title, (write, change)) in enumerate(pages.items()):
            path = (args.folder or Path(scratch)).resolve() / f"{args.robot}_{n}.html"
            if not path.exists():
                write(path)
            opens, responses = np.transpose([timed(path, change) for _ in range(args.repeats)])
            print(
                f"| {title} | {path.stat().st_size / 1e6:.1f} MB | {np.median(opens):.2f} s "
                f"({opens.min():.2f} to {opens.max():.2f}) | {np.median(responses):.2f} s |",
                flush=True,
            )
