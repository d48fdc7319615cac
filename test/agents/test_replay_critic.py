import numpy as np
import pytest

from svmrl_ros.agents.agent import Step
from svmrl_ros.agents.replay_critic import ReplayCritic


def test_one_episode_carries_a_reward_back_to_the_start():
    critic = ReplayCritic(actions=2, discount=0.9)
    for state in range(20):
        critic.learn(Step(state, 1, float(state == 19), state + 1, state == 19, state == 19))
    assert critic.records[0].values == pytest.approx([0, 0.9**19])
    assert [record.depth for record in critic.records.values()] == list(range(20))
    assert critic.untried == 20


@pytest.mark.parametrize(("terminated", "value"), [(True, 1.0), (False, 10.0)])
def test_a_cut_off_is_no_end(terminated, value):
    critic = ReplayCritic(actions=1, discount=0.9)
    for _ in range(100):
        critic.learn(Step(0, 0, 1.0, 0, terminated, last=True))
    assert critic.records[0].value == pytest.approx(value)


def test_random_outcomes_give_the_optimum_of_the_observed_frequencies():
    rng = np.random.default_rng(0)
    critic = ReplayCritic(actions=2, discount=0.8)
    tries, paid, moves = np.zeros((4, 2)), np.zeros((4, 2)), np.zeros((4, 2, 4))
    state = 0
    for count in range(1, 601):
        action, target, reward = int(rng.integers(2)), int(rng.integers(4)), rng.normal(state)
        ended = count < 300 and rng.random() < 0.1
        critic.learn(Step(state, action, reward, target, ended, ended or count == 600))
        tries[state, action] += 1
        paid[state, action] += reward
        moves[state, action, target] += not ended
        state = target
    q = np.zeros((4, 2))
    for _ in range(200):
        q = (paid + 0.8 * moves @ q.max(axis=1)) / tries
    np.testing.assert_allclose([critic.records[state].values for state in range(4)], q, atol=1e-8)
