"""Tables in Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

Row = Mapping[str, object]


def markdown_table(rows: Iterable[Row]) -> str:
    """The first row's keys are the header."""
    first, *others = rows
    lines = [list(first), ["---"] * len(first), *(row.values() for row in (first, *others))]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
