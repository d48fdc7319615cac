"""The torque of every controller: one sum of terms."""

import math
from collections.abc import Mapping
from pkgutil import resolve_name

import numpy as np

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.control.gains.tuner import GainTuner
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.control.terms.feedback import ProportionalDerivative
from svmrl_ros.control.terms.hold import Hold
from svmrl_ros.control.terms.model_torque import ModelTorque
from svmrl_ros.control.terms.supervisor import Supervisor
from svmrl_ros.control.terms.term import (
    Joints,
    Observation,
    Outcome,
    SoftTerm,
    Term,
    TermContext,
    TermFactory,
)
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.snapshot import nested, part, saved_array
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import Limits
from svmrl_ros.model.state import JointState, Reference

# An announced payload comes in over this many s.
PAYLOAD_SECONDS = 0.3


class TorqueSum:
    """τ = PD + model + the recipe's and the user's terms, which `hold` replaces during a stop.

    Attributes:
        by_name: Each term.
        observation, felt: What the last `act` saw, and what it gave the PD loop.
        soft: The term that stands in for the others while the arm yields, if it does.
        load: The recent mean of the command beyond the model's torque, in Nm.
    """

    def __init__(
        self,
        settings: ControllerSettings,
        model: ArmModel,
        limits: Limits,
        own_terms: Mapping[str, TermFactory],
    ) -> None:
        bounds = limits.torque, limits.torque_rate, limits.learned
        joints = Joints(model.joints, 1 / settings.rate, settings.delay, *bounds)
        tuned = settings.pd.automatic and limits.enforced
        self.pd = ProportionalDerivative(settings.pd, joints, model, tuned)
        self.model = ModelTorque(joints, model, settings.model_use, settings.driver_adds_gravity)
        self.model.follows_arm = tuned
        # The plant draws from (1, episode), so neither side's draws depend on the other's.
        rng = np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=(0,)))
        self.context = context = TermContext(
            **vars(joints),
            model=model,
            settings=settings,
            rng=rng,
            pd=self.pd,
            model_torque=self.model,
        )
        added: dict[str, Term] = {
            name: resolve_name(f"{__package__}.{factory}")(context)
            for name, factory in settings.recipe.terms.items()
        }
        self.tuner = GainTuner(context, limits.velocity) if tuned else None
        added |= {"tuning": self.tuner} if self.tuner else {}
        self.hold = Hold(context)
        self.by_name: dict[str, Term] = {"pd": self.pd, "model": self.model, "hold": self.hold}
        for name, factory in own_terms.items():
            if name in (*self.by_name, *added, "supervisor", "gains") or not name.isidentifier():
                raise InputError(f"terms: {name!r} is taken, or is not one word. Rename the term.")
            added[name] = factory(context)
        self.by_name |= added
        supervised = {name: term for name, term in added.items() if term.supervised}
        self.supervisor = Supervisor(settings.supervisor, joints, [*supervised.values()], self.pd)
        self._stored = {**supervised, "supervisor": self.supervisor}
        self._added = [term for term in added.values() if not term.supervised]
        self._added += [self.supervisor] if supervised else []
        self._acting = self._added
        self.load = self._nothing = self.pd.torque
        self.observation: Observation
        self.felt: Observation
        self.soft: SoftTerm | None = None
        self._law_changed = False
        self._payload: Vector | None = None
        self._payload_steps: list[Vector] = []

    def reset(self, state: JointState, load: Vector | None) -> None:
        """Forget the recent steps, because the reference has been put where the arm is."""
        still = np.zeros(len(state.position))
        self.observation = Observation(state, Reference(*state, still), still, still, True)
        self.load = still if load is None else load
        self.pd.reset()
        self.end_hold(keep_load=False)

    def start_hold(self, load: Vector, doubted: Vector, doubt_after: Vector | float = 0.0) -> None:
        """Let `hold` stand in for the other terms. The arguments are those of `Hold.start`.

        While commands are far apart, a load that was withdrawn could not come back in time.
        """
        self.stand_in(self.hold)
        self.hold.start(load, doubted, math.inf if self.pd.undersampled else doubt_after)

    def stand_in(self, term: Term) -> None:
        """Let one term act in place of all that learn or integrate, until `end_hold`."""
        self.hold.stop()
        self._act_with([term], None)

    def soften(self, term: SoftTerm) -> None:
        """Let the arm yield. The gains go on being tuned, since they cap its stiffness."""
        self.hold.stop()
        self._act_with([term, self.tuner] if self.tuner else [term], term)
        self._law_changed = True

    def carry(self, payload: Vector) -> None:
        """Go over to this `ModelTorque.payload`, if it is another. Steady loads give way to it."""
        if payload is not self._payload:
            before = 0 * payload if self.model.payload is None else self.model.payload
            count = round(PAYLOAD_SECONDS / self.context.period) * bool((before != payload).any())
            self._payload_steps = list(np.linspace(payload, before, count, endpoint=False))
            self._payload = payload

    def _act_with(self, terms: list[Term], soft: SoftTerm | None) -> None:
        self._acting, self.soft = terms, soft
        self.model.follows_arm = bool(self.tuner or soft)
        if self.tuner:
            self.tuner.soft = soft is not None

    def _change_payload(self) -> None:
        model, payload, still = self.model, self._payload_steps.pop(), self._nothing
        change = payload - (0.0 if model.payload is None else model.payload)
        position = self.observation.state.position
        rest = -self.context.model.regressor(position, still, still).dot(change)
        model.payload, model.payload_torque = payload if payload.any() else None, still
        self.load = self.load + rest
        for term in self._acting:
            rest = term.take_load(rest)

    def end_hold(self, keep_load: bool) -> None:
        """Go back to the other terms, which carry on from the hold's torque if asked to."""
        rest = self.hold.torque
        self.hold.stop()
        self._act_with(self._added, None)
        for term in self._added:
            term.reset()
        if keep_load:
            still = self.observation._replace(holding=True)
            for term in self._added:
                term.prepare(still.state, still.reference)
                rest = rest - term.act(still)
            for term in self._added:
                rest = term.take_load(rest) if np.isfinite(rest).all() else rest

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Do the work of the coming step that does not need its state. See `Term.prepare`."""
        self.pd.prepare(state, ahead)
        self.model.prepare(state, ahead)
        for term in self._acting:
            term.prepare(state, ahead)

    def act(self, state: JointState, reference: Reference, holding: bool = False) -> Vector:
        """Return the torque in Nm, before limits."""
        soft = self.soft
        reference = soft.reference(state, reference) if soft else reference
        error = reference.position - state.position
        sliding_error = reference.velocity - state.velocity + self.pd.slope * error
        self.observation = Observation(state, reference, error, sliding_error, holding)
        self.felt = soft.felt(self.observation) if soft else self.observation
        if self._law_changed and self.pd.filter:
            # A blend starts from this step's torque, which must not hide a step in the filter.
            self.pd.filter.settle(self.felt.sliding_error)
        self._law_changed = False
        torque = self.pd.act(self.felt) + self.model.torque
        for term in self._acting:
            torque = torque + term.act(self.observation)
        return torque

    @property
    def added_torque(self) -> Vector:
        """What the last `act` added to the PD loop and the model, in Nm."""
        first, *others = [term.torque for term in self._acting] or [self._nothing]
        return sum(others, first)

    @property
    def friction(self) -> Vector | float:
        """The friction that the terms expect, in Nm."""
        return sum(term.friction for term in self.by_name.values())

    @property
    def dither(self) -> Vector | float:
        """The tuner's share of the last `act`, in Nm."""
        return self.tuner.torque if self.tuner and self.tuner in self._acting else 0.0

    def without_dither(self) -> Vector:
        """Drop the tuner's torque, and return the last `act` with its quick changes left out."""
        assert self.tuner is not None
        self.tuner.torque = self._nothing
        return self.model.torque + self.load

    def learn(self, outcome: Outcome) -> None:
        """Take in the step whose command has just been sent."""
        self.pd.learn(self.felt, outcome)
        surplus = outcome.command - self.model.torque
        self.load = self.load + self.pd.mean_weight * (surplus - self.load)
        for term in self._acting:
            term.learn(self.observation, outcome)
        if self._payload_steps:
            self._change_payload()

    def roll_back(self) -> None:
        """Take back what was learned just before a fault."""
        self.supervisor.roll_back()
        if self.tuner:
            self.tuner.roll_back()

    @property
    def dictionary_size(self) -> int:
        """The number of samples that the largest kernel model keeps."""
        return max(term.dictionary_size for term in self.by_name.values())

    def export_state(self) -> Snapshot:
        """Return a copy of all that was learned, random generators included."""
        snapshot: Snapshot = {}
        for name, term in self._stored.items():
            snapshot |= nested(name, term.export_state())
        if self.tuner:
            gains = self.tuner.export_state() | {"schedule": self.pd.schedule.parameters}
            snapshot |= nested("gains", gains | {"period": np.array(self.context.period)})
        return snapshot

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        for name, term in self._stored.items():
            term.restore_state(part(name, snapshot))
        # Gains that were found at another rate say nothing about this one.
        gains, shape = part("gains", snapshot), self.pd.schedule.parameters.shape
        if self.tuner and gains and saved_array(gains, "period", ()) == self.context.period:
            self.tuner.restore_state(gains)
            self.pd.schedule.adopt(saved_array(gains, "schedule", shape, above=-1e-300))
