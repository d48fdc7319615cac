"""Turns a control loop's steps into samples for the physical model."""

import math
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.physics.features import PhysicalFeatures
from svmrl_ros.control.terms.physics.model import PhysicalModel
from svmrl_ros.control.terms.term import Observation, Outcome, TermContext
from svmrl_ros.model.state import Reference

# Features and torque pass two filters with the first time constant, and are sampled at the second.
FILTER_SECONDS, SAMPLE_SECONDS = 0.025, 0.02
# Below this many rad/s a joint may stick, and its torque is only known to this share of the limit.
STUCK_SPEED, STUCK_NOISE = 0.005, 0.02
# The torque of an acceleration that was not planned is known to this share.
UNPLANNED_ERROR = 0.3
# After a path, the torque against friction fades over this many s.
RELAX_SECONDS = 0.1
# No state is believed to have changed more quickly than this, in rad/s².
WILDEST = 1e3
# The columns that are filtered along with Φ.
_COLUMNS = 9
MOTION = slice(-9, -6)
WEIGHT, DIRECTION, SURPLUS, UNPLANNED, STUCK, LAGGING = range(-6, 0)


class Sample(NamedTuple):
    """A stretch of motion that the model has just learned from.

    Attributes:
        change: What that has added to the model's present torque, in Nm.
        rest: The torque that the model leaves unexplained.
        variance, noise: The sample's own, and that of every sample, in Nm².
        unplanned: The acceleration beyond the reference's, whose `inertial` torque is left out.
        lagging: The speed that the positions show, less the measured velocity.
        whole: The filters have run long enough for `motion` and `direction` to be true means.
    """

    motion: Reference
    direction: Vector
    change: Vector
    rest: Vector
    variance: Vector
    noise: Vector
    unplanned: Vector
    inertial: Vector
    lagging: Vector
    whole: bool


class PhysicsLearner:
    """Predicts on the reference, and learns the command that would have kept the arm on it.

    The reference has no noise, and so gives no bias. The command that it needed is the one that
    was sent, less the torque of any acceleration that was not planned.

    Args:
        steps: How many steps of the control loop each of its own stands for.

    Attributes:
        torque: Φθ for the coming step, in Nm.
        direction: Of friction, in that step.
        stride, period: The steps and the seconds between two samples.
    """

    def __init__(self, context: TermContext, textbook: bool = False, steps: int = 1) -> None:
        self._context, period = context, steps * context.period
        self.stride = max(round(SAMPLE_SECONDS / period), 1)
        self._features = PhysicalFeatures(context.model, context.max_torque, textbook)
        memory = context.settings.feedforward.memory
        self.period = self.stride * period
        self.model = PhysicalModel(self._features, context.max_torque, self.period, memory)
        self._weight = -math.expm1(-period / FILTER_SECONDS)
        self._stuck_speed = STUCK_SPEED * context.model.scales
        # This step's columns, and those after one filter and after both.
        self._rows = np.zeros((3, len(context.names), len(self._features.prior) + _COLUMNS))
        self._now, self._filters = self._rows[0], self._rows[1:]
        self._now[:, WEIGHT] = 1.0
        self.torque, self._steps = np.zeros(len(context.names)), 0
        self.reset()

    def reset(self) -> None:
        """Forget the recent steps."""
        self._restart()
        self._last: Observation | None = None
        self._place: Vector | None = None
        self._directions = self._directions_before = self._features.still
        self.direction = self._directions[0]

    def prepare(self, ahead: Reference) -> None:
        """Evaluate the model for the coming step."""
        self._ahead = ahead
        travel = ahead.position - (ahead.position if self._place is None else self._place)
        self._directions = self._features.directions(self._directions_before, travel)
        self.direction = self._directions[0]
        load, mean = self._context.model_torque.load, self.model.fit.mean
        self._features.fill(self._now, ahead, self._directions, load, mean)
        self.torque = self._now[:, :-_COLUMNS].dot(mean)

    def learn(self, observation: Observation, outcome: Outcome, surplus: Vector) -> Sample | None:
        """Take in a step, and return the sample that it completes, if any.

        Args:
            surplus: The command beyond the URDF's torque, in Nm.
        """
        self._directions_before, self._place = self._directions, self._ahead.position
        last, self._last = self._last, observation
        seconds = outcome.steps * self._context.period
        if observation.holding:
            # A joint that is left at the edge of slipping would run on if the feedback were lost.
            self._directions_before = math.exp(-seconds / RELAX_SECONDS) * self._directions
        if observation.holding or not outcome.driven or last is None or seconds > FILTER_SECONDS:
            self._restart()
            return None
        (position, velocity), before = observation.state, last.state
        planned = observation.reference.velocity - last.reference.velocity
        gained = (velocity - before.velocity - planned) / seconds
        if np.count_nonzero(np.abs(gained) > WILDEST):
            self._restart()
            return None
        columns = self._now.T
        columns[MOTION] = self._ahead
        columns[DIRECTION:] = (
            self.direction,
            surplus,
            gained,
            np.abs(self._ahead.velocity) < self._stuck_speed,
            (position - before.position) / seconds - (velocity + before.velocity) / 2,
        )
        self._filters += self._weight * (self._rows[:2] - self._filters)
        self._steps += 1
        if self._steps < self.stride or outcome.hurried:
            return None
        self._steps = 0
        return self._sample()

    def rotors(self, deviations: float | Matrix) -> Vector:
        """Return the rotors' learned inertia in kg m², plus some standard deviations."""
        fit, columns = self.model.fit, self._features.own_columns("rotor")
        spread = np.sqrt(np.maximum(fit.covariance.diagonal()[columns], 0.0))
        return np.maximum(fit.mean[columns] + deviations * spread, 0.0) / self._context.model.scales

    def friction(self) -> tuple[Vector, Vector]:
        """Return the most that friction may now be at rest, and how far it then falls, in Nm."""
        return self._features.friction(self.model.fit.mean, self.model.fit.covariance.diagonal())

    def _restart(self) -> None:
        self._filters[:], self._steps = 0.0, 0

    def _sample(self) -> Sample:
        context, fit, columns = self._context, self.model.fit, self._filters[1].T
        inertia = context.model.inertia(self._ahead.position)
        # It may be a bump, a gear's twist or a glitch, so its torque is in doubt.
        unplanned = inertia.dot(columns[UNPLANNED]) + self.rotors(0.0) * columns[UNPLANNED]
        # Under a cap, its quick part may be a rotor that rings while its link stands still.
        quick = np.abs(self._filters[0, :, UNPLANNED] - columns[UNPLANNED])
        ringing = np.abs(inertia).dot((1 - context.pd.schedule.shares) * quick)
        variance = (UNPLANNED_ERROR * unplanned) ** 2 + ringing**2
        variance += (STUCK_NOISE * context.max_torque * columns[STUCK]) ** 2
        features, torque, before = columns[:-_COLUMNS].T, columns[SURPLUS] - unplanned, fit.mean
        self.model.update(features, torque, variance)
        weight = max(columns[WEIGHT, 0], 1e-9)
        return Sample(
            Reference(*columns[MOTION] / weight),
            columns[DIRECTION] / weight,
            self._now[:, :-_COLUMNS].dot(fit.mean - before),
            torque - features.dot(fit.mean),
            variance,
            self.model.noise,
            columns[UNPLANNED].copy(),
            unplanned,
            columns[LAGGING].copy(),
            weight > 0.9,
        )
