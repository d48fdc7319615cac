import numpy as np
import pytest

from svmrl_ros.kernels.bayesian_linear import BayesianLinear


def test_it_gives_the_batch_posterior():
    rng = np.random.default_rng(0)
    root, features, y = rng.normal(size=(5, 5)), rng.normal(size=(9, 2, 5)), rng.normal(size=(9, 2))
    prior, noise = root @ root.T, np.array([0.1, 2.0])
    model = BayesianLinear(prior)
    for rows, outputs in zip(features, y, strict=True):
        model.update(model.forecast(rows), outputs, noise)
    weighted = (features / noise[:, None]).reshape(-1, 5)
    covariance = np.linalg.inv(np.linalg.inv(prior) + weighted.T @ features.reshape(-1, 5))
    assert model.covariance == pytest.approx(covariance)
    assert model.mean == pytest.approx(covariance @ weighted.T @ y.ravel())
