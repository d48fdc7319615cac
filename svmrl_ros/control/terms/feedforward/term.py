"""The term that joins the kernel model and the observer."""

import math
from collections.abc import Iterator

import numpy as np

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.control.terms.feedforward.dynamics import DynamicsModel
from svmrl_ros.control.terms.feedforward.history import (
    COMMAND,
    DIRECTION,
    POSITION,
    POSITION_DEVIATION,
    VELOCITY,
    VELOCITY_DEVIATION,
    History,
    window,
)
from svmrl_ros.control.terms.feedforward.noise import beyond
from svmrl_ros.control.terms.feedforward.observer import UNCONFIRMED_SECONDS, LoadObserver
from svmrl_ros.control.terms.physics.term import PhysicalFeedForward
from svmrl_ros.control.terms.term import Observation, Outcome, Term, TermContext
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.snapshot import nested, part
from svmrl_ros.model.state import JointState, Reference

# The observer reviews its estimates once a tick, and the kernel model learns every other tick.
TICK_SECONDS = 0.01
SAMPLE_SECONDS = 0.1
UPDATE_STAGES = 3
# Missed states are filled in up to a gap of this length.
GAP_SECONDS = 0.03
# Deviations from the reference that are too small to change the torque, in rad and rad/s, and the
# standard deviations that are put down to noise.
SLIGHT_POSITION = 0.01
SLIGHT_VELOCITY = 0.03
SLIGHT_DEVIATIONS = 2.5
# An unplanned acceleration may be a bump or a sensor's glitch, so the torque that goes with it is
# only known to this share. One beyond `acceleration_scale` teaches nothing.
UNPLANNED_ERROR = 0.3
# The friction on a joint that sticks is whatever it takes, so its torque is known to this share.
STUCK_ERROR = 0.5


def learned_feedforward(context: TermContext) -> Term:
    """Return the learner that the settings ask for. Physics needs the whole URDF."""
    physics = context.settings.model_use == "full"
    return PhysicalFeedForward(context) if physics else LearnedFeedForward(context)


class LearnedFeedForward(Term):
    """τ = f(q_d, q̇_d, q̈_d) + the observer's torque, where f learns what the URDF gets wrong.

    Every stretch of motion is a sample of the inverse dynamics: its mean state and acceleration,
    and the mean of the commands that acted meanwhile. Nothing is learned while the reference is at
    rest or the arm is not driven, and the torque that carries the arm then stays as it is.
    """

    def __init__(self, context: TermContext) -> None:
        super().__init__(context)
        settings, model, period = context.settings.feedforward, context.model_torque, context.period
        self._model = model
        self._units = units = context.model.scales
        self._sharpness = 1 / (settings.friction_velocity * units)
        self._usual_acceleration = settings.acceleration_scale * units
        self._stride = stride = max(round(TICK_SECONDS / period), 1)
        self._dynamics = DynamicsModel(settings, units, 2 * stride * period)
        self._observer = LoadObserver(
            settings.observer_speed, context, model.model, context.pd, stride, units
        )
        age = math.ceil(UNCONFIRMED_SECONDS / period)
        sample = window(round(SAMPLE_SECONDS / period), period, context.delay, age)
        self._weights = np.array(sample)
        self._slight_acceleration = SLIGHT_DEVIATIONS * float(np.linalg.norm(sample.slope))
        self._history = History(len(units), max(len(sample.mean), self._observer.length))
        self._ahead = Reference(self.torque, self.torque, self.torque)
        self._direction = self._predicted = self.torque
        self._next_tick = self._next_sample = 0
        self._restart_history()

    def reset(self) -> None:
        """Forget the recent steps, and keep what is learned."""
        self._observer.reset()
        self._restart_history()

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Evaluate the kernel model on the reference."""
        self._ahead = ahead
        self._direction = np.tanh(ahead.velocity * self._sharpness)
        self._predicted = self._dynamics.predict(ahead, self._direction)
        self.torque = self._predicted + self._observer.torque

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Take in the step. The costly parts fall on different steps, where the rate allows."""
        resting = max(map(abs, self._direction.tolist())) < math.tanh(1.0)
        if observation.holding or resting or not outcome.driven:
            self._observer.pause(outcome.driven)
            self._restart_history()
            return
        missed = outcome.steps - 1
        if missed * self.joints.period > GAP_SECONDS:
            self._restart_history()
        history, state, reference = self._history, observation.state, observation.reference
        deviation = state.velocity - reference.velocity
        clear = beyond(deviation, SLIGHT_DEVIATIONS * self._observer.noise.level)
        quantities = (
            reference.position,
            reference.velocity,
            -observation.error,
            deviation,
            np.tanh(self._sharpness * (reference.velocity + clear)),
            outcome.command,
            outcome.command - self._model.torque - self._predicted,
        )
        history.append(quantities, missed)
        ticked = history.count >= self._next_tick
        if ticked:
            self._next_tick = history.count + self._stride
            self._observer.tick(history, reference.position)
        self._observer.follow(history)
        if not outcome.hurried:
            self._train(ticked)

    def take_load(self, torque: Vector) -> Vector:
        """Leave the torque to the observer, if that is switched on."""
        return self._observer.take_load(torque)

    @property
    def dictionary_size(self) -> int:
        """The number of samples that the kernel model keeps."""
        return self._dynamics.size

    def export_state(self) -> Snapshot:
        """Return a copy of all that outlasts `reset`."""
        dynamics = nested("dynamics", self._dynamics.export_state())
        return dynamics | nested("observer", self._observer.export_state())

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        if part("physics", snapshot):
            raise InputError(
                "it was learned with the whole URDF. Set model to full, or leave out --load."
            )
        self._dynamics.restore_state(part("dynamics", snapshot))
        self._observer.restore_state(part("observer", snapshot))
        self._restart_history()

    def _restart_history(self) -> None:
        self._history.clear()
        self._pending_update: Iterator[bool] = iter(())
        self._next_tick = 0
        self._next_sample = self._weights.shape[1]

    def _train(self, ticked: bool) -> None:
        """Update the kernel model, spread over the steps between two ticks if there are enough."""
        staged = self._stride >= UPDATE_STAGES
        if staged and (ticked or next(self._pending_update, False)):
            return
        if self._history.count >= self._next_sample:
            self._next_sample = self._history.count + 2 * self._stride
            self._pending_update = self._learn_sample()
            while next(self._pending_update, False) and not staged:
                pass

    def _learn_sample(self) -> Iterator[bool]:
        """Learn from one window of motion, and take what was learned off the observer's load."""
        mean, change, acting = self._history.weighted(self._weights)
        # Under feedback, a slight deviation comes with the torque that opposes it. A model that saw
        # such deviations would learn the PD law in reverse, so it sees the reference instead.
        slight = self._slight_acceleration * self._observer.noise.level
        deviation = beyond(change[VELOCITY_DEVIATION], slight)
        unplanned = float(np.linalg.norm(deviation / self._usual_acceleration))
        if unplanned > 1:
            return
        motion = Reference(
            mean[POSITION] + beyond(mean[POSITION_DEVIATION], SLIGHT_POSITION * self._units),
            mean[VELOCITY] + beyond(mean[VELOCITY_DEVIATION], SLIGHT_VELOCITY * self._units),
            change[VELOCITY] + deviation,
        )
        unseen = self._observer.inertia.dot(change[VELOCITY_DEVIATION] - deviation)
        torque = acting[COMMAND] - unseen - self._model.predict(*motion)
        # The positions show a joint that sticks or slips back, however noisy the velocities are.
        planned = mean[VELOCITY] * self._sharpness
        moved = planned + change[POSITION_DEVIATION] * self._sharpness
        stuck = (np.abs(planned) > 1) & (2 * moved * planned < planned * planned)
        direction = np.where(stuck, np.tanh(beyond(moved, 1.0)), mean[DIRECTION])
        variance = (UNPLANNED_ERROR * unplanned) ** 2 + STUCK_ERROR**2 * bool(
            np.count_nonzero(stuck)
        )
        self._dynamics.forget()
        yield True
        forecast = self._dynamics.forecast(motion, direction)
        yield True
        self._dynamics.update(forecast, torque, variance)
        learned = self._dynamics.predict(self._ahead, self._direction) - self._predicted
        self._observer.reduce_load(learned)
        self._history.shift_surplus(learned)
        yield True
