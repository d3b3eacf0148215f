"""One table, or one for each sensor of a run, as a recording."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from surprise_monitor.detector.channels import Channels, wrong_rate
from surprise_monitor.errors import InputError
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.recording import Chunk, Recording, Timeline, evenly
from surprise_monitor.recordings.stamps import Linker
from surprise_monitor.recordings.tables.columns import is_unnamed
from surprise_monitor.recordings.tables.follower import Follower, check_order
from surprise_monitor.recordings.tables.runs import sensor_names
from surprise_monitor.recordings.tables.sensor import Rows, Sensor
from surprise_monitor.recordings.tables.sparse import is_sparse, read_sparse
from surprise_monitor.recordings.thinning import Thinning, step_length, thinning_map, thinning_notes
from surprise_monitor.recordings.topics.usual_map import FASTEST_POLICY
from surprise_monitor.streams.repeats import FASTER
from surprise_monitor.streams.stamps import SLOWEST_PERIOD
from surprise_monitor.streams.unitree.stepper import USUAL_RATE

_ACTIONS, _COMMANDS = {"action", "actions"}, {"cmd", "command", "commands"}


def read_tables(source: str, paths: Sequence[Path], options: ReadOptions) -> Recording:
    labels, joined = sensor_names(paths), len(paths) > 1
    sensors = [
        Sensor(path, options, joined, actions=joined and bool(_ACTIONS & {*label.split("_")}))
        for path, label in zip(paths, labels, strict=True)
    ]
    notes = _prefix_names(sensors, labels) if joined else _split_unnamed(sensors[0], options)
    obs, action = (_channels(source, role, sensors) for role in ("obs", "action"))
    if not obs.width:
        why = [note for sensor in sensors for note in sensor.columns.notes]
        raise InputError("; ".join([f"{source} holds no observation columns", *why]))
    channel_map = options.channel_map.source if options.channel_map else None
    if not joined and is_sparse(sensors[0]):
        return replace(read_sparse(sensors[0], options), channel_map=channel_map)
    held = [bool(_COMMANDS & {*label.split("_")}) for label in labels]
    steps = _Steps(source, dict(zip(sensors, held, strict=True)), options, notes)
    if steps.thins and not channel_map:
        channel_map = thinning_map(steps.dt)
    return Recording(source, obs, action, steps.dt, 1, steps.chunks, channel_map, steps.notes)


def _channels(source: str, role: str, sensors: Sequence[Sensor]) -> Channels:
    names = [name for sensor in sensors for name in getattr(sensor.columns, role).values()]
    try:
        return Channels.of(role, len(names), None if is_unnamed(names) else names)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _prefix_names(sensors: Sequence[Sensor], labels: Sequence[str]) -> list[str]:
    """A file's name goes before those of its columns, where they alone would not say whose."""
    for role in ("obs", "action"):
        columns = [getattr(sensor.columns, role) for sensor in sensors]
        counts = Counter(name for own in columns for name in own.values())
        for own, label in zip(columns, labels, strict=True):
            alone = len(own) == counts.total()
            unnamed = is_unnamed(list(own.values())) and not alone
            if unnamed or any(counts[name] > 1 for name in own.values()):
                own |= {index: f"{label}.{name}" for index, name in own.items()}
    return ["these files are read as the sensors of one run"]


def _split_unnamed(sensor: Sensor, options: ReadOptions) -> list[str]:
    """Columns with no names are a model's observation and then its action, if that many."""
    columns, widths = sensor.columns, [role.width for role in options.expected]
    unnamed = is_unnamed(list(columns.obs.values())) and not columns.action
    if not (unnamed and widths and widths[1] and len(columns.obs) == sum(widths)):
        return []
    columns.action = {index: columns.obs.pop(index) for index in list(columns.obs)[widths[0] :]}
    return [f"its columns have no names, so the last {widths[1]} are taken as the action"]


class _Steps:
    """The action's file sets the steps, or else the fastest. The others are sampled at them.

    Each sensor comes with whether it is a command, whose last value stands.
    """

    def __init__(
        self, source: str, sensors: dict[Sensor, bool], options: ReadOptions, notes: list[str]
    ) -> None:
        self._source = source
        self._sensors = {
            s: held for s, held in sensors.items() if s.columns.obs or s.columns.action
        }
        lead = self._lead = min(self._sensors, key=lambda s: (not s.columns.action, s.clock.period))
        self._period, self._joined = lead.clock.period, len(sensors) > 1
        # A controller may repeat its action while the sensors beside it move on.
        self._action_held = lead.repeats_every(lead.columns.action)
        held = lead.repeats_every(lead.columns.obs | lead.columns.action)
        self.dt = self._step_length(held, options)
        self.thins = self._period <= FASTER * self.dt
        self._held = bool(held or self._action_held)
        self._own_notes = [*notes, *thinning_notes(self._period, held, self.dt)]
        self.notes: list[str] = []
        self._note([], [])

    def _step_length(self, held: float, options: ReadOptions) -> float:
        dt = step_length(self._period, held, options)
        asked = options.rate
        if asked and dt <= FASTER / asked:
            if not self._joined:
                hint = f"to thin its rows, give --rate {asked:.4g}"
                raise InputError(f"{self._source}: {wrong_rate(1 / asked, dt)}; {hint}")
            return 1 / asked
        return (
            1 / USUAL_RATE
            if self._joined and not asked and dt == self._period and dt < 1 / FASTEST_POLICY
            else dt
        )

    def _note(self, of_steps: list[str], of_files: list[str]) -> None:
        self.notes[:] = [
            *(f"{self._source}: {note}" for note in (*self._own_notes, *of_steps)),
            *(note for sensor in self._sensors for note in sensor.notes()),
            *of_files,
        ]

    def chunks(self) -> Iterator[Chunk]:
        return evenly(self._blocks())

    def _blocks(self) -> Iterator[Chunk]:
        followers = {
            sensor: Follower(sensor, self.dt, held or sensor.clock.period >= SLOWEST_PERIOD)
            for sensor, held in self._sensors.items()
            if sensor is not self._lead
        }
        steps, episode, newest = self._thinned(self._lead.rows()), 0, -math.inf
        linker, timeline = Linker(self.dt, self._lead.mender), Timeline(self.dt)
        try:
            for rows in steps:
                resets = None
                if rows.episode[-1] != episode:
                    resets = np.flatnonzero(np.diff(rows.episode, prepend=episode))
                obs, action, episode = rows.obs, rows.action, rows.episode[-1]
                if followers:
                    times = np.fmax.accumulate(np.append(newest, rows.times))[1:]
                    check_order(self._lead, rows.times, times)
                    (obs, action), newest = self._joined_values(rows, times, followers), times[-1]
                link = linker.links(rows.times, resets)[:, None]
                chunk = timeline.chunk(obs[:, None], action[:, None], link, rows.times)
                yield chunk._replace(abnormal=rows.abnormal[:, None])
            for follower in followers.values():
                follower.finish()
        finally:
            self._note(linker.notes, [note for one in followers.values() for note in one.notes])

    def _thinned(self, blocks: Iterator[Rows]) -> Iterator[Rows]:
        if not self.thins:
            yield from blocks
            return
        thinning = Thinning(self.dt, self._period, self._held, bool(self._action_held))
        for rows in blocks:
            watched = rows.action if self._action_held or not rows.obs.size else rows.obs
            if len(steps := thinning.rows(rows.times, watched)):
                yield rows.part(steps)

    def _joined_values(
        self, rows: Rows, times: np.ndarray, followers: dict[Sensor, Follower]
    ) -> list[np.ndarray]:
        times = np.where(np.isfinite(times), times, times[np.isfinite(times).argmax()])
        parts = [
            followers[sensor].sample(times) if sensor in followers else [rows.obs, rows.action]
            for sensor in self._sensors
        ]
        return [np.hstack(role) for role in zip(*parts, strict=True)]
