import numpy as np
import pytest
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import PoseStamped
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from support.bags import joint_state
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from svmrl_ros.cdr import (
    StateReader,
    StateWriter,
    TrajectoryMessage,
    command_bytes,
    read_pose,
    stamped_bytes,
)
from svmrl_ros.errors import InputError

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
    st.sampled_from([[], [1.0], [1.0, 2.0]]),
)
def test_trajectories_are_what_rclpy_writes(names, fields, points, frame, effort):
    tables = np.random.default_rng(0).normal(size=(fields, points, len(names)))
    message = TrajectoryMessage(serialized(names, tables, frame, effort))
    times, *found, _ = vars(message.waypoints(names[::-1])).values()
    assert message.stamp == 12_000_000_034
    assert times == pytest.approx(np.arange(points) + 0.25)
    assert np.array_equal([table for table in found if table is not None], tables[:, :, ::-1])


@given(st.text("ab", min_size=1, max_size=8), st.integers(1, 3), st.integers(1, 4), st.booleans())
def test_the_duration_is_found_without_reading_the_points(name, fields, points, effort):
    raw = serialized([name], np.ones((fields, points, 1)), effort=[1.0] * effort)
    assert TrajectoryMessage(raw).duration() == pytest.approx(points - 0.75)


@pytest.mark.parametrize(
    "odd",
    [
        {"positions": [1.0, 2.0], "velocities": [1.0], "accelerations": [1.0, 2.0, 3.0]},
        {"positions": [1.0], "velocities": [1.0, 2.0, 3.0], "accelerations": [1.0, 2.0]},
    ],
)
def test_a_point_of_the_usual_size_with_other_fields_is_rejected(odd):
    message = deserialize_message(serialized(["a", "b"], np.ones((3, 3, 2))), JointTrajectory)
    message.points[1] = JointTrajectoryPoint(**odd)
    with pytest.raises(InputError, match="point 1: it has 1 "):
        TrajectoryMessage(serialize_message(message)).waypoints(["a", "b"])


@given(st.text("abé", max_size=9))
def test_poses_are_what_rclpy_reads_and_writes(frame):
    message = deserialize_message(stamped_bytes(12_000_000_034, frame, np.arange(7.0)), PoseStamped)
    assert (message.header.stamp.nanosec, message.header.frame_id) == (34, frame)
    assert (message.pose.position.y, message.pose.orientation.w) == (1, 6)
    assert read_pose(serialize_message(message)) == (frame, tuple(range(7)))


@pytest.mark.parametrize("length", [0, 10, 30, 60])
def test_a_message_that_is_cut_off_is_rejected(length):
    with pytest.raises(InputError):
        TrajectoryMessage(serialized(["a"], np.ones((1, 3, 1)))[:length]).waypoints(["a"])


_VALUES = st.lists(st.floats(-1e9, 1e9), max_size=3)
_MESSAGES = st.tuples(
    st.text("xy", max_size=5), st.lists(st.text("abé", max_size=6), max_size=3), _VALUES, _VALUES
)


@given(st.lists(_MESSAGES, min_size=1, max_size=8))
def test_states_are_what_rclpy_writes_as_layouts_come_and_go(shapes):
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
    assert reader.read(raw).names is reader.read(raw).names


def test_a_big_endian_state_is_read():
    raw = joint_state(5, ["a"], [1.5], [2.5], little_endian=False)
    assert StateReader().read(raw) == (5, ("a",), (1.5,), (2.5,))


def test_a_state_that_is_cut_off_is_refused_even_if_its_layout_is_known():
    reader, raw = StateReader(), joint_state(5, ["a"], [1.5], [2.5], [3.5])
    reader.read(raw)
    for length in range(len(raw)):
        with pytest.raises(InputError, match="a joint state cannot be read"):
            reader.read(raw[:length])


@pytest.mark.parametrize("names", [[], ["a"], ["abc", "schön"], ["joint_1", "joint_22", "x" * 8]])
@pytest.mark.parametrize("present", [(1, 1, 1), (0, 0, 1), (1, 0, 0), (1, 0, 1)])
def test_rclpy_reads_what_we_write(names, present):
    arrays = [np.arange(len(names) * has) + 0.5 + row for row, has in enumerate(present)]
    state = deserialize_message(StateWriter(names).write(7_000_000_009, *arrays), JointState)
    assert (state.header.stamp.sec, state.header.stamp.nanosec, state.name) == (7, 9, names)
    assert [list(a) for a in (state.position, state.velocity, state.effort)] == [*map(list, arrays)]
    command = deserialize_message(command_bytes(arrays[2]), Float64MultiArray)
    assert list(command.data) == list(arrays[2])
