"""`krls_q` and `svm_a2c` with a kernel critic: the agents that take continuous states."""

import math
from collections.abc import Sequence

import numpy as np

from svmrl_ros.agents.actors import MAX_SAMPLES, fit_actor
from svmrl_ros.agents.agent import Agent, Step, SurveySchedule, best
from svmrl_ros.agents.fitted_q import FittedQ, novelty_goal, task_goal
from svmrl_ros.agents.kernel_policy import KernelPolicy, require_few_actions
from svmrl_ros.agents.memory import Memory
from svmrl_ros.agents.settings import AgentSettings
from svmrl_ros.agents.spaces import Spaces, State
from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.kernels.snapshot import nested

# A fit is due once the steps have grown by this share, within these bounds in steps.
_GROWTH = 0.15
_LEAST_INTERVAL, _LONGEST_INTERVAL = 50, 1000
# ε stays as it is set for this many steps. Then it falls as 1 / steps, down to this share of it.
_EXPLORING_STEPS = 4000
_LEAST_EXPLORATION = 0.05


class KernelAgent(Agent):
    """An agent whose greedy policy is a sum of kernels over the states."""

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        require_few_actions(spaces)
        super().__init__(spaces, settings, rng)
        self._policy = KernelPolicy.undecided(spaces)

    @property
    def policy(self) -> KernelPolicy:
        """The greedy policy as it is now."""
        return self._policy

    def scores(self, state: State) -> Vector:
        """Return the policy's score of each action."""
        return self._policy.scores(self.spaces.point(state)[None])[0]

    def greedy(self, state: State) -> Sequence[int]:
        """Return the actions with the largest score."""
        return best(self.scores(state).tolist())

    def export_state(self) -> Snapshot:
        """Return the greedy policy."""
        return nested("greedy", self.policy.export_state())


class KrlsQ(KernelAgent):
    """Q-learning that refits a KRLS to its remembered steps now and then.

    A second Q-function leads to unknown states. It is followed for as long as all rewards have
    been alike, and then in surveys until something has paid better than the usual reward.

    Attributes:
        q: A running average of the fits, which is steadier than the latest.
    """

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        super().__init__(spaces, settings, rng)
        self.memory = Memory(spaces.inputs, settings.krls.memory, _LONGEST_INTERVAL, rng)
        self.q = self._latest = self._novelty = self.policy.functions
        self._surveys = SurveySchedule()
        self._all_alike = self._unguided = True
        self._steps = 0
        self._due = _LEAST_INTERVAL

    def exploration(self) -> float:
        """Return ε. A survey needs few random actions, and they would hold it back."""
        share = 0.0 if self._surveying else min(_EXPLORING_STEPS / (self._steps + 1), 1.0)
        return self.settings.krls.exploration * max(share, _LEAST_EXPLORATION)

    def exploit(self, state: State) -> int:
        """Return a greedy action, or in a survey one that leads towards unknown states."""
        if self._surveying:
            return self.one_of(best(self._novelty(self.spaces.point(state)[None])[0].tolist()))
        return super().exploit(state)

    def learn(self, step: Step) -> None:
        """Remember the step, and fit if that is due or a survey begins."""
        self.memory.add(self.spaces.point(step.state), self.spaces.point(step.next_state), step)
        self._steps += 1
        if step.last:
            self._surveys.end_episode()
        if self._steps >= self._due or (step.last and self._unguided and self._surveys.due):
            interval = min(max(int(_GROWTH * self._steps), _LEAST_INTERVAL), _LONGEST_INTERVAL)
            self._due = self._steps + interval
            self._fit()

    def _follow(self, fit: FittedQ) -> KernelPolicy:
        """Return the policy for the critic's values."""
        return KernelPolicy(self.q, self.spaces.first_action)

    @property
    def _surveying(self) -> bool:
        return self._all_alike or (self._unguided and self._surveys.due)

    def _fit(self) -> None:
        settings = self.settings.krls
        fit = FittedQ(self.memory, self.spaces.actions, settings, self.rng)
        goal = task_goal(self.memory, settings.discount)
        self._all_alike = goal.low == goal.high
        self._unguided = goal.usual == goal.high
        if not self._all_alike:
            first = not len(self._latest.points)
            self._latest = fit.improved(self._latest, goal, settings.sweeps)
            points = fit.basis.points
            mean = (self.q(points) + self._latest(points)) / 2
            self.q = self._latest if first else fit.basis.through(mean, self._latest.bias)
            self._policy = self._follow(fit)
        if self._surveying:
            sweeps = math.ceil(settings.sweeps / 2)
            self._novelty = fit.improved(self._novelty, novelty_goal(self.memory), sweeps)
        self.memory.trim()


class KernelSvmA2c(KrlsQ):
    """SVM-A2C with `KrlsQ` as its critic. The actor is refitted whenever the critic is."""

    def _follow(self, fit: FittedQ) -> KernelPolicy:
        """Return an SVM that is fitted to the critic's advantages in some remembered states."""
        states = self.rng.permutation(fit.states)[:MAX_SAMPLES]
        return fit_actor(
            self.settings.actor, fit.basis, states, self.q(states), self.spaces.first_action
        )

    def export_state(self) -> Snapshot:
        """Return the actor, which is the greedy policy, and the critic."""
        return {**super().export_state(), **nested("critic", self.q.export_state())}
