"""The terms that feed the error back: the PD loop and its integral."""

import math
from dataclasses import dataclass

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.gains.margin import MAX_CROSSOVER
from svmrl_ros.control.gains.schedule import GainSchedule
from svmrl_ros.control.gains.velocity_filter import VelocityFilter
from svmrl_ros.control.terms.steady_load import SteadyLoad
from svmrl_ros.control.terms.term import Joints, Observation, Outcome, Term, TermContext
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import MAX_DEFAULT_BANDWIDTH
from svmrl_ros.model.state import JointState, Reference, per_joint
from svmrl_ros.settings import SettingError, Settings, setting

# The phase lag in rad that the torque-rate limit may add at w before the loop softens.
MAX_RATE_LAG = 0.3
SOFTEST = 0.15
SOFTEN_SECONDS = 0.005
STIFFEN_SECONDS = 0.5
# The most that w times the time between two commands may be, in rad. The loop is unstable from 1.
MAX_SAMPLING_LAG = 0.5
# The expected gap between commands shrinks by this many seconds a second. Errors decay faster.
GAP_RECOVERY = 0.2
# A softened loop takes up a load at this share of its w.
LOAD_RATE = 0.25
# An integral's rate may be this share of Kv/M. The loop is unstable from 1.
STABLE_INTEGRAL = 0.25
# A gain of this many s/rad times the torque limit is stable even on the lightest geared rotors.
SAFE_GAIN = 0.1
# With tuning, Λ is this many rad over a slow bus's delay, which is these periods and s.
TUNED_LAG, BUS_PERIODS, BUS_SECONDS = 0.19, 2.6, 0.0024
# The corner of the velocities' filter is then this many times Λ.
FILTER_CORNER = 21.0
# Tuned gains follow the pose once in this many s.
POSE_SECONDS = 0.008


@dataclass(frozen=True)
class PdSettings(Settings):
    """The gains, which every controller shares."""

    bandwidth: float = setting(
        0.0,
        "w in τ = M(q)(w²e + 2wė). 0: the gains are found from the arm's motion.",
        unit="rad/s",
        minimum=0.0,
        maximum=1000.0,
    )
    gain: tuple[float, ...] = setting(
        (), "Kv in τ = Kv(ė + Λe), in place of the bandwidth.", unit="Nm s/rad", above=0.0
    )
    slope: tuple[float, ...] = setting((), "Λ, which goes with the gain.", unit="1/s", above=0.0)
    integral_rate: float = setting(
        2.5, "The integral term grows by this times the PD torque.", unit="1/s", minimum=0.0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.gain) != bool(self.slope):
            raise SettingError("gain", "give both gain and slope, or neither.")
        if self.gain and self.bandwidth:
            raise SettingError("bandwidth", "it has no effect while gain and slope are given.")

    @property
    def automatic(self) -> bool:
        """Whether the gains are ours to choose."""
        return not (self.gain or self.bandwidth)


class ProportionalDerivative(Term):
    """τ = Kv c with c = ė + Λe (Shah and Gopal, section IV-A).

    Without given gains, Kv = 2w M(q) and Λ = w/2, so that every joint of any arm answers like a
    critically damped spring of frequency w. A joint with a cap gets further damping below the
    frequency Λ, from the error's rate through a low-pass filter. See `GainSchedule`.

    Args:
        tuned: A `GainTuner` will set the floors and caps.

    Attributes:
        gain: Kv in Nm s/rad, for the coming step.
        slope, full_slope: Λ in 1/s, as it is now and before it is softened.
        schedule: Gives Kv before it is softened, with the floors and caps that have been found.
        safe_levels, rigid_levels: Each joint's Kv that is safe with a gear, and without one.
        harmless_gap: The longest time between commands that the full gains bear, in s.
        expected_gap: The time between commands that the gains allow for now, in s.
        filter: Smooths c where the gains are tuned, and the less so the lower a joint's cap is.
        sliding_error: c after that filter.
        demand: τ before `bound`, in Nm.
        bound: While it is set, τ stays within its second torque of its first.
        mean: τ̄, the recent mean of τ in Nm.
        lag_suspected: The states may be late, so that τ says nothing of a load.
        mean_weight: The weight that the last step had in that mean.
    """

    def __init__(
        self, settings: PdSettings, joints: Joints, model: ArmModel, tuned: bool = False
    ) -> None:
        super().__init__(joints)
        self._bandwidth = settings.bandwidth or min(0.1 / joints.period, MAX_DEFAULT_BANDWIDTH)
        self._model = None if settings.gain else model
        self.gain: Matrix = np.diag(per_joint("pd.gain", settings.gain or (0.0,), joints.names))
        slope = self._bandwidth / 2
        self.filter: VelocityFilter | None = None
        if tuned:
            delay = BUS_PERIODS * joints.period + BUS_SECONDS
            slope = min(TUNED_LAG / delay, MAX_DEFAULT_BANDWIDTH / 2)
            self._bandwidth = MAX_CROSSOVER * slope / 2
            self.filter = VelocityFilter(FILTER_CORNER * slope, joints.period, len(joints.names))
        self.slope = per_joint("pd.slope", settings.slope or (slope,), joints.names)
        rigid = 2 * self._bandwidth * model.inertia(np.clip(0.0, model.lower, model.upper))
        self.gain, self.rigid_levels = self.gain if settings.gain else rigid, rigid.diagonal()
        self.schedule, self.full_slope = GainSchedule(self.gain), self.slope
        self.safe_levels = SAFE_GAIN * joints.max_torque / model.scales
        self._frequency = 2 * float(self.slope.max())
        self._share = self._rate_share = self._gap_share = 1.0
        self.expected_gap = self.harmless_gap = max(
            joints.period, MAX_SAMPLING_LAG / self._frequency
        )
        self.mean = self.demand = self._slow_error = self.torque
        self._slow_damping = self._scheduled = 0 * self.gain
        self.lag_suspected = False
        self._pose_age = self._pose_steps = round(POSE_SECONDS / joints.period) if tuned else 0
        self._filtering = self.sliding_error = self.torque
        self.mean_weight, self._lowest = 0.0, -joints.max_torque
        self.bound: tuple[Vector, Vector] | None = None

    @property
    def undersampled(self) -> bool:
        """Whether the loop is softened because commands have been far apart."""
        return self._gap_share < 1

    def integral_rate(self, wanted: float) -> Vector | float:
        """Return a rate in 1/s, lowered for each joint whose capped gain could not bear it."""
        if not self.schedule.capped:
            return wanted
        return np.minimum(wanted, STABLE_INTEGRAL * 2 * self._bandwidth * self.schedule.slow_gains)

    def allow_for_rotors(self, inertia: Vector) -> None:
        """Let tuning count on rotors of at least this many kg m² beyond the model's."""
        self.schedule.rotor_gains = 2 * self._bandwidth * inertia

    def felt_torque(self, acceleration: Vector) -> Vector:
        """Return the torque of an acceleration, on the inertia that the gains are made for."""
        return self.schedule.gain.dot(acceleration) / (2 * self._bandwidth)

    def reset(self) -> None:
        """Start from no error."""
        self.mean = self.demand = self._slow_error = self.torque = np.zeros_like(self.torque)
        self._pose_age = self._pose_steps
        if self.filter:
            self.filter.settle(self.torque)

    def allow_for_gap(self, seconds: float) -> None:
        """Lower w so that the loop stays stable if the next command acts as long as the last did.

        With the share s of w, τ = s Kv (ė + sΛe) + (1 − s²) τ̄, where τ̄ is the recent mean of τ.
        So the stiffness against a steady load stays as it was, and the arm does not sag.
        """
        if seconds <= self.harmless_gap == self.expected_gap:
            return
        shrunk = self.expected_gap - GAP_RECOVERY * seconds
        self.expected_gap = max(seconds - 1e-9, shrunk, self.harmless_gap)
        self._gap_share = self.harmless_gap / self.expected_gap
        self._scale()

    def keep_within_rate(self, backlog: float) -> None:
        """Lower w while the torque-rate limit holds the command back, and then restore it.

        A stiff loop behind a rate limit turns a large disturbance into a growing oscillation.

        Args:
            backlog: The seconds that the command needs to reach the torque that was asked for.
        """
        period, share = self.joints.period, self._rate_share
        if backlog * self._share * self._frequency > MAX_RATE_LAG:
            self._rate_share = max(share * math.exp(-period / SOFTEN_SECONDS), SOFTEST)
        else:
            self._rate_share = min(share + period / STIFFEN_SECONDS, 1.0)
        self._scale()

    def _scale(self) -> None:
        if (share := min(self._rate_share, self._gap_share)) != self._share:
            self._share = share
            self.slope = share * self.full_slope
            self._take_gain()

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Follow the arm's inertia."""
        schedule = self.schedule
        if self._model is not None and self._pose_age >= self._pose_steps:
            schedule.follow(2 * self._bandwidth * self._model.inertia(state.position))
            self._pose_age = 0
        if schedule.gain is not self._scheduled:
            self._take_gain()

    def _take_gain(self) -> None:
        schedule, share = self.schedule, self._share
        self._scheduled = schedule.gain
        self.gain = schedule.gain if share == 1 else schedule.softened(share, self.safe_levels)
        if schedule.capped:
            self._filtering = schedule.filter_shares
            # Shaped as Kv is, or it would drive a direction that has little damping.
            root = np.sqrt(share * schedule.slow_shares * self.slope)
            self._slow_damping = root[:, None] * self.gain * root

    def act(self, observation: Observation) -> Vector:
        """Return Kv c."""
        sliding = observation.sliding_error
        if self.filter and self._gap_share == 1:
            filtered = self.filter.output(sliding)
            capped = self.schedule.capped
            sliding = sliding + self._filtering * (filtered - sliding) if capped else filtered
        self.sliding_error, torque = sliding, self.gain.dot(sliding)
        if self.schedule.capped:
            torque = torque + self._slow_damping.dot(observation.error - self._slow_error)
        if self._gap_share < 1:
            torque = torque + (1 - self._gap_share**2) * self.mean
        self.demand = self.torque = torque
        if self.bound is not None:
            centre, reach = self.bound
            # All joints are scaled alike, since clipping one would jolt the others.
            share = (reach / np.maximum(np.abs(torque - centre), 1e-12)).min()
            self.torque = centre + min(share, 1.0) * (torque - centre)
        return self.torque

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Follow the mean. A wild state counts for no more than the torque limit."""
        self._pose_age += outcome.steps
        if self.filter and outcome.steps == 1 == self._gap_share:
            self.filter.advance()
        elif self.filter:
            self.filter.settle(observation.sliding_error)
        rate = LOAD_RATE * self._gap_share * self._frequency * (not self.lag_suspected)
        # After one long gap τ is far too high to be held for another.
        seconds = min(outcome.steps * self.joints.period, self.expected_gap)
        self.mean_weight = -math.expm1(-rate * seconds)
        torque = np.minimum(np.maximum(self.torque, self._lowest), self.joints.max_torque)
        self.mean = self.mean + self.mean_weight * (torque - self.mean)
        if self.schedule.capped:
            weight = -math.expm1(
                -outcome.steps * self.joints.period * self._share * self._frequency / 2
            )
            self._slow_error = self._slow_error + weight * (observation.error - self._slow_error)
        else:
            self._slow_error = observation.error


class Integral(Term):
    """τ = k ∫ Kv c dt, as a `SteadyLoad`."""

    supervised = False

    def __init__(self, context: TermContext) -> None:
        super().__init__(context)
        self._rate, self._pd = context.settings.pd.integral_rate, context.pd
        self._load = SteadyLoad(context, context.model.scales)

    def reset(self) -> None:
        """Start from zero."""
        self._load.clear()
        self.torque = self._load.torque

    def take_load(self, torque: Vector) -> Vector:
        """Add the torque to the integral."""
        return self._load.carry(torque)

    def act(self, observation: Observation) -> Vector:
        """Return the integral, this step's share included."""
        bound = self.joints.max_learned
        self._change = self._pd.integral_rate(self._rate) * self.joints.period * self._pd.torque
        self.torque = np.minimum(np.maximum(self._load.torque + self._change, -bound), bound)
        return self.torque

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Keep this step's share."""
        self._load.add(self._change, observation, outcome)
