import math

import numpy as np
import pytest
from support.arms import ODD_ARM

from svmrl_ros.control.safety.state_stream import StateStream
from svmrl_ros.model.arm_model import ArmModel

MS = 1_000_000
JOINTS = ["shoulder", "wrist"]


@pytest.fixture
def stream():
    stream = StateStream(ArmModel(ODD_ARM, JOINTS), 0.002)
    stream.push(100 * MS, JOINTS, [0, 0], [0, 0])
    return stream


def test_joints_are_matched_by_name(stream):
    sample = stream.push(
        102 * MS, ["lamp", "wrist", "pan", "shoulder"], [9, 2, 0.5, 1], [9, 4, 9, 3]
    )
    assert np.concatenate(sample.state).tolist() == [1, 2, 3, 4]
    assert stream.other_positions() == {"pan": 0.5}


def test_nan_in_a_joint_that_is_not_ours_does_not_matter(stream):
    assert stream.push(102 * MS, [*JOINTS, "pan"], [1, 2, math.nan], [3, 4, math.nan])
    assert stream.other_positions() == {}


@pytest.mark.parametrize(
    ("stamp", "position", "velocity"),
    [
        (0, [1, 1], [0, 0]),
        (100 * MS, [1, 1], [0, 0]),
        (98 * MS, [1, 1], [0, 0]),
        (102 * MS, [1, math.nan], [0, 0]),
        (102 * MS, [1, 1e300], [0, 0]),
        (102 * MS, [1, 1], [math.inf, 0]),
        (102 * MS, [1], [0, 0]),
    ],
)
def test_a_stray_sample_is_skipped(stream, stamp, position, velocity):
    assert stream.push(stamp, JOINTS, position, velocity) is None
    assert stream.skipped == 1
    assert stream.push(104 * MS, JOINTS, [0, 0], [0, 0]).stamp == 104 * MS


@pytest.mark.parametrize("velocity", [[], [math.nan, math.nan]])
def test_missing_velocities_are_estimated(stream, velocity):
    for step in range(1, 6):
        sample = stream.push((100 + 2 * step) * MS, JOINTS, [0.001 * step, -0.004 * step], velocity)
    assert sample.state.velocity == pytest.approx([0.5, -2.0])


def test_two_publishers_get_back_in_step_after_a_lost_message(stream):
    assert stream.push(102 * MS, ["wrist"], [0.1], [0]) is None
    assert stream.push(104 * MS, ["shoulder"], [0.2], [0]) is None
    assert stream.push(104 * MS, ["wrist"], [0.3], [0]).state.position.tolist() == [0.2, 0.3]


def test_the_earlier_of_two_publishers_is_carried_forward(stream):
    stream.push(102 * MS, ["wrist"], [0.1], [2.0])
    sample = stream.push(103 * MS, ["shoulder"], [0.2], [0])
    assert sample.state.position == pytest.approx([0.2, 0.102])


def test_a_continuous_joint_that_the_driver_wraps_does_not_jump(stream):
    stream.push(102 * MS, JOINTS, [0, 3.1], [0, 1])
    position = stream.push(104 * MS, JOINTS, [0, -3.1], [0, 1]).state.position
    assert position[1] == pytest.approx(math.tau - 3.1)
    assert stream.as_reported(position)[1] == pytest.approx(-3.1)


def test_a_clock_that_starts_afresh_is_followed_after_a_restart(stream):
    stream.restart()
    assert stream.push(2 * MS, JOINTS, [0, 0], [0, 0]).stamp == 2 * MS


def test_the_rate_is_not_fooled_by_a_gap(stream):
    assert stream.rate is None
    for step in range(1, 60):
        stream.push((100 + 2 * step + 500 * (step > 30)) * MS, JOINTS, [0, 0], [0, 0])
    assert stream.rate == pytest.approx(500)


def test_it_says_why_no_state_comes():
    stream = StateStream(ArmModel(ODD_ARM, JOINTS), 0.002)
    assert stream.obstacle == "no joint states arrive"
    stream.push(MS, ["wrist"], [0], [0])
    assert stream.obstacle == "the joint states never name shoulder"
    stream.push(0, JOINTS, [0, 0], [0, 0])
    assert "its stamp is zero" in stream.obstacle
