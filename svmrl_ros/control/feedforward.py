"""The learned feed-forward."""

from dataclasses import dataclass

import numpy as np

from svmrl_ros.arm.state import JointState, Reference
from svmrl_ros.arrays import Matrix, Snapshot, Vector
from svmrl_ros.control.feedback import ProportionalDerivative
from svmrl_ros.control.model_torque import ModelTorque
from svmrl_ros.control.term import Joints, Observation, Outcome, Term
from svmrl_ros.kernels.bayesian_krls import BayesianKrls
from svmrl_ros.settings import Settings, setting


@dataclass(frozen=True)
class FeedForwardSettings(Settings):
    """How the feed-forward learns."""

    dictionary_size: int = setting(300, "The most entries kept.", minimum=1, maximum=2000)


class _Kernel:
    def __init__(self, count: int) -> None:
        self.width = 3 * count
        self._split = 2 * count

    def __call__(self, entries: Matrix, x: Vector) -> Vector:
        split = self._split
        distances = np.square(entries[:, :split] - x[:split]).sum(axis=1)
        return np.exp(-distances / 2) * (1 + entries[:, split:].dot(x[split:]))


class LearnedFeedForward(Term):
    """Learns the torque that the model leaves out, and adds it for the reference."""

    def __init__(
        self,
        settings: FeedForwardSettings,
        joints: Joints,
        model: ModelTorque,
        pd: ProportionalDerivative,
    ) -> None:
        super().__init__(joints)
        count = len(joints.names)
        self._model = model
        self._krls = BayesianKrls(_Kernel(count), count, settings.dictionary_size, 1e-3)
        self._stride = max(round(0.01 / joints.period), 1)
        self._recent: list[tuple[JointState, Vector]] = []

    def reset(self) -> None:
        """Forget the recent steps."""
        self._recent = []

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Evaluate the model on the reference."""
        self.torque = self._krls.predict(self._input(*ahead))

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Learn from the last 10 ms."""
        state = observation.state
        if observation.holding or not outcome.driven or outcome.steps > 1:
            self._recent = []
        if len(self._recent) == self._stride:
            first = self._recent[0][0]
            motion = (
                (first.position + state.position) / 2,
                (first.velocity + state.velocity) / 2,
                (state.velocity - first.velocity) / (self._stride * self.joints.period),
            )
            command = np.mean([command for _, command in self._recent], axis=0)
            if np.abs(motion[1]).max() > 0.03:
                forecast = self._krls.forecast(self._input(*motion))
                self._krls.update(forecast, command - self._model.predict(*motion), 1e-3)
            self._recent = []
        self._recent.append((state, outcome.command))

    @property
    def dictionary_size(self) -> int:
        """The number of samples that the kernel model keeps."""
        return self._krls.size

    def export_state(self) -> Snapshot:
        """Return a copy of what was learned."""
        return self._krls.export_state()

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`."""
        self._krls.restore_state(snapshot)

    def _input(self, position: Vector, velocity: Vector, acceleration: Vector) -> Vector:
        return np.concatenate((position / 1.5, velocity / 3, acceleration / 3))
