"""The alarm level, and the fitted tail of nominal scores that turns a rate into a level."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from surprise_monitor.errors import InputError, choose

# As in the paper, "conservative" alarms soonest.
PRESETS = {"conservative": 5.0, "moderate": 1.0, "aggressive": 0.2}
RATE_LIMITS = (0.001, 100.0)
HIGHEST_LEVEL = 1e30


@dataclass(frozen=True)
class Threshold:
    """An alarm level on one statistic. The score is (statistic - baseline) / (level - baseline).

    Attributes:
        statistic: "evidence" or "surprise".
        false_alarms_per_hour: What the level was set for; None for a plain level on surprise.
        hours: The held-out nominal data that the tail rests on.
        tail: Pairs of (false alarms per hour, level above the baseline), by rising rate.
        median_surprise: The baseline of a plain level on surprise.
    """

    statistic: str
    baseline: float
    level: float
    false_alarms_per_hour: float | None
    hours: float
    tail: list[tuple[float, float]]
    median_surprise: float

    def __post_init__(self) -> None:
        if self.level > HIGHEST_LEVEL:
            raise InputError(f"a threshold of {self.level:g} is so high that it would never ring")
        if not self.baseline < self.level:
            raise InputError(
                f"a threshold of {self.level:g} is not above the usual {self.statistic}, "
                f"{self.baseline:.4g}, so it would always ring"
            )


def level_for(tail: list[tuple[float, float]], rate: float) -> float:
    """Read a level off the tail, which is straight between its points on log-log axes."""
    check_rate_of_alarms(rate)
    above = next((n for n in range(1, len(tail)) if tail[n][0] >= rate), len(tail) - 1)
    (rare, high), (common, low) = tail[above - 1 : above + 1]
    return float(high * (low / high) ** (math.log(rate / rare) / math.log(common / rare)))


def check_rate_of_alarms(rate: float) -> None:
    if not RATE_LIMITS[0] <= rate <= RATE_LIMITS[1]:
        low, high = RATE_LIMITS
        raise InputError(f"false alarms per hour must be from {low:g} to {high:g}, found {rate:g}")


@dataclass(frozen=True)
class Sensitivity:
    """A user's choice of alarm level: a rate, a preset or a plain level on surprise."""

    false_alarms_per_hour: float | None = None
    preset: str | None = None
    surprise_threshold: float | None = None

    def __post_init__(self) -> None:
        given = [name for name, value in vars(self).items() if value is not None]
        if len(given) > 1:
            raise InputError(f"give only one of {' and '.join(given)}")
        if self.rate is not None:
            check_rate_of_alarms(self.rate)

    @property
    def rate(self) -> float | None:
        return choose("preset", self.preset, PRESETS) if self.preset else self.false_alarms_per_hour

    def apply(self, threshold: Threshold, own_statistic: str) -> Threshold:
        """Return `threshold` moved to this choice. `own_statistic` is what its tail describes."""
        if self.surprise_threshold is not None:
            statistic, rate = "surprise", None
        elif self.rate is not None:
            statistic, rate = own_statistic, self.rate
        else:
            return threshold
        baseline = threshold.median_surprise if statistic == "surprise" else 0.0
        level = baseline + level_for(threshold.tail, rate) if rate else self.surprise_threshold
        assert level is not None
        return replace(
            threshold,
            statistic=statistic,
            baseline=baseline,
            level=level,
            false_alarms_per_hour=rate,
        )
