import numpy as np
import pytest

from svmrl_ros.errors import InputError
from svmrl_ros.kernels.bayesian_krls import BayesianKrls
from svmrl_ros.kernels.semiparametric import SemiparametricKrls

NOISE = 0.01


class Gaussian:
    width = 2

    def __call__(self, entries, x):
        return np.exp(-np.square(entries - x).sum(axis=1) / 2)


def gram(left, right):
    return np.array([Gaussian()(right, x) for x in left])


def function(x):
    return np.stack([np.sin(x[..., 0]) * np.cos(x[..., 1]), 100 * np.sin(x[..., 1])], axis=-1)


def taught(inputs, capacity=60, novelty=1e-6):
    model = BayesianKrls(Gaussian(), 2, capacity, novelty)
    for x in inputs:
        model.update(model.forecast(x), function(x), NOISE)
    return model


def test_equals_the_batch_gaussian_process():
    rng = np.random.default_rng(0)
    points = rng.uniform(-4, 4, (40, 2))
    # The repeats take the path for samples that do not join the dictionary.
    inputs = np.vstack([points, points[:15]])
    model = taught(inputs)
    assert model.size == 40
    solved = np.linalg.inv(gram(inputs, inputs) + NOISE * np.eye(len(inputs)))
    for x in rng.uniform(-4, 4, (10, 2)):
        values = Gaussian()(inputs, x)
        assert model.predict(x) == pytest.approx(values @ solved @ function(inputs), abs=1e-3)
        assert model.forecast(x).variance == pytest.approx(1 - values @ solved @ values, abs=1e-5)


def test_a_full_dictionary_gives_up_the_entry_that_matters_least():
    model = BayesianKrls(Gaussian(), 1, 3, 1e-3)
    for place, value in ((0.0, 1.0), (10.0, 0.01), (20.0, -2.0), (30.0, 0.5)):
        model.update(model.forecast(np.array([place, 0.0])), np.array([value]), 1e-6)
    predicted = [model.predict(np.array([place, 0.0]))[0] for place in (0.0, 10.0, 20.0, 30.0)]
    assert model.size == 3
    assert predicted == pytest.approx([1.0, 0.0, -2.0, 0.5], abs=1e-4)


def test_learning_goes_on_and_the_inverse_stays_exact_after_many_replacements():
    rng = np.random.default_rng(1)
    model = taught(rng.uniform(-2, 2, (3000, 2)), capacity=40, novelty=1e-5)
    far = 20 + rng.uniform(-1, 1, (300, 2))
    for x in far:
        model.update(model.forecast(x), function(x), NOISE)
    assert model.size == 40
    errors = np.array([model.predict(x) for x in far]) - function(far)
    assert (np.sqrt(np.mean(errors**2, axis=0)) < [0.05, 5.0]).all()
    saved = model.export_state()
    used = np.arange(41) != saved["free"]
    lower = np.tril(saved["matrices"][1][used][:, used])
    entries = saved["entries"][used]
    product = (lower + np.tril(lower, -1).T) @ (gram(entries, entries) + 1e-7 * np.eye(40))
    assert product == pytest.approx(np.eye(40), abs=1e-6)


def test_forgetting_keeps_the_mean_and_mixes_the_variance_with_the_prior():
    model = taught(np.random.default_rng(2).uniform(-2, 2, (30, 2)))
    x = np.array([0.3, -0.4])
    before = model.forecast(x)
    model.forget(0.25)
    after = model.forecast(x)
    assert after.mean == pytest.approx(before.mean)
    assert after.variance == pytest.approx(0.75 * before.variance + 0.25, abs=1e-6)


@pytest.mark.parametrize("samples", [0, 16, 200])
def test_a_restored_model_carries_on_bit_for_bit(samples):
    inputs = np.random.default_rng(3).uniform(-4, 4, (samples + 50, 2))
    restored = taught(-inputs, capacity=35)
    restored.restore_state(taught(inputs[:samples], capacity=35).export_state())
    for x in inputs[samples:]:
        restored.update(restored.forecast(x), function(x), NOISE)
    unbroken = taught(inputs, capacity=35)
    assert all((restored.predict(x) == unbroken.predict(x)).all() for x in inputs)


def test_a_snapshot_that_does_not_fit_is_refused():
    saved = taught(np.random.default_rng(4).uniform(-4, 4, (20, 2))).export_state()
    with pytest.raises(InputError, match="20 entries, and dictionary_size is 10"):
        taught([], capacity=10).restore_state(saved)
    with pytest.raises(InputError, match="free slot"):
        taught([]).restore_state(saved | {"free": np.array(21)})


def test_the_semiparametric_model_equals_a_batch_process_for_each_output():
    rng = np.random.default_rng(5)
    inputs, features = rng.uniform(-4, 4, (41, 2)), rng.normal(size=(41, 3, 2))
    spreads = rng.uniform(0.5, 2, (3, 2))
    outputs = function(inputs) + features.sum(axis=1)
    model = SemiparametricKrls(Gaussian(), spreads, 50, 1e-6)
    for x, own, y in zip(inputs[:-1], features, outputs, strict=False):
        model.update(model.forecast(x, own), y, NOISE)
    mean = model.forecast(inputs[-1], features[-1]).mean
    for output in range(2):
        scaled = features[:, :, output] * spreads[:, output]
        joint = gram(inputs, inputs) + scaled @ scaled.T
        weights = np.linalg.solve(joint[:-1, :-1] + NOISE * np.eye(40), outputs[:-1, output])
        assert mean[output] == pytest.approx(joint[-1, :-1] @ weights, abs=1e-3)


def test_a_feature_that_never_changed_moves_no_prediction_until_it_has():
    model = SemiparametricKrls(Gaussian(), np.ones((1, 1)), 10, 1e-3)
    x, ahead = np.zeros(2), np.ones((1, 1))
    for _ in range(20):
        model.update(model.forecast(x, ahead), np.array([10.0]), 1e-3)
    assert model.predict(x, -ahead)[0] == pytest.approx(10.0, abs=0.1)
    model.update(model.forecast(x, -ahead), np.array([6.0]), 1e-3)
    assert model.predict(x, -ahead)[0] == pytest.approx(6.0, abs=0.1)
    assert model.coefficients[0, 0] == pytest.approx(2.0, abs=0.05)
