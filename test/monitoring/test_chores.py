"""What gives way to what, on a clock that only the work moves."""

import itertools

import messages
import pytest

from surprise_monitor.diagnosis.mechanics import mechanics_of
from surprise_monitor.monitoring import health
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.monitoring.chores import Chores
from surprise_monitor.monitoring.tracker import Tracker
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.streams.channel_map import STANDARD_MAP
from surprise_monitor.streams.live import LiveMonitor


class Desk:
    def __init__(self):
        self.now, self.done = 0.0, []
        self.chores = Chores(lambda: self.now)

    def chore(self, name, seconds):
        def work():
            self.now += seconds
            self.done.append(name)

        return work

    def turn(self, steps_wait):
        self.done.clear()
        self.chores.take_turn(steps_wait)
        return self.done


def test_a_turn_is_one_long_chore_or_several_brief_ones_and_the_first_line_goes_first():
    desk = Desk()
    urgent, slow = desk.chores.line(1), desk.chores.line(1)
    twice = desk.chore("a", 0.005)
    for chore in (twice, desk.chore("b", 0.005), twice):
        slow(chore)
    for name in "xyz":
        urgent(desk.chore(name, 0.0006))
    assert desk.turn(steps_wait=True) == []
    assert ["".join(desk.turn(steps_wait=False)) for _ in range(4)] == ["xy", "za", "b", ""]
    assert not desk.chores


def test_under_a_flood_only_overdue_chores_are_done_and_steps_come_between_them():
    desk = Desk()
    urgent, slow = desk.chores.line(0.2), desk.chores.line(5)
    urgent(desk.chore("beat", 0.0001))
    for name in "abc":
        slow(desk.chore(name, 0.006))
    desk.now = 0.3
    assert desk.turn(steps_wait=True) == ["beat"]
    desk.now = 6
    assert ["".join(desk.turn(steps_wait=True)) for _ in range(2)] == ["ab", "c"]


class Robot:
    def __init__(self, model, later):
        self.monitor = LiveMonitor(model, STANDARD_MAP, self, clock=lambda: 0.0, later=later)
        self.reports, self.past = [], []

    on_score = on_step = lambda *_: None

    def on_status(self):
        self.reports.append(self.monitor.report())

    def on_past_finding(self, incident, finding):
        self.past.append((incident, finding))

    def feed(self, arrays, step, env):
        for topic, message in messages.standard(arrays, step, 5 + step * 0.02, env):
            self.monitor.feed(topic, message, 0.0)


def distinct(values):
    return [value for value, _ in itertools.groupby(values)]


@pytest.mark.parametrize("steps_between_diagnoses", [1, 9])
def test_a_fleet_rings_at_once_and_is_then_told_all_that_score_finds(
    model, limp, steps_between_diagnoses
):
    scores = BatchScorer(model, 3).score(*from_arrays(limp).whole()[:3])
    ticks = itertools.count()  # each chore takes a whole turn
    chores = Chores(lambda: next(ticks))
    later = chores.line(1e9)
    robots = [Robot(model, later) for _ in range(3)]
    for step in range(400):
        for env, robot in enumerate(robots):
            robot.feed(limp, step, env)
            if robot.reports:
                assert robot.reports[-1].alarm == scores.alarm[step, env]
            if scores.begins[step, env]:
                assert robot.reports[-1][3:6] == ("not yet diagnosed", (), "")
        if step % steps_between_diagnoses == 0:
            chores.take_turn(steps_wait=False)
    assert not chores
    for robot, findings in zip(robots, scores.finding.T, strict=True):
        expected = distinct((one.words, one.channels, one.fault) for one in findings if one)
        assert len(expected) > 1 and expected[-1][2] == "weak_motor"
        assert distinct(report[3:6] for report in robot.reports if report.fault) == expected


def test_a_diagnosis_that_outlasts_its_incident_is_still_told(model, limp, walk):
    chores = Chores()
    robot = Robot(model, chores.line(60))
    for step in range(200):
        robot.feed(limp, step, 0)
    robot.monitor.reset()
    for step in range(200, 230):
        robot.feed(walk, step, 0)
    assert robot.reports[-1].status == "ok"
    while chores:
        chores.take_turn(steps_wait=False)
    incident, finding = robot.past[-1]
    assert (incident, finding.fault, robot.reports[-1].fault) == (1, "weak_motor", "")


def test_health_that_waited_reads_the_same_and_its_backlog_is_bounded(model, walk, monkeypatch):
    chores, tracker = Chores(), Tracker(model)
    prompt = health.LiveHealth(model, mechanics_of(model))
    tardy, starved = (
        health.LiveHealth(model, mechanics_of(model), later)
        for later in (chores.line(60), lambda _: None)
    )
    monkeypatch.setattr(health, "MOST_BLOCKS", 3)
    for step in range(1250):
        outputs = tracker.observe(walk["obs"][step % 750, 0], 1)
        tracker.act(walk["actions"][step % 750, 0])
        for one in (prompt, tardy, starved) if step < 750 else (starved,):
            one.add(outputs, 0)
    assert repr(tardy.readings(0)) != repr(prompt.readings(0))
    while chores:
        chores.take_turn(steps_wait=False)
    assert repr(tardy.readings(0)) == repr(prompt.readings(0))
    assert len(starved._blocks) == 3 and len(starved._values) == 1
