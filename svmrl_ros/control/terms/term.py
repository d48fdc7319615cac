"""The parts that a controller's torque is the sum of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState, Reference

if TYPE_CHECKING:
    from svmrl_ros.control.settings import ControllerSettings
    from svmrl_ros.control.terms.feedback import ProportionalDerivative
    from svmrl_ros.control.terms.model_torque import ModelTorque


@dataclass(frozen=True)
class Joints:
    """What a term may know about the arm without a model.

    Attributes:
        names: The joints, in command order.
        period: Seconds between two steps.
        delay: Steps between a state and the start of the torque that answers it.
        max_torque: The limit on the whole command, in Nm.
        max_torque_rate: The limit on its change, in Nm/s. It may be infinite.
        max_learned: The limit on all learned terms together, in Nm.
    """

    names: tuple[str, ...]
    period: float
    delay: float
    max_torque: Vector
    max_torque_rate: Vector
    max_learned: Vector


@dataclass(frozen=True)
class TermContext(Joints):
    """All that a term is built from.

    Attributes:
        rng: The source of all randomness, so that a seed repeats a run.
        pd, model_torque: The two terms that every controller has.
    """

    model: ArmModel
    settings: "ControllerSettings"
    rng: np.random.Generator
    pd: "ProportionalDerivative"
    model_torque: "ModelTorque"


class Observation(NamedTuple):
    """What a term acts on.

    Attributes:
        error: e = q_d − q in rad.
        sliding_error: c = ė + Λe in rad/s, which the PD loop drives to zero.
        holding: The arm is being stopped or held, so nothing may explore or learn.
    """

    state: JointState
    reference: Reference
    error: Vector
    sliding_error: Vector
    holding: bool


class Outcome(NamedTuple):
    """What became of a step.

    Attributes:
        command: The torque that was sent, after all limits, in Nm.
        driven: The arm moves under our torque. When false, nothing may learn.
        hurried: The next state is due, so costly updates must be left out.
        steps: Periods since the step before: more than 1 when states were missed.
        trusted: It is driven or stands still, and nothing suggests that it ignores us.
        touched: Something has newly touched it, which may turn out to be a collision.
    """

    command: Vector
    driven: bool = True
    hurried: bool = False
    steps: int = 1
    trusted: bool = True
    touched: bool = False


class Term:
    """One summand of the torque. A step calls `prepare`, `act` and `learn`, in that order.

    Only `act` lies between a state and its command, so all else belongs in the other two.

    Attributes:
        torque: What it asked for in the last `act`, in Nm.
        friction: The most that it expects of each joint's friction, in Nm, if it learns that.
        supervised: Its torque is bounded, faded out while it does harm, and its state is saved.
    """

    supervised = True
    friction: Vector | float = 0.0

    def __init__(self, joints: Joints) -> None:
        self.joints = joints
        self.torque: Vector = np.zeros(len(joints.names))

    def reset(self) -> None:
        """Forget the recent steps, because the next does not follow them. Keep what is learned."""

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Do the work of the coming step that does not need its state.

        It may be called again before `act`, when that step comes at another time than expected.

        Args:
            state: The newest state so far.
            ahead: The reference at the middle of the time in which the coming command will act.
        """

    def act(self, observation: Observation) -> Vector:
        """Return this term's torque in Nm."""
        return self.torque

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Take in the step whose command has just been sent."""

    def take_load(self, torque: Vector) -> Vector:
        """Carry this much more from now on, if the term keeps a steady load. Return the rest."""
        return torque

    @property
    def dictionary_size(self) -> int:
        """The number of samples that the term's largest kernel model keeps."""
        return 0

    def export_state(self) -> Snapshot:
        """Return a copy of all that outlasts `reset`, the random generator included."""
        return {}

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""


class SoftTerm(Term):
    """Stands in for all terms that would fight a contact, and changes what the PD loop acts on."""

    supervised = False

    def reference(self, state: JointState, planned: Reference) -> Reference:
        """Return where the arm should be."""
        return planned

    def felt(self, observation: Observation) -> Observation:
        """Return what the PD loop is given."""
        return observation


TermFactory = Callable[[TermContext], Term]
