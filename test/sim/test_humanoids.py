import json

import pytest

from surprise_monitor.experiments.walking.quality import measure_walking
from surprise_monitor.sim.robot import load_robot
from surprise_monitor.training import paper


@pytest.mark.parametrize(
    ("name", "sizes", "parameters"), [("g1", (123, 37), 237_558), ("h1", (69, 19), 191_370)]
)
def test_the_humanoids_have_the_papers_sizes_walk_and_come_with_a_monitor(
    cli, tmp_path, name, sizes, parameters
):
    view = load_robot(name).rollout(1, 0, "paper", 20).view
    assert (len(view.obs_names), len(view.action_names)) == sizes
    assert sum(weights.numel() for weights in paper.PaperNetwork(*sizes).parameters()) == parameters
    quality = measure_walking(load_robot(name), 4, seed=77)
    assert (quality.falls, quality.velocity_error < 0.25) == (0, True)
    cli(
        "evaluate",
        "--robot",
        name,
        "--fault",
        "payload",
        "--severity",
        2,
        "--episodes",
        6,
        "--hours",
        0.01,
        "-o",
        tmp_path,
    )
    assert json.loads((tmp_path / "results.json").read_text())["faults"]["payload"]["found"] > 0.8
    other = load_robot("go2").monitor
    assert "train one that is" in cli(
        "evaluate", "--robot", name, "--model", other, "-o", tmp_path, status=2
    )
