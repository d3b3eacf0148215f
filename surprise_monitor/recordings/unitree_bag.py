"""A bag of Unitree's lowstate and lowcmd, as the steps that the bridge would have published."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from surprise_monitor.errors import InputError
from surprise_monitor.recordings.bags.bag import Bag
from surprise_monitor.recordings.bags.decoding import Decoder, Serialised
from surprise_monitor.recordings.namespaces import find_namespace, find_topics
from surprise_monitor.recordings.reading import Reading
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.recordings.steps import assembled
from surprise_monitor.streams.channel_map import ChannelMap
from surprise_monitor.streams.fields import Values
from surprise_monitor.streams.unitree.robots import recognise
from surprise_monitor.streams.unitree.stepper import USUAL_RATE, Stepper
from surprise_monitor.streams.unitree.wire import FAMILIES

_MESSAGES_TO_RECOGNISE = 5000


def lowstate_topic(bag: Bag, namespace: str | None) -> str | None:
    # The robot also publishes a slow copy, /lf/lowstate.
    prefix = "" if namespace is None and "/lowstate" in bag.topics else None
    prefix = find_namespace(bag, "lowstate", namespace if prefix is None else prefix)
    name = None if prefix is None else f"{prefix}/lowstate"
    return name if name and bag.topics[name].type_name.partition("/")[0] in FAMILIES else None


class UnitreeBag:
    def __init__(self, bag: Bag, channel_map: ChannelMap, reading: Reading) -> None:
        states = lowstate_topic(bag, reading.namespace)
        assert states
        self._bag, self._states = bag, states
        self._commands = states.removesuffix("state") + "cmd"
        self.rate = channel_map.rate or reading.rate or USUAL_RATE
        family = FAMILIES[bag.topics[states].type_name.partition("/")[0]]
        first = islice(bag.messages([states]), _MESSAGES_TO_RECOGNISE)
        robot = next(filter(None, (recognise(family, data) for _, _, data in first)), None)
        if robot is None:
            raise InputError(f"{bag.source}: no motor on {states} reports a position")
        self.robot, self.last_arrival = robot, 0.0
        self.has_commands = self._commands in bag.topics and bag.topics[self._commands].count > 0
        self.others: dict[str, tuple[str, Decoder]] = {}
        if channel_map.mode:
            only_mode = replace(channel_map, observation=(channel_map.mode,), action=())
            self.others = find_topics(bag, only_mode, reading)

    def messages(self) -> Iterator[tuple[str, Any, float]]:
        robot, stepper = self.robot, Stepper(self.robot, 1 / self.rate)
        for batch in self._bag.batches([self._states, self._commands, *self.others]):
            for nanoseconds, name, data in batch:
                arrived = self.last_arrival = nanoseconds * 1e-9
                if name == self._commands:
                    stepper.lowcmd(data, arrived)
                elif name != self._states:
                    topic, decoder = self.others[name]
                    yield topic, Serialised(decoder, data), arrived
                elif step := stepper.lowstate(data, arrived):
                    yield "observation", Values(robot.obs_names, step.obs, step.time), arrived
                    if step.action is not None:
                        yield "action", Values(robot.action_names, step.action, step.time), arrived


def read_unitree(bag: Bag, channel_map: ChannelMap, reading: Reading) -> Recording:
    source = UnitreeBag(bag, channel_map, reading)
    actions = channel_map.action if source.has_commands else ()
    channel_map = replace(channel_map, rate=source.rate, action=actions)

    def messages() -> Iterator[tuple[str, Any, float]]:
        return (message for message in source.messages() if actions or message[0] != "action")

    return assembled(
        bag.source, messages, channel_map, lambda: bag.notes, lambda: source.last_arrival
    )
