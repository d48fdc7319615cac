import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BPoly, CubicSpline

from svmrl_ros.model.state import Reference
from svmrl_ros.motion.trajectory import Waypoints, interpolate, transition

TIMES = np.array([0.0, 0.4, 1.5, 1.9, 3.0])
Q, V, A = np.random.default_rng(0).uniform(-1, 1, (3, 5, 2))
MOVING = Reference(np.array([0.2, -0.1]), np.array([0.5, 0.3]), np.array([-1.0, 2.0]))
GENTLE = np.array([5.0, 5.0])


def sampled(trajectory, times):
    """Return position, velocity and acceleration, each with a row for each time."""
    return np.array([trajectory.at(time) for time in times]).transpose(1, 0, 2)


def circle(step=0.01, seconds=4.0):
    times = np.arange(0, seconds + step / 2, step)
    return Waypoints(times, np.column_stack((np.sin(times), np.cos(times))))


def assert_c2(trajectory, knots):
    before, after = (sampled(trajectory, np.asarray(knots) + side) for side in (-1e-12, 1e-12))
    assert before == pytest.approx(after, abs=1e-5)


@pytest.mark.parametrize("tables", [(Q, V), (Q, V, A)], ids=["cubic", "quintic"])
@pytest.mark.parametrize("start", [None, MOVING], ids=["alone", "from_a_reference"])
def test_derivatives_give_hermite_polynomials(tables, start):
    times, rows = TIMES, np.stack(tables, axis=1)
    if start:
        times, rows = np.append(0.0, TIMES + 1), np.vstack(([start[: len(tables)]], rows))
    trajectory = interpolate(Waypoints(TIMES + 1, *tables), start)
    exact, grid = BPoly.from_derivatives(times, rows), np.linspace(0.001, times[-1] - 0.001, 77)
    assert sampled(trajectory, grid) == pytest.approx(np.array([exact(grid, n) for n in range(3)]))
    assert trajectory.duration == times[-1]
    assert np.array(trajectory.at(99.0)) == pytest.approx(np.array([Q[-1], [0, 0], [0, 0]]))


def test_positions_alone_give_a_c2_spline_from_rest_to_rest():
    trajectory = interpolate(Waypoints(TIMES, Q))
    assert sampled(trajectory, TIMES)[0] == pytest.approx(Q)
    assert sampled(trajectory, [0.0, 3.0])[1:] == pytest.approx(0.0)
    assert_c2(trajectory, TIMES)
    inner = np.linspace(0.4, 1.9, 20)
    clamped = CubicSpline(TIMES, Q, bc_type="clamped")
    assert sampled(trajectory, inner)[0] == pytest.approx(clamped(inner))


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_later_first_point_is_reached_from_the_reference_without_a_jump(count):
    trajectory = interpolate(Waypoints(TIMES[:count] + 2, Q[:count]), MOVING)
    assert np.array(trajectory.start) == pytest.approx(np.array(MOVING))
    assert sampled(trajectory, TIMES[:count] + 2)[0] == pytest.approx(Q[:count])
    assert_c2(trajectory, TIMES + 2)


def test_a_single_point_is_held():
    trajectory = interpolate(Waypoints(TIMES[:1], Q[:1], V[:1]), MOVING)
    assert trajectory.duration == 0
    assert np.array(trajectory.at(0.0)).tolist() == [Q[0].tolist(), [0, 0], [0, 0]]
    assert trajectory.extremes().max_position.value.tolist() == Q[0].tolist()


def test_samples_of_a_moving_arm_do_not_ring():
    trajectory, grid = interpolate(circle()), np.linspace(0.01, 3.99, 1500)
    position, velocity, acceleration = sampled(trajectory, grid)
    assert position[:, 0] == pytest.approx(np.sin(grid), abs=1e-8)
    assert velocity[:, 0] == pytest.approx(np.cos(grid), abs=1e-6)
    assert acceleration == pytest.approx(-position, abs=1e-4)
    assert sampled(trajectory, [0.0, 4.0])[1:] == pytest.approx(0.0)


@pytest.mark.parametrize("step", [0.001, 0.01, 0.1])
def test_given_an_acceleration_they_ease_in_and_out_along_the_path(step):
    trajectory = interpolate(circle(step), max_acceleration=GENTLE)
    extremes = trajectory.extremes()
    assert (extremes.max_acceleration.value < GENTLE).all()
    assert (extremes.max_velocity.value < 1.001).all()
    assert 4.0 < trajectory.duration < 4.7
    position = sampled(trajectory, np.linspace(0, trajectory.duration, 500))[0]
    assert np.hypot(*position.T) == pytest.approx(1.0, abs=1e-3)
    assert position[[0, -1]] == pytest.approx(circle(step).positions[[0, -1]])
    assert_c2(trajectory, [0.0, trajectory.duration])


def test_a_path_from_rest_to_rest_keeps_its_times():
    times = np.linspace(0, 2 * np.pi, 600)
    points = Waypoints(times, np.outer(1 - np.cos(times), [1, -2]))
    trajectory = interpolate(points, max_acceleration=GENTLE)
    assert sampled(trajectory, times)[0] == pytest.approx(points.positions)
    assert trajectory.duration == pytest.approx(times[-1])


def test_a_last_point_with_a_velocity_is_braked_and_returned_to():
    trajectory = interpolate(Waypoints(TIMES, Q, V), max_acceleration=GENTLE)
    position, velocity, acceleration = sampled(trajectory, np.linspace(3, trajectory.duration, 200))
    assert position[[0, -1]] == pytest.approx(Q[[-1, -1]])
    assert velocity[0] == pytest.approx(V[-1])
    assert 4.5 < np.abs(acceleration).max() <= 5.0


def test_transitions_join_what_follows():
    path = interpolate(Waypoints(TIMES, Q, V, A))
    whole = transition(MOVING, path.start, 2.0).then(path)
    assert whole.duration == 5.0
    assert_c2(whole, [2.0])
    assert whole.start.position == pytest.approx(MOVING.position)
    assert sampled(whole, TIMES + 2)[0] == pytest.approx(Q)


def test_the_extremes_of_a_minimum_jerk_move():
    extremes = interpolate(Waypoints(np.array([0.0, 2.0]), np.array([[1.0], [-2.0]]))).extremes()
    assert np.ravel(extremes[:3]) == pytest.approx([-2, 2, 1, 0, 15 / 8 * 3 / 2, 1])
    assert extremes.max_acceleration.value == pytest.approx([10 / np.sqrt(3) * 3 / 4])


@given(st.integers(0, 10**6), st.integers(2, 9), st.sampled_from([1, 3]), st.booleans())
def test_no_sample_passes_the_extremes_and_each_is_reached(seed, count, fields, eased):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.uniform(0.2, 1, count) * rng.choice([0.05, 1]))
    points = Waypoints(times, *rng.normal(size=(fields, count, 2)))
    trajectory = interpolate(points, MOVING, GENTLE if eased and fields == 1 else None)
    q, v, a = sampled(trajectory, np.linspace(0, trajectory.duration, 300))
    for peak, order, sign, seen in zip(
        trajectory.extremes(), (0, 0, 1, 2), (-1, 1, 1, 1), (-q, q, abs(v), abs(a)), strict=True
    ):
        assert (seen.max(axis=0) <= sign * peak.value + 1e-8 * (1 + abs(peak.value))).all()
        there = sampled(trajectory, np.minimum(peak.time, trajectory.duration - 1e-12))[order]
        assert np.abs(there.diagonal()) == pytest.approx(np.abs(peak.value), abs=1e-6)


def test_one_overshoot_among_100000_points_is_found():
    times, still = np.arange(100_000) * 0.01, np.zeros((100_000, 1))
    velocities = still.copy()
    velocities[54_321] = 2.7
    peak = interpolate(Waypoints(times, still, velocities)).extremes().max_position
    assert np.ravel(peak) == pytest.approx([2.7 * 0.01 * 4 / 27, 543.21 + 0.01 / 3], rel=1e-7)


@pytest.mark.parametrize("noise", [0.0, 1e-15, 1e-9, 1.0])
def test_extremes_match_dense_samples_over_many_pieces_that_are_nearly_cubics(noise):
    rng = np.random.default_rng(0)
    times = np.linspace(0.0, 3.0, 2002)[:, None]
    cubic = np.polynomial.Polynomial.fromroots([0.0, 1.7, 3.0])
    positions, velocities, accelerations = (cubic.deriv(order)(times) for order in range(3))
    velocities += noise * rng.normal(size=velocities.shape)
    path = interpolate(Waypoints(times[:, 0], positions, velocities, accelerations))
    extremes = path.extremes()
    samples = np.array([path.at(time) for time in rng.uniform(0, 3, 5000)])[:, :, 0]
    assert extremes.min_position.value <= samples[:, 0].min() + 1e-9
    assert extremes.max_position.value >= samples[:, 0].max() - 1e-9
    assert extremes.max_acceleration.value >= np.abs(samples[:, 2]).max()
    for peak in extremes[:2]:
        assert path.at(peak.time[0]).position == pytest.approx(peak.value, abs=1e-12)
