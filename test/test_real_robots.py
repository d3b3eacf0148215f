"""A real Go2's runs, through `train` and the live node."""

import numpy as np
from sensor_msgs.msg import JointState
from test_nodes import play

from surprise_monitor.diagnosis import edits
from surprise_monitor.nodes.statuses import values_of


def test_the_live_node_stays_quiet_on_a_real_go2_and_names_an_edited_joint(
    cli, real, probe, tmp_path
):
    files, model = sorted((real / "go2").glob("*.npz")), tmp_path / "go2.npz"
    held_out = [file for file in files if file.stem.endswith("-2")]
    cli("train", *(f for f in files if f not in held_out), "--preset", "conservative", "-o", model)
    for file in held_out:
        run = dict(np.load(file))
        edits.offset(run["obs"], list(run["obs_names"]).index("joint_pos.RL_thigh_joint"), 0.1, 900)
        run |= {key: run[key][:, None] for key in ("obs", "actions")}
        probe.heard.clear()
        node = probe.start("monitor_node", model=str(model), stale_seconds=5.0)
        publishers = probe.publishers(JointState)
        play(probe, publishers, run, range(900))
        probe.until(lambda: len(probe.heard["surprise_score"]) == 899)
        assert max(probe.values("surprise_score")) < 1 and not probe.values("alarm")[-1]
        play(probe, publishers, run, range(900, 990))
        probe.reaches("anomaly")
        assert (
            values_of(probe.heard["surprise_status"][-1])["suspects"]
            .split(",")[0]
            .endswith("RL_thigh_joint")
        )
        assert node.stop() == 0
        for publisher in publishers:
            probe.node.destroy_publisher(publisher)
        probe.wait(0.5)
