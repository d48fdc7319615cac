"""Changing between stiff tracking, impedance control and hand guiding, without a bump."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from svmrl_ros.control.motions import MotionQueue
from svmrl_ros.control.safety.limiter import TorqueLimiter
from svmrl_ros.control.safety.stop_reason import Cause, StopReason
from svmrl_ros.control.safety.stopping import Stopping
from svmrl_ros.control.terms.term import SoftTerm
from svmrl_ros.control.terms.torque_sum import TorqueSum
from svmrl_ros.control.touch.guiding import Guiding
from svmrl_ros.control.touch.impedance import Impedance
from svmrl_ros.control.touch.sense import Touch
from svmrl_ros.control.touch.settings import ImpedanceSettings
from svmrl_ros.errors import CallOrderError
from svmrl_ros.model.limits import Limits
from svmrl_ros.settings import dotted

# A soft law takes over from the torque that acts within this many s.
CHANGE_SECONDS = 0.5


class Compliance:
    """Keeps the terms on the law that the user has chosen. Any stop makes the arm stiff.

    Attributes:
        impedance: The spring that is asked for, if any.
        floating: The term of hand guiding.
    """

    def __init__(
        self,
        touch: Touch,
        limits: Limits,
        terms: TorqueSum,
        motions: MotionQueue,
        limiter: TorqueLimiter,
        stopping: Stopping,
    ) -> None:
        self._stopping = stopping
        self._touch, self._terms, self._motions, self._limiter = touch, terms, motions, limiter
        context, free = terms.context, touch.estimate.free
        self._spring = Impedance(context, free, context.settings.recipe.learns)
        self.floating = Guiding(context, free, limits)
        self.choose(terms.context.settings.impedance)

    @property
    def guiding(self) -> bool:
        """Whether the arm floats."""
        return self._terms.soft is self.floating

    def choose(self, settings: ImpedanceSettings) -> None:
        """Ask for another spring, or raise `InputError` and change nothing."""
        if settings.mode != "stiff":
            self._touch.require("impedance.mode")
        self._spring.change_to(settings)
        self.settings, self.impedance = settings, None if settings.mode == "stiff" else self._spring

    def change(self, values: Mapping[str, Any]) -> None:
        """Do as `choose`, for the present settings with these values."""
        present = replace(self._terms.context.settings, impedance=self.settings)
        self.choose(present.updated(dotted({"impedance": values})).impedance)

    def start_guiding(self) -> None:
        """Start to guide an arm that stands still, unless it would then sink or rise."""
        self._touch.require("guide")
        if force := self._touch.unknown_load():
            raise CallOrderError(
                f"about {force:.0f} N act on the arm, and would move it. Let go of it, or announce "
                "the part that it carries on ~/payload."
            )
        self._touch.estimate.learn_at_rest()
        self._soften(self.floating)

    def follow(self, time: float, settled: bool) -> StopReason | None:
        """Change to the law that is asked for, once a stop is over. Say why that fails."""
        terms = self._terms
        if terms.soft is self.impedance or self.guiding:
            return None
        if self.impedance is not None:
            if settled or not terms.hold.active:
                self._soften(self.impedance)
            return None
        # A stiff loop must not be given the spring's deflection at once.
        state = terms.observation.state
        self._motions.suspend(time)
        self._stopping.from_state(time, state, terms.load)
        if not self._motions.resume(time, state):
            message = "tracking error: the arm is too far from its reference to become stiff"
            return StopReason(Cause.TRACKING_ERROR, message)
        terms.end_hold(keep_load=True)
        self._limiter.start_from(self._limiter.command)
        return None

    def _soften(self, term: SoftTerm) -> None:
        term.reset()
        term.prepare(*self._terms.observation[:2])
        self._terms.soften(term)
        self._limiter.start_from(self._limiter.command, CHANGE_SECONDS)
