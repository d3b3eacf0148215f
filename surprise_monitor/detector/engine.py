"""What the step is written in, and the engine that runs it for one robot.

The step holds no state and has no loop over time. All that it remembers goes through the few
recurrences below, by name. So another engine can run the same code over a whole stretch of many
robots (`stretch.py`), or record it as a graph (`graph/`).

A value is either one number or flag per robot, or a vector of channels per robot. Here those are
Python scalars and flat arrays. In the other engines they are [rows, 1] and [rows, channels].
State that was never written is zero. No array is changed once it is in the state.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

Value = Any
State = dict[str, Any]
T = TypeVar("T", bound=tuple[Any, ...])


class Engine:
    """Runs one step of one robot. Python scalars are many times quicker than NumPy's."""

    def __init__(self, state: State | None = None) -> None:
        self.state: State = dict(state or {})

    # Arithmetic that scalars and arrays spell differently.

    no: Callable[[Value], Value] = operator.not_
    number: Callable[[Value], Value] = float
    least: Callable[[Value, Value], Value] = min
    most: Callable[[Value, Value], Value] = max
    root: Callable[[Value], Value] = math.sqrt

    def where(self, flag: Value, yes: Value, otherwise: Value) -> Value:
        return yes if flag else otherwise

    def scaled(self, vector: Value, factor: Value) -> Value:
        return vector if type(factor) is float and factor == 1 else vector * factor

    def vector(self, numbers: Sequence[Value]) -> Value:
        return np.array(numbers, np.float32)

    chosen: Callable[[Value, np.ndarray], Value] = operator.getitem
    joined: Callable[[Sequence[Value]], Value] = staticmethod(np.concatenate)

    # From a vector to one number or flag.

    def picks(self, vector: Value, channels: np.ndarray) -> list[Value]:
        return vector[channels].tolist()

    def inner(self, vector: Value, other: Value) -> Value:
        return float(vector.dot(other))

    def largest(self, vector: Value) -> Value:
        return vector.item(vector.argmax())

    def tally(self, flags: Value) -> Value:
        return flags.tobytes().count(1)  # twice as quick as NumPy's own count

    # Whether work can be skipped. An engine may decline to, so both ways must give the same.
    ever: Callable[[Value], bool] = bool
    always: Callable[[Value], bool] = bool

    def forget(self, name: str) -> None:
        """Stand in for a recurrence that was skipped, and would have been cleared."""
        self.state.pop(name, None)

    def only_where(self, flag: Value, work: Callable[..., Value], *values: Value) -> Value:
        """Return `work(engine, *values)`: zeros where `flag` fails, or None if it always does."""
        return work(self, *values) if flag else None

    # The recurrences.

    def every(self, name: str, period: int, counts: Value) -> Value:
        """Mark one in so many steps that count. Robots that step together must count together."""
        phase = self.state[name] = (self.state.get(name, 0) + counts) % period
        return counts and not phase

    def previous(self, name: str, value: Value, when: Value = True) -> Value:
        """Return the value at the last earlier step at which `when` held."""
        state = self.state
        before = state.get(name)
        if when:
            state[name] = value
        if before is None:
            return np.zeros_like(value) if isinstance(value, np.ndarray) else 0
        return before

    def latest(self, name: str, value: Value, when: Value) -> Value:
        """Return the value at the last step at which `when` held, this one included."""
        if not when:
            return self.previous(name, value, False)
        self.state[name] = value
        return value

    def count(self, name: str, add: Value, clear: Value = False) -> Value:
        """Return a running total of whole numbers. `clear` drops what came before this step."""
        total = self.state[name] = add if clear else self.state.get(name, 0) + add
        return total

    def leaky(
        self, name: str, add: Value, decay: Value, when: Value = True, clear: Value = False
    ) -> Value:
        """Return sum = decay x sum + add. It stands still unless `when`."""
        total = None if clear else self.state.get(name)
        if not when:
            add = add * 0 if total is None else total
        elif total is not None:
            add = total * decay + add
        self.state[name] = add
        return add

    def gather(self, name: str, add: Value, when: Value) -> None:
        """Add to a plain sum, which is read with `stored` as a period ends."""
        if when:
            self.state[name] = self.state.get(name, 0) + add

    def streak(self, name: str, add: Value, decay: Value, goes_on: Value) -> Value:
        """Return leaky sums, each of which is 0 wherever its own entry of `goes_on` is."""
        total = self.state[name] = (self.state.get(name, 0) * decay + add) * goes_on
        return total

    # Feedback: values that change only as a period ends, and act from the next step on.

    def stored(self, name: str, initial: Value) -> Value:
        return self.state.get(name, initial)

    def store(self, name: str, value: Value, when: Value = True) -> None:
        """Set a value, or a recurrence's state, as of the end of these steps."""
        if when:
            self.state[name] = value

    def stored_together(
        self, names: tuple[str, ...], initial: tuple[Value, ...]
    ) -> tuple[Any, ...]:
        return self.state.get(names[0], initial)

    def store_together(
        self, names: tuple[str, ...], values: tuple[Value, ...], when: Value
    ) -> None:
        self.store(names[0], values, when)

    def by_period(self, work: Callable[..., T], period: int, counts: Value, *values: Value) -> T:
        """Return `work(engine, ends, *values)`, where `ends` marks each period's last step.

        A period is that many steps that count.
        """
        return work(self, self.every("phase", period, counts), *values)

    def at_end(self, ends: Value, work: Callable[..., None], *values: Value) -> None:
        """Call `work(engine, ends, *values)` as a period ends. It writes state only if `ends`."""
        if ends:
            work(self, ends, *values)


class RowEngine(Engine):
    """An engine with a row per robot, which must store each value under its own name."""

    def stored_together(
        self, names: tuple[str, ...], initial: tuple[Value, ...]
    ) -> tuple[Any, ...]:
        return tuple(map(self.stored, names, initial))

    def store_together(
        self, names: tuple[str, ...], values: tuple[Value, ...], when: Value
    ) -> None:
        for name, value in zip(names, values, strict=True):
            self.store(name, value, when)
