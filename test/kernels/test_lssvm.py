import copy

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from svmrl_ros.errors import InputError
from svmrl_ros.kernels.lssvm import LsSvm

VARIANCE, PENALTY, WINDOW = 0.4, 50.0, 40


def samples(count, spread=1.0):
    rng = np.random.default_rng(0)
    x = rng.normal(scale=spread, size=(count, 2))
    return x, np.column_stack([3 + np.sin(x[:, 0]), x[:, 1]]) + 0.1 * rng.normal(size=(count, 2))


def trained(x, y, window=WINDOW):
    lssvm = LsSvm(2, VARIANCE, PENALTY, window, outputs=2)
    for sample in zip(x, y, strict=True):
        lssvm.update(*sample)
    return lssvm


def batch_prediction(x, y, queries):
    """Solve the bordered linear system of Suykens and Vandewalle."""
    gram, across = (np.exp(-cdist(a, x, "sqeuclidean") / (2 * VARIANCE)) for a in (x, queries))
    ones = np.ones((len(x), 1))
    system = np.block([[np.zeros((1, 1)), ones.T], [ones, gram + np.eye(len(x)) / PENALTY]])
    solution = np.linalg.solve(system, np.vstack([np.zeros((1, 2)), y]))
    return across @ solution[1:] + solution[0]


@pytest.mark.parametrize(
    ("count", "window", "spread"),
    [(1, 40, 1), (25, 40, 1), (40, 40, 1), (137, 37, 1), (5, 1, 1), (20_000, 40, 1e-3)],
)
def test_it_equals_the_batch_solution_on_its_window(count, window, spread):
    x, y = samples(count, spread)
    lssvm = trained(x, y, window)
    queries = samples(30)[0] + 0.1
    assert lssvm.size == min(count, window)
    expected = batch_prediction(x[-window:], y[-window:], queries)
    np.testing.assert_allclose(lssvm.predict(queries), expected, atol=1e-7)


@pytest.mark.parametrize("stop", [0, 17, 40, 95])
def test_a_restored_or_copied_one_carries_on_exactly(stop):
    x, y = samples(120)
    first = trained(x[:stop], y[:stop])
    restored = trained(y, x)
    restored.restore_state(first.export_state())
    np.testing.assert_array_equal(restored.predict(x), first.predict(x))
    for lssvm in (restored, copy.deepcopy(first)):
        for sample in zip(x[stop:], y[stop:], strict=True):
            lssvm.update(*sample)
        np.testing.assert_array_equal(lssvm.predict(x), trained(x, y).predict(x))


def test_a_snapshot_with_another_window_is_refused():
    snapshot = trained(*samples(10)).export_state()
    with pytest.raises(InputError, match="window 40, and the setting is now 50"):
        LsSvm(2, VARIANCE, PENALTY, 50, outputs=2).restore_state(snapshot)
