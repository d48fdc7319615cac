"""The `svmrl_guard` node, which brakes and holds the arm when the controller dies or hangs."""

import gc
import math
import sys
import time

from rclpy.node import Node
from std_msgs.msg import Bool, Float64MultiArray, String
from std_srvs.srv import Trigger

from svmrl_ros.cdr import command_bytes
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.safety.board import Board, board_path
from svmrl_ros.control.safety.handover import CONTROLLER_LOST, Handover, Phase, guard_settings
from svmrl_ros.control.settings import ControllerSettings, GuardSettings
from svmrl_ros.control.switching.supervision import GuardSwitching
from svmrl_ros.nodes.controller_manager import ControllerManager
from svmrl_ros.nodes.delivery import heard_by
from svmrl_ros.nodes.driver_input import DriverStates
from svmrl_ros.nodes.guard_orders import ORDERS, Orders
from svmrl_ros.nodes.parameters import declare_settings, read_settings
from svmrl_ros.nodes.runtime import (
    LATCHED,
    Callbacks,
    Every,
    Inbox,
    latched,
    reliable,
    run_node,
    shield_loop,
)
from svmrl_ros.nodes.status import ERROR, Diagnostics, Log, hand_back_advice, namesake_refusal
from svmrl_ros.priority import Priority
from svmrl_ros.signals import SUPERSEDED_STATUS, Signals, ignore_ctrl_z

NAME = "svmrl_guard"
# A subscriber that has not matched this long after the first state, in s, never will.
MATCHING_SECONDS = 3.0


class GuardedArm:
    """One controller's arm. Its topics stand ready unread, since making them takes too long."""

    def __init__(self, node: Node, orders: Orders) -> None:
        settings = guard_settings(ControllerSettings().updated(orders.settings))
        arm = ArmController(settings, settings.build_model(orders.urdf))
        self._node, self.topic = node, settings.command_topic
        self._commands = node.create_publisher(Float64MultiArray, self.topic, reliable(1))
        # Announced after the publisher, so a driver that sends us states has heard of both.
        self._states = DriverStates(node, settings.state_topic)
        self._heard_at = math.inf
        manager = ControllerManager(node, settings.switching.manager)
        self.switching = GuardSwitching(arm, manager.switcher(arm, self.topic))
        self.switching.switcher.previous = tuple(orders.previous)
        board = Board(board_path(node.context.get_domain_id(), self.topic))
        # This takes a while, so it comes before the first heartbeat.
        shield_loop(node, Priority.GUARD)
        self.handover = Handover(arm, board, time.monotonic(), orders.team)

    def cycle(self, may_sleep: bool) -> None:
        """Look at the controller, and answer a state if the arm is ours."""
        handover = self.handover
        handover.connected = handover.connected or self._connected()
        if handover.needs_states:
            now = self._states.pass_to(handover.arm)
        else:
            time.sleep(handover.next_look(time.monotonic()) if may_sleep else 0.0)
            now = time.monotonic()
        if (torque := handover.command(now)) is not None:
            self._commands.publish(command_bytes(torque))
        handover.finish(time.monotonic())
        self.switching.follow(now, handover.responsible(now))

    def _connected(self) -> bool:
        if self.handover.arm.states.latest is None and self._states.inbox.take() is None:
            return False
        self._heard_at = min(self._heard_at, time.monotonic())
        waited = time.monotonic() - self._heard_at > MATCHING_SECONDS
        return waited or heard_by(self._node, self._commands, ())

    def close(self) -> None:
        """Leave the graph and the board."""
        self._node.destroy_publisher(self._commands)
        self._node.destroy_subscription(self._states.inbox.subscription)
        self.handover.board.leave()


class Guard:
    """Guards the arm of the controller that has the same `out`, and tells people what it does."""

    def __init__(self, node: Node, settings: GuardSettings, signals: Signals) -> None:
        self._node, self._run, self._signals = node, settings.out, signals
        self._log = Log(node)
        self._orders = Inbox(node, String, ORDERS, latched(10))
        self._announce = node.create_publisher(Bool, "~/engaged", LATCHED)
        self._diagnostics = Diagnostics(node, NAME)
        node.create_service(Trigger, "~/release", self._on_release)
        # A controller that is restarted with the same `out` adds a second, until it has the arm.
        self._arms: list[GuardedArm] = []
        self._engaged = self._superseded = False
        self._interrupts = self._advised = 0
        self._news = ""

    def run(self) -> int:
        """Watch and hold until released, or until a signal while there is nothing to guard."""
        callbacks, chores, second = Callbacks(self._node, 0.1), Every(0.1), Every(1.0)
        self._announce.publish(Bool(data=False))
        while self._take_orders(chores.due() or not self._arms):
            idle = not any(arm.handover.needs_states for arm in self._arms)
            for arm in self._arms:
                arm.cycle(may_sleep=idle)
            self._follow_phase()
            callbacks.serve_if_due()
            if second.due():
                self._show_status()
                gc.collect()
        for arm in self._arms:
            arm.close()
        return SUPERSEDED_STATUS if self._superseded else 0

    def _in_phase(self, *phases: Phase) -> list[GuardedArm]:
        return [arm for arm in self._arms if arm.handover.phase in phases]

    def _held(self) -> list[GuardedArm]:
        return [arm for arm in self._arms if arm.handover.responsible(time.monotonic())]

    def _take_orders(self, look: bool) -> bool:
        """Take on a new controller and drop a finished one. Tell whether to go on."""
        for arm in self._in_phase(Phase.FINISHED):
            self._log.info(f"Ending: {arm.handover.ending}.")
            self._arms.remove(arm)
            arm.close()
            if not self._arms:
                return False
        if look:
            self._orders.wait(0.0 if self._arms else 0.02)
            while (message := self._orders.take()) is not None:
                self._obey(Orders.from_json(message.data))
            now = time.monotonic()
            self._superseded = bool(self._arms) and all(
                arm.handover.superseded(now) for arm in self._arms
            )
        needed = self._in_phase(Phase.COMMANDING, Phase.STANDING_BY)
        return not self._superseded and bool(needed or not self._signals.received)

    def _obey(self, orders: Orders) -> None:
        topic = orders.settings["command_topic"]
        for arm in self._arms:
            if arm.handover.team == orders.team:
                arm.switching.switcher.previous = tuple(orders.previous)
                return
        busy = [arm for arm in self._arms if arm.handover.in_service]
        if orders.run == self._run and all(arm.topic == topic for arm in busy):
            for arm in set(self._arms) - set(busy):
                arm.close()
            self._arms = [*busy, GuardedArm(self._node, orders)]

    def _follow_phase(self) -> None:
        holding, interrupts = self._held(), self._signals.interrupts
        if bool(holding) != self._engaged:
            self._engaged = bool(holding)
            self._announce.publish(Bool(data=self._engaged))
            # Only a Ctrl-C that answers our own advice may let go of the arm.
            self._interrupts = self._advised = interrupts
            self._show_status()
            if holding:
                self._log.warn(
                    f"Holding the arm: {CONTROLLER_LOST}. If it does not come back, "
                    + (
                        "the arm is handed back."
                        if holding[0].switching.switcher.can_hand_back
                        else "activate another, or press Ctrl-C for how to end."
                    )
                )
        elif (holding and self._handed_back(holding[0])) or (
            holding and interrupts >= self._interrupts + 2
        ):
            self._release()
        elif holding and interrupts > self._advised:
            self._advised = interrupts
            self._log.warn(f"Holding the arm. {hand_back_advice(self._node, holding[0].topic)}")

    def _handed_back(self, arm: GuardedArm) -> bool:
        """Tell whether the guard may end. One whose controller may yet wake stays for that."""
        switching, handover = arm.switching, arm.handover
        if (news := switching.failure or switching.notice) != self._news:
            self._news = news
            if news:
                self._log.warn(f"{news}.")
        interrupted = self._signals.interrupts > self._interrupts
        dead = not handover.board.alive(handover.team)
        return switching.switcher.held_by_driver and (interrupted or dead)

    def _show_status(self) -> None:
        for arm in self._held():
            now, reason = self._node.get_clock().now().nanoseconds, arm.handover.arm.reason
            reason = reason or CONTROLLER_LOST
            values = {
                "mode": "holding",
                "reason": reason,
                "oscillation": arm.handover.arm.oscillation,
            }
            self._diagnostics.publish(now, ERROR, f"holding: {reason}", values)

    def _release(self) -> None:
        for arm in self._held():
            arm.handover.release(time.monotonic())

    def _on_release(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        refusal = "not holding: release the controller"
        if held := self._held():
            refusal = namesake_refusal(self._node, held[0].topic)
        response.success, response.message = not refusal, refusal or "letting go"
        if response.success:
            self._release()
        return response


def guard(node: Node, signals: Signals) -> int:
    """Do a guard's work on this node, and return the exit status."""
    ignore_ctrl_z()
    settings = read_settings(node, GuardSettings())
    declare_settings(node, settings)
    return Guard(node, settings, signals).run()


def main() -> int:
    """Run the node."""
    return run_node(NAME, guard, holds_arm=True)


if __name__ == "__main__":
    sys.exit(main())
