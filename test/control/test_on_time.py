"""When a path starts and ends, against its stamp."""

import numpy as np
import pytest
from support.arms import wheel
from support.driver import FIXED, Cell

from svmrl_ros import Waypoints

TIMES = np.arange(21) / 10


def wave(times):
    """Return positions, velocities and accelerations of a move from rest to rest in 2 s."""
    angle = np.pi * np.clip(times, 0, 2)[:, None] / 2
    return 0.4 * (1 - np.cos(angle)), 0.2 * np.pi * np.sin(angle), 0.1 * np.pi**2 * np.cos(angle)


def references(cell, gap, late):
    position, *rest = wave(TIMES)
    start = None if late is None else cell.stamp * 1e-9 - late
    handle = cell.arm.follow(Waypoints(TIMES, position + gap, *rest), start)
    found = cell.run(2.01 - (late or 0))[1]
    assert np.abs(np.diff(found, 2, axis=0)).max() / cell.period**2 < 9
    return handle, found, cell.period * np.arange(1, len(found) + 1)


@pytest.fixture
def cell():
    return Cell(wheel(0.5), FIXED).activate()


@pytest.mark.parametrize(("gap", "late"), [(2e-5, None), (-0.01, None), (0.005, 0.02), (0, -0.2)])
def test_a_first_point_near_the_reference_is_blended_in_on_time(cell, gap, late):
    handle, found, times = references(cell, gap, late)
    wanted = wave(times + (late or 0))[0] + gap
    assert handle.done and abs(found[0]) < 1e-4
    assert found[times > 0.31] == pytest.approx(wanted[times > 0.31], abs=1e-6)


def test_a_first_point_further_away_is_approached_first(cell):
    handle, *_ = references(cell, 0.02, None)
    assert handle.running


def test_points_in_the_past_are_skipped(cell):
    handle, found, times = references(cell, -0.015, 0.21)
    assert handle.done
    assert found[times > 0.3] == pytest.approx(wave(times + 0.21)[0][times > 0.3] - 0.015, abs=1e-6)


def test_a_path_that_the_arm_cannot_catch_up_with_runs_whole(cell):
    handle, found, times = references(cell, 0.0, 1.0)
    assert handle.running and found == pytest.approx(wave(times)[0], abs=1e-6)
