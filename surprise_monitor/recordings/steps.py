"""A stream of messages as a recording, through the same assembler as the live node's."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from surprise_monitor.detector import timing
from surprise_monitor.detector.channels import NO_ACTION
from surprise_monitor.errors import InputError, listing
from surprise_monitor.recordings.pace import Messages, paced
from surprise_monitor.recordings.recording import CHUNK_STEPS, Chunk, Recording, Timeline
from surprise_monitor.streams.assembler import Assembler
from surprise_monitor.streams.channel_map import ChannelMap
from surprise_monitor.streams.repeats import held_interval

_LATE_SECONDS, _LATE_STEPS = 1.0, 10  # a recorder finds its topics within about this long
_SAME_PROBLEM = 20  # characters; problems that start alike differ only in their numbers


class _Rows:
    """A sink that gathers steps into chunks."""

    def __init__(self, dt: float) -> None:
        self.observed: list[tuple[float, int, np.ndarray | None]] = []
        self.actions: list[np.ndarray | None] = []
        self.act = self.actions.append
        self.on_invalid: Callable[[], None] = lambda: None
        self._timeline = Timeline(dt)

    def observe(self, time: float, link: int, obs: np.ndarray | None) -> None:
        self.observed.append((time, link, obs))
        if link == timing.INVALID:
            self.on_invalid()

    def take(self, obs_width: int, action_width: int) -> Chunk:
        count = len(self.actions)
        times, links, obs = zip(*self.observed[:count], strict=True)
        arrays = []
        for rows, width in ((obs, obs_width), (self.actions, action_width)):
            absent = np.full(width, np.nan, np.float32)
            with np.errstate(over="ignore", invalid="ignore"):
                flat = np.concatenate([absent if row is None else row for row in rows], dtype="f4")
            arrays.append(flat.reshape(count, 1, width))
        del self.observed[:count], self.actions[:]
        link = np.array(links, np.int32)[:, None]
        return self._timeline.chunk(arrays[0], arrays[1], link, np.array(times))


def _repeats(chunk: Chunk) -> str:
    """Say whether steps repeat by habit, as they do when the rate is above the source's own."""
    obs, time = (array[timing.has_arrived(chunk.link[:, 0])] for array in (chunk.obs, chunk.time))
    held = held_interval(time[1:], (obs[1:] != obs[:-1]).any(axis=(1, 2)))
    return f"steps repeat their values: new ones come at only {1 / held:.3g} Hz" if held else ""


def assembled(
    source: str,
    messages: Messages,
    channel_map: ChannelMap,
    damage: Callable[[], list[str]] = list,
    last_arrival: Callable[[], float] = lambda: -math.inf,
) -> Recording:
    """`damage` gives what is known to be wrong with the file.

    `last_arrival` gives the time of the last input, if some inputs yield no message.
    """
    channel_map = channel_map if channel_map.rate else paced(source, messages, channel_map)
    assert channel_map.rate
    dt = 1 / channel_map.rate
    probe = Assembler(channel_map, dt, unused := _Rows(dt))
    for message in messages():
        probe.feed(*message)
        unused.observed.clear()
        unused.actions.clear()
        if probe.obs.channels and (probe.action.channels or not channel_map.action):
            break
    obs = probe.obs.channels
    action = probe.action.channels if channel_map.action else NO_ACTION
    if obs is None or action is None:
        silent = f"no usable message on {listing(probe.missing or channel_map.topics)}"
        why = probe.refusal or probe.problem or silent
        raise InputError("; ".join([f"{source} holds no complete step: {why}", *damage()]))
    notes = damage()

    def chunks() -> Iterator[Chunk]:
        rows = _Rows(dt)
        problems: dict[str, str] = {}
        assembler = Assembler(channel_map, dt, rows, obs, action)
        rows.on_invalid = lambda: problems.update(
            {assembler.problem[:_SAME_PROBLEM]: assembler.problem}
        )
        feed, finished = assembler.feed, rows.actions
        first: dict[str, float] = {}
        last: dict[str, float] = {}

        def take() -> Chunk:
            chunk = rows.take(obs.width, action.width)
            problems["repeats"] = problems.get("repeats") or _repeats(chunk)
            return chunk

        try:
            for topic, message, arrived in messages():
                feed(topic, message, arrived)
                first.setdefault(topic, arrived)
                last[topic] = arrived
                if len(finished) >= CHUNK_STEPS:
                    yield take()
            assembler.flush()
            end = max(last_arrival(), *last.values())
            # Another publisher, or frozen stamps, can keep the topic busy without giving steps.
            if not channel_map.standard and assembler.stepped > -math.inf:
                last[assembler.lead] = assembler.stepped
            steady = {term.topic for term in assembler.map.terms if not term.hold} & set(last)
            for topic in sorted(steady):
                lacks = {"starts": first[topic] - min(first.values()), "ends": end - last[topic]}
                for how, seconds in lacks.items():
                    if seconds > max(_LATE_SECONDS, _LATE_STEPS * dt):
                        when = "after" if how == "starts" else "before"
                        problems[topic + how] = f"{topic} {how} {seconds:.1f} s {when} the rest"
            # With its pace gone, the rest of the file is one gap, which the node would call stale.
            if assembler.lead + "ends" in problems and assembler.clock.last > -math.inf:
                seconds = end - last[assembler.lead]
                link = min(round(seconds / dt), timing.MAX_LINK)
                rows.observe(assembler.clock.last + seconds, link, None)
                rows.act(None)
            if finished:
                yield take()
        finally:
            found = (*assembler.irregularities(), *problems.values())
            notes[:] = [*damage(), *(f"{source}: {note}" for note in found if note)]

    return Recording(source, obs, action, dt, 1, chunks, channel_map.source, notes)
