import numpy as np
import pytest
from builtin_interfaces.msg import Duration
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import serialize_message
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from svmrl_ros.errors import InputError
from svmrl_ros.nodes.control.trajectory_message import TrajectoryMessage

FIELDS = ("positions", "velocities", "accelerations")


def serialized(names, tables, frame="", effort=()):
    message = JointTrajectory(joint_names=names)
    message.header.frame_id = frame
    message.header.stamp.sec, message.header.stamp.nanosec = 12, 34
    for index, rows in enumerate(zip(*tables, strict=True)):
        values = {field: row.tolist() for field, row in zip(FIELDS, rows, strict=False)}
        at = Duration(sec=index, nanosec=250_000_000)
        message.points.append(JointTrajectoryPoint(**values, effort=effort, time_from_start=at))
    return serialize_message(message)


@given(
    st.lists(st.text("abcé_", min_size=1, max_size=9), min_size=1, max_size=4, unique=True),
    st.integers(1, 3),
    st.integers(1, 4),
    st.text("xy", max_size=8),
    st.sampled_from([[], [1.0]]),
)
def test_it_reads_what_rclpy_writes(names, fields, points, frame, effort):
    tables = np.random.default_rng(0).normal(size=(fields, points, len(names)))
    message = TrajectoryMessage(serialized(names, tables, frame, effort))
    times, *found = vars(message.waypoints(names[::-1])).values()
    assert message.stamp == 12_000_000_034
    assert times == pytest.approx(np.arange(points) + 0.25)
    assert np.array_equal([table for table in found if table is not None], tables[:, :, ::-1])


@pytest.mark.parametrize("length", [0, 10, 30, 60])
def test_a_message_that_is_cut_off_is_rejected(length):
    with pytest.raises(InputError):
        TrajectoryMessage(serialized(["a"], np.ones((1, 3, 1)))[:length]).waypoints(["a"])
