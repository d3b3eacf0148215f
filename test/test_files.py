import pytest

from surprise_monitor import InputError
from surprise_monitor.files import read_yaml


def test_a_yaml_key_that_is_given_twice_is_refused_but_a_merged_one_may_be_replaced(tmp_path):
    (path := tmp_path / "a.yaml").write_text("a: &a {x: 1, y: 2}\nb: {<<: *a, x: 3}\n")
    assert read_yaml(path, "map")["b"] == {"x": 3, "y": 2}
    path.write_text("terms:\n  joints: 1\n  joints: 2\n")
    with pytest.raises(InputError, match=r"joints is given twice \(line 3\)"):
        read_yaml(path, "map")
