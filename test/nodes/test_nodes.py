"""The real executables, as separate processes, over real DDS on loopback."""

import re
import shutil
from functools import partial
from itertools import count

import numpy as np
import pytest
from geometry_msgs.msg import TwistStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float32MultiArray
from std_srvs.srv import SetBool, Trigger
from waiting import PATIENCE

from surprise_monitor import Monitor
from surprise_monitor.nodes.shared.statuses import values_of

MOST_AHEAD = 40  # steps; many more would overflow the transport's buffer, and be lost


def play(probe, publishers, arrays, steps):
    """Publish steps as fast as the monitor scores them."""
    scores = probe.heard["surprise_score"]
    for sent, step in enumerate(steps, len(scores)):
        probe.until(lambda sent=sent: len(scores) > sent - MOST_AHEAD)
        for publisher, key in zip(publishers, ("obs", "actions"), strict=True):
            names = arrays["obs_names" if key == "obs" else "action_names"]
            message = JointState(name=list(names), position=arrays[key][step, 0].tolist())
            stamp = message.header.stamp
            stamp.sec, stamp.nanosec = divmod(step * 20_000_000, 10**9)
            publisher.publish(message)


def test_the_node_scores_like_the_python_interface_from_a_best_effort_publisher(probe, go2, limp):
    probe.start("monitor_node", model=str(go2.monitor), stale_seconds=3.0)
    probe.listen("surprise_channels", JointState)
    publishers = probe.publishers(
        JointState, QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
    )
    probe.hears("alarm", 3)
    assert all(probe.values("alarm"))
    play(probe, publishers, limp, range(400))
    probe.until(lambda: len(probe.heard["surprise_score"]) == len(probe.heard["surprise"]) == 399)
    monitor = Monitor.load(go2.monitor)
    verdicts = [monitor.step(limp["obs"][t, 0], limp["actions"][t, 0]) for t in range(400)][1:]
    np.testing.assert_allclose(probe.values("surprise"), [v.surprise for v in verdicts], atol=1e-3)
    np.testing.assert_allclose(
        probe.values("surprise_score"), [v.score for v in verdicts], atol=1e-4
    )
    named = re.compile(r"anomaly: RL_calf_joint is \d+% weak").fullmatch
    probe.until(lambda: any(named(status.message) for status in probe.heard["surprise_status"]))
    probe.until(lambda: probe.heard["surprise_channels"])
    assert len(probe.heard["surprise_channels"][-1].position) == 33

    probe.reaches("stale: no messages on observation, action")
    wanted = {"status": "stale", "scored": "399", "gaps": "0"}.items()
    arrays = probe.heard["/diagnostics"]
    probe.until(lambda: arrays and wanted <= values_of(arrays[-1].status[0]).items())


def test_plain_arrays_are_accepted(probe, go2, walk):
    probe.start("monitor_node", model=str(go2.monitor))
    publishers, steps = probe.publishers(Float32MultiArray), count()

    def publish():
        step = next(steps) % len(walk["obs"])
        for publisher, key in zip(publishers, ("obs", "actions"), strict=True):
            publisher.publish(Float32MultiArray(data=walk[key][step, 0].tolist()))

    probe.node.create_timer(0.02, publish)  # with no stamps, the time of arrival sets the steps
    probe.until(lambda: len(probe.heard["surprise"]) > 100 and False in probe.values("alarm"))


def test_a_stopped_clock_does_not_stop_the_heartbeat_and_a_jump_is_survived(probe, go2, walk):
    probe.start("monitor_node", model=str(go2.monitor), use_sim_time=True)
    clock = probe.publisher(Clock, "/clock", "surprise_monitor")
    publishers, scores = probe.publishers(JointState), probe.heard["surprise_score"]
    probe.until(lambda: len(probe.heard["alarm"]) > 8 and probe.status.startswith("stale"))
    for second, steps in ((50, range(500, 600)), (2, range(100, 200))):
        message = Clock()
        message.clock.sec = second
        clock.publish(message)
        probe.meet("surprise_monitor")
        wanted = len(scores) + 98
        play(probe, publishers, walk, steps)
        probe.until(lambda wanted=wanted: len(scores) >= wanted)
    assert max(probe.values("surprise_score")) < 1


def test_with_no_model_the_node_rings_says_why_and_recovers_when_one_appears(probe, go2, tmp_path):
    path = tmp_path / "late.npz"
    probe.start("monitor_node", model=str(path))
    probe.start("sim_node")
    probe.until(lambda: "does not exist" in probe.status)
    path.write_bytes(b"not a model")
    probe.reaches("invalid: cannot read model")
    assert all(probe.values("alarm"))
    path.write_bytes(go2.monitor.read_bytes())
    probe.reaches("ok")


def test_push_latch_reset_pause_and_a_second_publisher(probe, go2, tmp_path):
    probe.start("monitor_node", model=str(go2.monitor), latch=True, stale_seconds=PATIENCE)
    probe.start_robot()
    probe.start("push_node", timing="manual", size=1, direction=[0.0, 1.0, 0.0])
    probe.reaches("ok")
    probe.until(lambda: probe.heard["disturbance"])
    probe.hears("surprise_score", 50)  # evidence is damped just after the start
    probe.until(lambda: probe.call("push/now", Trigger).success)
    probe.reaches("anomaly")
    probe.until(lambda: any(probe.values("disturbance")))
    scores = partial(probe.values, "surprise_score")
    probe.until(lambda: max(scores()) >= 1 and max(scores()[-60:]) < 0.8)
    assert probe.status.startswith("anomaly")
    copy = Parameter("model", value=shutil.copy(go2.monitor, str(tmp_path / "copy.npz")))
    answer = probe.call(
        "surprise_monitor/set_parameters", SetParameters, parameters=[copy.to_parameter_msg()]
    )
    assert answer.results[0].successful
    probe.hears("surprise_score", 150)
    assert probe.status.startswith("anomaly") and probe.values("alarm")[-1]
    assert probe.call("surprise_monitor/reset", Trigger).success
    probe.reaches("ok")

    probe.call("surprise_monitor/pause", SetBool, data=True)
    probe.reaches("paused")
    probe.call("surprise_monitor/pause", SetBool, data=False)
    probe.reaches("ok")

    second = probe.node.create_publisher(JointState, "observation", 1)
    probe.reaches("invalid: 2 publishers")
    probe.until(lambda: probe.values("alarm")[-1])
    probe.node.destroy_publisher(second)
    probe.reaches("ok")


def test_a_fault_from_the_push_node_is_applied_and_named(probe, go2):
    monitor = probe.start("monitor_node", model=str(go2.monitor))
    probe.start_robot()
    probe.start(
        "push_node", fault="encoder_offset", target="FR_thigh_joint", first=3.0, interval=0.0
    )
    probe.reaches("anomaly: FR_thigh_joint reads 0.0")
    assert values_of(probe.heard["surprise_status"][-1])["fault"] == "encoder_offset"
    probe.until(lambda: "anomaly: FR_thigh_joint reads" in monitor.log.read_text())

    def health():
        statuses = [one for array in probe.heard["/diagnostics"] for one in array.status]
        name = f"{probe.node.get_namespace()[1:]}/surprise_monitor: health"
        return next((values_of(one) for one in statuses[::-1] if one.name == name), {})

    probe.until(lambda: "FR_thigh_joint offset" in health().get("stands_out", ""))
    assert re.fullmatch(r"\S+ % \(\S+ to \S+\)", health()["RL_calf_joint strength"])


def test_a_push_is_spread_over_its_duration(probe):
    probe.listen("push", TwistStamped)
    probe.start(
        "push_node", size=0.6, duration=0.2, direction=[3.0, 4.0, 0.0], first=1.0, interval=0.0
    )
    probe.until(lambda: len(probe.heard["push"]) >= 10)
    probe.wait(0.3)  # for any kick too many
    kicks = [(m.twist.linear.x, m.twist.linear.y, m.twist.linear.z) for m in probe.heard["push"]]
    np.testing.assert_allclose(np.sum(kicks, axis=0), [0.36, 0.48, 0])


@pytest.mark.parametrize(
    ("executable", "parameters", "cause"),
    [
        ("sim_node", {"robot": "spot"}, "unknown robot"),
        ("push_node", {"timing": "often"}, "timing must be"),
        ("push_node", {"size": "big"}, "parameter size"),
        ("monitor_node", {"preset": "shy"}, "unknown preset"),
    ],
)
def test_a_bad_parameter_ends_the_node_with_its_cause(probe, executable, parameters, cause):
    child = probe.start(executable, **parameters)
    assert child.process.wait(PATIENCE) == 2
    assert cause in child.log.read_text()
