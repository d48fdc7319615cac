"""From a driver's states, with all their faults, to one clean state at a time."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import compress, pairwise
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Vector
from svmrl_ros.control.safety.joint_merger import JointMerger
from svmrl_ros.control.safety.lag_watch import LagWatch
from svmrl_ros.control.safety.sensor_checks import SensorChecks, plausible
from svmrl_ros.control.safety.stamp_clock import StampClock
from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState, Measurement

# After this many states without a velocity, the driver is taken to have none.
STRAY_SAMPLES = 2
RATE_SAMPLES = 50
RATE_TOLERANCE = 1.25
# While some joints are frozen, the others go without feedback for no longer than this, in s.
PARTIAL_SECONDS = 0.025
# No ROS stamp is larger.
MAX_SECONDS = 2**32


class Sample(NamedTuple):
    """A state of all our joints, with its stamp and its time on the `StampClock`, in ns.

    Attributes:
        jumped: The positions before it were frozen, so it does not follow from them.
    """

    stamp: int
    time: int
    state: JointState
    jumped: bool = False


class PartialState(NamedTuple):
    """A state in which some positions and velocities are `unknown`, and when it came."""

    state: JointState
    unknown: NDArray[np.bool_]
    heard_at: float


class StateStream:
    """Skips what cannot be trusted, and keeps the newest state. `now` is the caller's clock in s.

    Args:
        timeout: States are stale after this many seconds without one.
        check_sensors: Look for frozen positions and velocities.
        exact: A simulator in lockstep sends the states, so their stamps need no second look.

    Attributes:
        latest: The newest state.
        partial: A newer one, while some joints are frozen and others are not.
        heard_at, first_heard_at: When it came, and when the first since a restart did.
        behind: The last `take` passed over at least one state.
        skipped: How many states were skipped.
        problem: Why, if any was since the newest.
    """

    def __init__(
        self,
        model: ArmModel,
        period: float,
        timeout: float,
        check_sensors: bool = True,
        exact: bool = False,
    ) -> None:
        self._model, self._period, self._timeout = model, period, timeout
        self._check_sensors, self._exact = check_sensors, exact and not check_sensors
        self._continuous = model.continuous if model.continuous.any() else None
        self._recent: deque[int] = deque(maxlen=RATE_SAMPLES)
        self.merger = JointMerger(model, period)
        self.lag = LagWatch()
        self.skipped = 0
        self.behind, self.problem = False, ""
        self.restart()

    def restart(self) -> None:
        """Forget the past, because the next state does not follow from it."""
        self._clock = StampClock(self._period, self._timeout)
        self._sensors = SensorChecks(self._model)
        self._turns = np.zeros(len(self._model.joints))
        self._position: Vector | None = None
        self._stamped_at = self.heard_at = self.first_heard_at = -math.inf
        self._without_velocity = STRAY_SAMPLES
        self.latest: Sample | None = None
        self.partial: PartialState | None = None
        self._untaken, self._frozen, self._jumped = 0, False, False
        self.lag.restart()

    def push_named(
        self,
        stamp: int,
        names: Sequence[str],
        position: Sequence[float],
        velocity: Sequence[float],
        now: float,
    ) -> None:
        """Take in the fields of a `JointState` message."""
        if (whole := self.merger.merge(stamp, names, position, velocity)) is not None:
            self.push(*whole, now)

    def push_measurement(self, state: Measurement, now: float, afresh: bool = False) -> None:
        """Take in a state from a user's own driver, which may reuse its arrays.

        Args:
            afresh: Take it whatever came before, or raise `InputError` and change nothing.
        """
        time, position, velocity = state
        position = self._model.vector("position", position)
        if velocity is None or not len(velocity):
            velocity = position * math.nan
        velocity = self._model.vector("velocity", velocity)
        timely = abs(time) < MAX_SECONDS
        if afresh:
            if not timely:
                raise InputError(f"time: {time} is not a number of seconds.")
            if not (plausible(position) and plausible(velocity[~np.isnan(velocity)])):
                raise InputError(f"the state is not finite: {position}, {velocity}.")
            self.restart()
        if not timely:
            self.skip("its time is not a number of seconds")
        elif not (self.waiting and self.latest and self.latest.stamp == round(time * 1e9)):
            self.push(round(time * 1e9), position, velocity, now)

    def push(self, stamp: int, position: Vector, velocity: Vector, now: float) -> None:
        """Take in a state of our joints. A velocity that the driver does not give is NaN."""
        if not plausible(position):
            return self.skip("a position is missing or not finite")
        before = position if self._position is None else self._position
        if self._continuous is not None:
            self._turns = math.tau * np.rint((before - position) * self._continuous / math.tau)
            position = position + self._turns
        if self._exact:
            self._position = position
            return self._accept(stamp, stamp, JointState(position, velocity), now)
        travel, earlier = position - before, self.latest.state.velocity if self.latest else before
        previous = self._clock.time
        if not self._clock.advance(stamp, now - self._stamped_at, travel, earlier):
            return self.skip("its stamp is zero, repeated, backward or far ahead")
        gap = (self._clock.time - previous) * 1e-9
        self.lag.note(self._clock.time * 1e-9, now - self._stamped_at, gap)
        self._position, self._stamped_at = position, now
        self._recent.append(stamp)
        sensors = self._sensors
        after_silence = gap > self._timeout
        thawed = self._check_sensors and sensors.thawed(self._clock.time, travel)
        if after_silence or thawed:
            sensors.forget()
        sensors.remember(self._clock.time, position)
        if thawed:
            # It may be a glitch, and no velocity can be estimated across it.
            self._jumped = True
            return self.skip("its positions froze, and then jumped")
        if plausible(velocity):
            self._without_velocity = 0
        else:
            self._without_velocity += 1
            velocity = np.where(np.isnan(velocity), sensors.estimated_velocity(), velocity)
            if self._without_velocity <= STRAY_SAMPLES or after_silence or not plausible(velocity):
                return self.skip("a velocity is missing or not finite")
        if self._check_sensors:
            dead, frozen = sensors.stopped_dead(travel), sensors.frozen(travel, velocity)
            # The last commands have pushed against a false error, so they must not stay on.
            self._frozen = frozen is not None and dead is None
            if dead is not None or frozen is not None:
                if self.partial is not None or travel.any():
                    live = JointState(position, sensors.with_live_velocities(velocity))
                    self._accept_part(live, [m for m in (dead, frozen) if m is not None], now)
                return self.skip("its positions froze in mid-motion, or the arm was braked")
            velocity = sensors.with_live_velocities(velocity)
        return self._accept(stamp, self._clock.time, JointState(position, velocity), now)

    def _accept(self, stamp: int, time: int, state: JointState, now: float) -> None:
        self.first_heard_at = self.first_heard_at if self.latest else now
        self.latest = Sample(stamp, time, state, self._jumped)
        self.heard_at, self.problem, self.partial = now, "", None
        self._untaken += 1

    def _accept_part(self, state: JointState, masks: list[NDArray[np.bool_]], now: float) -> None:
        frozen = np.any(masks, axis=0)
        # A velocity that still changes has a sensor of its own, and can damp its joint.
        earlier = (self.partial.state if self.partial else state).velocity
        unknown = np.array((frozen, frozen & (state.velocity == earlier)))
        self.partial = PartialState(state, unknown, now)

    def take(self) -> Sample | None:
        """Return the newest state, unless it has been taken before."""
        untaken, self._untaken = self._untaken, 0
        self.behind = untaken > 1
        self._jumped &= not untaken or not (self.latest and self.latest.jumped)
        return self.latest if untaken else None

    def catch_up(self) -> None:
        """Do the checks of the last state that need not come before its command."""
        self._sensors.compare_with_travel()

    def put_back(self) -> None:
        """Let `take` return the newest state once more."""
        self._untaken = 1

    @property
    def waiting(self) -> bool:
        """Whether `take` would return a state."""
        return self._untaken > 0

    def stale(self, now: float) -> bool:
        """Tell whether no state has come for too long, or the positions are frozen."""
        timeout = self._timeout if self.partial is None else PARTIAL_SECONDS
        return self._frozen or now - self.heard_at > timeout

    def partly_alive(self, now: float) -> bool:
        """Tell whether states come in which only some joints are frozen."""
        return self.partial is not None and now - self.partial.heard_at <= PARTIAL_SECONDS

    def completed(self, estimate: JointState, now: float) -> JointState:
        """Return an estimate of the stale state, with what is measured of the joints that live."""
        if self.partial is None or not self.partly_alive(now):
            return estimate
        return JointState(*np.where(self.partial.unknown, estimate, self.partial.state))

    def as_reported(self, position: Vector) -> Vector:
        """Return a position with its continuous joints wrapped as the driver has them now."""
        return position if self._continuous is None else position - self._turns

    @property
    def encoder_steps(self) -> Vector:
        """The smallest step that each position has made, or infinity before its first."""
        return self._sensors.count

    @property
    def notice(self) -> str:
        """What is wrong with the states that are being used, if anything."""
        names = ", ".join(compress(self._model.joints, self._sensors.without_velocity))
        return f"the velocity of {names} stays 0 or is false, so it is estimated" if names else ""

    @property
    def rate(self) -> float | None:
        """The rate of states by their stamps in Hz, once enough have come."""
        stamps = list(self._recent)
        if len(stamps) < RATE_SAMPLES and (len(stamps) < 3 or stamps[-1] - stamps[0] < 1e9):
            return None
        # Over several periods, because some drivers stamp in bursts.
        stride = max(len(stamps) // 7, 1)
        span = median(later - earlier for earlier, later in pairwise(stamps[::stride]))
        return stride * 1e9 / span if span > 0 else None

    def refusal_reason(self, now: float) -> str:
        """Say why these states are no ground to take an arm on, if they are not."""
        rate, ours = self.rate, 1 / self._period
        # Slow states are stale most of the time, and their rate is the better explanation.
        if rate is not None and max(rate / ours, ours / rate) > RATE_TOLERANCE:
            return (
                f"the joint states come at {rate:.0f} Hz, but our rate is {ours:g} Hz. "
                "Correct --rate, or the driver's update rate"
            )
        if self.latest is not None and not self.stale(now):
            return "" if rate else "too few joint states have come to tell their rate"
        if self.merger.unnamed:
            return f"the joint states never name {', '.join(self.merger.unnamed)}"
        if self.problem:
            return f"no usable joint states: the last was skipped because {self.problem}"
        return "no joint states arrive"

    def skip(self, problem: str) -> None:
        """Count a state that cannot be used."""
        self.skipped += 1
        self.problem = problem
