import numpy as np
import pytest
from scipy.optimize import minimize

from svmrl_ros.kernels.svm import OnlineSvm


def gaussian(first, second, width):
    return np.exp(-((first[:, None] - second) ** 2).sum(axis=2) / (2 * width**2))


def test_training_reaches_the_optimum_of_the_dual_problem():
    rng = np.random.default_rng(0)
    points = np.array([divmod(cell, 6) for cell in rng.choice(240, 40, replace=False)])
    labels = rng.choice([-1, 1], (40, 2))
    svm = OnlineSvm(classes=2, width=1.0, max_multiplier=1.5)
    for _ in range(100):
        for point, pair in zip(points.tolist(), labels.tolist(), strict=True):
            for which in (0, 1):
                svm.train(tuple(point), which, pair[which], step=1.0)

    probes = np.array([divmod(cell, 6) for cell in range(300)])
    decisions = np.array([svm.decision(tuple(probe)) for probe in probes.tolist()])
    for which, y in enumerate(labels.T):
        hessian = np.outer(y, y) * gaussian(points, points, 1.0)
        alphas = minimize(
            lambda alphas, h=hessian: (alphas @ h @ alphas / 2 - alphas.sum(), h @ alphas - 1),
            np.zeros(40),
            jac=True,
            bounds=[(0, 1.5)] * 40,
            tol=1e-14,
        ).x
        assert alphas.max() == 1.5
        expected = gaussian(probes, points, 1.0) @ (alphas * y)
        np.testing.assert_allclose(decisions[:, which], expected, atol=1e-5)


def test_a_point_keeps_its_multiplier_through_new_labels():
    svm = OnlineSvm(1, 2.0, 10.0)
    svm.train((3, 0), 0, 1, step=0.25)
    assert svm.decision((3, 0)) == [0.25]
    svm.train((3, 0), 0, 0, step=0.25)
    assert svm.side((3, 0)) == 0
    svm.train((3, 0), 0, -1, step=0.5)
    assert svm.decision((3, 0)) == [-(0.25 + 0.5 * 0.75)]
    assert svm.export_state()["points"].tolist() == [[3, 0]]


@pytest.mark.parametrize(("row", "side"), [(0, -1), (4999, -1), (5001, 1), (10**6, 1)])
def test_the_side_is_right_where_the_kernel_underflows(row, side):
    svm = OnlineSvm(1, 2.0, 10.0)
    svm.train((1000, 0), 0, -1, step=1e-4)
    svm.train((9000, 0), 0, 1, step=1e-4)
    assert svm.side((row, 0)) == side
