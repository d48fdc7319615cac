import numpy as np
import pytest
from scipy.special import log_softmax

from svmrl_ros.agents.agent import Step
from svmrl_ros.agents.network import Adam, Network
from svmrl_ros.agents.neural import A3c, Dqn, actor_critic_slopes, q_slopes
from svmrl_ros.agents.settings import AgentSettings, NetworkSettings
from svmrl_ros.agents.spaces import Spaces

STATES, ACTIONS = [7, 3, 7, 900], [0, 2, 1, 2]
TAKEN = range(4), ACTIONS
TARGETS = np.array([0.5, -1.0, 2.0, 0.0])


@pytest.fixture
def network():
    rng = np.random.default_rng(0)
    network = Network(hidden=5, outputs=4, rng=rng)
    for state in STATES:
        network.meet(state)
    network.predict(STATES)
    network.move(rng.normal(size=network.parameters.size))
    return network


def finite_differences(network, loss):
    def moved(change):
        twin = network.copy()
        twin.move(change)
        return loss(twin.predict(STATES))

    return [(moved(step) - moved(-step)) / 2e-6 for step in 1e-6 * np.eye(network.parameters.size)]


def test_the_gradient_of_dqn(network):
    gradient = network.gradient(STATES, q_slopes(network.predict(STATES), ACTIONS, TARGETS))
    expected = finite_differences(network, lambda q: np.mean((q[TAKEN] - TARGETS) ** 2) / 2)
    np.testing.assert_allclose(gradient, expected, atol=1e-7)


def test_the_gradient_of_a3c(network):
    advantages = TARGETS - network.predict(STATES)[:, -1]

    def loss(outputs):
        logs = log_softmax(outputs[:, :-1], axis=1)
        critic = np.sum((outputs[:, -1] - TARGETS) ** 2) / 2
        return -advantages @ logs[TAKEN] + 0.3 * np.sum(np.exp(logs) * logs) + critic

    slopes = actor_critic_slopes(network.predict(STATES), ACTIONS, TARGETS, 0.3)
    expected = finite_differences(network, loss)
    np.testing.assert_allclose(network.gradient(STATES, slopes), expected, atol=1e-7)


def test_adam_moves_by_its_learning_rate_under_a_steady_gradient():
    adam = Adam(0.1)
    for _ in range(3):
        np.testing.assert_allclose(adam.change(np.array([200.0, -0.1])), [-0.1, 0.1], rtol=1e-6)


@pytest.mark.parametrize("kind", [Dqn, A3c])
@pytest.mark.parametrize(("terminated", "value"), [(True, 1.0), (False, 2.0)])
def test_a_cut_off_is_no_end(kind, terminated, value):
    settings = AgentSettings(discount=0.5, network=NetworkSettings(target_period=20))
    agent = kind(Spaces(1, 1), settings, np.random.default_rng(0))
    for _ in range(400):
        agent.learn(Step(0, 0, 1.0, 0, terminated, last=True))
    assert agent.network.predict([0])[0, -1] == pytest.approx(value, abs=0.05)


def test_a_worker_updates_the_shared_network_after_ten_steps_of_its_own():
    agent = A3c(Spaces(1, 2), AgentSettings(), np.random.default_rng(0))
    for worker in [0, 1] * 9:
        agent.learn(Step(0, 1, 1.0, 0, False, False, worker))
    assert list(agent.greedy(0)) == [0, 1]
    agent.learn(Step(0, 1, 1.0, 0, False, False, 1))
    assert list(agent.greedy(0)) == [1]
