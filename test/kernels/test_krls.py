import copy
import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from svmrl_ros.errors import InputError
from svmrl_ros.kernels.krls import Krls

VARIANCE = 0.3


def kernel(left, right):
    return np.exp(-cdist(left, right, "sqeuclidean") / (2 * VARIANCE))


def samples(count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1.5, 1.5, (count, 3))
    y = np.column_stack([np.sin(x[:, 0]) * x[:, 1], np.cos(x.sum(axis=1))])
    return x, y + 0.1 * rng.normal(size=y.shape)


def trained(x, y, threshold=0.05, capacity=500):
    krls = Krls(3, VARIANCE, threshold, capacity, outputs=2)
    for sample in zip(x, y, strict=True):
        krls.update(*sample)
    return krls


def batch_solution(x, y, threshold, capacity):
    """α = K⁻¹A⁺y, where row t of A expands sample t in the dictionary of its time."""
    kept, expansions = [0], np.zeros((len(x), len(x)))
    expansions[0, 0] = 1
    for t in range(1, len(x)):
        k = kernel(x[kept], x[[t]])[:, 0]
        a = np.linalg.solve(kernel(x[kept], x[kept]), k)
        if 1 - k @ a > threshold and len(kept) < capacity:
            expansions[t, len(kept)] = 1
            kept.append(t)
        else:
            expansions[t, : len(kept)] = a
    values = np.linalg.lstsq(expansions[:, : len(kept)], y, rcond=None)[0]
    return x[kept], np.linalg.solve(kernel(x[kept], x[kept]), values)


@pytest.mark.parametrize(
    ("threshold", "capacity"), [(0.05, 500), (0.5, 500), (1e-4, 500), (0.05, 21), (0.05, 1)]
)
def test_it_equals_the_batch_solution(threshold, capacity):
    x, y = samples(300)
    points, weights = batch_solution(x, y, threshold, capacity)
    krls = trained(x, y, threshold, capacity)
    queries = samples(50, seed=1)[0]
    assert krls.size == len(points) <= capacity
    np.testing.assert_allclose(krls.predict(queries), kernel(queries, points) @ weights, atol=1e-8)
    np.testing.assert_allclose(krls.predict(queries[0]), krls.predict(queries)[0], atol=1e-10)


def test_it_predicts_zero_before_the_first_sample():
    np.testing.assert_array_equal(Krls(2, 1.0, 0.1, 5).predict(np.ones((3, 2))), np.zeros((3, 1)))


def test_it_matches_the_published_error_on_the_lorenz_series(data):
    series = np.loadtxt(data / "series" / "lorenz.dat")
    padded = np.concatenate([np.zeros(5), series])
    krls = Krls(6, 32.0**2, 1e-4, 500)
    errors = []
    for t in range(len(series) - 1):
        x = padded[t : t + 6]
        errors.append(series[t + 1] - krls.predict(x)[0])
        krls.update(x, series[t + 1])
    assert 10 * np.log10(np.mean(np.square(errors[1000:]))) == pytest.approx(-40.17, abs=1)


@pytest.mark.parametrize("stop", [0, 1, 8, 9, 150])
def test_a_restored_or_copied_one_carries_on_exactly(stop):
    x, y = samples(300)
    first = trained(x[:stop], y[:stop])
    restored = trained(*samples(200, seed=2))
    restored.restore_state(first.export_state())
    for krls in (restored, copy.deepcopy(first)):
        for sample in zip(x[stop:], y[stop:], strict=True):
            krls.update(*sample)
        np.testing.assert_array_equal(krls.predict(x), trained(x, y).predict(x))


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (Krls(3, VARIANCE, 0.05, 10, outputs=2), "the settings allow 10"),
        (Krls(3, 0.5, 0.05, 500, outputs=2), "variance 0.3, and the setting is now 0.5"),
        (Krls(4, VARIANCE, 0.05, 500, outputs=2), "points has the shape"),
        (Krls(3, VARIANCE, 0.05, 500), "weights has the shape"),
    ],
)
def test_a_snapshot_that_does_not_fit_is_refused(other, reason):
    with pytest.raises(InputError, match=reason):
        other.restore_state(trained(*samples(50)).export_state())
    assert other.size == 0


def test_an_update_allocates_not_even_one_vector():
    x, y = samples(1500)
    krls = trained(x[:600], y[:600], threshold=1e-3, capacity=1000)
    before = krls.size
    tracemalloc.start()
    for index in range(600, len(x)):
        krls.update(x[index], y[index])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert before + 16 < krls.size < before + 800
    assert peak < 8 * before


@pytest.mark.parametrize(
    ("threshold", "capacity", "outputs"), [(0.1, 500, 1), (1e-4, 500, 2), (0.01, 13, 3)]
)
def test_blocks_give_the_model_of_single_samples(threshold, capacity, outputs):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 2))
    y = np.sin(x @ rng.normal(size=(2, outputs))) + rng.normal(0, 0.1, (1500, outputs))
    single, blocks = (Krls(2, 0.5, threshold, capacity, outputs) for _ in range(2))
    for sample in zip(x, y, strict=True):
        single.update(*sample)
    for rows in np.split(np.arange(1500), [0, 1, 700, 709]):
        blocks.update_many(x[rows], y[rows, 0] if outputs == 1 else y[rows])
    assert np.array_equal(blocks.export_state()["points"], single.export_state()["points"])
    assert blocks.predict(x) == pytest.approx(single.predict(x), abs=1e-8)
    for learner in (single, blocks):
        learner.update([0.1, 0.2], np.full(outputs, 50.0))
    assert blocks.predict(x) == pytest.approx(single.predict(x), abs=1e-8)


@pytest.mark.parametrize(
    ("x", "y"),
    [([1, 2], [3]), ([[1, 2]], [3, 4]), ([[1, 2], [3]], [1, 2]), ([[0, 0], [1, np.nan]], [1, 2])],
)
def test_a_wrong_block_is_refused_whole(x, y):
    krls = Krls(2, 0.5, 0.1, 10)
    with pytest.raises(InputError, match="row"):
        krls.update_many(x, y)
    assert krls.size == 0
