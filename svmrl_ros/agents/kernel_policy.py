"""The greedy policy of a kernel agent, which needs nothing else of the agent."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from svmrl_ros.agents.spaces import Spaces
from svmrl_ros.arrays import Matrix, Snapshot, require_shape
from svmrl_ros.checkpoint import read_checkpoint
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.expansion import Expansion
from svmrl_ros.kernels.snapshot import part, saved_array

# Each action costs a fit, or a matrix as wide as the dictionary.
MAX_KERNEL_ACTIONS = 64


def require_few_actions(spaces: Spaces) -> None:
    """Raise `InputError` if a task has too many actions for a function of each."""
    if spaces.actions > MAX_KERNEL_ACTIONS:
        raise InputError(
            f"env: the task has {spaces.actions} actions, and this agent takes at most "
            f"{MAX_KERNEL_ACTIONS}. Use a task with fewer."
        )


@dataclass(frozen=True)
class KernelPolicy:
    """Takes the action whose function is largest.

    Attributes:
        functions: One output for each action.
        first_action: The environment's own number for the first of them.
        nearest: Take the one that is nearest to 0 instead, as a twin SVM does.
    """

    functions: Expansion
    first_action: int = 0
    nearest: bool = False

    @classmethod
    def undecided(cls, spaces: Spaces) -> "KernelPolicy":
        """Return the policy under which all actions tie."""
        return cls(Expansion.zero(spaces.inputs, spaces.actions), spaces.first_action)

    def __call__(self, observation: ArrayLike) -> int:
        """Return the environment's number for the best action, and the lowest of any that tie."""
        point = np.asarray(observation, float).ravel()
        require_shape("observation", point, self.functions.points.shape[1:])
        if not np.isfinite(point).all():
            raise InputError(f"observation: {point} holds a number that is not finite.")
        return self.actions(point[None])[0]

    def actions(self, points: Matrix) -> list[int]:
        """Return that action for each row of observations."""
        return (self.scores(points).argmax(axis=1) + self.first_action).tolist()

    def scores(self, points: Matrix) -> Matrix:
        """Return a row of the actions' scores for each row of observations. The largest wins."""
        values = self.functions(points)
        return -np.abs(values) if self.nearest else values

    def export_state(self) -> Snapshot:
        """Return a copy of all that defines it."""
        return {
            **self.functions.export_state(),
            "first_action": np.array(self.first_action, dtype=np.int64),
            "nearest": np.array(self.nearest),
        }


def load_policy(path: str | Path) -> KernelPolicy:
    """Return the greedy policy in the model.npz of a training on continuous states."""
    checkpoint = read_checkpoint(Path(path))
    saved = part("greedy", checkpoint.arrays)
    try:
        if not saved or checkpoint.arrays.get("policy.states", np.zeros(0)).ndim != 2:
            raise InputError("it is not from `svmrl train` on a task with continuous states.")
        return KernelPolicy(
            Expansion.restored(saved),
            int(saved_array(saved, "first_action", (), np.integer)),
            bool(saved_array(saved, "nearest", (), np.bool_)),
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
