import numpy as np
import pytest

from surprise_monitor.detector.gauges import Gauge
from surprise_monitor.training.evidence.gauging import GaugeSet
from surprise_monitor.training.evidence.trust import HeldOutReadings, trusted


@pytest.mark.parametrize(("minutes", "wider"), [(2, 2.63), (3, 2.06), (10, 1), (60, 1)])
def test_under_ten_minutes_widen_only_the_doubt_of_a_change_within_a_run(minutes, wider):
    """A real G1's shoulder, learned from two minutes, later wandered by 1.5 times its doubt."""
    board = GaugeSet([Gauge("strength", 0, "%")], np.ones((1, 1)), np.zeros(1))
    readings = np.array([[2.0], [-2.0]])
    _, (doubt, in_a_run) = trusted(
        board, HeldOutReadings(readings, readings), minutes / 60, False, True
    )
    assert in_a_run / doubt == pytest.approx(wider, abs=0.01)
    assert minutes > 10 or doubt == pytest.approx(16)
