"""Streams in the whole controller: handles, learning, stops, breaks and paths between them."""

from contextlib import suppress

import numpy as np
import pytest
from numpy.random import default_rng
from support.arms import COBOT, wheel
from support.driver import FIXED, Cell

from svmrl_ros import (
    CallOrderError,
    Cause,
    InputError,
    JointTarget,
    JointWindow,
    Mode,
    PoseTarget,
    Waypoints,
)
from svmrl_ros.bench.geared import OURS
from svmrl_ros.bench.geared.runs import Case
from svmrl_ros.bench.streams.runs import PLANNED, Run, run


@pytest.fixture
def cell():
    return Cell(wheel(0.5), FIXED).activate()


def stream(cell, seconds, speed=0.5, **options):
    """Send a ramp at 100 Hz, and return the last handle."""
    for _ in range(round(100 * seconds)):
        handle = cell.arm.follow(JointTarget([speed * cell.now]))
        cell.run(0.01, **options)
    return handle


def largest_acceleration(cell):
    references = [reference[0] for _, reference, _ in cell.log]
    return np.abs(np.diff(references, 2)).max() / cell.period**2


def test_the_learner_works_while_a_stream_moves_and_rests_while_it_repeats_a_target(cell):
    handle = stream(cell, 0.3)
    assert handle.running and not cell.arm.terms.observation.holding
    assert stream(cell, 0.1) is handle
    for _ in range(50):
        cell.arm.follow(JointTarget([0.2]))
        cell.run(0.01)
    assert handle.running and cell.arm.terms.observation.holding
    assert cell.arm.reference.position == pytest.approx(0.2, abs=1e-9)
    assert stream(cell, 0.1).running and not cell.arm.terms.observation.holding


@pytest.mark.parametrize(("end", "cause"), [("stop", Cause.REQUESTED), ("cancel", Cause.CANCELLED)])
def test_stop_and_cancel_brake_a_stream(cell, end, cause):
    handle = cell.arm.follow(JointTarget([1.5]))
    cell.run(0.4)
    getattr(cell.arm, end)()
    cell.run(0.5)
    assert handle.reason.cause is cause
    assert cell.speed < 0.01 and cell.position < 0.7
    assert largest_acceleration(cell) < 20
    if end == "stop":
        with pytest.raises(CallOrderError):
            cell.arm.follow(JointTarget([1.5]))
    else:
        stream(cell, 0.6, speed=0.0)
        assert cell.arm.reference.position < 0.1


def test_a_stream_goes_on_after_a_break_from_where_the_arm_is(cell):
    handle = stream(cell, 0.5)
    stream(cell, 0.2, deaf=True)
    assert cell.arm.mode is Mode.HOLDING
    cell.log.clear()
    stream(cell, 1.0)
    assert cell.arm.breaks == 1 and handle.running
    assert cell.log[0][1] == pytest.approx(cell.log[0][0].position, abs=0.002)
    assert largest_acceleration(cell) < 8
    assert cell.position == pytest.approx(0.5 * (cell.now - 0.05), abs=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_no_order_of_targets_paths_cancels_and_breaks_makes_the_reference_jump(seed):
    cell, rng = Cell(wheel(0.5), FIXED, background_planning=seed % 2).activate(), default_rng(seed)
    arm = cell.arm
    for _ in range(150):
        goal, action = rng.uniform(-1, 1), rng.integers(7)
        sources = (
            JointTarget([goal]),
            JointWindow(Waypoints([0.0, 0.1], [[goal], [goal]])),
            PoseTarget([0, 0, 0], [0, 0, goal, 1]),
            Waypoints([3.0], [[goal]]),
        )
        if action < len(sources):
            with suppress(InputError):
                arm.follow(sources[action])
        elif action == 4:
            arm.cancel()
        elif action == 5 and rng.random() < 0.2:
            cell.run(0.1, deaf=True)
            cell.run(0.3)
        cell.run(rng.choice([0.0, 0.002, 0.05]))
    assert arm.mode is Mode.TRACKING and arm.breaks
    errors = [reference - state.position for state, reference, _ in cell.log]
    assert np.abs(errors).max() < 0.03


def test_a_long_break_ends_a_stream(cell):
    handle = cell.arm.follow(JointTarget([1.5]))
    cell.run(0.2)
    cell.run(1.0, deaf=True)
    cell.run(0.5)
    assert handle.reason.cause is Cause.STALE_STATES and cell.position < 1


@pytest.mark.parametrize("background", [False, True])
def test_streams_and_paths_replace_each_other_without_a_jump(background):
    cell = Cell(wheel(0.5), FIXED, background_planning=background).activate()
    streamed = stream(cell, 0.4)
    path = cell.follow([2.0], [[-1.0]])
    while not path.accepted:
        cell.run(0.01)
    cell.run(1.0)
    assert streamed.reason.cause is Cause.REPLACED
    target = cell.arm.follow(JointTarget([0.1]))
    queued = cell.follow([0.5], [[0.3]], queue=True)
    while queued.running:
        cell.run(0.1)
    assert path.reason.cause is Cause.REPLACED and target.done and queued.done
    assert cell.arm.reference.position == pytest.approx(0.3)
    assert largest_acceleration(cell) < 8


def test_what_is_rejected_leaves_a_stream_and_a_path_alone(cell):
    window, epoch = JointWindow(Waypoints([0.0, 0.1], [[0.0], [0.0]])), cell.stamp * 1e-9
    for handle_of in (lambda: cell.follow([1.0], [[-0.5]]), lambda: stream(cell, 0.01, speed=0.5)):
        handle = handle_of()
        cell.run(0.2)
        for bad, options, cause in [
            (JointTarget([np.nan]), {}, "NaN"),
            (JointTarget([0.0]), {"queue": True}, "cannot wait"),
            (window, {"start": epoch - 5}, "in the past"),
            (window, {"start": epoch + 50}, "more than 1 s ahead"),
            (Waypoints([9.0], [[5.0]]), {}, "position limit"),
        ]:
            with pytest.raises(InputError, match=cause):
                cell.arm.follow(bad, **options)
        cell.run(1.0)
        assert handle.done
    assert cell.arm.reference.position == pytest.approx(0.6, abs=0.01)


def test_racing_into_a_position_limit_trips_no_check():
    cell = Cell(COBOT, FIXED, start=[2.0] * 6).activate()
    handle = cell.arm.follow(JointTarget([9.0] * 6))
    while handle.running:
        cell.run(0.1)
    assert handle.done and cell.arm.reference.position == pytest.approx(2.95)


def test_a_geared_arm_follows_servo_on_time_and_as_smoothly_as_a_path(tmp_path):
    (tmp_path / "arm.urdf").write_text(COBOT)
    case = Case(
        str(tmp_path / "arm.urdf"), "geared", 500.0, 0, OURS | {"joint_count": 2, "tool": "fore"}
    )
    planned, servo = (run(Run(case, form, 3.0)) for form in (PLANNED, "Servo's windows"))
    assert abs(servo.lag) < 10 and servo.noise < 1.2 * planned.noise
