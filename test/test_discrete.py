import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from svmrl_ros.discrete import CHAINS
from svmrl_ros.errors import InputError


def walk(name, states, actions):
    environment = gymnasium.make(name, states=states)
    start, _ = environment.reset()
    return start, [environment.step(action)[:4] for action in actions]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", CHAINS)
def test_gymnasium_accepts_it(name):
    check_env(gymnasium.make(name).unwrapped)


def test_the_left_end_costs_each_time_and_only_the_right_end_terminates():
    start, steps = walk("RandomWalk-v0", 5, [0, 0, 0, 1, 1, 1, 1])
    assert start == 2
    assert [step[:3] for step in steps] == [
        (1, 0, False),
        (0, -10, False),
        (0, -10, False),
        (1, 0, False),
        (2, 0, False),
        (3, 0, False),
        (4, 10, True),
    ]


def test_an_episode_is_cut_off_after_1000_steps():
    _, steps = walk("RandomWalk-v0", 7, [0] * 1000)
    assert [step[3] for step in steps] == [False] * 999 + [True]


def test_the_variants_need_other_actions():
    assert walk("RandomWalkLeft-v0", 7, [0, 0, 0])[1][-1] == (0, 10, True, False)
    assert walk("RandomWalkSwitch-v0", 9, [1, 1, 0, 0])[1][-1] == (8, 10, True, False)


@pytest.mark.parametrize("states", [-1, 3, 8])
def test_a_chain_without_a_middle_or_too_small_is_refused(states):
    with pytest.raises(InputError, match="odd number"):
        gymnasium.make("RandomWalk-v0", states=states)
