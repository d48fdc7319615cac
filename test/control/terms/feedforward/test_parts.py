import numpy as np
import pytest

from svmrl_ros.control.terms.feedforward.history import (
    COMMAND,
    QUANTITIES,
    SURPLUS,
    VELOCITY_DEVIATION,
    History,
    window,
)
from svmrl_ros.control.terms.feedforward.inertia import InertiaEstimator
from svmrl_ros.control.terms.feedforward.kernel import DynamicsKernel
from svmrl_ros.control.terms.feedforward.noise import VelocityNoise
from svmrl_ros.control.terms.feedforward.ringing import Ringing
from svmrl_ros.control.terms.feedforward.settings import FeedForwardSettings
from svmrl_ros.control.terms.term import Joints

PERIOD = 0.01


def append(history, velocity, torque, missed=0):
    row = np.zeros((QUANTITIES, len(velocity)))
    row[VELOCITY_DEVIATION], row[COMMAND], row[SURPLUS] = velocity, torque, torque
    history.append(tuple(row), missed)


@pytest.mark.parametrize("delay", [0.0, 1.0, 1.3])
@pytest.mark.parametrize("missed", [0, 2])
def test_newtons_law_holds_for_the_means_of_a_window(delay, missed):
    commands = np.repeat(np.random.default_rng(0).normal(size=20), missed + 1)
    steps = np.arange(len(commands))
    acting = np.interp(steps - delay, steps, commands)
    velocities = np.concatenate([[0.0], np.cumsum(acting) * PERIOD / 2.0])
    history = History(1, 14)
    for step in steps[:: missed + 1]:
        append(history, velocities[[step]], commands[[step]], missed)
    _, slope, torque = history.weighted(np.array(window(8, PERIOD, delay, age=3)))
    # Across missed states a late command bends the velocity, which is filled in as a line.
    tolerance = 0.1 if missed and delay else 1e-12
    assert 2.0 * slope[VELOCITY_DEVIATION] == pytest.approx(torque[COMMAND], abs=tolerance)


def test_the_noise_is_measured_through_smooth_motion_and_a_jolt():
    rng = np.random.default_rng(0)
    truth = np.array([0.002, 0.05])
    history, noise, levels = History(2, 20), VelocityNoise(5, np.ones(2)), []
    for step in range(5000):
        append(history, np.sin(step / 200) + (step > 3000) + rng.normal(0, truth), np.zeros(2))
        if step % 5 == 0:
            noise.update(history)
            levels.append(noise.level)
    assert np.median(levels[300:], axis=0) == pytest.approx(truth, rel=0.15)
    assert (np.max(levels, axis=0) < 1.7 * truth).all()


def estimated_inertia(inertia, extra, torque_moves_it=True):
    estimator = InertiaEstimator(Joints(("a", "b"), PERIOD, 0.0, *np.ones((3, 2))), 1, np.ones(2))
    history, velocity = History(2, estimator.length), np.zeros(2)
    for step, push in enumerate(np.random.default_rng(0).normal(size=(200, 2))):
        torque = inertia @ push
        load = np.array([20.0, 5.0]) + 0.01 * step
        append(history, velocity, torque_moves_it * torque + load)
        velocity = velocity + PERIOD * push
        extra = estimator.improved(history, np.full(2, 1e-5), 0.1 * np.eye(2), extra)
    return extra + 0.1 * np.eye(2)


@pytest.mark.parametrize("start", [0.0, 30.0])
def test_the_inertia_is_found_under_a_load_from_below_and_from_above(start):
    inertia = np.array([[5.0, 2.0], [2.0, 1.0]])
    ratio = np.linalg.solve(inertia, estimated_inertia(inertia, start * np.eye(2)))
    assert np.linalg.eigvals(ratio) == pytest.approx(1.0, abs=0.1)


def test_motion_that_our_torque_did_not_cause_lowers_the_inertia_to_what_is_known():
    estimate = estimated_inertia(np.eye(2), np.eye(2), torque_moves_it=False)
    assert estimate == pytest.approx(0.1 * np.eye(2), abs=0.02)


@pytest.mark.parametrize(
    ("frequency", "decay", "rings"), [(60.0, 0.0, True), (60.0, 10.0, False), (8.0, 0.0, False)]
)
def test_only_quick_and_sustained_swings_lower_the_trust(frequency, decay, rings):
    ringing = Ringing(PERIOD, np.ones(1))
    for time in np.arange(0, 1, PERIOD):
        ringing.update(np.exp(-decay * time) * np.sin([frequency * time]), np.full(1, 1e-3))
    assert ringing.trust < 0.1 if rings else ringing.trust == 1.0


def test_the_kernel_wraps_angles_but_not_lengths():
    kernel = DynamicsKernel(FeedForwardSettings(), np.array([1.0, 0.2]))
    velocity, acceleration = np.array([1.0, 0.1]), np.array([5.0, 0.0])

    def value(position):
        entry = kernel.input(np.array([0.5, 0.1]), velocity, acceleration)
        return kernel(entry[None], kernel.input(np.array(position), velocity, acceleration))[0]

    assert value([0.5 + 2000 * np.pi, 0.1]) == pytest.approx(1.25 + 0.25)
    assert value([0.5, 0.5]) == pytest.approx(1.25 * np.exp(-0.5) + 0.25)
    assert value([0.5, 0.1 + 2 * np.pi]) == pytest.approx(0.25)
