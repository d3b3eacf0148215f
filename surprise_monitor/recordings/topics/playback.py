"""What a replay publishes: the monitor's inputs from a bag, and nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.recordings.find import find_sources, is_bag
from surprise_monitor.recordings.open import options_for
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.topics.namespaces import find_topics
from surprise_monitor.recordings.topics.reader import is_unitree, read_bag
from surprise_monitor.recordings.topics.unitree import UnitreeBag
from surprise_monitor.streams.channel_map import STANDARD_MAP


class Playback:
    """A message is CDR bytes or, for a step made from Unitree's topics, `Values`.

    Attributes:
        types: Each topic's type, by its name in the map.
        channels: The names of each topic that comes as `Values`.
    """

    def __init__(self, path: Path, model: Model, options: ReadOptions) -> None:
        bag, *others = find_sources([path])
        if others or not is_bag(bag):
            raise InputError(f"{path} is not one bag; for other data, use `score` or `report`")
        channel_map = options_for(model, options).channel_map or STANDARD_MAP
        options = options_for(
            model, ReadOptions(channel_map, options.namespace, definitions=options.definitions)
        )
        self.notes = read_bag(bag, options).aligned(model.obs, model.action, model.dt).notes
        self._bag, self._unitree, self.channels = bag, None, {}
        if is_unitree(bag, options):
            self._unitree = UnitreeBag(bag, channel_map, options)
            self.channels = self._unitree.channels
            self._topics = self._unitree.others
        else:
            self._topics = find_topics(bag, channel_map, options)
        self.types = {topic: decoder.type_name for topic, decoder in self._topics.values()}

    def messages(self) -> Iterator[tuple[str, Any, float]]:
        if self._unitree:
            for topic, message, arrived in self._unitree.messages():
                yield topic, message if topic in self.channels else message.cdr(), arrived
            return
        for arrived, name, data in self._bag.messages(self._topics):
            topic, decoder = self._topics[name]
            yield topic, decoder.cdr(data), arrived * 1e-9
