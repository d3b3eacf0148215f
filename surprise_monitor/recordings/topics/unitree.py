"""A bag of Unitree's lowstate and lowcmd, as the steps that the bridge would have published."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from surprise_monitor.errors import InputError
from surprise_monitor.recordings.bags.bag import Bag
from surprise_monitor.recordings.bags.decoding import Decoder, Serialised
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.recordings.steps import assembled
from surprise_monitor.recordings.topics.namespaces import find_namespace, find_topics
from surprise_monitor.streams.channel_map import ChannelMap
from surprise_monitor.streams.fields import Values
from surprise_monitor.streams.unitree.identity import Identity
from surprise_monitor.streams.unitree.stepper import USUAL_RATE, Stepper
from surprise_monitor.streams.unitree.wire import FAMILIES

# Ten seconds of lowstate, looked at ten times a second.
_MESSAGES_TO_RECOGNISE, _RECOGNISE_EVERY = 5000, 50


def lowstate_topic(bag: Bag, namespace: str | None) -> str | None:
    # The robot also publishes a slow copy, /lf/lowstate.
    prefix = "" if namespace is None and "/lowstate" in bag.topics else None
    prefix = find_namespace(bag, "lowstate", namespace if prefix is None else prefix)
    name = None if prefix is None else f"{prefix}/lowstate"
    return name if name and bag.topics[name].type_name.partition("/")[0] in FAMILIES else None


class UnitreeBag:
    def __init__(self, bag: Bag, channel_map: ChannelMap, options: ReadOptions) -> None:
        states = lowstate_topic(bag, options.namespace)
        assert states
        self._bag, prefix = bag, states.removesuffix("lowstate")
        self.rate, self.last_arrival = channel_map.rate or options.rate or USUAL_RATE, 0.0
        self._identity = Identity(FAMILIES[bag.topics[states].type_name.partition("/")[0]])
        try:
            first = islice(bag.messages([states]), 0, _MESSAGES_TO_RECOGNISE, _RECOGNISE_EVERY)
            for _, _, data in first:
                self._identity.hear(data)
            self.robot = self._identity.robot()
        except InputError as error:
            raise InputError(f"{bag.source}: {error}") from None
        self._topics = {
            prefix + topic: topic
            for topic in ("lowstate", *self.robot.command_topics)
            if prefix + topic in bag.topics and bag.topics[prefix + topic].count
        }
        self.has_commands = len(self._topics) > 1
        learned = options.expected[1].labels if options.expected else None
        self._new_stepper = partial(Stepper, self.robot, 1 / self.rate, learned)
        self.channels = self._new_stepper().channels
        self.others: dict[str, tuple[str, Decoder]] = {}
        if channel_map.mode:
            only_mode = replace(channel_map, observation=(channel_map.mode,), action=())
            self.others = find_topics(bag, only_mode, options)

    def messages(self) -> Iterator[tuple[str, Any, float]]:
        stepper = self._new_stepper()
        names = stepper.channels
        for batch in self._bag.batches([*self._topics, *self.others]):
            for nanoseconds, name, data in batch:
                arrived = self.last_arrival = nanoseconds * 1e-9
                if name not in self._topics:
                    topic, decoder = self.others[name]
                    yield topic, Serialised(decoder, data), arrived
                    continue
                for topic, time, values in stepper.feed(self._topics[name], data, arrived):
                    yield topic, Values(names[topic], values, time), arrived
            if stepper.last_state:
                self._check_motors(stepper.last_state)
        for topic, time, values in stepper.finish():
            yield topic, Values(names[topic], values, time), self.last_arrival

    def _check_motors(self, state: bytes) -> None:
        """A simulated wheel may not turn until late in the bag."""
        try:
            self._identity.hear(state)
            self._identity.check(self.robot)
        except InputError as error:
            raise InputError(f"{self._bag.source}: {error}") from None


def read_unitree(bag: Bag, channel_map: ChannelMap, options: ReadOptions) -> Recording:
    source = UnitreeBag(bag, channel_map, options)
    actions = channel_map.action if source.has_commands else ()
    channel_map = replace(channel_map, rate=source.rate, action=actions)

    def messages() -> Iterator[tuple[str, Any, float]]:
        return (message for message in source.messages() if actions or message[0] != "action")

    return assembled(
        bag.source, messages, channel_map, lambda: bag.notes, lambda: source.last_arrival
    )
