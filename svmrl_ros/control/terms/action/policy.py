"""Who picks the discrete action: chance, the sign of the error, or one Q-learner per joint."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.control.terms.action.q_learner import LEVELS, Exploration, QLearner
from svmrl_ros.control.terms.action.reward import REWARDS
from svmrl_ros.control.terms.action.settings import ActionSettings
from svmrl_ros.control.terms.term import Observation
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.regressor import Regressor
from svmrl_ros.kernels.snapshot import check_saved_setting, nested, part, saved_array

# No arm moves so far or fast. Larger inputs would cost the kernel its precision.
_MAX_INPUT = 1e4
_MAX_RADIUS = 1.5
_WORD = 2**64


class Situation(NamedTuple):
    """What a decision rests on.

    Attributes:
        allowed: For each joint, whether it may act.
        unit: For each joint, the sliding error in rad/s that counts as 1.
    """

    observation: Observation
    allowed: list[bool]
    unit: list[float]


class ActionPolicy:
    """Picks a level of −1, 0 or 1 for each joint."""

    @property
    def dictionary_size(self) -> int:
        """The number of samples that the largest regressor keeps."""
        return 0

    def choose(self, situation: Situation) -> Vector:
        """Return the levels, with 0 for a joint that may not act."""
        raise NotImplementedError

    def reset(self) -> None:
        """Forget the last decision, because the next state will not be its result."""

    def learn(self) -> None:
        """Do the costly part of the last decision."""

    def export_state(self) -> Snapshot:
        """Return a copy of all that outlasts `reset`."""
        return {}

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""


class SignPolicy(ActionPolicy):
    """Pushes the way that the PD loop does. It learns nothing."""

    def choose(self, situation: Situation) -> Vector:
        """Return sign(c)."""
        return np.where(situation.allowed, np.sign(situation.observation.sliding_error), 0.0)


class RandomPolicy(ActionPolicy):
    """Draws every level with the same chance. It learns nothing."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def choose(self, situation: Situation) -> Vector:
        """Return random levels."""
        draws = self._rng.random(len(situation.allowed))
        return np.where(situation.allowed, np.floor(len(LEVELS) * draws) - 1.0, 0.0)

    def export_state(self) -> Snapshot:
        """Return the generator's state."""
        return _export_generator(self._rng)

    def restore_state(self, snapshot: Snapshot) -> None:
        """Set the generator's state."""
        _restore_generator(self._rng, snapshot)


class QPolicy(ActionPolicy):
    """One ε-greedy Q-learner per joint (Shah and Gopal, section IV-A).

    Args:
        slope: Λ in 1/s.
        regressor: Makes a learner's regressor for a given number of inputs.
    """

    def __init__(
        self,
        settings: ActionSettings,
        slope: Vector,
        regressor: Callable[[int], Regressor],
        rng: np.random.Generator,
    ) -> None:
        self._input = settings.input
        self._reward = REWARDS[settings.reward]
        self._slope = slope
        self._rng = rng
        self._exploration = Exploration(settings.exploration, settings.min_exploration)
        self._decisions = 0
        states = 2 if settings.input == "error" else 2 * len(slope)
        self._learners = [
            QLearner(regressor(states + 1), states, settings.learning_rate, settings.discount)
            for _ in slope
        ]
        self._before = [(0.0, 0.0, 1.0)] * len(slope)

    @property
    def dictionary_size(self) -> int:
        """The number of samples that the largest regressor keeps."""
        return max(learner.regressor.size for learner in self._learners)

    def choose(self, situation: Situation) -> Vector:
        """Reward each joint's last action, and return its next."""
        observation = situation.observation
        chance = self._exploration.at(self._decisions)
        self._decisions += 1
        draws = self._rng.random(len(self._learners)).tolist()
        errors = observation.sliding_error.tolist()
        levels = np.zeros(len(errors))
        for joint, (state, unit) in enumerate(self._states(situation)):
            learner, error, draw = self._learners[joint], errors[joint], draws[joint]
            if not (situation.allowed[joint] and sum(map(abs, state), abs(error)) < _MAX_INPUT):
                learner.reset()
                continue
            level, before, unit_before = self._before[joint]
            # The larger unit keeps a sudden error from giving a reward that drowns all others.
            reward = self._reward(level, before, error) / max(unit_before, unit)
            # A draw below ε is uniform there, so it picks the random action too.
            forced = int(len(LEVELS) * (draw / chance)) if draw < chance else None
            levels[joint] = level = learner.choose(state, reward, forced)
            self._before[joint] = level, error, unit
        return levels

    def _states(self, situation: Situation) -> list[tuple[list[float], float]]:
        """Return each learner's input, and the sliding error that counts as 1 in its reward."""
        observation = situation.observation
        if self._input == "state":
            state = observation.state.position.tolist() + observation.state.velocity.tolist()
            return [(state, unit) for unit in situation.unit]
        weighted = (self._slope * observation.error).tolist()
        sliding = observation.sliding_error.tolist()
        states = []
        for error, total, unit in zip(weighted, sliding, situation.unit, strict=True):
            # Errors beyond this circle count as on it, which keeps the dictionary small.
            scale = max(unit, math.hypot(error, total - error) / _MAX_RADIUS)
            states.append(([error / scale, (total - error) / scale], scale))
        return states

    def reset(self) -> None:
        """Forget the last decision."""
        for learner in self._learners:
            learner.reset()

    def learn(self) -> None:
        """Update each Q-function, from the one whose matrices the cache still holds."""
        for learner in self._learners[:: 1 if self._decisions % 2 else -1]:
            learner.learn()

    def export_state(self) -> Snapshot:
        """Return the Q-functions, the generator, and how far ε has shrunk."""
        snapshot = {
            "input": np.array(self._input),
            "decisions": np.array(self._decisions, dtype=np.int64),
            **_export_generator(self._rng),
        }
        for joint, learner in enumerate(self._learners):
            snapshot.update(nested(f"q{joint}", learner.regressor.export_state()))
        return snapshot

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        check_saved_setting(snapshot, "input", self._input)
        decisions = int(saved_array(snapshot, "decisions", (), np.int64))
        if not 0 <= decisions < 2**53:
            raise InputError(f"the saved count of {decisions} decisions is damaged.")
        for joint, learner in enumerate(self._learners):
            learner.regressor.restore_state(part(f"q{joint}", snapshot))
        _restore_generator(self._rng, snapshot)
        self._decisions = decisions


def _export_generator(rng: np.random.Generator) -> Snapshot:
    """Return the two 128-bit numbers of PCG64, which are all that `random` depends on."""
    state = rng.bit_generator.state["state"]
    words = [divmod(state["state"], _WORD), divmod(state["inc"], _WORD)]
    return {"generator": np.array(words, dtype=np.uint64)}


def _restore_generator(rng: np.random.Generator, snapshot: Snapshot) -> None:
    words = saved_array(snapshot, "generator", (2, 2), np.uint64).tolist()
    state, increment = (high * _WORD + low for high, low in words)
    rng.bit_generator.state = {
        **rng.bit_generator.state,
        "state": {"state": state, "inc": increment},
    }
