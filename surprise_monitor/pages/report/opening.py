"""The report's opening lines: what happened, and what was not checked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from surprise_monitor.analysis.incidents import Incident
from surprise_monitor.detector.kinds import part_of
from surprise_monitor.diagnosis.finding import FALL
from surprise_monitor.errors import listing
from surprise_monitor.pages.report.details import severity
from surprise_monitor.pages.report.runs import RobotRun

# An unscored stretch this long, or this share of the time, takes the green out of the banner.
BLIND_SECONDS, BLIND_SHARE = 1.0, 0.02
MOST_NAMED = 3  # on one line
# These shake many channels, and the one that shakes most is not at fault.
_OF_THE_WHOLE_ROBOT = (FALL, "push", "load", "slip", "action_delay", "wrong_action_scale")


class Line(NamedTuple):
    """`link` is the address that shows what the line speaks of.

    The page then scrolls to the element that `section` names.
    """

    label: str
    text: str
    link: dict[str, Any] | None = None
    section: str = "incident"


class _Found(NamedTuple):
    run: int
    number: int
    incident: Incident


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _duration(seconds: float) -> str:
    """As `duration` in elements.js."""
    if seconds < 180:
        return f"{round(seconds, 2 if seconds < 1 else 1):g} s"
    return (
        f"{round(seconds / 60, 1):g} min" if seconds < 7200 else f"{round(seconds / 3600, 1):g} h"
    )


class Opening:
    """Sums up some of a report's runs, which it takes by their numbers."""

    def __init__(self, runs: dict[int, RobotRun], excerpt: bool) -> None:
        self._runs, self._excerpt = runs, excerpt
        self._found = [
            _Found(index, number, incident)
            for index, run in runs.items()
            for number, incident in enumerate(run.incidents, 1)
        ]
        self._falls = [found for found in self._found if found.incident.finding.fault == FALL]
        self._seconds = sum(run.seconds for run in runs.values())
        self._unchecked = sum(run.unchecked_seconds for run in runs.values())
        self._spans = [(index, span) for index, run in runs.items() for span in run.spans]
        self._changed = [run for run in runs.values() if run.changed_seconds]
        self._notes = list(dict.fromkeys(note for run in runs.values() for note in run.notes))
        self._captures = {index: run.capture for index, run in runs.items() if run.capture}
        self._live = [
            (n, alarm) for n, capture in self._captures.items() for alarm in capture.alarms
        ]
        self.worst = max(self._found, key=lambda found: severity(found.incident), default=None)

    def content(self) -> dict[str, Any]:
        lines = [*self._incident_lines(), *self._live_lines(), *self._coverage_lines()]
        return {"tone": self._tone(), "headline": self._headline(), "lines": lines}

    @property
    def _blind(self) -> bool:
        return any(
            run.unchecked_seconds > BLIND_SHARE * run.seconds for run in self._runs.values()
        ) or any(span.seconds >= BLIND_SECONDS for _, span in self._spans)

    def _tone(self) -> str:
        if self._found or self._live:
            return "bad"
        if self._blind or self._changed or self._notes:
            return "warn"
        return "" if self._excerpt or self._captures else "good"

    def _headline(self) -> str:
        whole = _duration(self._seconds)
        if self._excerpt or self._captures:
            whole = f"an excerpt of {whole}"
        if len(self._runs) > 1:
            whole += f" from {len(self._runs):,} runs"
        if self._found:
            falls = f", with {_counted(len(self._falls), 'fall')}" if self._falls else ""
            return f"{_counted(len(self._found), 'incident')} in {whole}{falls}"
        if self._live:
            return f"The live monitor rang in {whole}"
        if not any(run.scored_seconds for run in self._runs.values()):
            return f"Nothing could be checked in {whole}"
        if self._blind:
            return f"No incident found in {whole}, but {_duration(self._unchecked)} went unchecked"
        if self._changed:
            return f"No incident in {whole}, but the robot has changed"
        return f"No incident in {whole}"

    def _of(self, run: int) -> str:
        return f" of {self._runs[run].name}" if len(self._runs) > 1 else ""

    def _incident_line(self, label: str, found: _Found) -> Line:
        incident = found.incident
        text = (
            f"{incident.finding.words}, at {incident.start:.2f} s{self._of(found.run)}. "
            f"Its score reached {incident.peak:,.1f}, where 1 is the alarm level."
        )
        return Line(label, text, {"run": found.run, "incident": found.number})

    def _incident_lines(self) -> Iterator[Line]:
        if not self.worst:
            return
        yield self._incident_line("Worst" if len(self._found) > 1 else "Incident", self.worst)
        if len(self._runs) == 1 and self._found[0] is not self.worst:
            yield self._incident_line("First", self._found[0])
        if self._falls:
            run, number, _ = self._falls[0]
            times = (f"{fall.incident.start:.2f} s{self._of(fall.run)}" for fall in self._falls)
            link = {"run": run, "incident": number, "kind": FALL}
            yield Line("Fell", f"at {listing(times, MOST_NAMED)}.", link)
        findings = (found.incident.finding for found in self._found)
        blamed = Counter(
            part_of(finding.channels[0])
            for finding in findings
            if finding.channels and finding.fault not in _OF_THE_WHOLE_ROBOT
        )
        if blamed and len(self._found) > 1:
            most = max(blamed.values())
            parts = [part for part, count in blamed.items() if count == most]
            each = "each " if len(parts) > 1 else ""
            text = (
                f"{listing(parts, MOST_NAMED)}, {each}the first suspect in "
                f"{most:,} of {_counted(len(self._found), 'incident')}."
            )
            yield Line("Most often blamed", text)

    def _live_lines(self) -> Iterator[Line]:
        for again, sequel in (
            (False, " Scored alone, the capture does not ring there. The cause may be older."),
            (True, ""),
        ):
            alarms = [(run, alarm) for run, alarm in self._live if alarm.again == again]
            if alarms:
                times = (f"{a.start:.2f} s to {a.end:.2f} s{self._of(run)}" for run, a in alarms)
                text = f"rang from {listing(times, MOST_NAMED)}.{sequel}"
                yield Line("Live monitor", text, {"run": alarms[0][0]}, "timeline")

    def _coverage_lines(self) -> Iterator[Line]:
        if self._captures:
            text = "a capture holds only part of a run, and is scored without what came before."
            yield Line("Black box", text)
        if self._excerpt:
            first = min(run.first for run in self._runs.values())
            last = max(run.last for run in self._runs.values())
            text = f"only {first:.1f} s to {last:.1f} s was read. The rest was not checked."
            yield Line("Excerpt", text)
        causes = Counter[str]()
        for run in self._runs.values():
            causes.update(run.unchecked)
        why = [f"{cause} ({_duration(seconds)})" for cause, seconds in causes.most_common()]
        share = self._unchecked / self._seconds
        amount = f"{_duration(self._unchecked)} of {_duration(self._seconds)} ({share:.1%})"
        more = "; and more" if len(why) > MOST_NAMED else ""
        yield Line("Not checked", f"{amount}. Why: {'; '.join(why[:MOST_NAMED]) or 'none'}{more}.")
        if self._spans:
            index, span = max(self._spans, key=lambda pair: pair[1].seconds)
            text = (
                f"{_duration(span.seconds)} from {span.start:.2f} s{self._of(index)}: {span.cause}."
            )
            around = f"{span.start - span.seconds:.2f}_{span.start + 2 * span.seconds:.2f}"
            yield Line(
                "Longest unchecked stretch", text, {"run": index, "time": around}, "timeline"
            )
        if self._changed:
            seconds = _duration(sum(run.changed_seconds for run in self._changed))
            change = next((f" ({run.change})" for run in self._changed if run.change), "")
            text = f"for {seconds} the robot differed from the trained one{change}."
            yield Line("Changed", f"{text} Subtle faults may be missed then.")
        shown = self._notes if len(self._runs) == 1 else self._notes[:MOST_NAMED]
        yield from (Line("Note", note) for note in shown)
