import numpy as np
import pytest

from svmrl_ros.agents.agent import Step
from svmrl_ros.agents.settings import AgentSettings
from svmrl_ros.agents.spaces import Spaces
from svmrl_ros.agents.tabular import A2c, QLearning, Sarsa, SarsaLambda


def make(kind, **settings):
    return kind(Spaces(5, 2), AgentSettings(**settings), np.random.default_rng(0))


@pytest.mark.parametrize("kind", [QLearning, Sarsa, SarsaLambda])
@pytest.mark.parametrize(("terminated", "target"), [(True, 1.0), (False, 1 + 0.9 * 4)])
def test_only_termination_drops_the_next_value(kind, terminated, target):
    agent = make(kind, exploration=0)
    agent.table[1] = [2.0, 4.0]
    agent.learn(Step(0, 1, 1.0, 1, terminated, last=True))
    assert agent.table[0] == pytest.approx([0, target / 2])


def test_sarsa_takes_the_action_that_it_counted_on():
    agent = make(Sarsa, exploration=1, critic_step=1)
    agent.table[1] = [2.0, 4.0]
    taken = set()
    for _ in range(20):
        agent.learn(Step(0, 0, 0.0, 1, False, False))
        taken.add(action := agent.act(1))
        assert agent.table[0][0] == 0.9 * agent.table[1][action]
    assert taken == {0, 1}


def test_traces_reach_back_through_one_episode_and_no_further():
    agent = make(SarsaLambda)
    agent.learn(Step(4, 0, 0.0, 3, False, True))
    for state, action, next_state in ((0, 1, 1), (1, 0, 1), (1, 1, 2)):
        agent.learn(Step(state, action, 0.0, next_state, False, False))
    agent.learn(Step(2, 1, 10.0, 3, True, True))
    np.testing.assert_allclose(
        agent.export_state()["q"], [[0, 5 * 0.81**3], [0, 5 * 0.81], [0, 5], [0, 0], [0, 0]]
    )


def test_a2c_follows_the_policy_gradient():
    agent = make(A2c, actor_step=0.1)
    agent.act(0)
    agent.learn(Step(0, 1, 10.0, 1, True, True))
    state = agent.export_state()
    np.testing.assert_allclose(state["preferences"], [[-0.5, 0.5]])
    assert state["values"].tolist() == [5]
    share = np.mean([agent.act(0) for _ in range(4000)])
    assert share == pytest.approx(1 / (1 + np.exp(-1)), abs=0.025)


def test_ties_and_exploration_favour_no_action():
    agent = make(QLearning)
    agent.table[1] = [1.0, 0.0]
    assert np.mean([agent.act(0) for _ in range(4000)]) == pytest.approx(0.5, abs=0.03)
    assert np.mean([agent.act(1) for _ in range(4000)]) == pytest.approx(0.05, abs=0.012)
