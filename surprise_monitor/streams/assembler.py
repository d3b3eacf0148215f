"""Messages in, steps out. The live node and the bag reader share it, so they agree."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from surprise_monitor.detector import timing
from surprise_monitor.detector.channels import NO_ACTION, Channels, check_rate
from surprise_monitor.detector.engine import Engine
from surprise_monitor.detector.modes import in_grace
from surprise_monitor.errors import InputError, listing
from surprise_monitor.streams import fields
from surprise_monitor.streams.channel_map import ChannelMap, Term
from surprise_monitor.streams.publishers import Joints, Publishers, joints_in
from surprise_monitor.streams.repeats import Thinner
from surprise_monitor.streams.stamps import SLOWEST_PERIOD, Sample
from surprise_monitor.streams.topic import Topic
from surprise_monitor.streams.vector import BETWEEN_EPISODES, Vector

_LIMP_MODE = re.compile("damp|limp|passive|idle|relax|zero.?torque|^off$", re.IGNORECASE)
WILD_SECONDS = 2.0  # longer than any step, or any burst of them
# Steps wait this long for a slower topic before it counts as lost. Delivery is as uneven for a fast
# robot as for a slow one, so it is a time, and a least number of steps.
WAITING_SECONDS, LEAST_WAITING = 0.1, 5


class Sink(Protocol):
    """Gets `observe` and then `act` once for each step. None stands for missing values."""

    def observe(self, time: float, link: int, obs: np.ndarray | None) -> None: ...

    def act(self, action: np.ndarray | None) -> None: ...


class Assembler:
    """On the standard topics each observation is a step, and is passed on before its action comes.

    Under a channel map its `lead` sets the steps, or else the first action or observation topic,
    and the other topics are sampled at those times.

    Attributes:
        problem: Why the last step was invalid.
        missing: The topics that the last step lacked.
        stepped: When the message of the last step that was not dropped arrived.
        override: PAUSED or INVALID, to put in place of each step's link.
    """

    def __init__(
        self,
        channel_map: ChannelMap,
        dt: float,
        sink: Sink,
        obs: Channels | None = None,
        action: Channels | None = None,
    ) -> None:
        if channel_map.rate:
            check_rate(dt, 1 / channel_map.rate)
        if action and not action.width:
            channel_map = replace(channel_map, action=())
        elif action and not channel_map.action:
            action.order_in(NO_ACTION)
        self.map, self._sink = channel_map, sink
        self.clock = timing.StepClock(dt)
        regular = {
            term.topic
            for term in channel_map.terms
            if not term.hold and (term.max_age or 0) <= SLOWEST_PERIOD
        }
        self.topics = {name: Topic(name, dt, name in regular) for name in channel_map.topics}
        self.obs = Vector("obs", channel_map.observation, obs)
        self.action = Vector("action", channel_map.action, action)
        self.missing: list[str] = []
        self.override: int | None = None
        self.mode: str | None = None
        self._problems = {"obs": "", "action": "", "mode": ""}
        self._standard = channel_map.standard
        self._grace, self._grace_steps = Engine(), round(channel_map.grace / dt)
        roles = (
            channel_map.observation
            if self._standard
            else channel_map.action + channel_map.observation
        )
        steady = [term for term in roles if not term.hold]
        self._lead = next(term for term in steady if channel_map.lead in (None, term.topic))
        self._lead_topic = self.topics[self._lead.topic]
        self._lead_path = fields.parse_path(self._lead.field or "") or None
        self._followers: list[Topic | Publishers] = [
            self.topics[t] for t in {term.topic for term in steady} - {self._lead.topic}
        ]
        self._thinner, self._lead_values = Thinner(dt, self._lead in channel_map.action), b""
        self._publishers: dict[str, Publishers] = {}
        self._wanted: dict[int, Joints] = {}  # by the term's id, since its `initial` has no hash
        self._expect_joints(dt)
        self._followers += self._publishers.values()
        self._waiting: deque[Sample] = deque()
        self._most_waiting = timing.steps_in(WAITING_SECONDS, dt, LEAST_WAITING)
        self._unanswered: Sample | None = None
        self._episode, self._link, self._stamped = math.nan, 1, True
        self._break: int | None = None
        self._incomplete, self._observed = 0, 0
        self._previous: Sample | None = None
        self.stepped = -math.inf
        self._lacking: dict[str, int] = {}
        self._longest_lack: dict[str, int] = {}

    def _expect_joints(self, dt: float) -> None:
        """The joints that a term wants are in its `names`, or else in the model's channels."""
        wanted: dict[str, list[str]] = {}
        terms = [(term, vector) for vector in (self.obs, self.action) for term in vector.terms]
        for term, vector in sorted(terms, key=lambda pair: pair[0].hold):
            prefix, known = f"{term.name}.", vector.channels and vector.channels.names
            names = term.names or [n[len(prefix) :] for n in known or () if n.startswith(prefix)]
            if term.may_be_joints and names and (term.topic in wanted or not term.hold):
                wanted.setdefault(term.topic, []).extend(names)
                self._wanted[id(term)] = joints_in(names)
        for topic, joints in wanted.items():
            self._publishers[topic] = Publishers(self.topics[topic], [*dict.fromkeys(joints)], dt)

    @property
    def lead(self) -> str:
        """The topic that sets the steps."""
        return self._lead.topic

    @property
    def problem(self) -> str:
        return next(filter(None, (*self._problems.values(), self.clock.problem)), "")

    @property
    def refusal(self) -> str:
        """Why a topic's messages are of no use, though they come."""
        return next(filter(None, (each.problem for each in self._publishers.values())), "")

    @property
    def dropped(self) -> int:
        """The messages that were late or repeated."""
        return self.clock.dropped + sum(topic.order.dropped for topic in self.topics.values())

    @property
    def wild_stamps(self) -> int:
        return sum(topic.stamps.wild for topic in self.topics.values())

    def feed(self, topic: str, message: Any, received: float) -> None:
        publishers = self._publishers.get(topic)
        if source := publishers.route(message, received) if publishers else self.topics[topic]:
            stamp = None if self.map.receive_time else fields.stamp_of(message)
            for sample in source.receive(stamp, received, message):
                self._admit(source, sample)
            if self._waiting or self._unanswered:
                self._drain(self._most_waiting)

    def _admit(self, source: Topic, sample: Sample) -> None:
        leads = source is self._lead_topic
        if not (leads and self._standard):
            source.add(sample)
        if leads and self._is_step(sample):
            self._waiting.append(sample)

    def flush(self) -> None:
        """Finish the waiting steps with what has arrived."""
        for topic in self.topics.values():
            for sample in topic.stamps.flush():
                self._admit(topic, sample)
        self._drain(0)
        if self._unanswered:
            self._act(None)

    def restart(self, link: int) -> None:
        """Make the next step a RESET or a JUMP, whatever its stamp says."""
        self._break = link
        for order in (self.clock, *(topic.order for topic in self.topics.values())):
            order.restart()

    def irregularities(self) -> list[str]:
        """Name what was odd about the timing so far."""
        clock, notes = self.clock, []
        counts = {"gaps": clock.gaps, "late or repeated": self.dropped, "clock jumps": clock.jumps}
        counts["wild stamps"] = self.wild_stamps
        counts["steps that lack a topic"] = self._incomplete
        for name, steps in self._longest_lack.items():
            if steps > timing.SHORT_GAP:
                notes.append(f"the longest hole in {name} is {steps * clock.dt:.2f} s")
        for topic in self.topics.values():
            notes += [f"{topic.name} {oddity}" for oddity in topic.oddities]
        if self._thinner.repeats:
            notes.append(f"{self._lead.topic} repeats its values, so steps follow its changes")
        return [*(f"{what}: {count}" for what, count in counts.items() if count), *notes]

    def _is_step(self, sample: Sample) -> bool:
        thinner, period, changed = self._thinner, self._lead_topic.period, True
        # On the standard topic a higher rate is a wrong one, unless it is known to be harmless.
        every = self._standard and not (self.map.thin or thinner.repeats)
        if not thinner.must_thin(period):
            if every:
                return True
        else:
            try:
                values = fields.read(sample.message, self._lead_path)[1].tobytes()
            except InputError:
                values = b""  # the step itself will report it
            changed, self._lead_values = values != self._lead_values, values
        return thinner.is_step(sample.time, period, changed) or every

    def _drain(self, most_waiting: int) -> None:
        while self._unanswered or self._waiting:
            overdue = len(self._waiting) > most_waiting
            if self._unanswered:
                if not self._answer(self._unanswered, overdue):
                    return
            elif self._standard:
                step = self._unanswered = self._waiting.popleft()
                self._observe(step, [step.message])
                if not self.map.action:
                    self._act(None)
            elif overdue or self._is_complete(self._waiting[0]):
                step, self.missing = self._waiting.popleft(), []
                self._observe(step, self._sampled(self.map.observation, step))
                self._act(self._sampled(self.map.action, step) if self.map.action else None)
                self._count_missing()
            else:
                return

    def _is_complete(self, step: Sample) -> bool:
        return all(awaited.has_reached(step) for awaited in self._followers)

    def _count_missing(self) -> None:
        if self.missing or self._lacking:
            if self.missing:
                self._incomplete += 1
            self._lacking = {name: self._lacking.get(name, 0) + 1 for name in self.missing}
            for name, steps in self._lacking.items():
                self._longest_lack[name] = max(self._longest_lack.get(name, 0), steps)

    def _answer(self, step: Sample, overdue: bool) -> bool:
        """Pass on the action for a standard observation, unless it may still come."""
        topic = self.topics[self.map.action[0].topic]
        if self._link == timing.DROPPED:
            self._act(None)
            return True
        following = next((s for s in self._waiting if s.time > step.time), None)
        answer = topic.take_answer(step, following)
        if answer or topic.samples or overdue:
            self.missing = [] if answer else [topic.name]
            self._count_missing()
            self._act([answer.message] if answer else None)
        return self._unanswered is None

    def _sampled(self, terms: Sequence[Term], step: Sample) -> list[Any] | None:
        messages, complete = [], True
        for term in terms:
            topic, max_age = self.topics[term.topic], math.inf if term.hold else term.max_age
            sample = step if term.topic == self._lead.topic else topic.at_or_before(step, max_age)
            message, source = sample and sample.message, term.topic
            if sample and (joints := self._wanted.get(id(term))):
                message, lacking = self._publishers[source].completed(
                    message, joints, step, max_age
                )
                if lacking:
                    message, source = None, f"{source} ({listing(sorted(lacking))})"
            if message is None and term.initial is None:
                complete = False
                self.missing = [*dict.fromkeys((*self.missing, source))]
            messages.append(message)
        return messages if complete else None

    def _read(self, vector: Vector, messages: list[Any] | None) -> np.ndarray | None:
        if messages is None:
            return None
        try:
            values = vector.read(messages)
        except InputError as error:
            self._problems[vector.role] = str(error)
            return None
        self._problems[vector.role] = ""
        return values

    def _observe(self, step: Sample, messages: list[Any] | None) -> None:
        obs = self._read(self.obs, messages)
        episode = self.obs.episode
        # A simulator may restart its clock with its episode. A late message has an older episode.
        if episode > self._episode and step.time <= self.clock.last:
            self.restart(timing.RESET)
        if self._stamped != (step.stamp is not None):
            self._stamped = not self._stamped
            self.clock.restart()
        if self._observed == 1 and self._previous and _disagree(self._previous, step):
            self.restart(timing.JUMP)  # the very first stamp was the wild one
        self._observed, self._previous = self._observed + 1, step
        link = self._link = self.clock.link(step.time)
        if link != timing.DROPPED:
            self.stepped = step.received
            monitored = self._in_monitored_mode(step) if self.map.mode else True
            if episode > self._episode or episode < self._episode:  # false while either is NaN
                self._break = timing.RESET
            self._episode = episode
            if self.override is not None:
                link = self.override
            elif monitored is False:
                link = timing.LIMP if _LIMP_MODE.search(self.mode or "") else timing.UNMONITORED
            elif episode == BETWEEN_EPISODES:
                link = timing.UNMONITORED
            elif self.problem:
                link = timing.INVALID
            elif self._break:
                link = self._break
            obs, self._break = None if monitored is None else obs, None
        self._sink.observe(step.time, link, obs)

    def _act(self, messages: list[Any] | None) -> None:
        self._unanswered = None
        self._sink.act(self._read(self.action, messages))

    def _in_monitored_mode(self, step: Sample) -> bool | None:
        """Return None while the mode is not known."""
        assert self.map.mode
        messages = self._sampled([self.map.mode], step)
        if messages is None:
            return None
        try:
            mode = fields.follow(messages[0], fields.parse_path(self.map.mode.field or ""))
        except InputError as error:
            self._problems["mode"] = f"topic {self.map.mode.topic}: {error}"
            return None
        changes = self.mode not in (None, str(mode))
        self.mode, self._problems["mode"] = str(mode), ""
        settling = in_grace(self._grace, changes, True, self._grace_steps)
        return self.mode.lower() in self.map.monitored_modes and not settling


def _disagree(first: Sample, second: Sample) -> bool:
    """Say whether two stamps are much further apart than their messages' arrivals."""
    if first.stamp is None or second.stamp is None:
        return False
    return abs(second.stamp - first.stamp) > abs(second.received - first.received) + WILD_SECONDS
