import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support.bags import command, joint_state

from svmrl_ros.recording.bag.decoding import command_rows, joint_samples
from svmrl_ros.recording.bag.reader import Batch


def batch(messages):
    return Batch(np.arange(len(messages)), messages)


@given(
    st.lists(st.text("ab_é関", max_size=9), min_size=1, max_size=5, unique=True),
    st.integers(0, 2**32),
)
def test_any_mix_of_orders_fields_and_byte_orders_decodes(names, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(40, 3, len(names)))
    stamps = rng.integers(0, 2**60, 40)
    messages = []
    for stamp, fields in zip(stamps, values, strict=True):
        order = rng.permutation(len(names))
        fields[rng.random(3) < 0.3] = np.nan
        arrays = [() if np.isnan(field[0]) else field[order] for field in fields]
        shuffled = [names[index] for index in order]
        messages.append(joint_state(stamp, shuffled, *arrays, little_endian=rng.random() < 0.8))
    (samples,) = joint_samples(batch(messages))
    assert_array_equal(samples.stamp, stamps)
    assert_array_equal(samples.arrival, np.arange(40))
    assert_array_equal(samples.values[:, :, [samples.names.index(name) for name in names]], values)


def test_damaged_states_are_left_out():
    whole = joint_state(5, ["a", "b"], [1, np.inf])
    broken = [whole[:length] for length in range(len(whole))]
    (samples,) = joint_samples(batch([*broken, joint_state(5, ["a", "a"], [1, 2]), whole]))
    assert_array_equal(samples.values[:, 0], [[1, np.nan]])


def test_commands_of_the_wrong_length_are_missing():
    messages = [command([1, 2]), command([3]), command([4, 5], label="joint"), b""]
    expected = [[1, 2], [np.nan] * 2, [4, 5], [np.nan] * 2]
    assert_array_equal(command_rows(batch(messages), 2), expected)
