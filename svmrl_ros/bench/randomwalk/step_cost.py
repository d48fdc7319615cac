"""How the cost of a step grows with the number of states seen."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np

from svmrl_ros.agents.training import Training
from svmrl_ros.bench.randomwalk.runs import Entrant, training_on
from svmrl_ros.bench.randomwalk.tasks import StudyTask, Tabulated, Transitions

FEW_STATES, MANY_STATES = 29, 290
_STEPS = 1000
_REPEATS = 3


class StepCost(NamedTuple):
    """The CPU time of one step of the training loop in µs, with few and with many states seen."""

    algo: str
    few: float
    many: float


def ring(states: int) -> StudyTask:
    """Return a task on which every agent sees every state, and has something to learn in each."""
    rng = np.random.default_rng(0)
    transitions: Transitions = {
        state: {
            action: [
                (0.5, target, rng.normal(), False)
                for target in ((state + 1) % states, (state + 2 + action) % states)
            ]
            for action in (0, 1)
        }
        for state in range(states)
    }
    return StudyTask(partial(Tabulated, transitions, [0]), max_steps=_STEPS)


def time_steps(algo: str) -> StepCost:
    """Time both sizes by turns, once all states have been seen, and keep the best of each."""
    trainings = [
        training_on(ring(states), Entrant(algo, algo), seed=0, episodes=1000)
        for states in (FEW_STATES, MANY_STATES)
    ]
    for training in trainings:
        while len(training.visited) < training.task.spaces.states:
            training.step()
    times = [[_microseconds(training) for training in trainings] for _ in range(_REPEATS)]
    return StepCost(algo, *np.min(times, axis=0).tolist())


def _microseconds(training: Training) -> float:
    start = time.process_time()
    for _ in range(_STEPS):
        training.step()
    return (time.process_time() - start) / _STEPS * 1e6
