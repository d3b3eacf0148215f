"""Group a model's scored channels into parts: a joint with all its readings, or one sensor."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis.mechanics import mechanics_of
from surprise_monitor.diagnosis.motors import NONE, Motors
from surprise_monitor.diagnosis.naming.referee import KINDS, OF_ACTIONS, OF_PARTS

_FORCES = (kinds.TORQUE, kinds.FORCE, kinds.CURRENT)
_TOLD_APART = (kinds.JOINT, kinds.GYRO, kinds.GRAVITY, kinds.ACCELERATION, kinds.SPEED)


def _slots(model: Model, channels: list[int]) -> tuple[int, int, int]:
    kind = {channel: kinds.kind_of(model.labels[channel]) for channel in channels}
    main = min(channels, key=lambda n: (kind[n] is not kinds.JOINT, kind[n] in _FORCES))
    rate, force = (
        next((n for n in channels if n != main and kind[n] in wanted), NONE)
        for wanted in ((kinds.SPEED,), _FORCES)
    )
    return main, rate, force


class Parts:
    """Each array has an entry for each part, which is NONE where the part has no such thing.

    Attributes:
        main, rate, force: Its channels: a joint's position, speed and torque, or a sensor's own.
        motor, sensor: Its place among the mechanics' motors, and among the body's sensors.
        of_channel: The part of each observation and action channel.
        carries: Its motor's weight in a fit over all, or 0.
        possible: Which kinds of fault it can have, with a last row for the whole robot.
        unmix: The map from the forecast's misses to those of the main channels, in their units.
        steps_by_rate: Whether its speed accounts for each step of its position.
        traits: What is always true of it, as numbers.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.mechanics = model, mechanics_of(model)
        motors = self.motors = Motors.of(model.arrays)
        groups = defaultdict(list)
        for channel in model.scored:
            groups[kinds.part_of(model.labels[channel])].append(channel)
        self.names, self.channels = list(groups), list(groups.values())
        slots = np.array([_slots(model, channels) for channels in self.channels])
        self.main, self.rate, self.force = slots.T
        self.of_channel = np.full(len(model.labels), NONE)
        for part, channels in enumerate(self.channels):
            self.of_channel[channels] = part
        self.motor = self._places(motors.position)
        self.sensor = self._places(self.mechanics.body if self.mechanics else np.zeros(0, int))
        self.main = np.where(
            self.motor == NONE, self.main, self.spread(motors.position, self.motor)
        )
        self.main_labels = [model.labels[channel] for channel in self.main]
        self.traits, self.possible = self._traits(), self._possible()
        yaws = kinds.having(self.names, kinds.GYRO) & np.char.endswith(self.names, "z")
        self.yaw_on_wheels = yaws & any("wheel" in label.lower() for label in model.scored_labels)
        is_angle = kinds.having(self.main_labels, kinds.JOINT)
        is_raw = model.arrays["periods"][self.main] == 0
        self.steps_by_rate = (self.rate != NONE) & is_angle & is_raw
        unmix = np.linalg.inv(model.arrays["mix"][model.scored])
        self.unmix = unmix[:, np.searchsorted(model.scored, self.main)]
        self.unmix /= model.arrays["obs_gain"][self.main]
        carries = self.mechanics.carries if self.mechanics else np.zeros(0, np.float32)
        self.carries = self.spread(carries, self.motor)

    def having(self, channel: int) -> int:
        """NONE stands for the whole robot, as a channel and as a part."""
        return NONE if channel == NONE else self.of_channel.item(channel)

    def _possible(self) -> np.ndarray:
        labels = self.main_labels
        joints = kinds.having(labels, kinds.JOINT) | (self.motor != NONE)
        gyros = kinds.having(labels, kinds.GYRO)
        several = np.array([len(channels) > 1 for channels in self.channels])
        of_parts = dict.fromkeys(OF_PARTS, joints | kinds.having(labels, kinds.UNKNOWN, kinds.PART))
        of_parts |= dict.fromkeys(("stuck_sensor", "sensor_noise"), np.True_)
        of_parts |= {"encoder_offset": joints, "gyro_bias": gyros}
        of_parts["sensor_offset"] = several | ~(joints | gyros)
        possible = np.zeros((len(labels) + 1, len(KINDS)), bool)
        for kind, able in of_parts.items():
            possible[:-1, KINDS.index(kind)] = able
        possible[-1, len(OF_PARTS) :] = True
        for kind in OF_ACTIONS:
            possible[:, KINDS.index(kind)] &= self.model.action.width > 0
        return possible

    def _places(self, channels: np.ndarray) -> np.ndarray:
        places = np.full(len(self.names), NONE)
        places[self.of_channel[channels]] = np.arange(len(channels))
        return places

    @staticmethod
    def spread(columns: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Return a column for each part: the one at its place, or zeros."""
        blank = np.zeros((*columns.shape[:-1], 1), columns.dtype)
        return np.concatenate([columns, blank], axis=-1)[..., places]

    def _traits(self) -> np.ndarray:
        labels = self.main_labels
        flags = [kinds.having(labels, kind) for kind in _TOLD_APART]
        flags += [np.equal(self.names, labels), np.array([one.endswith("z") for one in labels])]
        flags += [places != NONE for places in (self.rate, self.force, self.motor, self.sensor)]
        sizes = np.zeros((4, 0))
        if mechanics := self.mechanics:
            size = mechanics.effort_size
            sizes = np.array(
                [
                    np.log(size / size.max(initial=0)) / 2,
                    np.abs(mechanics.effort_mean) / size,
                    np.log(mechanics.effort_scale / size) / 2,
                    mechanics.has_torque,
                ]
            )
        return np.vstack([*flags, self.spread(sizes, self.motor)]).T.astype(np.float32)
