import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surprise_monitor.detector import timing
from surprise_monitor.detector.alarm import STATUS_NAMES, AlarmState, anomalies

LOW, HIGH, UNSCORED = (1, 0.3), (1, 1.5), (1, math.nan)


def play(steps, latch=False, state=None):
    state = state or AlarmState(0.02, latch)
    return [(STATUS_NAMES[state.update(*step)], state.alarm) for step in steps]


def test_the_alarm_is_on_until_something_is_scored():
    assert play([UNSCORED, LOW]) == [("warming_up", True), ("ok", False)]


def test_an_anomaly_ends_after_half_a_second_below_the_release_level():
    seen = play([HIGH, *[(1, 0.9)] * 100, *[LOW] * 25])
    assert set(seen[:-1]) == {("anomaly", True)}
    assert seen[-1] == ("ok", False)


def test_a_latched_anomaly_lasts_until_it_is_released():
    state = AlarmState(0.02, latch=True)
    assert play([HIGH, (timing.RESET, math.nan), *[LOW] * 500], state=state)[-1] == (
        "anomaly",
        True,
    )
    state.unlatch()
    assert play([LOW], state=state) == [("ok", False)]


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


@given(st.lists(st.tuples(st.sampled_from(EVENTS), st.integers(1, 70)), min_size=1), st.booleans())
def test_skipping_calm_steps_changes_nothing_and_only_scored_steps_are_ok(runs, latch):
    steps = [event for event, count in runs for _ in range(count)]
    links, scores = map(np.array, zip(*steps, strict=True))
    statuses, alarms = AlarmState(0.02, latch).run(links, scores)
    names = np.array(STATUS_NAMES)[statuses]
    assert list(zip(names, alarms, strict=True)) == play(steps, latch)
    assert (scores[names == "ok"] < 1).all()
    assert alarms[np.isin(names, ("anomaly", "stale", "invalid", "warming_up"))].all()


def test_only_an_ok_step_separates_two_anomalies():
    names = ["ok", "anomaly", "skipped", "anomaly", "ok", "stale", "anomaly"]
    assert anomalies(np.array([STATUS_NAMES.index(name) for name in names])) == [(1, 4), (6, 7)]
