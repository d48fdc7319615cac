import numpy as np
import pytest

from svmrl_ros.motion.paths import PERIOD, PaperPath, default_path

LOWER = np.array([-np.inf, -6.28, -3.07, 0.0, 1.0, -0.1, -2.0, -2.0])
UPPER = np.array([np.inf, 6.28, -0.07, 0.04, np.inf, 0.3, 2.0, 2.0])
SPEED = np.array([10.0, 1.5, 1.0, 0.1, 1.0, 0.01, 1.0, 0.2])


@pytest.mark.parametrize("path", [PaperPath(), default_path(LOWER, UPPER, SPEED)])
def test_the_derivatives_are_those_of_the_position(path):
    slopes = (np.array(path.at(1.3 + 1e-6)) - path.at(1.3 - 1e-6)) / 2e-6
    assert slopes[:2] == pytest.approx(np.array(path.at(1.3))[1:], abs=1e-8)


@pytest.mark.parametrize("variant", [0, 1, 9])
def test_the_default_path_moves_every_joint_well_inside_its_limits(variant):
    path = default_path(LOWER, UPPER, SPEED, variant)
    samples = np.array([path.at(time) for time in np.linspace(0, PERIOD, 501)])
    position, velocity = samples[:, 0], samples[:, 1]
    room = np.minimum(UPPER - LOWER, 2.0) / 4
    assert ((position >= LOWER + room) & (position <= UPPER - room)).all()
    assert (np.abs(velocity) <= 0.7 * SPEED + 1e-12).all()
    assert (np.ptp(position, axis=0) > 0.3 * np.minimum(room, SPEED)).all()
    assert samples[0] == pytest.approx(samples[-1])
    assert samples[0, 1:] == pytest.approx(0.0)
    assert not np.allclose(position[100], default_path(LOWER, UPPER, SPEED, variant + 1).at(2.0)[0])
