"""The `svmrl_guard` node, which brakes and holds the arm when the controller dies or hangs."""

import gc
import os
import sys
import time
from dataclasses import replace

from rclpy.node import Node
from std_msgs.msg import Bool, Empty, Float64MultiArray, String
from std_srvs.srv import Trigger

from svmrl_ros.control.loop import Mode
from svmrl_ros.control.settings import ControllerSettings, GuardSettings
from svmrl_ros.control.setup import build_loop, build_model
from svmrl_ros.nodes.driver_input import DriverStates, HeardCommands
from svmrl_ros.nodes.guard_orders import ENGAGED, HEARTBEAT, ORDERS, READY, Orders
from svmrl_ros.nodes.messages import Commands
from svmrl_ros.nodes.parameters import declare_settings, read_settings
from svmrl_ros.nodes.runtime import (
    LATCHED,
    Callbacks,
    Every,
    Inbox,
    best_effort,
    latched,
    reliable,
    run_node,
    shield_loop,
)
from svmrl_ros.nodes.status import ERROR, Diagnostics, Log, hand_back_advice
from svmrl_ros.signals import Signals, ignore_ctrl_z

REASON = "the controller died or hangs"
# After standing down, the guard waits this long for the controller's first heartbeat.
HANDOVER_SECONDS = 0.15
# An activation that has brought no heartbeat by then has failed.
CLAIM_SECONDS = 5.0


class Holder:
    """PID with the controller's own arm, gains and limits, and nothing that it has learned.

    Its subscriptions stand ready unread, since making them at need could take too long.
    """

    def __init__(self, node: Node, orders: Orders) -> None:
        theirs = ControllerSettings().updated(orders.settings)
        self.settings = settings = replace(theirs, controller="pid", model="auto", load="")
        model = build_model(settings, orders.urdf)
        self._loop, _ = build_loop(settings, model)
        self._states = DriverStates(node, settings, model)
        self._heard = HeardCommands(node, settings.command_topic, len(model.joints))
        self._commands = node.create_publisher(
            Float64MultiArray, settings.command_topic, reliable(1)
        )
        self._message = Commands()
        self._entities = (self._states.inbox.subscription, self._heard.inbox.subscription)

    def step(self) -> None:
        """Answer the newest state. The first one takes the arm."""
        loop, states = self._loop, self._states
        states.wait()
        sample = states.newest()
        if sample is None:
            command = None if loop.mode is Mode.INACTIVE else states.blind_command(loop)
            if command is not None:
                self._commands.publish(self._message.filled(command))
            return
        if loop.mode is Mode.INACTIVE:
            self._heard.listen()
            loop.model.place_other_joints(states.stream.other_positions())
            loop.take_over(*sample, self._heard.last, REASON)
        self._commands.publish(self._message.filled(loop.step(*sample)))
        loop.finish()

    def stand_down(self) -> None:
        """Stop holding."""
        self._loop.deactivate("")
        self._states.stream.restart()

    def close(self, node: Node) -> None:
        """Leave the graph."""
        node.destroy_publisher(self._commands)
        for subscription in self._entities:
            node.destroy_subscription(subscription)


class Guard:
    """Watches the controller's heartbeat from its first command on."""

    def __init__(self, node: Node, settings: GuardSettings, signals: Signals) -> None:
        self._node, self._run, self._signals = node, settings.out, signals
        self._log = Log(node)
        self._orders = Inbox(node, String, ORDERS, latched(10))
        self._heartbeat = Inbox(node, Empty, HEARTBEAT, best_effort(1), raw=True)
        self._ready = node.create_publisher(String, READY, LATCHED)
        self._announce = node.create_publisher(Bool, ENGAGED, LATCHED)
        self._diagnostics = Diagnostics(node, "svmrl_guard")
        node.create_service(Trigger, "~/release", self._on_release)
        self._holder: Holder | None = None
        self._last_orders: Orders | None = None
        self._claimed_at: float | None = None
        self._deadline = float("inf")
        self._engaged = False
        self._interrupts = 0
        self._advised = 0
        self._done = False

    def run(self) -> None:
        """Watch and hold until released, or until a signal while there is nothing to guard."""
        callbacks, second = Callbacks(self._node, 0.1), Every(1.0)
        self._announce.publish(Bool(data=False))
        while not self._done:
            if self._engaged:
                self._hold()
            else:
                self._watch()
            while (message := self._orders.take()) is not None:
                self._obey(Orders.from_json(message.data))
            if self._signals.received and not self._needed():
                break
            callbacks.serve_if_due()
            if second.due():
                self._show_status()
                gc.collect()
        self._log.close()

    def _needed(self) -> bool:
        """Tell whether our controller has sent a command, or is about to."""
        if self._claimed_at is None:
            return False
        return self._deadline < float("inf") or time.monotonic() < self._claimed_at + CLAIM_SECONDS

    def _watch(self) -> None:
        self._heartbeat.wait(min(self._deadline - time.monotonic(), 0.02))
        if self._heartbeat.take() is not None and self._holder is not None:
            self._deadline = time.monotonic() + self._holder.settings.stall_timeout
        elif time.monotonic() >= self._deadline and self._claimed_at is None:
            # That was the heartbeat of another run's controller.
            self._deadline = float("inf")
        elif time.monotonic() >= self._deadline:
            self._set_engaged(True)
            # Only a Ctrl-C that answers our own advice may let go of the arm.
            self._interrupts = self._advised = self._signals.interrupts
            self._hold()
            self._show_status()
            self._log.warn(
                f"Holding the arm: {REASON}. Activate a controller to take it back, "
                "or press Ctrl-C for how to end."
            )

    def _hold(self) -> None:
        assert self._holder is not None
        self._holder.step()
        interrupts = self._signals.interrupts
        if interrupts >= self._interrupts + 2:
            self._done = True
        elif interrupts > self._advised:
            self._advised = interrupts
            self._log.warn(f"Holding the arm. {hand_back_advice(self._node)}")

    def _obey(self, orders: Orders) -> None:
        if orders.run != self._run:
            if self._engaged and orders.activation and not orders.released:
                self._log.info("A new controller has taken the arm, with a guard of its own.")
                self._set_engaged(False)
                self._done = True
            return
        last, self._last_orders = self._last_orders, orders
        self._done |= orders.released
        if last is None or (orders.settings, orders.urdf) != (last.settings, last.urdf):
            self._prepare(orders)
        if orders.activation and (last is None or orders.activation != last.activation):
            self._claimed_at = time.monotonic()
            if self._engaged and self._holder is not None:
                self._holder.stand_down()
                self._set_engaged(False)
                self._deadline = time.monotonic() + HANDOVER_SECONDS

    def _prepare(self, orders: Orders) -> None:
        holder = Holder(self._node, orders)
        if self._holder is not None:
            self._holder.close(self._node)
        self._holder = holder
        shield_loop()
        self._ready.publish(String(data=f"{os.getpid()} {self._run}"))

    def _set_engaged(self, engaged: bool) -> None:
        self._engaged = engaged
        self._announce.publish(Bool(data=engaged))

    def _show_status(self) -> None:
        if self._engaged:
            now = self._node.get_clock().now().nanoseconds
            values = {"mode": "holding", "reason": REASON}
            self._diagnostics.publish(now, ERROR, f"holding: {REASON}", values)

    def _on_release(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._done = response.success = self._engaged
        response.message = "letting go" if self._done else "not holding: release the controller"
        return response


def _work(signals: Signals) -> int:
    ignore_ctrl_z()
    node = Node("svmrl_guard")
    settings = read_settings(node, GuardSettings())
    declare_settings(node, settings)
    Guard(node, settings, signals).run()
    return 0


def main() -> int:
    """Run the node."""
    return run_node("svmrl_guard", _work)


if __name__ == "__main__":
    sys.exit(main())
