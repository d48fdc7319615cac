import numpy as np
import pytest
from support.own_tasks import Room, steps_under

from svmrl_ros.agents.agent import Step
from svmrl_ros.agents.gated import GatedSvmA2c
from svmrl_ros.agents.settings import AgentSettings, TrainingSettings
from svmrl_ros.agents.spaces import Spaces
from svmrl_ros.agents.task import Task
from svmrl_ros.agents.training import Training
from svmrl_ros.recording.training import numbered_policy


def make():
    return GatedSvmA2c(Spaces(100, 3), AgentSettings(), np.random.default_rng(0))


def test_the_classifiers_carry_an_outward_action_to_the_states_nearby():
    agent = make()
    agent.learn(Step(10, 2, 0.0, 11, False, True))
    agent.learn(Step(80, 0, 0.0, 80, False, False))
    agent.learn(Step(80, 1, 0.0, 81, False, True))
    assert [list(agent.greedy(state)) for state in (12, 45, 82)] == [[2], [0, 1, 2], [1]]


def test_the_critic_overrules_the_classifiers():
    agent = make()
    agent.learn(Step(10, 2, -1.0, 11, False, True))
    assert np.argmax(agent.svm.decision((10, 0))) == 2
    assert list(agent.greedy(10)) == [0, 1]


def path_length(seed, surveys=True, **room):
    settings = TrainingSettings(env="Room-v0", algo="svm_a2c_gated", shape="8x8", seed=seed)
    settings = settings.updated({"agent.gated.surveys": surveys, "episodes": 60})
    training = Training(settings, lambda settings: Task(Room(8, 35, **room), settings))
    list(training.run())
    return steps_under(dict(zip(*numbered_policy(training).values(), strict=True)), Room(8, 35))


@pytest.mark.parametrize("rewards", [{}, {"pay": -1e6, "toll": -1e6}, {"toll": -0.01}])
def test_it_finds_the_shortest_way_into_the_middle_of_a_room(rewards):
    assert [path_length(seed, **rewards) for seed in range(8)] == [7] * 8


def test_without_surveys_it_can_settle_for_a_detour():
    assert max(path_length(seed, surveys=False) for seed in range(8)) > 7
