from statistics import median

import numpy as np
import pytest
from gymnasium.wrappers import TransformObservation
from support.own_tasks import Slider

from svmrl_ros.agents.agent import Step
from svmrl_ros.agents.krls_q import KrlsQ
from svmrl_ros.agents.online_krls_q import SCALING_STEPS, OnlineKrlsQ
from svmrl_ros.agents.refitted_svm_a2c import RefittedSvmA2c
from svmrl_ros.agents.settings import ACTORS, AgentSettings, TrainingSettings
from svmrl_ros.agents.spaces import Spaces
from svmrl_ros.agents.task import Task
from svmrl_ros.agents.training import Training
from svmrl_ros.bench.agents.kernel_runs import train_kernel_agent
from svmrl_ros.bench.agents.report import outcome


def on_slider(values, episodes, **slider):
    settings = TrainingSettings(
        env="Slider-v0", episodes=episodes, greedy_episodes=10, max_steps=50
    )
    training = Training(settings.updated(values), lambda settings: Task(Slider(**slider), settings))
    list(training.run())
    return training


def agent(kind, **krls):
    settings = AgentSettings().updated({f"krls.{name}": value for name, value in krls.items()})
    return kind(Spaces(0, 2, observed=1), settings, np.random.default_rng(0))


@pytest.mark.parametrize(
    "values", [{"algo": "krls_q"}, *({"agent.actor": actor} for actor in ACTORS)], ids=str
)
def test_each_agent_learns_a_task_in_odd_units(values):
    training = on_slider(values, 60, unit=1e-5, offset=4e3, pay=1e60)
    assert median(episode.steps for episode in training.greedy_episodes) < 15


def test_units_and_the_scale_of_the_rewards_change_nothing():
    plain, scaled = (
        on_slider({"algo": "krls_q"}, 10, unit=unit, pay=pay)
        for unit, pay in ((1.0, 1.0), (2.0**90, 2.0**-200))
    )
    assert [e.steps for e in plain.episodes] == [e.steps for e in scaled.episodes]
    assert plain.sampled_actions() == scaled.sampled_actions()


@pytest.mark.parametrize(("task", "ppo_steps"), [("MountainCar-v0", 6727), ("CartPole-v1", 16_000)])
def test_the_default_settings_need_a_third_of_the_steps_of_ppo(task, ppo_steps):
    runs = [outcome(task, train_kernel_agent("krls_q", task, seed)) for seed in range(3)]
    assert median(run.steps for run in runs) <= ppo_steps / 3


@pytest.mark.parametrize(("terminated", "value"), [(True, 1.0), (False, 2.0)])
def test_only_an_episode_that_is_cut_off_keeps_its_future(terminated, value):
    learner = agent(KrlsQ, discount=0.5)
    for state in learner.rng.random((1500, 1)):
        action = learner.one_of([0, 1])
        learner.learn(Step(state, action, float(action), state, terminated, True))
    # The other action is worth 1 less, and that gap is widened.
    worse, better = learner.q(np.array([[0.5]]))[0]
    assert better == pytest.approx(value, abs=0.02)
    assert better - worse == pytest.approx(1 / 0.7, abs=0.03)


def test_the_dictionary_and_the_memory_keep_to_their_limits():
    limits = {"agent.krls.dictionary_size": 12, "agent.krls.memory": 200}
    training = on_slider({"algo": "krls_q", **limits}, 60)
    training.agent.memory.trim()
    assert training.steps > 600
    assert len(training.agent.policy.functions.points) == 12
    assert np.count_nonzero(training.agent.memory["action"] >= 0) == 200


def test_the_online_rule_is_the_papers_and_its_saved_policy_is_its_regressor():
    learner = agent(OnlineKrlsQ)
    states = 1e6 + learner.rng.random((SCALING_STEPS, 1))
    for state in states:
        learner.learn(Step(state, 0, 1.0, state, False, False))
    learner.learn(Step(states[0], 1, 10.0, states[1], False, False))
    assert learner.scores(states[0])[1] == pytest.approx(0.2 * 10)
    for state in states[:100]:
        action = learner.one_of([0, 1])
        learner.learn(Step(state, action, action * (state[0] - 1e6 - 0.5), state, True, True))
    direct = np.array([learner.scores(state) for state in states[:20]])
    assert learner.policy.scores(states[:20]) == pytest.approx(direct, abs=1e-6)
    assert learner.exploration() == pytest.approx(0.5 * 0.9**2)


@pytest.mark.parametrize("chain", ["RandomWalk-v0", "RandomWalkLeft-v0"])
@pytest.mark.parametrize("actor", ACTORS)
def test_each_actor_learns_a_chain_either_way(actor, chain):
    settings = TrainingSettings(env=chain, states=15, episodes=3, greedy_episodes=1)
    training = Training(settings.updated({"agent.actor": actor}))
    list(training.run())
    assert training.greedy_episodes == [(7, 10, True)]
    assert len(training.agent.greedy(7)) == 1


@pytest.mark.parametrize("actor", ["svr", "twin"])
def test_a_refitted_actor_tells_states_with_large_numbers_apart(actor):
    learner = RefittedSvmA2c(Spaces(10**6, 2), AgentSettings(actor=actor), np.random.default_rng(0))
    paying = {state: state // 4 % 2 for state in range(500_000, 500_024)}
    for state, action in paying.items():
        learner.learn(Step(state, action, 1.0, state, True, True))
    assert [learner.greedy(state) for state in paying] == [[action] for action in paying.values()]


@pytest.mark.parametrize("algo", ["krls_q", "svm_a2c"])
def test_rare_readings_of_9999_do_not_hide_the_others(algo):
    rng = np.random.default_rng(0)
    task = TransformObservation(
        Slider(), lambda x: x * 0 + 9999 if rng.random() < 0.02 else x, None
    )
    settings = TrainingSettings(env="Slider-v0", episodes=60, greedy_episodes=10, max_steps=50)
    training = Training(settings.updated({"algo": algo}), lambda settings: Task(task, settings))
    list(training.run())
    assert median(episode.steps for episode in training.greedy_episodes) < 15
