import numpy as np
import pytest

from svmrl_ros.control.terms.action.q_learner import LEVELS, Exploration, QLearner
from svmrl_ros.kernels.krls import Krls
from svmrl_ros.kernels.lssvm import LsSvm


class Table:
    """A regressor that remembers the last value for each input, as Watkins's Q-learning does."""

    def __init__(self):
        self.values = {}

    def predict(self, rows):
        return np.array([[self.values.get(tuple(row), 0.0)] for row in rows])

    def update(self, x, y):
        self.values[tuple(x)] = y


def walk(learner, steps):
    """Move at random on the positions −1, 0 and 1, and earn 1 for each arrival at 1."""
    position = 0.0
    for forced in np.random.default_rng(0).integers(3, size=steps):
        level = learner.choose([position], float(position == 1), forced)
        learner.learn()
        position = min(max(position + level, -1.0), 1.0)


def test_on_a_table_it_reaches_the_optimal_values():
    learner = QLearner(Table(), 1, learning_rate=0.2, discount=0.8)
    walk(learner, 6000)
    value_on_arrival = {1: 5.0, 0: 4.0, -1: 3.2}
    assert len(learner.regressor.values) == 9
    for (position, level), value in learner.regressor.values.items():
        assert value == pytest.approx(value_on_arrival[np.clip(position + level, -1, 1)], abs=0.01)


@pytest.mark.parametrize("regressor", [Krls(2, 0.1, 0.1, 50), LsSvm(2, 0.1, 10.0, 100)])
def test_on_either_kernel_method_it_finds_the_way_to_the_reward(regressor):
    learner = QLearner(regressor, 1, learning_rate=0.2, discount=0.8)
    walk(learner, 1000)
    assert [learner.choose([position], 0.0) for position in (-1.0, 0.0)] == [1.0, 1.0]


def test_a_tie_goes_to_no_action():
    assert QLearner(Table(), 1, 0.2, 0.8).choose([0.3], 0.0) == 0.0


def test_choosing_changes_nothing_and_a_reset_drops_the_step():
    learner = QLearner(Table(), 1, 0.2, 0.8)
    learner.choose([0.0], 0.0)
    learner.choose([1.0], 1.0, LEVELS.index(-1.0))
    assert learner.regressor.values == {}
    learner.learn()
    learner.reset()
    learner.choose([2.0], 7.0)
    learner.learn()
    assert learner.regressor.values == {(0.0, 0.0): 0.2}


def test_exploration_follows_the_schedule_of_the_paper():
    chances = [Exploration(0.5, 0.002).at(count) for count in (0, 49, 50, 100, 10**9)]
    assert chances == pytest.approx([0.5, 0.5, 0.45, 0.405, 0.002])
