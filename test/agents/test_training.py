from collections import Counter

import numpy as np
import pytest
from support.own_tasks import Room, steps_under

from svmrl_ros.agents.settings import ALGORITHM_NAMES, TrainingSettings
from svmrl_ros.agents.task import Task
from svmrl_ros.agents.training import ALGORITHMS, Training
from svmrl_ros.recording.training import numbered_policy

FOR_MANY_ACTIONS = [algo for algo in ALGORITHM_NAMES if algo != "svm_a2c"]


def in_room(algo, episodes, seed=0, shape="", **room):
    settings = TrainingSettings(env="Room-v0", algo=algo, episodes=episodes, seed=seed, shape=shape)
    return Training(settings, lambda settings: Task(Room(**room), settings))


def test_every_name_has_an_agent():
    assert tuple(ALGORITHMS) == ALGORITHM_NAMES


@pytest.mark.parametrize("episodes", [2, 9])
@pytest.mark.parametrize("algo", FOR_MANY_ACTIONS)
def test_there_is_one_environment_a_worker_and_one_reset_an_episode(algo, episodes, tmp_path):
    training = in_room(algo, episodes, side=3, goal=8, log=tmp_path / "log")
    lengths = [episode.steps for episode in training.run()]
    training.close()
    made = 4 if algo == "a3c" else 1
    calls = Counter((tmp_path / "log").read_text().split())
    assert len(lengths) == episodes
    assert calls == {"make": made, "reset": episodes, "step": sum(lengths), "close": made}


@pytest.mark.parametrize("algo", ALGORITHM_NAMES)
def test_a_seed_repeats_whether_or_not_the_policy_is_asked_for(algo):
    def episodes(seed, asking):
        task = {"states": 7} if algo == "svm_a2c" else {"env": "FrozenLake-v1"}
        training = Training(TrainingSettings(algo=algo, episodes=12, seed=seed, **task))
        for _ in training.run():
            if asking:
                training.policy()
        return training.episodes

    assert episodes(1, asking=True) == episodes(1, asking=False) != episodes(2, asking=False)


@pytest.mark.parametrize("algo", FOR_MANY_ACTIONS)
def test_every_agent_learns_a_task_that_does_not_count_from_zero(algo):
    training = in_room(algo, 120, side=3, goal=5)
    list(training.run())
    policy = dict(zip(*numbered_policy(training).values(), strict=True))
    assert steps_under(policy, Room(side=3, goal=5)) == 3


@pytest.mark.parametrize("algo", FOR_MANY_ACTIONS)
def test_the_scale_of_the_rewards_changes_nothing(algo):
    runs = [in_room(algo, 8, side=3, goal=8, pay=scale) for scale in (1.0, 2.0**-40, 2.0**40)]
    plain, tiny, huge = ([episode.steps for episode in training.run()] for training in runs)
    assert plain == tiny == huge


@pytest.mark.parametrize("algo", FOR_MANY_ACTIONS)
def test_only_the_states_seen_take_memory(algo):
    training = in_room(algo, 2, side=3, goal=8, states=10**15)
    list(training.run())
    assert set(training.policy()) == training.visited
    arrays = training.agent.export_state().values()
    assert sum(array.size for array in arrays) < 500
    assert all(np.isfinite(array).all() for array in arrays)


def test_a_task_without_an_end_or_a_limit_is_cut_off():
    assert list(in_room("svm_a2c_gated", 2, goal=None, toll=-1).run()) == [(1000, -1000, False)] * 2


def test_greedy_episodes_follow_the_training_and_teach_nothing():
    plain, judged = (
        Training(TrainingSettings(states=9, episodes=5, greedy_episodes=count)) for count in (0, 4)
    )
    assert list(plain.run()) == list(judged.run())
    assert judged.greedy_episodes == [(4, 10, True)] * 4
    assert (judged.steps, judged.agent.table) == (plain.steps, plain.agent.table)
