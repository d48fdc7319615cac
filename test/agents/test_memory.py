import numpy as np
import pytest

from svmrl_ros.agents.agent import Step
from svmrl_ros.agents.memory import NO_ACTION, Memory


@pytest.mark.parametrize("length", [1, 7, 10**6])
def test_it_stays_bounded_and_each_action_keeps_its_own_result(length):
    memory = Memory(1, 500, 130, np.random.default_rng(0))
    for time in range(130 * 60):
        last = (time + 1) % length == 0
        following = np.array([time + (0.5 if last else 1.0)])
        memory.add(np.array([time]), following, Step(None, 1, time, None, last, last))
        if time % 130 == 129:
            memory.trim()
    states, acted = memory["state"][:, 0], np.flatnonzero(memory["action"] != NO_ACTION)
    times, ends = states[acted], (states[acted] + 1) % length == 0
    assert len(acted) == 500
    assert np.array_equal(memory["reward"][acted], times)
    assert np.array_equal(memory["terminated"][acted], ends)
    assert np.array_equal(states[acted + 1], times + np.where(ends, 0.5, 1.0))
    assert times.min() < 500
    assert times.max() > 2000
