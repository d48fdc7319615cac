import numpy as np
import pytest

from svmrl_ros.errors import InputError
from svmrl_ros.kernels.bayesian_krls import BayesianKrls
from svmrl_ros.kernels.gaussian import GaussianKernel
from svmrl_ros.kernels.krls import Krls
from svmrl_ros.kernels.lssvm import LsSvm
from svmrl_ros.kernels.svm import OnlineSvm


def regressors(inputs, outputs):
    return [
        (Krls(inputs, 0.5, 1e-3, 50, outputs), {}),
        (LsSvm(inputs, 0.5, 1e3, 50, outputs), {}),
        (BayesianKrls(GaussianKernel(inputs, 0.5), outputs, 50, 1e-3), {"noise": 1e-4}),
    ]


@pytest.mark.parametrize(("model", "extra"), regressors(1, 1))
def test_plain_numbers_and_lists_are_learned_and_predicted(model, extra):
    for x in np.linspace(0, 3, 30).tolist():
        model.update(x, np.sin(x), **extra)
    assert model.predict(1) == pytest.approx([np.sin(1)], abs=0.01)
    assert model.predict([[1], [2]]) == pytest.approx(np.sin([[1], [2]]), abs=0.01)


@pytest.mark.parametrize(("model", "extra"), regressors(3, 2))
def test_a_wrong_shape_is_refused_and_teaches_nothing(model, extra):
    for x, y, name in ((1.0, [1, 2], "x"), ([1], [1, 2], "x"), ([1, 2, 3], 1.0, "y")):
        with pytest.raises(InputError, match=f"{name} has the shape"):
            model.update(x, y, **extra)
    for x in (1.0, [1], np.ones((3, 1))):
        with pytest.raises(InputError, match="x has the shape"):
            model.predict(x)
    assert model.size == 0


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: Krls(0, 1.0, 0.1, 5), "inputs"),
        (lambda: Krls(1, float("nan"), 0.1, 5), "variance"),
        (lambda: Krls(1, 1.0, 0.0, 5), "threshold"),
        (lambda: Krls(1, 1.0, 0.1, 2.5), "capacity"),
        (lambda: LsSvm(1, 1.0, -1.0, 5), "penalty"),
        (lambda: LsSvm(1, 1.0, 1.0, 0), "window"),
        (lambda: BayesianKrls(GaussianKernel(1, 1.0), 1, 5, 2.0), "novelty"),
        (lambda: BayesianKrls(GaussianKernel(1, 1.0), 1, 5, 0.1).update(0, 0, -1.0), "noise"),
        (lambda: BayesianKrls(GaussianKernel(1, 1.0), 1, 5, 0.1).forget(2.0), "share"),
        (lambda: OnlineSvm(1, 0.0, 1.0), "width"),
        (lambda: OnlineSvm(1, 1.0, 1.0).train((0, 0), 0, 2, 0.1), "label"),
        (lambda: OnlineSvm(1, 1.0, 1.0).train((0, 0), 1, 1, 0.1), "classifier"),
        (lambda: OnlineSvm(1, 1.0, 1.0).train((0,), 0, 1, 0.1), "point"),
    ],
)
def test_a_wrong_value_is_refused_by_name(call, name):
    with pytest.raises(InputError, match=f"^{name}: "):
        call()
