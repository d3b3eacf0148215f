"""A real Go2's runs, through `train` and the live node."""

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from test_nodes import play
from waiting import PATIENCE

from surprise_monitor.analysis.health.history import assess
from surprise_monitor.cli.main import main
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis import edits
from surprise_monitor.nodes.shared.handshake import listeners
from surprise_monitor.nodes.shared.statuses import values_of
from surprise_monitor.recordings.arrays import from_arrays


@pytest.fixture(scope="module")
def real_go2(real, tmp_path_factory):
    """Return a model's file, and the runs that it has not seen."""
    files, model = sorted((real / "go2").glob("*.npz")), tmp_path_factory.mktemp("go2") / "go2.npz"
    held_out = [file for file in files if file.stem.endswith("-2")]
    trained = [str(file) for file in files if file not in held_out]
    assert main(["train", *trained, "--preset", "conservative", "-o", str(model)]) == 0
    return model, held_out


@pytest.mark.parametrize(("factor", "late"), [(1, 0), (0.8, 0), (1, 0.3)])
def test_a_strength_or_delay_that_is_edited_into_a_real_go2_is_read_back(real_go2, factor, late):
    """The edits are by the motors' own gains, of 36 and 0.47, which the model was not told."""
    model, run = Model.load(real_go2[0]), dict(np.load(real_go2[1][0]))
    actions, names = run["actions"], list(run["obs_names"])
    angle = run["obs"][:, names.index("joint_pos.FR_calf_joint")]
    error = actions[:-1, 2] - (angle[1:] + angle[:-1]) / 2 - 0.47 / 36 * np.diff(angle) / 0.02
    actions[:-1, 2] += (1 / factor - 1) * error
    for step in range(1, len(actions)):
        actions[step] = (actions[step] - late * actions[step - 1]) / (1 - late)
    found = assess(model, [from_arrays(run)]).measurements
    values = {(one.part, one.quantity): one.value for one in found}
    assert values["FR_calf_joint", "strength"] == pytest.approx(100 * factor, abs=3)
    assert values["FL_calf_joint", "strength"] == pytest.approx(100, abs=3)
    if late:
        assert values["robot", "delay"] == pytest.approx(20 * late, abs=1.5)
    edited = {(1, 0): [], (0.8, 0): ["strength"], (1, 0.3): ["delay"]}[factor, late]
    assert [one.quantity for one in found if one.stands_out >= 1] == edited


def test_the_live_node_stays_quiet_on_a_real_go2_and_names_an_edited_joint(real_go2, probe):
    model, held_out = real_go2
    for file in held_out:
        run = dict(np.load(file))
        edits.offset(run["obs"], list(run["obs_names"]).index("joint_pos.RL_thigh_joint"), 0.1, 900)
        run |= {key: run[key][:, None] for key in ("obs", "actions")}
        probe.heard.clear()
        node = probe.start("monitor_node", model=str(model), stale_seconds=PATIENCE)
        publishers = probe.publishers(JointState)
        play(probe, publishers, run, range(900))
        probe.until(lambda: len(probe.heard["surprise_score"]) == 899)
        assert max(probe.values("surprise_score")) < 1
        probe.until(lambda: not probe.values("alarm")[-1])
        play(probe, publishers, run, range(900, 990))
        probe.until(lambda: len(probe.heard["surprise_score"]) == 989)
        probe.hears("surprise_status", 2)
        probe.reaches("anomaly")
        assert (
            values_of(probe.heard["surprise_status"][-1])["suspects"]
            .split(",")[0]
            .endswith("RL_thigh_joint")
        )
        assert node.stop() == 0
        probe.until(lambda: not listeners(probe.node, "observation"))
        for publisher in publishers:
            probe.node.destroy_publisher(publisher)
