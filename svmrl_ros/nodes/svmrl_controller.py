"""The `svmrl_controller` node."""

import sys
from dataclasses import replace

from std_msgs.msg import String

from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.nodes.control.free_running import FreeRunning
from svmrl_ros.nodes.control.lifecycle import ControllerNode
from svmrl_ros.nodes.control.lockstep import Lockstep
from svmrl_ros.nodes.control.session import Session
from svmrl_ros.nodes.control.touch_interface import IMPEDANCE
from svmrl_ros.nodes.parameters import declare_settings, read_settings
from svmrl_ros.nodes.runtime import LATCHED, Callbacks, Inbox, run_node
from svmrl_ros.signals import Signals
from svmrl_ros.topics import DESCRIPTION


def _published_description(node: ControllerNode, callbacks: Callbacks, signals: Signals) -> str:
    inbox = Inbox(node, String, DESCRIPTION.name, LATCHED)
    node.get_logger().info(f"No URDF was given. Waiting for {inbox.subscription.topic_name}.")
    while not signals.received:
        callbacks.serve(0.05)
        if (message := inbox.take()) is not None and message.data:
            return message.data
    return ""


def _work(node: ControllerNode, signals: Signals) -> int:
    settings = read_settings(node, ControllerSettings())
    settings.require_limits()
    callbacks = Callbacks(node)
    description = ""
    if not settings.urdf and settings.simulation == "none":
        description = _published_description(node, callbacks, signals)
        if not description:
            return 0
    model = settings.build_model(description)
    if model.left_out and not settings.joints and settings.simulation == "none":
        node.get_logger().info(model.left_out)
    declare_settings(node, replace(settings, joints=model.joints), changeable=(IMPEDANCE,))
    lockstep = settings.simulation == "lockstep"
    arm = ArmController(settings, model, background_planning=not lockstep)
    session = Session(node, arm, signals, callbacks)
    try:
        (Lockstep if lockstep else FreeRunning)(session).run()
    finally:
        session.close()
    return 0


def main() -> int:
    """Run the node."""
    return run_node("svmrl_controller", _work, ControllerNode, holds_arm=True)


if __name__ == "__main__":
    sys.exit(main())
