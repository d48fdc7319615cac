import numpy as np
import pytest

from svmrl_ros.agents.agent import Step
from svmrl_ros.agents.settings import AgentSettings, SvmSettings
from svmrl_ros.agents.spaces import Spaces
from svmrl_ros.agents.svm_a2c import SvmA2c


def make(states=9, **svm):
    settings = AgentSettings(svm=SvmSettings(**svm))
    return SvmA2c(Spaces(states, 2), settings, np.random.default_rng(0))


@pytest.mark.parametrize("scale", [1.0, 1e-9, 1e9])
def test_it_follows_the_papers_equations_at_any_reward_scale(scale):
    agent, rng = make(learning_rate=0.3), np.random.default_rng(1)
    kernel = np.exp(-(np.subtract.outer(range(9), range(9)) ** 2) / 8)
    q, alpha, y = np.zeros((9, 2)), np.zeros(9), np.zeros(9)
    for reward in [10, *rng.choice([-10, 0, 0, 10], 300).tolist()]:
        s, a, to = rng.integers([9, 2, 9]).tolist()
        agent.learn(Step(s, a, reward * scale, to, False, False))
        q[s, a] += 0.5 * (reward + 0.9 * q[to].max() - q[s, a])
        y[s] = np.sign(q[s, 1] - q[s, 0])
        change = 0.3 * (q[s].max() - q[s].mean()) * (1 - y[s] * kernel[s] @ (alpha * y))
        alpha[s] = np.clip(alpha[s] + change, 0, 10)
    np.testing.assert_allclose(agent.export_state()["svm.weights"][:, 0], alpha * y, atol=1e-8)
    assert [agent.greedy(s) for s in range(9)] == [(int(f > 0),) for f in kernel @ (alpha * y)]


@pytest.mark.parametrize("action", [0, 1])
def test_one_label_decides_a_whole_chain_and_none_decides_nothing(action):
    agent = make(states=1001)
    agent.learn(Step(500, 1, 0.0, 501, False, False))
    assert agent.greedy(500) == (0, 1)
    agent.learn(Step(999, action, 10.0, 1000, True, True))
    assert {agent.greedy(state) for state in range(1001)} == {(action,)}


def test_the_logistic_start_draws_everything():
    state = make(states=1000, start="logistic").export_state()
    assert state["q"].std() == pytest.approx(np.pi / 3**0.5, rel=0.06)
    assert np.abs(state["svm.weights"]).mean() == pytest.approx(np.log(2), rel=0.15)
    assert state["svm.bias"] != 0
