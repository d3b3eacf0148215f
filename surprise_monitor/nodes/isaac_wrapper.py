"""Publish any Isaac Lab environment to the monitor, from the user's own loop."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from surprise_monitor.bridges.isaac_spec import IsaacSpec
from surprise_monitor.errors import InputError
from surprise_monitor.nodes.shared.distros import refuse_mixed_distros
from surprise_monitor.nodes.shared.step_topics import SimulatedClock, SimulatedRobot, StepPublisher
from surprise_monitor.rollouts.injector import Injector
from surprise_monitor.rollouts.loop import ControllerView
from surprise_monitor.streams.names import as_prefix


class RosPublisher(gymnasium.Wrapper):
    """Wrap what `gym.make` gives, before any RL library's wrapper.

    `robots` gives the namespace of each environment to publish: by default, the first in the
    node's own.
    """

    def __init__(
        self,
        env: Any,
        robots: Mapping[int, str] | None = None,
        group: str = "policy",
        seed: int = 0,
    ) -> None:
        refuse_mixed_distros()
        super().__init__(env)
        spec = self._spec = IsaacSpec(env.unwrapped, group)
        robots = robots or {0: ""}
        if not all(0 <= robot < spec.num_envs for robot in robots):
            raise InputError(f"robots must be from 0 to {spec.num_envs - 1}, found {list(robots)}")
        self._context = rclpy.Context()
        rclpy.init(context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._node = rclpy.create_node("isaac", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self._node)
        self._faults = Injector(spec, np.random.default_rng(seed))
        self._clock = SimulatedClock(self._node, spec.dt)
        actions = ControllerView(spec, "paper").action_names
        self._robots = {
            robot: (
                StepPublisher(self._node, spec.sensor_names, actions, as_prefix(namespace)),
                SimulatedRobot(self._node, self._faults, robot, as_prefix(namespace)),
            )
            for robot, namespace in robots.items()
        }
        for _, topics in self._robots.values():
            topics.listen()
        self._readings: np.ndarray | None = None

    def reset(self, **options: Any) -> tuple[Any, Any]:
        observations, extras = self.env.reset(**options)
        self._finish(np.ones(self._spec.num_envs, bool))
        return self._sense(observations, None), extras

    def step(self, action: Any) -> Any:
        spec, chosen = self._spec, action.detach().cpu().numpy().reshape(len(action), -1).copy()
        if self._readings is not None:
            now = self._clock.advance()
            for robot, (steps, topics) in self._robots.items():
                steps.publish(now, self._readings[robot], chosen[robot])
                topics.publish_disturbance()
        applied = spec.apply(*self._faults.distort(chosen))
        observations, reward, fell, timed_out, extras = self.env.step(
            action if applied is chosen else spec.tensor(applied).reshape(action.shape)
        )
        self._finish((fell | timed_out).cpu().numpy())
        observations = self._sense(observations, None if applied is chosen else chosen)
        return observations, reward, fell, timed_out, extras

    def close(self) -> None:
        if self._context.ok():
            self._node.destroy_node()
            self._context.shutdown()
        self.env.close()

    def _finish(self, done: np.ndarray) -> None:
        self._faults.finish(done)
        for robot, (steps, _) in self._robots.items():
            if done[robot]:
                steps.end_episode()

    def _sense(self, observations: Any, chosen: np.ndarray | None) -> Any:
        """After an episode's end, Isaac Lab's observation is already the next one's first."""
        for _ in self._robots:
            self._executor.spin_once(timeout_sec=0)
        self._readings = self._faults.corrupt(self._spec.readings(observations, chosen))
        if self._faults.effects is None and chosen is None:
            return observations
        return self._spec.with_readings(observations, self._readings)
