"""What the controller node has in either mode: in lockstep, and beside a driver."""

import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from std_srvs.srv import Trigger

from svmrl_ros.control.arm_controller import ArmController, Mode
from svmrl_ros.control.safety.stop_reason import Cause, StopReason
from svmrl_ros.control.task import Task, build_task
from svmrl_ros.nodes.control.lifecycle import ControllerNode
from svmrl_ros.nodes.control.outputs import Outputs
from svmrl_ros.nodes.control.touch_interface import TouchInterface
from svmrl_ros.nodes.control.trajectory_input import TrajectoryInput
from svmrl_ros.nodes.delivery import KEEP_ALL
from svmrl_ros.nodes.runtime import Callbacks, Every, reliable
from svmrl_ros.nodes.status import Log, namesake_refusal
from svmrl_ros.recording.autosave import Autosave
from svmrl_ros.recording.run_folder import dated_folder
from svmrl_ros.signals import Signals

if TYPE_CHECKING:
    from svmrl_ros.nodes.control.goal_server import GoalServer


def _goal_server(
    node: ControllerNode, arm: ArmController, notify: Callable[[str], None]
) -> "GoalServer | None":
    if importlib.util.find_spec("control_msgs") is None:
        return None
    from svmrl_ros.nodes.control.goal_server import GoalServer

    return GoalServer(node, arm, notify)


class Session:
    """The controller with its topics, its services and its checkpoint.

    Attributes:
        released: The user has asked the node to let go and end.
    """

    def __init__(
        self, node: ControllerNode, arm: ArmController, signals: Signals, callbacks: Callbacks
    ) -> None:
        self.node, self.arm, self.signals, self.callbacks = node, arm, signals, callbacks
        settings = arm.settings
        self.released = False
        self.log = Log(node)
        qos = KEEP_ALL if settings.simulation == "lockstep" else reliable(1)
        self.outputs = Outputs(node, arm, qos)
        self.trajectories = TrajectoryInput(node, arm, self.notify)
        self.touch = TouchInterface(node, arm, qos, self.notify)
        self.goals = _goal_server(node, arm, self.notify)
        self._save = Every(settings.checkpoint_period)
        self._autosave = None
        if settings.recipe.learns:
            self._autosave = Autosave(
                Path(settings.out or dated_folder()) / "model.npz",
                arm.checkpoint,
                self.log.warn,
            )
        node.create_service(Trigger, "~/stop", self._on_stop)
        node.create_service(Trigger, "~/release", self._on_release)
        node.activate = lambda: True
        node.stop = self._stop
        node.trigger_configure()

    @property
    def ending(self) -> bool:
        """Whether a signal or the user has asked the node to end."""
        return bool(self.signals.received) or self.released

    def read_task(self) -> Task:
        """Return the settings' task, and log how its file was read."""
        task = build_task(self.arm)
        for note in task.waypoints.notes if task.waypoints else ():
            self.log.info(f"{self.arm.settings.trajectory}: {note}")
        return task

    def notify(self, notice: str) -> None:
        """Show a refusal in the log and on /diagnostics, or clear the last one."""
        if notice and notice != self.outputs.notice:
            self.log.warn(notice)
        self.outputs.notice = notice

    def poll(self) -> None:
        """Take in the motions and payloads that have come, and publish what is due."""
        self.trajectories.poll()
        self.touch.poll()
        if self.goals is not None:
            self.goals.poll()

    def save_if_due(self) -> None:
        """Start to write model.npz, if its period has passed."""
        if self._autosave is not None and self._save.due():
            self._autosave.save()

    def close(self) -> None:
        """End the goals, and write model.npz for the last time."""
        if self.goals is not None:
            self.goals.close()
        if self._autosave is not None:
            self._autosave.close()

    def _stop(self, message: str) -> None:
        self.arm.stop(StopReason(Cause.REQUESTED, message))

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        was_active = self.arm.active
        self._stop("the stop service was called")
        response.success = self.arm.mode is not Mode.INACTIVE or was_active
        response.message = "holding" if response.success else "inactive, so nothing to stop"
        return response

    def _on_release(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        refusal = namesake_refusal(self.node, self.outputs.commands.topic_name)
        response.success = not refusal
        response.message = refusal or "braking, and then handing the arm back or letting go of it"
        self.released |= response.success
        return response
