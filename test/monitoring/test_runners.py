"""When the step is compiled, and that nothing depends on it."""

import sys

import numpy as np
import pytest

from surprise_monitor import Monitor
from surprise_monitor.analysis.health.history import assess
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.monitoring.runners import choice
from surprise_monitor.recordings.arrays import from_arrays


@pytest.mark.parametrize("version", [None, "0.42.0"])
def test_without_a_recent_llvmlite_a_batch_runs_in_numpy(model, limp, monkeypatch, version):
    steps = list(zip(limp["obs"][100:200], limp["actions"][100:200], strict=True))
    compiled = Monitor(model)
    expected = [compiled.step(*step) for step in steps]
    monkeypatch.setattr(choice, "can_compile", choice.can_compile.__wrapped__)
    if version:
        monkeypatch.setattr("llvmlite.__version__", version)
    else:
        monkeypatch.setitem(sys.modules, "llvmlite", None)
    assert type(BatchScorer(model, 3, rows=np.inf).runner).__name__ == "PlainRunner"
    plain = Monitor(model)
    found = [plain.step(*step) for step in steps]
    # Read late, each verdict still tells of its own step.
    assert [(list(v.status), v.fault) for v in found] == [
        (list(v.status), v.fault) for v in expected
    ]
    assert "weak_motor" in found[-1].fault and "weak_motor" not in found[10].fault
    np.testing.assert_allclose([v.score for v in found], [v.score for v in expected], 1e-3, 1e-3)


def test_health_reads_the_same_when_compiled(model, walk, monkeypatch):
    plain = assess(model, [from_arrays(walk)]).measurements
    monkeypatch.setattr(choice, "WORTH_COMPILING", 0)
    assert plain and assess(model, [from_arrays(walk)]).measurements == plain
