"""Time a robot's samples: by its `tick` where that is a clock, and otherwise by their arrival."""

from __future__ import annotations

import math

TICK_SECONDS = 0.001
MILLISECONDS, EMPTY, COUNT = "milliseconds", "empty", "count"
LONGEST_STALL = 1.0  # s; a longer one, or a reboot, starts the clock again
TRIAL_SECONDS = 1.0  # after this, a burst of late messages cannot change what the tick is taken for
# A tick counts messages if it mostly goes up by one, and falls behind the time of their arrival.
LEAST_ONES, LEAST_LAG = 0.7, 1.1
_TICKS = 1 << 32
_LEAST_SPACING = 1e-6  # a recorder may give several messages one time


class RobotClock:
    """A robot's tick is in milliseconds. Unitree's simulators may leave it 0, or count messages.

    Attributes:
        kind: What the tick is: MILLISECONDS, EMPTY or COUNT.
        time: Of the latest sample, in seconds. It starts from that of the first one's arrival.
        restarted: Whether the latest sample does not follow the one before.
    """

    def __init__(self) -> None:
        self.kind, self.time, self.restarted = EMPTY, -math.inf, True
        self._tick, self._arrived, self._heard = 0, -math.inf, -math.inf
        self._started = self._spacing = 0.0
        self._samples = self._ones = self._ticks = 0

    def advance(self, tick: int, arrived: float) -> bool:
        """Take a message. Return False if its tick ran before, and has not moved on."""
        ticks = (tick - self._tick + _TICKS // 2) % _TICKS - _TICKS // 2
        silence, self._heard = abs(arrived - self._heard), arrived
        waited = arrived - self._arrived
        empty = tick == 0 and (self.kind == EMPTY or silence > LONGEST_STALL)
        stalled = self.time == -math.inf or abs(ticks) * TICK_SECONDS > LONGEST_STALL
        if not (empty or stalled or ticks > 0):
            return False
        self.restarted = stalled or (empty != (self.kind == EMPTY))
        if self.kind != MILLISECONDS and abs(waited) > LONGEST_STALL:
            self.restarted = True
        if self.restarted:
            self.kind = EMPTY if empty else MILLISECONDS
            self.time, self._started = max(arrived, self.time + LONGEST_STALL), arrived
            self._samples = self._ones = self._ticks = 0
        else:
            if not empty and arrived - self._started < TRIAL_SECONDS:
                self._judge(ticks, arrived - self._started)
            by_tick = self.kind == MILLISECONDS
            self._spacing = ticks * TICK_SECONDS if by_tick else max(waited, _LEAST_SPACING)
            self.time += self._spacing
        self._tick, self._arrived = tick, arrived
        return True

    def time_of(self, arrived: float) -> float:
        """Date a command by the latest sample, so that the two need no common clock."""
        since = max(arrived - self._arrived, 0)
        return self.time + (min(since, self._spacing) if self.kind == MILLISECONDS else since)

    def _judge(self, ticks: int, seconds: float) -> None:
        self._samples += 1
        if ticks == 1:
            self._ones += 1
        self._ticks += ticks
        lags = seconds > LEAST_LAG * self._ticks * TICK_SECONDS
        self.kind = COUNT if lags and self._ones > LEAST_ONES * self._samples else MILLISECONDS
