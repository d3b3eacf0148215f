"""The fault catalogue: one definition of each fault, for every robot and every caller."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from surprise_monitor.detector.channels import AXES
from surprise_monitor.errors import InputError, choose
from surprise_monitor.rollouts.effects import Effects

SEVERITY_RANGE = (0.3, 1.0)  # from barely there to full size
MAX_SEVERITY = 100.0  # catches a slip of the hand, such as a size in another unit
NOMINAL_FRICTION = 0.9  # the middle of the simulator's floors
LEAST_FRICTION = 0.01  # to `Physics`, 0 means nominal
WEAR_SECONDS = 30.0  # far longer than the evidence for a sudden change remembers
BUMP_GROWTH_SECONDS = 0.3  # bumps that appeared at once would start inside the feet


@dataclass(frozen=True)
class Fault:
    """A fault to apply. `draw` fills what is left open.

    Attributes:
        severity: The share of the kind's full size; above 1 is allowed.
        target: A joint's name or a gyro axis, for the kinds that have one.
        duration: Seconds. A reset ends a fault sooner.
        direction: In the world frame. Its first entry also signs an offset or a bias.
    """

    kind: str
    severity: float | None = None
    target: str | None = None
    duration: float | None = None
    direction: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "kind", self.kind.strip().lower().replace("-", "_").replace(" ", "_")
        )
        choose("fault", self.kind, CATALOGUE)
        if self.severity is not None and not 0 <= self.severity <= MAX_SEVERITY:
            raise InputError(f"severity must be from 0 to {MAX_SEVERITY:g}, found {self.severity}")
        if self.duration is not None and not self.duration >= 0:
            raise InputError(f"duration must be 0 seconds or more, found {self.duration}")
        if self.direction is not None and not (
            len(self.direction) == 3 and 0 < math.hypot(*self.direction) < math.inf
        ):
            raise InputError(f"direction must be 3 numbers, not all 0; found {self.direction}")

    def draw(self, joints: Sequence[str], rng: np.random.Generator) -> Fault:
        """Return this fault with a severity, target, duration and unit direction."""
        kind = CATALOGUE[self.kind]
        targets = {"joint": joints, "axis": AXES, None: ()}[kind.target]
        if self.target is not None:
            choose(f"target of {self.kind}", self.target, dict.fromkeys(targets))
        direction = np.array(self.direction or random_direction(rng, kind.horizontal), float)
        return replace(
            self,
            severity=rng.uniform(*kind.severities) if self.severity is None else self.severity,
            target=self.target or (str(rng.choice(targets)) if targets else None),
            duration=kind.duration if self.duration is None else self.duration,
            direction=tuple((direction / np.linalg.norm(direction)).tolist()),
        )


def random_direction(rng: np.random.Generator, horizontal: bool) -> np.ndarray:
    direction = rng.standard_normal(3)
    if horizontal:
        direction[2] = 0
    return direction / np.linalg.norm(direction)


class ActiveFault:
    """A drawn fault on one robot, and how long it has run."""

    size: float
    direction: np.ndarray
    steps: float

    def __init__(self, fault: Fault, robot: int, dt: float) -> None:
        assert fault.severity is not None and fault.duration is not None, "draw the fault first"
        self.kind, self.robot, self.dt = CATALOGUE[fault.kind], robot, dt
        self.name, self.size = fault.kind, fault.severity * self.kind.size
        self.target = fault.target or ""
        self.direction = np.array(fault.direction)
        self.signed_size = math.copysign(self.size, self.direction[0])
        self.steps = max(1.0, float(np.round(fault.duration / dt)))
        self.age = 0

    def apply(self, effects: Effects) -> None:
        self.kind.apply(effects, self)
        self.age += 1

    @property
    def over(self) -> bool:
        return self.age >= self.steps


@dataclass(frozen=True)
class FaultKind:
    """A kind of fault. `size` is its size at severity 1, in the unit that `meaning` names."""

    apply: Callable[[Effects, ActiveFault], None]
    size: float
    meaning: str
    target: Literal["joint", "axis"] | None = None
    duration: float = math.inf
    horizontal: bool = True
    severities: tuple[float, float] = SEVERITY_RANGE


# The paper's text describes the first, and its code does the second.
KICKS: dict[str, Callable[[ActiveFault, np.random.Generator], np.ndarray]] = {
    "push": lambda f, rng: f.size * f.direction / f.steps,
    "push_repeated": lambda f, rng: f.size * random_direction(rng, horizontal=True),
}


def _push(e: Effects, f: ActiveFault) -> None:
    e.physics.kick[f.robot, :3] += e.env.push * KICKS[f.name](f, e.rng)


def _force(e: Effects, f: ActiveFault) -> None:
    e.physics.wrench[f.robot, :3] += f.size * f.direction


def _torque(e: Effects, f: ActiveFault) -> None:
    e.physics.wrench[f.robot, 3:] += f.size * f.direction


def _pull(e: Effects, f: ActiveFault) -> None:
    e.physics.wrench[f.robot, :3] += f.size * e.env.weight * f.direction


def _payload(e: Effects, f: ActiveFault) -> None:
    e.physics.payload[f.robot] += f.size


def _slippery_floor(e: Effects, f: ActiveFault) -> None:
    e.physics.friction[f.robot] = max(NOMINAL_FRICTION - f.size, LEAST_FRICTION)


def _uneven_ground(e: Effects, f: ActiveFault) -> None:
    e.physics.roughness[f.robot] = f.size * min(1, (f.age + 1) * f.dt / BUMP_GROWTH_SECONDS)


def _weak_motor(e: Effects, f: ActiveFault) -> None:
    e.physics.gain[f.robot, e.joint(f.target)] *= max(1 - f.size, 0)


def _joint_friction(e: Effects, f: ActiveFault) -> None:
    e.physics.joint_friction[f.robot, e.joint(f.target)] += f.size


def _slow_wear(e: Effects, f: ActiveFault) -> None:
    lost = f.size * min(1, f.age * f.dt / WEAR_SECONDS)
    e.physics.gain[f.robot, e.joint(f.target)] *= max(1 - lost, 0)


def _encoder_offset(e: Effects, f: ActiveFault) -> None:
    e.offset[f.robot, e.channels(f.target, "joint_pos")] += f.signed_size


def _gyro_bias(e: Effects, f: ActiveFault) -> None:
    e.offset[f.robot, e.channels(f.target, "base_ang_vel")] += f.signed_size


def _stuck_sensor(e: Effects, f: ActiveFault) -> None:
    e.frozen[f.robot, e.channels(f.target, "joint_pos", "joint_vel")] |= e.rng.random() < f.size


def _sensor_noise(e: Effects, f: ActiveFault) -> None:
    channels = e.channels(f.target, "joint_pos", "joint_vel")
    e.offset[f.robot, channels] += f.size * e.rng.normal(0, e.env.noise[channels])


def _action_delay(e: Effects, f: ActiveFault) -> None:
    e.physics.delay[f.robot] += f.size


def _dropped_observations(e: Effects, f: ActiveFault) -> None:
    if e.rng.random() < f.size:
        e.frozen[f.robot] |= e.measured()


def _swapped_joints(e: Effects, f: ActiveFault) -> None:
    pair = [e.joint(f.target), (e.joint(f.target) + 1) % len(e.env.joint_names)]
    e.wiring[f.robot, pair] = pair[::-1]


def _wrong_action_scale(e: Effects, f: ActiveFault) -> None:
    e.action_gain[f.robot] *= 1 + f.signed_size


_FULL = (1.0, 1.0)
CATALOGUE = {
    "push": FaultKind(_push, 1, "x the robot's push, as one kick", None, 0, False, _FULL),
    "push_repeated": FaultKind(
        _push, 1, "x the robot's push, anew at every step", None, 0.5, True, _FULL
    ),
    "force": FaultKind(_force, 20, "N on the base", None, 0.5, False, _FULL),
    "torque": FaultKind(_torque, 5, "N m on the base", None, 0.5, False, _FULL),
    "shove": FaultKind(_pull, 0.15, "of body weight, horizontal", duration=0.2),
    "steady_pull": FaultKind(_pull, 0.05, "of body weight, horizontal"),
    "payload": FaultKind(_payload, 0.12, "of body mass, added to the base"),
    "slippery_floor": FaultKind(_slippery_floor, 0.75, f"off a friction of {NOMINAL_FRICTION}"),
    "uneven_ground": FaultKind(_uneven_ground, 0.02, "m high bumps"),
    "weak_motor": FaultKind(_weak_motor, 0.3, "of one joint's gains lost", "joint"),
    "dead_motor": FaultKind(_weak_motor, 1, "of one joint's gains lost", "joint", severities=_FULL),
    "joint_friction": FaultKind(_joint_friction, 0.02, "rad x stiffness of dry friction", "joint"),
    "encoder_offset": FaultKind(_encoder_offset, 0.04, "rad on one joint's reading", "joint"),
    "stuck_sensor": FaultKind(
        _stuck_sensor, 1, "of one joint's readings frozen", "joint", severities=_FULL
    ),
    "sensor_noise": FaultKind(_sensor_noise, 5, "x one joint's usual noise, added", "joint"),
    "gyro_bias": FaultKind(_gyro_bias, 0.1, "rad/s on one axis", "axis"),
    "action_delay": FaultKind(_action_delay, 0.008, "s"),
    "dropped_observations": FaultKind(
        _dropped_observations, 0.1, "of the readings repeat the last"
    ),
    "swapped_joints": FaultKind(
        _swapped_joints, 1, "pair: a joint and the next swap commands", "joint", severities=_FULL
    ),
    "wrong_action_scale": FaultKind(_wrong_action_scale, 0.15, "more or less on every action"),
    "slow_wear": FaultKind(
        _slow_wear, 0.3, f"of one joint's gains lost over {WEAR_SECONDS:g} s", "joint"
    ),
}
# What a diagnosis should call each kind, where that is not its own name. No name fits bumps.
NAMED = {
    **dict.fromkeys(("push_repeated", "force", "torque", "shove"), "push"),
    **dict.fromkeys(("steady_pull", "payload"), "load"),
    "slippery_floor": "slip",
    "uneven_ground": "unknown",
    "slow_wear": "weak_motor",
}
SUBTLE = (
    "shove",
    "payload",
    "slippery_floor",
    "weak_motor",
    "encoder_offset",
    "gyro_bias",
    "action_delay",
)


def kinds_named(names: Sequence[str]) -> list[str]:
    """Expand the groups `subtle` and `all` in a list of kinds."""
    groups = {"subtle": SUBTLE, "all": tuple(CATALOGUE)}
    return list(dict.fromkeys(kind for name in names for kind in groups.get(name, (name,))))
