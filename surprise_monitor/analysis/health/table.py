"""Write health.csv, and sum it up in a few lines."""

from __future__ import annotations

import csv
import math
from collections import defaultdict
from pathlib import Path

from surprise_monitor.analysis.health.history import Health
from surprise_monitor.errors import listing
from surprise_monitor.files import as_text, atomic

HEADER = ("source", "env", "part", "quantity", "value", "low", "high", "unit")
MOST_LISTED = 10  # in each list, to fit a terminal


def write_health_table(path: Path, health: Health) -> None:
    with atomic(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(HEADER)
        for one in health.measurements:
            numbers = ("" if math.isnan(n) else f"{n:.5g}" for n in (one.value, one.low, one.high))
            names = as_text(one.source), one.env, as_text(one.part), one.quantity
            writer.writerow([*names, *numbers, one.unit])


def describe_health(health: Health) -> list[str]:
    last = health.sources[-1].name
    latest = [one for one in health.measurements if one.source == last]
    fleet = any(one.env for one in health.measurements)
    lines = list(health.notes)

    def listed(title: str, found: list[tuple[float, int, str]]) -> list[str]:
        worst = sorted((one for one in found if one[0] >= 1), reverse=True)
        rows = [f"  env {env}: {said}" if fleet else f"  {said}" for _, env, said in worst]
        more = [f"  and {len(rows) - MOST_LISTED} more"] if len(rows) > MOST_LISTED else []
        return [f"{title}:{'' if rows else ' nothing'}", *rows[:MOST_LISTED], *more]

    if any(not math.isnan(trend.stands_out) for trend in health.trends):
        moving = [(trend.stands_out, trend.env, trend.words) for trend in health.trends]
        lines += listed(f"getting worse over {len(health.sources)} recordings", moving)
    if told := [one for one in latest if not math.isnan(one.value)]:
        found = [
            (one.stands_out, one.env, f"{one.words} ({one.low:.3g} to {one.high:.3g} {one.unit})")
            for one in told
        ]
        lines += listed(f"stands out among {len(told)} readings of {last}", found)
    untold = defaultdict(list)
    for one in latest:
        if math.isnan(one.value):
            untold[one.words].append(f"{one.part} {one.quantity}")
    for why, names in untold.items():
        lines.append(f"cannot tell {listing(dict.fromkeys(names), 4)}: {why}")
    return lines
