"""Every arm controller: one sum of terms."""

import numpy as np

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.control.settings import ControlSettings
from svmrl_ros.control.terms.action.term import discrete_action
from svmrl_ros.control.terms.feedback import Integral, ProportionalDerivative
from svmrl_ros.control.terms.feedforward import LearnedFeedForward
from svmrl_ros.control.terms.model_torque import ModelTorque
from svmrl_ros.control.terms.supervisor import Supervisor
from svmrl_ros.control.terms.term import Joints, Observation, Outcome, Term
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState, Reference


class Controller:
    """τ = PD + integral + model feed-forward + learned feed-forward + discrete action.

    The last two pass through the supervisor. A step calls `prepare`, `act` and `learn`.

    Attributes:
        terms: Each term by name. Its `torque` is what it asked for in the last `act`.
        learned: The terms that pass through the supervisor.
    """

    def __init__(
        self, settings: ControlSettings, model: ArmModel, joints: Joints, rng: np.random.Generator
    ) -> None:
        recipe = settings.recipe
        self.pd = ProportionalDerivative(settings.pd, joints, model)
        self.model = ModelTorque(joints, model, settings.model_use, settings.driver_adds_gravity)
        fixed: dict[str, Term] = {"model": self.model}
        if recipe.integral:
            fixed["integral"] = Integral(settings.pd, joints, self.pd)
        learned: dict[str, Term] = {}
        if recipe.feedforward:
            learned["feedforward"] = LearnedFeedForward(
                settings.feedforward, joints, self.model, self.pd
            )
        if recipe.action:
            learned["action"] = discrete_action(
                recipe.action, settings.action, joints, self.pd, rng, fading=recipe.feedforward
            )
        self.learned = list(learned.values())
        self.supervisor = Supervisor(settings.supervisor, joints, self.learned, self.pd)
        self.terms: dict[str, Term] = {"pd": self.pd, **fixed, **learned}
        self._added = [*fixed.values(), *([self.supervisor] if learned else [])]
        self._running = [self.pd, *self._added]
        self._stored = {**learned, "supervisor": self.supervisor}
        self.observation: Observation

    def reset(self) -> None:
        """Forget the recent steps, and keep what is learned."""
        for term in self._running:
            term.reset()

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Do the work of the coming step that does not need its state. See `Term.prepare`."""
        for term in self._running:
            term.prepare(state, ahead)

    def act(self, state: JointState, reference: Reference, holding: bool = False) -> Vector:
        """Return the torque in Nm, before limits."""
        error = reference.position - state.position
        sliding_error = reference.velocity - state.velocity + self.pd.slope * error
        self.observation = Observation(state, reference, error, sliding_error, holding)
        torque = self.pd.act(self.observation)
        for term in self._added:
            torque = torque + term.act(self.observation)
        return torque

    def learn(self, outcome: Outcome) -> None:
        """Take in the step whose command has just been sent."""
        for term in self._added:
            term.learn(self.observation, outcome)

    @property
    def dictionary_size(self) -> int:
        """The number of samples that the largest kernel model keeps."""
        return max(term.dictionary_size for term in self.terms.values())

    def export_state(self) -> Snapshot:
        """Return a copy of all that was learned, random generators included."""
        return {
            f"{name}.{key}": array
            for name, term in self._stored.items()
            for key, array in term.export_state().items()
        }

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        for name, term in self._stored.items():
            prefix = f"{name}."
            term.restore_state(
                {
                    key.removeprefix(prefix): array
                    for key, array in snapshot.items()
                    if key.startswith(prefix)
                }
            )
