import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surprise_monitor.detector import timing
from surprise_monitor.detector.alarm import STATUS_NAMES, Alarm, anomalies, statuses_of
from surprise_monitor.detector.engine import Engine

LOW, HIGH, UNSCORED = (1, 0.3), (1, 1.5), (1, math.nan)


def play(steps, latch=False, ops=None):
    alarm, ops = Alarm(0.02, latch), ops or Engine()
    seen = [alarm(ops, link, score, not math.isnan(score)) for link, score in steps]
    return [(STATUS_NAMES[status], bool(rings)) for status, rings, _ in seen]


def test_the_alarm_is_on_until_something_is_scored():
    assert play([UNSCORED, LOW]) == [("warming_up", True), ("ok", False)]


def test_an_anomaly_ends_after_half_a_second_below_the_release_level():
    seen = play([HIGH, *[(1, 0.9)] * 100, *[LOW] * 25])
    assert set(seen[:-1]) == {("anomaly", True)}
    assert seen[-1] == ("ok", False)


def test_a_latched_anomaly_lasts_until_it_is_released():
    ops = Engine()
    assert play([HIGH, (timing.RESET, math.nan), *[LOW] * 500], True, ops)[-1] == ("anomaly", True)
    ops.forget("latched")
    assert play([LOW], True, ops) == [("ok", False)]


@pytest.mark.parametrize("link", [200, timing.JUMP, timing.PAUSED, timing.INVALID])
def test_a_break_never_ends_an_anomaly_while_its_evidence_rebuilds(link):
    seen = play([HIGH, (link, math.nan), *[LOW] * 60])
    assert all(alarm for _, alarm in seen)
    assert seen[-1][0] == "anomaly"


@pytest.mark.parametrize(("before", "alarm"), [(LOW, False), (HIGH, True)])
def test_skipped_and_paused_keep_the_alarm_as_it_was(before, alarm):
    seen = play([before, UNSCORED, (timing.PAUSED, math.nan)])
    assert seen[1:] == [("skipped", alarm), ("paused", alarm)]


def test_stale_is_under_four_fifths_of_the_last_second_scored():
    assert play([LOW, *[UNSCORED] * 10])[-1] == ("skipped", False)
    assert play([LOW, *[UNSCORED] * 11])[-1] == ("stale", True)
    after_gap = play([LOW, (30, math.nan), *[LOW] * 40])
    assert set(after_gap[1:-1]) == {("stale", True)}
    assert after_gap[-1] == ("ok", False)


EVENTS = [LOW, HIGH, UNSCORED, (1, 0.9), *((link, math.nan) for link in (-4, -3, -2, -1, 0, 3, 90))]


def test_stamps_that_stop_advancing_are_stale_after_half_a_second():
    seen = play([LOW, *[(timing.DROPPED, math.nan)] * 26])
    assert seen[1:] == [("skipped", False)] * 25 + [("stale", True)]


@given(st.lists(st.tuples(st.sampled_from(EVENTS), st.integers(1, 70)), min_size=1))
def test_a_stretch_equals_single_steps_and_only_scored_steps_are_ok(runs):
    steps = [event for event, count in runs for _ in range(count)]
    links, scores = map(np.array, zip(*steps, strict=True))
    names = np.array(STATUS_NAMES)[statuses_of(links, scores, 0.02)]
    statuses, alarms = map(np.array, zip(*play(steps), strict=True))
    assert names.tolist() == statuses.tolist()
    assert (scores[names == "ok"] < 1).all()
    assert alarms[np.isin(names, ("anomaly", "stale", "invalid", "warming_up"))].all()


def test_only_an_ok_step_separates_two_anomalies():
    names = ["ok", "anomaly", "skipped", "anomaly", "ok", "stale", "anomaly"]
    assert anomalies(np.array([STATUS_NAMES.index(name) for name in names])) == [(1, 4), (6, 7)]
