import numpy as np
from numpy.testing import assert_allclose

from svmrl_ros.motion.metrics import MetricSums, tracking_metrics


def test_a_sine_has_the_metrics_of_its_closed_form():
    step = 2 * np.pi / 1000
    wave = np.sin(step * np.arange(100_000))[:, None]
    metrics = tracking_metrics(wave * [1, -3], wave * [10, 20])
    assert_allclose(metrics.mse, [0.5, 4.5])
    assert_allclose(metrics.rms, np.array([1, 3]) / np.sqrt(2))
    assert_allclose(metrics.max_error, [1, 3])
    assert_allclose(metrics.max_torque, [10, 20])
    assert_allclose(metrics.rms_torque_change, np.array([10, 20]) * step / np.sqrt(2), rtol=1e-4)


def test_pieces_give_the_same_as_the_whole():
    error, torque = np.random.default_rng(0).normal(size=(2, 100, 3))
    sums = MetricSums(3)
    for rows in np.split(np.arange(100), [1, 1, 40]):
        sums.add(error[rows], torque[rows])
    assert_allclose(sums.metrics(), tracking_metrics(error, torque))


def test_a_joint_that_diverged_has_no_result():
    error = np.array([[0.1, 0.1], [np.nan, 0.1]])
    assert_allclose(tracking_metrics(error, np.ones((2, 2))).rms, [np.nan, 0.1])
