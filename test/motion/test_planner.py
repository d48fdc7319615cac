import math

import numpy as np
import pytest
from support.arms import joint, link, robot, wheel
from support.driver import Cell

from svmrl_ros.errors import InputError


def smoothness(cell, seconds):
    """Return the references, with their largest velocity and acceleration."""
    before = [row[1] for row in cell.log[-2:]]
    references = np.concatenate([before, cell.run(seconds)[1]])[:, 0]
    velocity, acceleration = (np.diff(references, n) / cell.period**n for n in (1, 2))
    return references, np.abs(velocity).max(), np.abs(acceleration).max()


@pytest.fixture
def cell():
    return Cell(wheel(0.5)).activate()


def test_the_arm_moves_gently_to_a_paths_start_and_holds_its_last_point(cell):
    cell.follow([0, 1], [[1.0], [0.5]])
    references, velocity, acceleration = smoothness(cell, 5)
    assert references.max() == pytest.approx(1.0)
    assert references[-200:] == pytest.approx(0.5)
    assert velocity < 1.0
    assert acceleration < 5.0


def test_a_first_point_ahead_is_reached_on_time_by_a_cubic(cell):
    cell.follow([2.0], [[1.0]], [[0.0]])
    s = np.arange(1, 1001) * cell.period / 2
    assert cell.run(2)[1][:, 0] == pytest.approx(3 * s**2 - 2 * s**3)


@pytest.mark.parametrize("times", [[0.0, 1.5], [1.5, 3.0]])
def test_a_new_path_replaces_the_old_without_a_jump(cell, times):
    cell.follow([2.0], [[1.5]])
    cell.run(1.0)
    cell.follow(times, [[0.3], [-0.4]])
    references, velocity, acceleration = smoothness(cell, 7)
    assert references[-1] == pytest.approx(-0.4)
    assert velocity <= 1.5
    assert acceleration < 10.0


def test_a_slow_new_path_does_not_let_a_moving_arm_swing_wide(cell):
    cell.follow([2.0], [[1.5]])
    cell.run(0.6)
    cell.follow([30.0], [[-0.4]])
    route, now = cell.arm.motions.route, cell.arm.time
    positions = [route.at(now + time).position[0] for time in np.linspace(0, 30, 300)]
    assert max(positions) < cell.position[0] + 0.3
    assert (min(positions), route.end) == pytest.approx((-0.4, now + 30))


@pytest.mark.parametrize(
    ("times", "positions", "velocities", "cause"),
    [
        ([4], [[2.01]], None, "spin reaches 2.01 rad at 4.000 s, past its position limit of 2"),
        ([0, 2], [[1.7], [1.7]], [[1.0], [-1.0]], "spin reaches 2.2 rad at 1.000 s"),
        ([0.5], [[1.0]], None, "past its velocity limit of 1.5"),
        ([0, 1], [[0.0], [1.2]], [[0.0], [0.0]], "spin moves at 1.8 rad/s at 0.500 s"),
        ([0, 1, 1.05], [[0.5], [1.91], [1.945]], [[1.4], [1.4], [0]], "too fast .* to stop"),
    ],
)
def test_a_path_past_a_limit_is_rejected_and_changes_nothing(
    cell, times, positions, velocities, cause
):
    route = cell.arm.motions.route
    with pytest.raises(InputError, match=cause):
        cell.follow(times, positions, velocities)
    assert cell.arm.motions.route is route


def test_a_path_that_needs_too_much_torque_is_rejected():
    cell = Cell(wheel(40.0)).activate()
    with pytest.raises(InputError, match="past its torque limit of 50"):
        cell.follow([1.0], [[0.3]])


def test_a_continuous_joint_takes_the_short_way():
    urdf = wheel(0.5).replace("revolute", "continuous")
    cell = Cell(urdf, start=[3 * math.tau]).activate()
    cell.follow([1.0], [[0.2]])
    assert cell.run(1.1)[1][-1] == pytest.approx(3 * math.tau + 0.2)


@pytest.mark.parametrize("torque_only", [False, True])
@pytest.mark.parametrize("first", [5e-7, 2e-6, 1e-4, 0.003])
@pytest.mark.parametrize(("place", "speed"), [(0.5, None), (0.0, 1.0)])
def test_the_reference_never_jumps_to_a_first_point_that_is_too_soon(
    first, place, speed, torque_only
):
    cell = Cell(wheel(0.5), {"limits.torque_only": torque_only}).activate()
    cell.run(0.01)
    cell.follow([first, 1.5], [[place], [1.0]], speed and [[speed], [0.0]])
    references, velocity, acceleration = smoothness(cell, 5)
    assert references[-1] == pytest.approx(1.0)
    assert velocity <= 1.5
    assert acceleration < 10.0


def test_the_planner_sees_where_the_uncontrolled_joints_are():
    boom = robot(
        link("upper", xyz="0 0 0"),
        link("weight", 3.0, "0 0 0"),
        joint("lift", "base", "upper"),
        joint("slide", "upper", "weight", "prismatic", axis="1 0 0", xyz="0 0 0"),
    )
    cell = Cell(boom, {"joint_count": 1}).activate()
    cell.follow([1.0], [[0.1]])
    cell.arm.states.push_named(cell.stamp, ["slide"], [1.9], [], cell.now)
    cell.arm.activate()
    with pytest.raises(InputError, match=r"lift needs 5.* past its torque limit of 50"):
        cell.follow([1.0], [[0.1]])
