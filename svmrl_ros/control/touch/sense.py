"""What the arm feels: the external torque, a part that it carries, and a collision."""

import math

import numpy as np

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.control.terms.model_torque import ModelTorque
from svmrl_ros.control.terms.term import TermContext
from svmrl_ros.control.touch.announcement import Announcement
from svmrl_ros.control.touch.estimator import ExternalTorque
from svmrl_ros.control.touch.location import LEVER, Contact, ContactLocator
from svmrl_ros.kernels.snapshot import nested, part
from svmrl_ros.model.arm_model import GRAVITY
from svmrl_ros.model.limits import Limits
from svmrl_ros.settings import SettingError

# A force that has stayed while the arm went this many rad is a part, and no obstacle.
CARRIED_TRAVEL = 0.3
# A stiff arm learns a force below this share of the limit, which on a real arm is mostly the
# model's error in a new place. What it has learned of it counts, so that a growing one is noticed.
SLIGHT_SHARE = 0.24
# The smooth estimate must reach this share of the limit as well. The prompt one alone also shows
# the gears' ringing, and the jolt of catching a part.
CONFIRMED_SHARE = 0.8
# A load above this share of the force limit would move a floating arm.
FLOATING_SHARE = 0.15


class Touch:
    """Follows the external torque, and tells a collision from a part and from the model's error.

    Attributes:
        on: It has what it needs: the URDF's masses, and the limits.
        estimate: The external torque, and the model that it comes from.
        payload: What has been announced.
        new_contact: Something has touched the arm, which has not gone far since.
    """

    def __init__(self, context: TermContext, limits: Limits) -> None:
        self._model, self._limit = context.model, limits.force
        # A limit that was raised for heavy work makes no force slight.
        self._usual = min(limits.force, limits.usual_force)
        self.on = limits.enforced and context.settings.model_use != "none"
        self._urdf = ModelTorque(
            context, context.model, "full", context.settings.driver_adds_gravity
        )
        self.estimate = ExternalTorque(context, context.model, self._urdf)
        self._locator = ContactLocator(context.model, limits.force, self._usual)
        self._lifts_itself = not context.settings.driver_adds_gravity
        self.payload = Announcement(context.model, self.estimate)
        self._carried, self._max_torque = 0.0, limits.torque
        self.restart()

    def require(self, name: str) -> None:
        """Refuse this setting or call unless touch is `on`."""
        if not self.on:
            raise SettingError(
                name, "it needs a model other than none, and limits.torque_only off."
            )

    def restart(self) -> None:
        """Forget the recent steps, because the next does not follow from them."""
        self.estimate.restart()
        self._touched_travel, self.new_contact = 0.0, False

    def announce(self, payload: Vector) -> None:
        """Take it that the arm carries this or soon will, unless it could not hold that here."""
        self.require("payload")
        position, still = self.estimate.position, 0 * self._max_torque
        weight = self._model.regressor(position, still, still).dot(payload)
        needed = np.abs(weight + self._model.gravity(position) * self._lifts_itself)
        if self.estimate.evidence is not None and (needed > self._max_torque).any():
            joint = int((needed / self._max_torque).argmax())
            raise SettingError(
                "mass",
                f"{self._model.joints[joint]} would need {needed[joint]:.3g} to hold this part, "
                f"past its limits.torque of {self._max_torque[joint]:g}.",
            )
        self.payload.announce(payload)
        self._urdf.payload, self._carried = payload if payload.any() else None, 0.0

    def follow(self, time: float, position: Vector, command: Vector) -> bool:
        """Take in a step, and tell whether the estimate is new."""
        estimate, before = self.estimate, self.estimate.position
        if not self.on or not estimate.follow(time, position, command):
            return False
        travel = 0.0
        if estimate.touched or self._carried:
            travel = min(np.abs((estimate.position - before) / self._model.scales).max(), 0.03)
            self._follow_part(travel)
        self._touched_travel = estimate.touched * (self._touched_travel + travel)
        self.new_contact = estimate.touched and self._touched_travel < CARRIED_TRAVEL
        self.payload.follow(time)
        return True

    def learn(self, soft: bool) -> None:
        """Offer the model the last estimate's motion, which must have been under our torque.

        Args:
            soft: The arm is to yield to any force, however slight.
        """
        estimate = self.estimate
        if (sample := estimate.sample()) is not None:
            touched, whole = estimate.touched, estimate.torque - estimate.free.drift(sample)
            explained = not (soft and touched) and self._slight(whole)
            if not (explained or touched):
                explained = not estimate.free.significant(whole, estimate.covariance())
            estimate.free.offer(sample, touched, explained, soft)

    def _slight(self, torque: Vector) -> bool:
        estimate, most = self.estimate, SLIGHT_SHARE * self._usual
        if np.abs(torque * self._model.scales).max() < LEVER * self._locator.reach * most:
            return True
        force = self._locator.wrench(estimate.position, torque, estimate.covariance())[:3]
        return max(self.locate(torque).size, math.hypot(*force)) < most

    def locate(self, torque: Vector) -> Contact:
        """Return the contact that gives this external torque, in the last estimate's pose."""
        return self._locator.locate(self.estimate.position, torque, self.estimate.covariance())

    def collision(self) -> Contact | None:
        """Return the contact, if it passes the force limit with or without a carried part."""
        estimate = self.estimate
        if not estimate.touched:
            return None
        covariance, excused = estimate.covariance(), self.payload.excused()
        if not estimate.free.significant(estimate.torque - excused, covariance):
            return None
        for known in (self.part_torque(), 0.0)[not self._carried :]:
            contact = self.locate(estimate.prompt - excused - known)
            if contact.size > self._limit:
                steady = self.locate(estimate.torque - excused - known).size
                return contact if steady > CONFIRMED_SHARE * self._limit else None
        return None

    def wrench(self) -> Vector:
        """Return the force in N and the moment in Nm at the tool, along the root link's axes."""
        estimate = self.estimate
        if estimate.evidence is None:
            return np.zeros(6)
        return self._locator.wrench(estimate.position, estimate.torque, estimate.covariance())

    def part_torque(self) -> Vector:
        """Return the external torque of a part that was not announced, in Nm."""
        return self._carried * self._weight() if self._carried else 0 * self._model.scales

    def unknown_load(self) -> float:
        """Return a force in N that is on the arm and would move it if it floated, or else 0."""
        estimate = self.estimate
        if estimate.evidence is None:
            return 0.0
        force = float(np.linalg.norm(self.wrench()[:3])) * estimate.touched
        # At rest, friction may hide a part that showed in motion.
        if not estimate.free.significant(
            estimate.torque - self.part_torque(), estimate.covariance()
        ):
            force = max(force, abs(self._carried) * GRAVITY)
        return force * (force > FLOATING_SHARE * self._usual)

    def export_state(self) -> Snapshot:
        """Return a copy of what has been learned."""
        return nested("touch", self.estimate.free.model.export_state()) if self.on else {}

    def restore_state(self, checkpoint: Snapshot, links_count: bool) -> None:
        """Carry on from a checkpoint's own part, or else from what its feed-forward has learned."""
        if learned := part("touch", checkpoint) or part("feedforward.physics", checkpoint):
            self.estimate.free.restore_state(learned, links_count)

    def _weight(self) -> Vector:
        """Return the external torque of 1 kg at the tool."""
        return -GRAVITY * self._model.link_motion(self._model.tool, self.estimate.position)[1][2]

    def _follow_part(self, travel: float) -> None:
        weight, most = self._weight(), self._limit / GRAVITY
        torque = self.estimate.torque - self.payload.excused()
        mass = self.estimate.touched * weight.dot(torque) / (weight.dot(weight) + 1e-9)
        carried = self._carried + travel / CARRIED_TRAVEL * (mass - self._carried)
        negligible = not self.estimate.touched and abs(carried) < 0.01 * most
        self._carried = 0.0 if negligible else min(max(carried, -most), most)
