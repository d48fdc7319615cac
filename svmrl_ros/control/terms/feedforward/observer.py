"""Takes up, within some 50 ms, whatever load the models do not predict."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from svmrl_ros.arrays import Matrix, Snapshot, Vector
from svmrl_ros.control.terms.feedback import ProportionalDerivative
from svmrl_ros.control.terms.feedforward.history import (
    POSITION_DEVIATION,
    SURPLUS,
    VELOCITY_DEVIATION,
    History,
    window,
)
from svmrl_ros.control.terms.feedforward.inertia import InertiaEstimator
from svmrl_ros.control.terms.feedforward.noise import VelocityNoise
from svmrl_ros.control.terms.feedforward.ringing import Ringing
from svmrl_ros.control.terms.rollback import Rollback
from svmrl_ros.control.terms.term import Joints
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.snapshot import nested, part, saved_array
from svmrl_ros.model.arm_model import ArmModel

WINDOW_SECONDS = 0.02
# The loop needs 0.1 s to see that an arm has stopped obeying. Newer steps are not yet trusted.
UNCONFIRMED_SECONDS = 0.12
# g, k and λ below, as multiples of the PD loop's mean slope Λ.
LOAD_RATE = 1.6
DAMPING = 0.8
SLOPE = 0.2
# The ½ in Γ = M (M + Kv/2Λ)⁻¹, which slows the observer on light joints.
LIGHT_JOINT_WEIGHT = 0.5
# With more noise than this in the mean velocity of a tick, in rad/s, the rates fall.
QUIET = 0.008
# Without a model, M₀ is Kv times this. No sampled loop is stable with much less.
LEAST_INERTIA_SECONDS = 0.005
RELAX_SECONDS = 0.05


class _Estimate(NamedTuple):
    load: Vector
    extra_inertia: Matrix


class LoadObserver:
    """A disturbance observer on an inertia that it estimates itself. **Ours.**

        ḃ = gΓ (u − M (q̈ − q̈_d) − b),    τ = b + k ΔM (ė + λe),    Γ = M (M + Kv/2Λ)⁻¹

    u is the command beyond what the models predicted, so b is the load that they miss. The second
    part of τ damps the inertia that the PD gains were not made for. Without it, an arm that has
    just become a few times heavier than M would swing ever wider. Γ holds b back in directions
    where M is light or not yet known, since there it would merely integrate the PD torque.

    Args:
        speed: Scales g, k and λ, from 0 to 1.
        model: The arm, or None where it may not be used.
        stride: Steps a tick.
        units: The size of 1 rad on each joint.

    Attributes:
        length: The steps of history that it needs.
        inertia: M in kg m², as of the last tick.
    """

    def __init__(
        self,
        speed: float,
        joints: Joints,
        model: ArmModel | None,
        pd: ProportionalDerivative,
        stride: int,
        units: Vector,
    ) -> None:
        self._speed, self._joints, self._model, self._pd = speed, joints, model, pd
        self._quiet = QUIET * math.sqrt(stride)
        steps = max(round(WINDOW_SECONDS / joints.period), 1)
        self._weights = np.array(window(steps, joints.period, joints.delay))
        self._earlier: Rollback[_Estimate] = Rollback(
            math.ceil(UNCONFIRMED_SECONDS / (stride * joints.period))
        )
        self._relaxing = math.exp(-joints.period / RELAX_SECONDS)
        self._estimator = InertiaEstimator(joints, stride, units)
        self.length = self._estimator.length
        self.noise = VelocityNoise(stride, units)
        self._ringing = Ringing(stride * joints.period, units)
        self._noise_gain = float(np.linalg.norm(self._weights[0]))
        count = len(units)
        self._load, self._extra = np.zeros(count), np.zeros((count, count))
        self.inertia = self._load_gain = self._damping_gain = self._extra
        self._slope = 0.0
        self.reset()

    @property
    def torque(self) -> Vector:
        """τ in Nm."""
        return self._load + self._damping

    def reset(self) -> None:
        """Forget the recent steps, and keep the load and the inertia."""
        self._damping = np.zeros(len(self._load))
        self._ringing.reset()
        self._earlier.clear()

    def pause(self, obeyed: bool) -> None:
        """Pass a step without learning. If the arm has not obeyed, take back the last moments."""
        if self._earlier.copies and not obeyed:
            self._load, self._extra = self._earlier.copies[0]
        self._earlier.clear()
        self._damping = self._relaxing * self._damping

    def tick(self, history: History, position: Vector) -> None:
        """Follow the noise and the inertia, and set the rates to suit them."""
        if self._earlier.due():
            self._earlier.copies.append(_Estimate(self._load, self._extra))
        self.noise.update(history)
        if history.covers(self._weights):
            deviation = history.weighted(self._weights)[0, VELOCITY_DEVIATION]
            self._ringing.update(deviation, self._noise_gain * self.noise.level)
        if self._model is None:
            known = LEAST_INERTIA_SECONDS * self._pd.gain
        else:
            known = self._model.inertia(position)
        self._extra = self._estimator.improved(history, self.noise.level, known, self._extra)
        self.inertia = known + self._extra
        calm = min(self._quiet / max(self.noise.level.tolist()), self._ringing.trust)
        if self._pd.schedule.capped:
            # b answers the velocity with gM, which a gear bears no better than it does Kv.
            calm = min(calm, math.sqrt(self._pd.schedule.shares.min()))
        slopes = self._pd.slope.tolist()
        slope = sum(slopes) / len(slopes)
        rate = self._speed * calm * slope
        # g falls faster than k, since it is g that needs the damping.
        step = -math.expm1(-LOAD_RATE * calm * rate * self._joints.period)
        share = dposv(self.inertia + (LIGHT_JOINT_WEIGHT / slope) * self._pd.gain, self.inertia)[
            1
        ].T
        self._load_gain = step * share
        self._damping_gain = -DAMPING * rate * self._extra
        self._slope = SLOPE * rate

    def follow(self, history: History) -> None:
        """Take in the last step."""
        if not (self._earlier.copies and history.covers(self._weights)):
            self._damping = self._relaxing * self._damping
            return
        mean, change, acting = history.weighted(self._weights)
        load = acting[SURPLUS] - self.inertia.dot(change[VELOCITY_DEVIATION])
        load = self._load + self._load_gain.dot(load - self._load)
        bound = self._joints.max_learned
        self._load = np.minimum(np.maximum(load, -bound), bound)
        deviation = mean[VELOCITY_DEVIATION] + self._slope * mean[POSITION_DEVIATION]
        self._damping = self._damping_gain.dot(deviation)

    def reduce_load(self, change: Vector) -> None:
        """Let go of as much of the load as the models have just learned to predict, in Nm."""

        def rest(load: Vector) -> Vector:
            return np.minimum(
                np.maximum(load - change, np.minimum(load, 0.0)), np.maximum(load, 0.0)
            )

        self._load = rest(self._load)
        for index, (load, extra) in enumerate(list(self._earlier.copies)):
            self._earlier.copies[index] = _Estimate(rest(load), extra)

    def take_load(self, torque: Vector) -> Vector:
        """Add a torque to the load, and return what of it is not taken."""
        before, bound = self._load, self._joints.max_learned
        if self._speed:
            self._load = np.clip(before + torque, -bound, bound)
        return torque - (self._load - before)

    def export_state(self) -> Snapshot:
        """Return a copy of the estimates."""
        estimates = {"load": self._load.copy(), "extra_inertia": self._extra.copy()}
        return estimates | nested("noise", self.noise.export_state()) | self._ringing.export_state()

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        load = saved_array(snapshot, "load", self._load.shape)
        extra = saved_array(snapshot, "extra_inertia", self._extra.shape)
        if np.linalg.eigvalsh(extra / 2 + extra.T / 2)[0] < -1e-9 * np.abs(extra).max():
            raise InputError("the saved array extra_inertia is negative, so it is no inertia.")
        self.noise.restore_state(part("noise", snapshot))
        self._ringing.restore_state(snapshot)
        self._load, self._extra = load.copy(), extra.copy()
        self.reset()
