"""Describe a bag's topics for a person, and say whether it needs a channel map."""

from __future__ import annotations

from textwrap import indent

from surprise_monitor.analysis.description import describe_recording
from surprise_monitor.errors import InputError, listing
from surprise_monitor.recordings.bags.bag import Bag
from surprise_monitor.recordings.open import open_source
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.topics.draft_map import draft_text
from surprise_monitor.recordings.topics.reader import choose_map
from surprise_monitor.recordings.topics.survey import TopicSurvey, survey
from surprise_monitor.recordings.topics.usual_map import usual_map


def _topic(name: str, found: TopicSurvey) -> list[str]:
    rate = f" at {1 / found.interval:.4g} Hz" if found.interval else ""
    gaps = f"; {found.gaps} gaps, the longest {found.longest_gap:.3g} s" if found.gaps else ""
    fields = listing((f"{field} ({size})" for field, size in found.fields.items()), 30)
    return [
        f"{name}: {found.count} x {found.type_name}{rate}{gaps}",
        *(f"    {line}" for line in (found.problem or f"numbers: {fields}", *found.oddities)),
    ]


def describe_bag(bag: Bag, options: ReadOptions) -> tuple[list[str], str]:
    """Return the description, and a draft map."""
    topics = survey(bag, options, bag.topics)
    lines = [f"{bag.seconds:.1f} s", *(line for item in topics.items() for line in _topic(*item))]
    standard = False
    try:
        usual = usual_map(bag, options)
        draft = draft_text(usual.content if usual else None, topics)
    except InputError:  # it holds several robots, which the next lines say
        draft = draft_text(None, topics)
    try:
        standard = choose_map(bag, options)[0].standard
        lines += ["", *describe_recording(open_source(bag, options))]
    except InputError as error:
        if options.channel_map:
            raise
        lines += ["", f"not readable as it is: {error}"]
    if not (standard or options.channel_map):
        lines += ["", "draft map (save it with -o MAP.yaml):", indent(draft, "    ")]
    return lines, draft
