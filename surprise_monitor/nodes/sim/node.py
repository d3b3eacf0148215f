"""A robot in MuJoCo, in real time, that takes pushes and faults."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

from surprise_monitor.errors import choose, listing
from surprise_monitor.nodes.shared.handshake import listeners, shake_hands
from surprise_monitor.nodes.shared.shell import Shell, check_namespace
from surprise_monitor.nodes.shared.step_topics import (
    SimulatedRobot,
    SimulatorSettings,
    StepPublisher,
)
from surprise_monitor.rollouts.loop import Frame, Rollout
from surprise_monitor.sim import servo_robot
from surprise_monitor.sim.environment import MujocoEnvironment
from surprise_monitor.sim.robot import load_robot
from surprise_monitor.sim.robot_description import BUILT_IN
from surprise_monitor.sim.servo_environment import ServoEnvironment
from surprise_monitor.sim.unitree_traffic import TIMINGS, Traffic
from surprise_monitor.sim.viewer import Viewer

MOST_CATCH_UP_SECONDS = 0.2


class SimNode(Shell):
    """Stamps are simulated time from the wall-clock start, so they are exactly a step apart."""

    def __init__(self) -> None:
        super().__init__("sim")
        seed, speed, layout, episode_seconds = SimulatorSettings.of(self)
        name = self.setting("robot", "go2")
        domain, unitree = self.setting("domain", 0), self.setting("unitree", False)
        timing = choose("timing", self.setting("timing", "steady"), TIMINGS)
        awaited = filter(None, map(check_namespace, self.setting("wait_for", [""])))
        self._audience = set(map(self.resolve_topic_name, awaited))
        self._ready: Callable[[], bool] = lambda: True
        if self.setting("servos", name in servo_robot.BUILT_IN.keys() - BUILT_IN.keys()):
            servos = ServoEnvironment(servo_robot.load_servo_robot(name), seed)
            self._rollout, period = Rollout(servos, "paper", seed), servos.dt
            self._beats = self._as_servos(servos)
        elif unitree:
            traffic = Traffic(load_robot(name), timing, seed, episode_seconds)
            self._rollout, period = traffic.rollout, traffic.env.robot.timestep
            self._beats = self._as_unitree(traffic, domain)
        else:
            self._rollout = load_robot(name).rollout(1, seed, layout, episode_seconds)
            self._beats, period = self._as_steps(), self._rollout.env.dt
        self._robot = SimulatedRobot(self, self._rollout.faults)
        next(self._beats)
        assert isinstance(self._rollout.env, MujocoEnvironment)
        self._viewer = Viewer(self._rollout.env.bodies[0]) if self.setting("view", False) else None
        self._period = period / speed

    def spin(self) -> None:
        if self._audience:
            self._await_audience()
        self._robot.listen()
        self._due = time.monotonic() + self._period / 2
        self.every(self._period, self._catch_up)
        super().spin()

    def _await_audience(self) -> None:
        """A monitor's scores depend on its first step, so a bag repeats them only from that one."""
        self.get_logger().info(f"waiting for {listing(sorted(self._audience))}")
        # Of a step's topics, `action` is the last that the monitor and the recorder subscribe to.
        self.spin_until(lambda: self._audience <= listeners(self, "action"))
        shake_hands(self, self._audience, self.spin_until)

    def _catch_up(self) -> None:
        now = time.monotonic()
        self._due = max(self._due, now - MOST_CATCH_UP_SECONDS)
        while self._due <= now and self._ready():
            self._due += self._period
            next(self._beats)

    def _shown(self, frame: Frame) -> Frame:
        self._robot.publish_disturbance()
        if frame.fell[0]:
            self.get_logger().warning("the robot fell, and starts again")
        if self._viewer:
            self._viewer.show()
        return frame

    def _as_steps(self) -> Iterator[None]:
        view, nanoseconds = self._rollout.view, time.time_ns()
        steps = StepPublisher(self, view.obs_names, view.action_names)
        while True:
            yield
            frame = self._shown(self._rollout.step())
            nanoseconds += round(self._rollout.env.dt * 1e9)
            steps.publish(nanoseconds, frame.obs[0], frame.action[0])
            if frame.done[0]:
                steps.end_episode()

    def _as_servos(self, env: ServoEnvironment) -> Iterator[None]:
        """A reading goes out before the step, so that its answer is the command for that step."""
        from surprise_monitor.nodes.sim.servo_topics import ServoTopics

        topics, nanoseconds, faults = ServoTopics(self, env), time.time_ns(), self._rollout.faults
        self._ready = topics.ready
        yield
        while True:
            nanoseconds += round(env.dt * 1e9)
            readings = faults.corrupt(env.sense())
            topics.publish(nanoseconds, env.observed(readings[0]))
            self._robot.publish_disturbance()
            yield
            faults.finish(env.step(*faults.distort(env.act(readings)))[0])
            if self._viewer:
                self._viewer.show()

    def _as_unitree(self, traffic: Traffic, domain: int) -> Iterator[None]:
        from surprise_monitor.bridges.unitree_pose import UnitreePose

        pose, epoch = UnitreePose(traffic.view.hardware, domain), time.time() - time.monotonic()
        yield
        while True:
            frame, beats = traffic.step()
            self._shown(frame)
            for tick, state, command, late in beats:
                due = epoch + self._due - self._period
                if state is not None:
                    pose.publish_state(state, tick, traffic.timing.xyzw, due)
                if command is not None:
                    pose.publish_command(command, due + late)
                yield

    def close(self) -> None:
        if self._viewer:
            self._viewer.close()
