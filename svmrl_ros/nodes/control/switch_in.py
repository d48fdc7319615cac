"""What must be true of a controller_manager and its arm before the driver is switched to us."""

import time

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.switching.resting import STILL_SECONDS, holding_torque, moving_joint
from svmrl_ros.control.switching.switcher import Switcher
from svmrl_ros.nodes.control.activation import ActivationChecks
from svmrl_ros.nodes.control.session import Session
from svmrl_ros.nodes.controller_manager import ControllerManager
from svmrl_ros.nodes.delivery import heard_by
from svmrl_ros.nodes.driver_input import DriverStates


class SwitchIn:
    """Has the effort controller made ready, and never waits for that."""

    def __init__(
        self,
        session: Session,
        manager: ControllerManager,
        switcher: Switcher,
        checks: ActivationChecks,
        states: DriverStates,
    ) -> None:
        self._session, self._manager, self._switcher = session, manager, switcher
        self._arm, self._checks, self._states = session.arm, checks, states
        self._asked = False

    @property
    def preparing(self) -> bool:
        """Whether the manager is at work for this activation."""
        return self._asked and self._switcher.busy

    def begin(self) -> None:
        """Start on a new activation."""
        self._asked = False

    def refusal_reason(self) -> str:
        """Say what stands against the switch at this moment, if anything."""
        manager, switcher = self._manager, self._switcher
        if not self._arm.settings.switching.automatic:
            return ""
        if not (self._asked or switcher.busy):
            if not manager.present():
                return self._absence()
            self._asked = True
            switcher.prepare(time.monotonic())
        if switcher.busy:
            return f"{manager.name} has not yet answered"
        # A driver may also be none of the manager's.
        if switcher.failure and (switcher.state or not self._checks.driver_listens()):
            return switcher.failure
        return self._unready() if switcher.switched_off else ""

    def acting(self) -> Vector | None:
        """Return the torque with which the other controller carries the arm, if that is known."""
        return holding_torque(self._arm, self._recent()[1])

    def _absence(self) -> str:
        manager = self._manager
        if not manager.in_graph():
            return ""
        if manager.callable:
            return f"{manager.name} is still being discovered"
        self._session.log.warn(
            f"{manager.name} runs, but controller_manager_msgs is not installed. Switch by hand."
        )
        return ""

    def _unready(self) -> str:
        session, switcher = self._session, self._switcher
        commands = session.outputs.commands
        if not (self._checks.driver_listens() and heard_by(session.node, commands, ())):
            return f"{switcher.effort} does not subscribe to {commands.topic_name}"
        if joint := moving_joint(self._arm, self._recent()[0]):
            return f"{joint} is moving. The driver is switched only while the arm stands still"
        return ""

    def _recent(self) -> tuple[Matrix, Matrix]:
        since = self._arm.states.heard_at - STILL_SECONDS
        return self._states.recent(self._arm.model.joints, since)
