import numpy as np

from surprise_monitor.experiments.collection import Plan, collect_arrays
from surprise_monitor.parallel import Workers
from surprise_monitor.rollouts.faults import Fault


def test_collection_depends_on_the_seed_and_not_on_the_number_of_workers(go2):
    plan = Plan(go2, 20, 30, seed=4, fault=Fault("payload"), onset=(0.2, 0.4))
    (one, labels), (two, same_labels) = (collect_arrays(plan, Workers(n)) for n in (1, 2))
    np.testing.assert_array_equal(one["obs"], two["obs"])
    assert labels == same_labels
    assert [one["fault_active"][:, f["env"]].argmax() for f in labels] == [
        f["step"] for f in labels
    ]
    assert not np.array_equal(
        one["obs"], collect_arrays(Plan(go2, 20, 30, seed=5), Workers(1))[0]["obs"]
    )
