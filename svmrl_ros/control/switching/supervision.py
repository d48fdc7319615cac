"""When the arm is handed back, and what follows for it when its effort controller is inactive."""

import math

from svmrl_ros.control.arm_controller import ArmController, Mode
from svmrl_ros.control.safety.handover import RECOVERY_SECONDS
from svmrl_ros.control.safety.stop_reason import Cause, StopReason
from svmrl_ros.control.switching.switcher import Switcher
from svmrl_ros.control.timeline import MAX_BREAK_SECONDS

# A hand-back that has failed is tried again after this long, in s, and then ever later.
RETRY_SECONDS = 1.0
# A controller that has stalled for longer than this, in s, could not go on along its path.
RETURN_SECONDS = MAX_BREAK_SECONDS + RECOVERY_SECONDS
# An arm that another controller already moves never settles under ours, so it gets this many s.
REST_SECONDS = 3.0


class SwitchSupervision:
    """Runs a `Switcher` beside an arm, in the controller and in its guard.

    An arm that has been switched away goes on getting commands that would hold it. The driver
    drops them, but anybody may switch back to us at any time.

    Attributes:
        handing_back: An attempt is under way.
        failure: Why the last one failed, for as long as the arm is still ours.
    """

    def __init__(self, arm: ArmController, switcher: Switcher) -> None:
        self._arm, self.switcher = arm, switcher
        self.restart()

    def restart(self) -> None:
        """Forget what the driver was doing, after a time without `poll`."""
        self.switcher.forget()
        self.handing_back = self._was_off = False
        self.failure, self._retry_at, self._pause = "", -math.inf, RETRY_SECONDS

    def hand_back(self, now: float, only_if_blind: bool = False) -> None:
        """Start an attempt.

        A driver that has stalled answers only once its states are back, and may then keep us.
        """
        arm = self._arm

        def confirm() -> bool:
            if only_if_blind and not arm.states.stale(self._now):
                return False
            # The arm must not set off again while the switch is on its way.
            if arm.reason is not None:
                arm.stop(arm.reason)
            return True

        self.switcher.hand_back(now, confirm)
        self.handing_back = True

    def poll(self, now: float, wanted: bool = False) -> None:
        """Go on with the switcher, and hand the arm back if that is `wanted` or it is blind.

        A position controller stops an arm dead, so a blind arm is braked first.
        """
        arm, switcher, self._now = self._arm, self.switcher, now
        switcher.poll(now)
        if switcher.busy:
            return
        ours, self.handing_back = self.handing_back, False
        if ours and switcher.failure:
            self.failure = f"the arm was not handed back: {switcher.failure}"
            self._retry_at, self._pause = now + self._pause, min(2 * self._pause, 8 * RETRY_SECONDS)
        elif switcher.switched_off or arm.mode is Mode.TRACKING:
            self.failure, self._retry_at, self._pause = "", -math.inf, RETRY_SECONDS
        due = wanted or (arm.states.stale(now) and arm.braked)
        if switcher.switched_off:
            self._note_switched_off(ours)
        elif due and now >= self._retry_at and switcher.state and switcher.can_hand_back:
            self.hand_back(now, only_if_blind=not wanted)
        self._was_off = switcher.switched_off

    @property
    def notice(self) -> str:
        """Say that the driver drops our commands, if it is known to."""
        switcher = self.switcher
        holders = ", ".join(switcher.holders) or "no controller"
        text = f"{switcher.effort} is {switcher.state}, and {holders} has the arm"
        return text if switcher.switched_off else ""

    def _note_switched_off(self, by_us: bool) -> None:
        arm = self._arm
        # By hand, the driver is switched to us after the activation.
        unexpected = not self._was_off or (arm.settings.switching.automatic and arm.active)
        if arm.mode is Mode.INACTIVE or not unexpected:
            return
        reason = StopReason(Cause.SWITCHED_OFF, self.notice)
        if by_us and arm.reason is not None:
            reason = StopReason(arm.reason.cause, f"{arm.reason}. Handed back: {self.notice}")
        arm.stop(reason)
        arm.reason = reason


class GuardSwitching(SwitchSupervision):
    """Leaves the manager alone until the guard has the arm, and then hands that back."""

    _held_since = math.inf

    def follow(self, now: float, responsible: bool) -> None:
        """Take note of whether the arm is the guard's, in each of its cycles."""
        if not responsible:
            if self._held_since < math.inf:
                self._held_since = math.inf
                self.restart()
            return
        self._held_since = min(self._held_since, now)
        held, arm = now - self._held_since, self._arm
        rested = held >= (RETURN_SECONDS if arm.settled else REST_SECONDS)
        # Without a single state, the guard has not even been able to take the arm.
        self.poll(now, wanted=rested or arm.mode is Mode.INACTIVE)
