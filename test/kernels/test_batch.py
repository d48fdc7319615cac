import numpy as np
import pytest
from scipy.optimize import minimize

from svmrl_ros.kernels.batch_krls import Basis, GroupedRidge
from svmrl_ros.kernels.batch_svm import Intervals, fit_svm
from svmrl_ros.kernels.expansion import Expansion, ScaledKernel
from svmrl_ros.kernels.krls import Krls

UNIT = ScaledKernel(np.zeros(2), np.ones(2), 0.0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_an_expansion_is_its_formula_and_survives_saving(rng):
    kernel = ScaledKernel(np.array([1e9, 0.0]), np.array([2.0, 1e-6]), 0.3)
    points, inputs = kernel.centre + kernel.widths * rng.normal(size=(2, 5, 2))
    function = Expansion(kernel, points, rng.normal(size=(5, 3)), np.arange(3.0))
    squares = np.square((inputs[:, None] - points) / kernel.widths).sum(axis=2)
    values = 0.7 * np.exp(-squares / 2) + 0.3 * np.exp(-9 * squares / 2)
    restored = Expansion.restored(function.export_state())
    assert restored(inputs) == pytest.approx(values @ function.weights + function.bias)
    assert restored(np.array([[1e100, -1e100]]))[0] == pytest.approx(function.bias)


def test_the_dictionary_expresses_every_candidate_or_is_full(rng):
    candidates = rng.normal(size=(150, 2))
    basis = Basis(UNIT, candidates, 0.01, 100)
    assert 10 < len(basis.points) < 60
    assert (1 - np.square(basis.features(candidates)).sum(axis=0)).max() < 0.0101
    assert len(Basis(UNIT, candidates, 0.01, 7).points) == 7
    values = rng.normal(size=(len(basis.points), 2))
    assert basis.through(values, np.ones(2))(basis.points) == pytest.approx(values)


def test_without_a_ridge_it_is_the_recursive_krls_on_the_same_dictionary(rng):
    inputs = rng.uniform(-2, 2, (90, 2))
    basis = Basis(UNIT, inputs, 0.1, 30)
    inputs = np.concatenate([basis.points, inputs])
    targets = np.sin(inputs).sum(axis=1) + rng.normal(0, 0.1, len(inputs))
    krls = Krls(2, 1.0, 0.1, 30)
    for x, y in zip(inputs, targets, strict=True):
        krls.update(x, y)
    ridge = GroupedRidge(basis.features(inputs), np.ones((1, len(inputs)), bool), 1e-6, 1e-6)
    batch = basis.expansion(ridge.weights(targets), 0.0)
    assert krls.size == len(basis.points)
    assert batch(inputs) == pytest.approx(krls.predict(inputs), abs=1e-3)


def test_the_groups_solve_one_joint_ridge_regression(rng):
    features, targets = rng.normal(size=(4, 30)).astype(np.float32), rng.normal(size=30)
    members = rng.integers(-1, 2, 30) == np.arange(3)[:, None]
    design = np.concatenate([features * mask for mask in (members.any(axis=0), *members)])
    ridges = np.diag(np.repeat([0.5, 2, 2, 2], 4))
    shared, *own = np.linalg.solve(design @ design.T + ridges, design @ targets).reshape(4, 4)
    weights = GroupedRidge(features, members, 0.5, 2.0).weights(targets)
    assert weights == pytest.approx(shared + np.array(own), abs=1e-5)


@pytest.mark.parametrize(
    ("own", "other"),
    [((1, np.inf), (-np.inf, -1)), ((0.8, 1.2), (-1.2, -0.8)), ((0, 0), (-np.inf, -1))],
    ids=["classifier", "regression", "twin"],
)
def test_each_machine_reaches_the_optimum_of_a_general_solver(own, other, rng):
    features = rng.normal(size=(60, 5))
    low, high = np.where(features[:, :1] + rng.normal(0, 0.3, (60, 1)) > 0, own, other).T
    costs = rng.uniform(0, 5, 60)

    def objective(x):
        values = features @ x[:-1] + x[-1]
        return x @ x + costs @ np.maximum(np.maximum(low - values, values - high), 0) ** 2

    found = np.append(*fit_svm(features, Intervals(low, high, costs)))
    assert found == pytest.approx(minimize(objective, np.zeros(6)).x, abs=1e-4)
