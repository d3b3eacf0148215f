"""A user's own script, with the wrapper around a manager-based or a direct environment."""

import sys
import time

import gymnasium
import numpy as np
import rclpy
import torch
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from isaaclab.app import launch_simulation
from isaaclab.envs import DirectRLEnv, DirectRLEnvCfg
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

from surprise_monitor.bridges.isaac_task import task_configs
from surprise_monitor.nodes.isaac_wrapper import RosPublisher
from surprise_monitor.nodes.shared.fault_messages import to_message
from surprise_monitor.nodes.shared.handshake import shake_hands
from surprise_monitor.rollouts.faults import Fault

TASK = "Isaac-Velocity-Flat-UnitreeGo2"
PATIENCE = 120  # seconds


class Standing(DirectRLEnv):
    def _setup_scene(self):
        pass

    def _pre_physics_step(self, actions):
        self.targets = self.scene["robot"].data.default_joint_pos.torch + 0.25 * actions

    def _apply_action(self):
        self.scene["robot"].set_joint_position_target_index(target=self.targets)

    def _get_observations(self):
        data = self.scene["robot"].data
        return {"policy": torch.cat([data.root_lin_vel_b.torch, data.joint_pos.torch], dim=1)}

    def _get_rewards(self):
        return torch.zeros(self.num_envs)

    def _get_dones(self):
        timed_out = self.episode_length_buf >= self.max_episode_length
        return torch.zeros_like(timed_out), timed_out


def main(kind):
    config = task_configs(TASK, 3, 0)[0]
    config.episode_length_s = 1.6
    config.terminations.base_contact = None  # so that only time ends an episode, and not the push
    if kind == "direct":
        shared = {name: getattr(config, name) for name in ("sim", "scene", "decimation", "events")}
        config = DirectRLEnvCfg(
            **shared, episode_length_s=1.6, action_space=12, observation_space=15
        )
    with launch_simulation(config):
        env = Standing(config) if kind == "direct" else gymnasium.make(TASK, cfg=config)
        check(RosPublisher(env, robots={1: "/second"}), kind)
    print("all checks passed")


def check(env, kind):
    rclpy.init()
    node = rclpy.create_node("listener", namespace="second")
    heard = {"observation": [], "action": [], "/clock": []}
    for topic, messages in heard.items():
        node.create_subscription(
            Clock if topic == "/clock" else JointState, topic, messages.append, 500
        )
    pushes = node.create_publisher(TwistStamped, "push", 1)
    faults = node.create_publisher(DiagnosticArray, "fault", 1)

    def until(condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            rclpy.spin_once(node, timeout_sec=0.01)
            env._executor.spin_once(timeout_sec=0)  # as a step would

    shake_hands(node, ["/isaac"], until)
    push = TwistStamped()
    push.twist.linear.z = 2.0
    seen, chosen = [env.reset()[0]["policy"].clone()], 0.1 * torch.randn(100, 3, 12)
    for step, action in enumerate(chosen):
        if step == 40:
            pushes.publish(push)
        if step == 60 and kind == "manager":
            faults.publish(to_message(Fault("encoder_offset", 100, "FL_hip_joint", 0.1, (1, 0, 0))))
        if step in (40, 60):
            shake_hands(node, ["/isaac"], until)  # its answer comes after the message has arrived
        seen.append(env.step(action)[0]["policy"].clone())
    until(lambda: all(len(messages) == len(chosen) for messages in heard.values()))
    env.close()

    obs, actions = (
        np.array([m.position for m in heard[topic]]) for topic in ("observation", "action")
    )
    seen = torch.stack(seen).numpy()
    np.testing.assert_array_equal(obs[:, :-1], seen[:-1, 1])
    np.testing.assert_array_equal(actions, chosen[:, 1])
    assert np.flatnonzero(np.diff(obs[:, -1])).tolist() == [79]
    assert [m.clock for m in heard["/clock"]] == [m.header.stamp for m in heard["observation"]]
    assert (seen[40:45, :, 2].max(axis=0) > 1.2).tolist() == [False, True, False]
    if kind == "manager":
        column = heard["observation"][0].name.index("joint_pos.FL_hip_joint")
        assert (seen[..., column] > 3).sum(axis=0).tolist() == [0, 5, 0]


if __name__ == "__main__":
    main(sys.argv[1])
