import numpy as np
import pytest
from support.arms import COBOT

from svmrl_ros import ArmModel, InputError, read_waypoints
from svmrl_ros.motion.smoothing import TOLERANCE
from svmrl_ros.motion.trajectory import interpolate

pytestmark = pytest.mark.filterwarnings("error")

TIME = np.arange(4001) / 1000
RNG = np.random.default_rng(0)


def path(time):
    """At rest at both ends, with up to 1.2 rad/s²."""
    return 0.5 * (1 - np.cos(np.pi * time / 2))


@pytest.fixture
def read(tmp_path):
    def read(*columns, titles="time,a", joints=("a",)):
        np.savetxt(tmp_path / "a.csv", np.transpose(columns), "%.17g", ",", header=titles)
        return read_waypoints(tmp_path / "a.csv", joints)

    return read


def changed(values, where, change):
    values = values.copy()
    values[where] += change
    return values


GAP = TIME[(TIME < 0.9) | (TIME > 1.1)]
RECORDED = {
    "4 decimals": (TIME, path(TIME).round(4)),
    "2 decimals": (TIME[::10], path(TIME[::10]).round(2)),
    "a 12-bit encoder at 30 Hz": (TIME[::33], np.round(path(TIME[::33]) * 652) / 652),
    "noise": (TIME, path(TIME) + RNG.normal(0, 1e-3, len(TIME))),
    "jittering stamps": (TIME[::4] + RNG.uniform(0, 2e-3, 1001), path(TIME[::4])),
    "repeated stamps": (TIME.round(2), path(TIME)),
    "held values": (TIME, path(TIME - TIME % 0.008)),
    "a gap": (GAP, path(GAP).round(4)),
    "empty cells": (TIME, changed(path(TIME).round(4), slice(1, None, 3), np.nan)),
    "glitches": (TIME, changed(path(TIME).round(4), [0, 2000], 0.7)),
}


@pytest.mark.parametrize("kind", RECORDED)
def test_a_recorded_path_keeps_its_track_and_gets_its_true_acceleration(read, kind):
    points = read(*RECORDED[kind])
    trajectory, times = interpolate(points), TIME[300:-300:10]
    position, _, acceleration = np.array([trajectory.at(time) for time in times])[..., 0].T
    assert np.abs(position - path(times)).max() < TOLERANCE
    assert acceleration == pytest.approx(np.pi**2 / 8 * np.cos(np.pi * times / 2), abs=0.15)
    assert "smoothed" in points.notes[-1]


TRAPEZOID = np.cumsum(np.minimum(np.minimum(5 * TIME, 0.5), 5 * (4 - TIME))) / 1000
EXACT = {
    "by hand": ([0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3], [0, 0.01, 0, 0.01, 0, 0.01, 0]),
    "many by hand": (np.arange(99) / 10, np.arange(99) % 2 / 100),
    "computed": (TIME, path(TIME)),
    "computed and brisk": (TIME[::50], np.sin(15 * TIME[::50])),
    "with jumps of the acceleration": (TIME, TRAPEZOID),
}


@pytest.mark.parametrize("kind", EXACT)
def test_waypoints_and_paths_without_noise_stay_exact(read, kind):
    points = read(*EXACT[kind])
    assert np.array_equal((points.times, points.positions[:, 0]), EXACT[kind])
    assert points.notes == ()


def test_velocities_count_only_if_they_suit_the_positions(read):
    true = np.pi / 4 * np.sin(np.pi * TIME / 2)
    assert (read(TIME, path(TIME), true, titles="t,a,a_vel").velocities[:, 0] == true).all()
    for wrong in (0 * true, true.round(2)):
        points = read(TIME, path(TIME), wrong, titles="t,a,a_vel")
        assert (points.velocities, len(points.notes)) == (None, 1)


def test_a_jump_is_refused_at_its_line_unless_an_angle_wraps_round(read):
    with pytest.raises(InputError, match=r"line 100[12]: a jumps"):
        read(TIME, changed(path(TIME), slice(1000, None), 0.3))
    urdf = COBOT.replace('name="pan" type="revolute"', 'name="pan" type="continuous"')
    wrapped = (path(TIME) + 2.7 + np.pi) % (2 * np.pi) - np.pi
    points = read(TIME, wrapped, titles="t,pan", joints=ArmModel(urdf, ["pan"]))
    assert points.positions[:, 0] == pytest.approx(path(TIME) + 2.7)
