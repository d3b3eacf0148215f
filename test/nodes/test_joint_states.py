from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState

from surprise_monitor.nodes.shared.joint_states import JointStateDecoder
from surprise_monitor.streams import fields

NAMES = st.sampled_from([[], ["hip", "toe"], ["toe", "hip"], ["a"], ["knee", "épaule"]])
VALUES = st.sampled_from([[], [0.0], [0.0, 0.0], [1.5, -2.0], [3.0, 4.0]])
EXTRA = st.sampled_from([[], [], [], [0.0], [7.0, 0.0]])


@given(st.lists(st.tuples(NAMES, st.lists(st.tuples(VALUES, EXTRA, EXTRA), max_size=12))))
def test_the_short_cut_gives_what_rclpy_gives(runs):
    decode = JointStateDecoder()
    for names, steps in runs:
        for step, (position, velocity, effort) in enumerate(steps):
            sent = JointState(name=names, position=position, velocity=velocity, effort=effort)
            sent.header.stamp.sec, sent.header.stamp.nanosec = step, 999_999_999 - step
            data = serialize_message(sent)
            for found in (decode(data), decode(data)):
                assert fields.stamp_of(found) == fields.stamp_of(sent)
                for field in ("position", "velocity", "effort", "position[0:1]", "header.stamp"):
                    path = fields.parse_path(field)
                    (told, values), (given, sent_values) = (
                        fields.read(m, path) for m in (found, sent)
                    )
                    assert (told, values.tolist()) == (given, sent_values.tolist())
                assert fields.read(found, None)[1].tolist() == position


def test_a_repeated_layout_takes_the_short_cut():
    arm = JointState(name=["a"], position=[1.0], velocity=[2.0], effort=[3.0])
    both = [serialize_message(sent) for sent in (arm, JointState(name=["b"], position=[1.0]))]
    decode = JointStateDecoder()
    assert [isinstance(decode(data), JointState) for data in both * 2] == [True, True, False, False]
    assert len(decode.joint_sets) == 2
