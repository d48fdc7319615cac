import math

import numpy as np
import pytest
from support.arms import ODD_ARM

from svmrl_ros.control.safety.state_stream import StateStream
from svmrl_ros.model.arm_model import ArmModel

JOINTS = ["shoulder", "wrist"]


def new_stream():
    return StateStream(ArmModel(ODD_ARM, JOINTS), 0.002, 0.1)


def push(stream, milliseconds, position, velocity, names=JOINTS, now=None):
    now = stream.heard_at + 0.002 if now is None else now
    stream.push_named(milliseconds * 10**6, names, position, velocity, now)
    return stream.take()


@pytest.fixture
def stream():
    stream = new_stream()
    push(stream, 100, [0, 0], [0, 0], now=0.0)
    return stream


def test_joints_are_matched_by_name(stream):
    sample = push(stream, 102, [9, 2, 0.5, 1], [9, 4, 9, 3], ["lamp", "wrist", "pan", "shoulder"])
    assert np.concatenate(sample.state).tolist() == [1, 2, 3, 4]
    assert stream.merger.other_positions() == {"pan": 0.5}


def test_nan_in_a_joint_that_is_not_ours_does_not_matter(stream):
    assert push(stream, 102, [1, 2, math.nan], [3, 4, math.nan], [*JOINTS, "pan"])


@pytest.mark.parametrize(
    ("stamp", "position", "velocity"),
    [
        (0, [1, 1], [0, 0]),
        (100, [1, 1], [0, 0]),
        (98, [1, 1], [0, 0]),
        (10**7, [1, 1], [0, 0]),
        (102, [1, math.nan], [0, 0]),
        (102, [1, 1e300], [0, 0]),
        (102, [1, 1], [math.inf, 0]),
        (102, [1], [0, 0]),
    ],
)
def test_a_stray_sample_is_skipped(stream, stamp, position, velocity):
    assert push(stream, stamp, position, velocity) is None
    assert stream.skipped == 1
    assert push(stream, 104, [0, 0], [0, 0]).time == 4 * 10**6


@pytest.mark.parametrize("velocity", [[], [math.nan, math.nan], [0.5, math.nan]])
def test_missing_velocities_are_estimated(stream, velocity):
    for step in range(1, 6):
        sample = push(stream, 100 + 2 * step, [0.001 * step, -0.004 * step], velocity)
    assert sample.state.velocity == pytest.approx([0.5, -2.0])


def test_two_publishers_get_back_in_step_after_a_lost_message(stream):
    assert push(stream, 102, [0.1], [0], ["wrist"]) is None
    assert push(stream, 104, [0.2], [0], ["shoulder"]) is None
    assert push(stream, 104, [0.3], [0], ["wrist"]).state.position.tolist() == [0.2, 0.3]


def test_the_earlier_of_two_publishers_is_carried_forward(stream):
    push(stream, 102, [0.1], [2.0], ["wrist"])
    assert push(stream, 103, [0.2], [0], ["shoulder"]).state.position == pytest.approx([0.2, 0.102])


def test_a_continuous_joint_that_the_driver_wraps_does_not_jump(stream):
    push(stream, 102, [0, 3.1], [0, 1])
    position = push(stream, 104, [0, -3.1], [0, 1]).state.position
    assert position[1] == pytest.approx(math.tau - 3.1)
    assert stream.as_reported(position)[1] == pytest.approx(-3.1)


def test_a_clock_that_starts_afresh_after_a_silence_counts_the_silence(stream):
    assert push(stream, 2, [0, 0], [0, 0], now=0.3).time == 300 * 10**6


def test_the_rate_is_not_fooled_by_a_gap(stream):
    assert stream.rate is None
    for step in range(1, 60):
        push(stream, 100 + 2 * step + 500 * (step > 30), [0, 0], [0, 0])
    assert stream.rate == pytest.approx(500)


def test_it_says_why_its_states_are_no_ground_to_take_an_arm_on():
    stream = new_stream()
    assert stream.refusal_reason(0.0) == "no joint states arrive"
    push(stream, 0, [0], [0], ["wrist"], 0.0)
    assert stream.refusal_reason(0.0) == "the joint states never name shoulder"
    for now in (0.0, 0.2):
        push(stream, 0, [0, 0], [0, 0], now=now)
    assert "its stamp is zero" in stream.refusal_reason(0.2)
    for step in range(1, 8):
        push(stream, 200 * step, [0, 0], [0, 0], now=0.2 + 0.2 * step)
    assert "come at 5 Hz, but our rate is 500 Hz" in stream.refusal_reason(2.0)
