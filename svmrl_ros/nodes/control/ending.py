"""From a signal or a release to the moment at which the controller may end."""

import math
import time

from svmrl_ros.control.arm_controller import Mode
from svmrl_ros.control.safety.handover import Handover, Phase
from svmrl_ros.control.safety.stop_reason import Cause, StopReason
from svmrl_ros.control.switching.supervision import REST_SECONDS, SwitchSupervision
from svmrl_ros.nodes.control.session import Session
from svmrl_ros.nodes.status import hand_back_advice


class Ending:
    """Brakes, and hands the arm back. An arm that nothing else holds is let go only on request.

    Attributes:
        begun: The arm has been stopped for this.
        wants_hand_back: An attempt has failed, and more should follow.
    """

    def __init__(self, session: Session, handover: Handover, switching: SwitchSupervision) -> None:
        self._session, self._handover, self._switching = session, handover, switching
        self._arm, self._switcher = session.arm, switching.switcher
        self.begun = self._asked = self._answered = self._warned = False
        self.wants_hand_back = self._asked_released = False
        self._rest_by = math.inf
        self._interrupts_to_release = 2

    def reached(self) -> bool:
        """Go on with the ending, if one has been asked for, and tell whether it is over."""
        session, arm = self._session, self._arm
        if not session.ending:
            self._warned &= not arm.active
            return False
        if arm.settings.simulation != "none" or self._handover.phase in (
            Phase.IDLE,
            Phase.FINISHED,
        ):
            return True
        session.released |= session.signals.interrupts >= self._interrupts_to_release
        if not self.begun:
            self._begin()
        now = time.monotonic()
        if not ((arm.mode is Mode.HOLDING and arm.settled) or now > self._rest_by):
            return False
        self.wants_hand_back = self._answered
        # Letting go is always preceded by an attempt of its own.
        if session.released and not self._asked_released:
            self._asked = self._answered = False
        if self._switcher.state and not self._answered:
            return self._hand_back(now)
        return session.released or (self._switcher.switched_off and not self._switcher.busy)

    def _begin(self) -> None:
        session = self._session
        self.begun, self._asked, self._answered = True, False, False
        self._rest_by = time.monotonic() + REST_SECONDS
        why = "released" if session.released else "interrupted"
        self._arm.stop(StopReason(Cause.REQUESTED, why))
        if not (session.released or self._switcher.state):
            self._advise("Braking, and holding the arm.")

    def _hand_back(self, now: float) -> bool:
        """Make one attempt, and tell whether it has succeeded."""
        session, switcher = self._session, self._switcher
        if switcher.busy:
            return False
        if not self._asked:
            self._asked, self._asked_released = True, session.released
            self._switching.hand_back(now)
            return False
        self._answered = True
        if not switcher.failure:
            session.log.info(f"Ending: {self._switching.notice}.")
            return True
        # Who releases an arm that should have been handed back has not put it on its brakes.
        if switcher.can_hand_back and not self._warned and not self._arm.states.stale(now):
            self._warned, session.released, self._asked_released = True, False, False
            self._interrupts_to_release = max(session.signals.interrupts + 1, 2)
            self.begun = session.ending
        if not session.released:
            self._advise(f"Still holding: {self._switching.failure}.")
        return False

    def _advise(self, news: str) -> None:
        session = self._session
        advice = hand_back_advice(session.node, session.outputs.commands.topic_name)
        session.log.warn(f"{news} {advice}")
