"""A channel map as text for a person to edit."""

from __future__ import annotations

import math
import re
from typing import Any

import yaml

from surprise_monitor.recordings.topics.survey import TopicSurvey
from surprise_monitor.recordings.topics.usual_map import SLOWEST_LEAD, step_rate


def draft_text(content: dict[str, Any] | None, topics: dict[str, TopicSurvey]) -> str:
    """Return a map to edit. With no usual topics, it takes every steady topic that has numbers."""
    spare = {
        re.sub(r"\W+", "_", f"{name}_{field}").strip("_"): {"topic": name, "field": field}
        for name, found in topics.items()
        for field in found.fields
    }
    if content is None:
        steady = {
            n for n, found in topics.items() if found.fields and 0 < found.interval < SLOWEST_LEAD
        }
        terms = {name: term for name, term in spare.items() if term["topic"] in steady}
        slowest = max((topics[name].interval for name in steady), default=0.0)
        content = {"rate": step_rate(slowest), "observation": terms}
    used = [term for role in ("observation", "action") for term in content.get(role, {}).values()]

    def line(name: str, term: dict[str, Any]) -> str:
        return (
            f"{name}: "
            + yaml.safe_dump(term, default_flow_style=True, sort_keys=False, width=math.inf).strip()
        )

    lines = [f"rate: {content['rate']:g}  # steps per second: best, the controller's own"]
    if "lead" in content:
        lines.append(f"lead: {content['lead']}  # the topic that sets the steps")
    for role in ("observation", "action"):
        lines += [f"{role}:", *(f"  {line(*item)}" for item in content.get(role, {}).items())]
    others = []
    for name, term in spare.items():
        same_topic = [u for u in used if f"/{term['topic']}".endswith(f"/{u['topic']}")]
        if all(u["field"] != term["field"] for u in same_topic):
            spelled = same_topic[0]["topic"] if same_topic else term["topic"]
            others.append(f"  # {line(name, term | {'topic': spelled})}")
    if others:
        lines += ["# Other fields, to move under either role:", *others]
    return "\n".join([*lines, ""])
