import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.own_tasks import FIRST_STATE, Room, Slider

from svmrl_ros.agents.settings import TrainingSettings
from svmrl_ros.agents.task import Task, make_task
from svmrl_ros.agents.training import Training
from svmrl_ros.errors import InputError, SvmrlError


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"states": 8}, "7 or 9"),
        ({"states": 0}, "at least 5"),
        ({"env": "FrozenLake-v1", "states": 9}, "env_kwargs"),
        ({"env": "Nowhere-v0"}, "module:Name-v0"),
        ({"env": "no_such_module:Maze-v0"}, "PYTHONPATH"),
        ({"env": "CartPole-v1", "algo": "q"}, "continuous. Use krls_q or svm_a2c"),
        ({"env": "CartPole-v1", "shape": "2x2"}, "continuous. Leave it out"),
        ({"env": "Pendulum-v1"}, "continuous actions"),
        ({"env": "Blackjack-v1"}, "Tuple, not Discrete or a Box. Use"),
        ({"env": "Slider-v0", "env_kwargs": "{shape: [8, 8, 1]}"}, "are images"),
        ({"env": "Slider-v0", "env_kwargs": "{shape: [129]}"}, "take 1 to 128"),
        ({"env": "Slider-v0", "env_kwargs": "{actions: 65}"}, "at most 64"),
        ({"algo": "krls_q", "agent.actor": "twin"}, "the actor of svm_a2c"),
        ({"agent.krls.rule": "online"}, "only krls_q"),
        ({"env": "FrozenLake-v1"}, "Use svm_a2c_gated"),
        ({"env": "FrozenLake-v1", "shape": "3x5"}, "such as 4x4"),
        ({"shape": "4 by 4"}, "as in 4x12"),
        ({"env_kwargs": "is_slippery=false"}, "{is_slippery: false"),
        ({"env_kwargs": "{length: 3}"}, "Check env and env_kwargs"),
        ({"states": 10_001, "agent.svm.start": "logistic"}, "Use zero"),
    ],
)
def test_bad_input_says_what_to_use_instead(values, advice):
    with pytest.raises(InputError) as refusal:
        Training(TrainingSettings().updated(values))
    assert advice in str(refusal.value)


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["env_kwargs", "shape"]), st.text("{}[]:,&*!x0135 -states", max_size=14))
def test_no_text_gives_another_error(name, text):
    try:
        task = make_task(TrainingSettings().updated({name: text}))
    except InputError as error:
        assert str(error).startswith(("env", "shape"))
    else:
        assert task.spaces.states == 15


@pytest.mark.parametrize(
    ("values", "max_steps", "columns"),
    [
        ({}, 1000, 1),
        ({"max_steps": 5000, "shape": "1x15"}, 5000, 1),
        ({"env": "FrozenLake8x8-v1"}, 200, 8),
        ({"env": "Room-v0", "shape": "5x5"}, 1000, 5),
        ({"env": "Room-v0", "env_kwargs": "{side: 20}"}, 8000, 1),
        ({"env": "Room-v0", "env_kwargs": "{side: 1000}"}, 100_000, 1),
    ],
)
def test_the_cut_off_and_the_grid(values, max_steps, columns):
    task = make_task(TrainingSettings(**values))
    assert (task.max_steps, task.spaces.columns) == (max_steps, columns)


def test_max_steps_lifts_the_tasks_own_limit():
    task = make_task(TrainingSettings(max_steps=1500))
    task.reset(0)
    assert [task.step(0)[3] for _ in range(1500)].index(True) == 1499


def answering(*answer):
    room = Room()
    room.step = lambda action: answer
    return Task(room, TrainingSettings(env="Room-v0"))


def test_numpy_answers_become_plain_numbers():
    task = answering(np.array(FIRST_STATE + 2), np.float32(0.5), np.True_, np.False_, {})
    assert [(x, type(x)) for x in task.step(0)[:3]] == [(2, int), (0.5, float), (True, bool)]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((99, 0.0, False, False, {}), "the state 99"),
        ((0.5, 0.0, False, False, {}), "the state 0.5"),
        ((0, math.nan, False, False, {}), "the reward nan"),
        ((0, None, False, False, {}), "failed in step"),
        ((0, 0.0, False, {}), "expected 5, got 4"),
    ],
)
def test_a_wrong_answer_is_named(answer, cause):
    with pytest.raises(SvmrlError, match=cause):
        answering(*answer).step(0)


@pytest.mark.parametrize(
    ("observation", "cause"),
    [
        ([0.0, math.nan, 0.0], "holds NaN at index 1"),
        ([0.0, 0.0, -math.inf], "holds -inf at index 2"),
        ([0.0, 1.0], "not in its observation_space"),
        (None, "not in its observation_space"),
        ({"x": 1}, "not in its observation_space"),
    ],
)
def test_a_wrong_observation_is_named(observation, cause):
    slider = Slider()
    slider.observe = lambda: observation
    with pytest.raises(SvmrlError, match=cause):
        Task(slider, TrainingSettings(env="Slider-v0")).reset(0)


def test_an_observation_outlives_the_array_that_the_environment_reuses():
    task = Task(Slider(), TrainingSettings(env="Slider-v0"))
    first = task.reset(0)
    assert task.step(0)[0][1] < first[1] == 0
