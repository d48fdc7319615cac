"""What the arm does about a collision: it brakes, backs off until the force is gone, and holds."""

import math
from dataclasses import dataclass

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.motions import MotionQueue
from svmrl_ros.control.safety.monitor import Monitor
from svmrl_ros.control.safety.stop_reason import IGNORED, Cause, StopReason
from svmrl_ros.control.safety.stopping import Stopping
from svmrl_ros.control.terms.torque_sum import TorqueSum
from svmrl_ros.control.touch.free_torque import FreeTorque
from svmrl_ros.control.touch.location import Contact
from svmrl_ros.control.touch.sense import Touch
from svmrl_ros.model.limits import Limits
from svmrl_ros.model.payload import reach_of
from svmrl_ros.model.state import JointState, Reference
from svmrl_ros.motion.route import Braking, Route

# It brakes in no less than this many s, if its torque allows that.
SHORTEST_BRAKING = 0.03
# It backs off at this share of its reach a second, by at most this share, and reaches that speed in
# this many s. No joint passes this share of its velocity limit.
RETREAT_SPEED, RETREAT_DISTANCE, RAMP_SECONDS, VELOCITY_SHARE = 0.13, 0.07, 0.05, 0.5
# The force is gone once it has been below this share of the limit for this many s.
RELEASED_SHARE, FREE_SECONDS = 0.2, 0.04
# Between these times in s, the arm must show this share of the change of speed that it is told to
# make. Feedback against a driver that ignores us looks like a contact until then.
EARLIEST_PROOF, LATEST_PROOF, PROOF_SHARE = 0.04, 0.15, 0.3
# An arm that rests is not the one that pushes. It waits this many s, in which `ResponseCheck` finds
# out whether another controller has moved it.
RESTING_SECONDS = 0.3


@dataclass(frozen=True)
class Retreat:
    """A stop, plus a move at a velocity in rad/s that ends after a time in s."""

    braking: Braking
    velocity: Vector
    duration: float

    def at(self, time: float) -> Reference:
        """Return the reference `time` seconds into it."""
        ramp = Braking(JointState(0 * self.velocity, self.velocity), RAMP_SECONDS)
        # A steady motion, less one stop at its start and plus another at its end.
        moved = np.array(ramp.at(max(time - self.duration, 0.0))) - ramp.at(max(time, 0.0))
        moved[0] += min(max(time, 0.0), self.duration) * self.velocity
        return Reference(*(moved + self.braking.at(time)))


class CollisionStop:
    """Starts and ends the retreat, and says whether it was a collision.

    Attributes:
        undecided: A retreat has begun, and the motions wait for the verdict.
    """

    def __init__(
        self,
        touch: Touch,
        limits: Limits,
        terms: TorqueSum,
        motions: MotionQueue,
        monitor: Monitor,
        stopping: Stopping,
    ) -> None:
        self._touch, self._limits, self._terms, self._motions = touch, limits, terms, motions
        self._monitor, self._stopping, self._model = monitor, stopping, terms.context.model
        self._torque = FreeTorque(terms.context, touch.estimate.free)
        self._reach = reach_of(self._model)
        self._route: Route | None = None
        self.forget()

    def forget(self) -> None:
        """Drop a verdict that is due, because the arm has been activated anew."""
        self.undecided, self._resting_since = False, math.inf

    def look(self, time: float, learning: bool) -> None:
        """Start a retreat if the newest estimate shows a collision.

        Args:
            learning: The arm moves under our torque, and there is time to learn from that.
        """
        pd = self._terms.pd
        if self.undecided or pd.lag_suspected:
            return
        if learning and not self._terms.observation.holding:
            self._touch.learn(soft=self._terms.soft is not None)
        contact = self._touch.collision()
        resting = self._terms.observation.holding
        if contact is None or not (resting and self._monitor.at_rest):
            self._resting_since = time
        if contact is not None and (not resting or time - self._resting_since >= RESTING_SECONDS):
            self._back_off(time, contact)

    def follow(self, time: float, fault: StopReason | None) -> StopReason | None:
        """Take in a step and what else is wrong with it, and return why the arm must stop."""
        if self._route is None:
            return fault
        self._monitor.may_stick = retreating = self._motions.route is self._route
        if self.undecided and (fault or not retreating or time - self._began >= EARLIEST_PROOF):
            return self._verdict(time, fault, retreating)
        if not retreating:
            self._route = None
        elif not self.undecided:
            self._end_if_free(time)
        return fault

    def _back_off(self, time: float, contact: Contact) -> None:
        state, limits = self._terms.observation.state, self._limits
        velocity = RETREAT_SPEED * self._reach * contact.way_back
        velocity /= max((np.abs(velocity) / limits.velocity).max() / VELOCITY_SHARE, 1.0)
        braking = Braking(state, limits.braking_time(state, SHORTEST_BRAKING))
        seconds, rest = RETREAT_DISTANCE / RETREAT_SPEED, braking.at(math.inf).position
        velocity = (np.clip(rest + seconds * velocity, *self._motions.bounds) - rest) / seconds
        self._contact, self._began, self._start = contact, time, state
        self._pressed_at = time
        self._left = self._motions.route
        self._terms.roll_back()
        self._torque.reset()
        self._torque.load = -self._touch.part_torque()
        ends_in = max(seconds + RAMP_SECONDS, braking.duration)
        self._stopping.by_motion(time, state, Retreat(braking, velocity, seconds), ends_in)
        self._terms.stand_in(self._torque)
        self._route, self._ends_at, self.undecided = self._motions.route, time + ends_in, True

    def _verdict(
        self, time: float, fault: StopReason | None, retreating: bool
    ) -> StopReason | None:
        state, reference, *_ = self._terms.observation
        wanted = reference.velocity - self._start.velocity
        momentum = self._model.inertia(state.position).dot(wanted)
        obeyed = momentum.dot(state.velocity - self._start.velocity - PROOF_SHARE * wanted) >= 0
        if retreating and not (obeyed or fault):
            if time - self._began < LATEST_PROOF:
                return None
            fault = self._monitor.take_as_ignored(state, int(np.abs(momentum).argmax()))
        self.undecided = False
        if retreating and fault and fault.cause in IGNORED:
            self._motions.route = self._left
            return fault
        if not retreating:
            self._stopping.from_reference(time)
        link, force, size, _ = self._contact
        pushes = ", ".join(f"{part:.0f}" for part in force)
        return StopReason(
            Cause.COLLISION,
            f"collision: about {size:.0f} N (x, y, z: {pushes}), most likely on {link}, past "
            f"limits.force of {self._limits.force:.3g}. If that is a part's weight, announce it "
            "on ~/payload",
        )

    def _end_if_free(self, time: float) -> None:
        """Hold the arm where it is, since a soft one has given way beyond its reference."""
        estimate, way = self._touch.estimate, self._contact.way_back
        external = estimate.torque - self._touch.part_torque()
        least, evidence = RELEASED_SHARE * self._limits.force, estimate.evidence
        # Friction hides the force from an arm that does not move, and so does a gear that rings.
        if evidence is None or external.dot(way) + evidence.variance.dot(way**2) ** 0.5 > least:
            self._pressed_at = time
        if time >= self._ends_at:
            # The feedback goes on carrying what is left, which may be a heavy part.
            self._stopping.reference_alone(time)
        elif time - self._pressed_at >= FREE_SECONDS:
            self._stopping.from_state(time, self._terms.observation.state, None)
        else:
            return
        load = self._torque.resting()
        self._terms.start_hold(load, 0 * load)
