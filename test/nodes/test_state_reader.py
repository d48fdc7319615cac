from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState

from svmrl_ros.nodes.state_reader import StateReader

_VALUES = st.lists(st.floats(-1e9, 1e9), max_size=3)
_MESSAGES = st.tuples(
    st.text("xy", max_size=5), st.lists(st.text("abé", max_size=6), max_size=3), _VALUES, _VALUES
)


@given(st.lists(_MESSAGES, min_size=1, max_size=8))
def test_it_reads_what_rclpy_writes_as_layouts_come_and_go(shapes):
    reader = StateReader()
    for step, (frame, names, position, velocity) in enumerate(2 * shapes):
        position = [value + step for value in position]
        message = JointState(name=names, position=position, velocity=velocity, effort=velocity)
        message.header.frame_id = frame
        message.header.stamp.sec, message.header.stamp.nanosec = step, 7
        stamp, *fields = reader.read(serialize_message(message))
        assert stamp == step * 10**9 + 7
        assert [list(field) for field in fields] == [names, position, velocity]


def test_a_second_like_message_is_read_by_its_offsets():
    reader = StateReader()
    raw = serialize_message(JointState(name=["a", "elbow"], position=[1.0, 2.0], velocity=[3.0]))
    assert reader.read(raw).names is not reader.read(raw).names
    assert reader.read(raw).names is reader.read(raw).names
