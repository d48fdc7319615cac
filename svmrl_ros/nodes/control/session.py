"""What the controller node has in either mode: in lockstep, and beside a driver."""

from pathlib import Path

from std_srvs.srv import Trigger

from svmrl_ros.control.loop import Mode
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.control.setup import build_loop, take_checkpoint
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.nodes.control.lifecycle import ControllerNode
from svmrl_ros.nodes.control.outputs import Outputs
from svmrl_ros.nodes.control.trajectories import Trajectories
from svmrl_ros.nodes.delivery import KEEP_ALL
from svmrl_ros.nodes.runtime import Callbacks, Every, reliable
from svmrl_ros.nodes.status import Log
from svmrl_ros.recording.autosave import Autosave
from svmrl_ros.recording.run_folder import dated_folder
from svmrl_ros.signals import Signals


class Session:
    """The loop with its topics, its services and its checkpoint.

    Attributes:
        episodes: The episodes that the learner has seen.
        released: The user has asked the node to let go and end.
    """

    def __init__(
        self,
        node: ControllerNode,
        settings: ControllerSettings,
        model: ArmModel,
        signals: Signals,
        callbacks: Callbacks,
    ) -> None:
        self.node, self.settings, self.signals, self.callbacks = node, settings, signals, callbacks
        self.loop, self.episodes = build_loop(settings, model)
        self.released = False
        self.log = Log(node)
        qos = KEEP_ALL if settings.simulation == "lockstep" else reliable(1)
        self.outputs = Outputs(node, self.loop, settings.command_topic, qos)
        self.trajectories = Trajectories(node, settings, self.loop, self.notify)
        self._save = Every(settings.checkpoint_period)
        self._autosave = None
        if settings.recipe.learns:
            self._autosave = Autosave(
                Path(settings.out or dated_folder()) / "model.npz",
                lambda: take_checkpoint(settings, self.loop, self.episodes),
                self.log.warn,
            )
        node.create_service(Trigger, "~/stop", self._on_stop)
        node.create_service(Trigger, "~/release", self._on_release)
        node.activate = lambda: True
        node.stop = self.loop.stop
        node.trigger_configure()

    def notify(self, notice: str) -> None:
        """Show a refusal in the log and on /diagnostics, or clear the last one."""
        if notice and notice != self.outputs.notice:
            self.log.warn(notice)
        self.outputs.notice = notice

    def save_if_due(self) -> None:
        """Start to write model.npz, if its period has passed."""
        if self._autosave is not None and self._save.due():
            self._autosave.save()

    def close(self) -> None:
        """Write model.npz for the last time."""
        self.log.close()
        if self._autosave is not None:
            self._autosave.close()

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.loop.stop("the stop service was called")
        response.success = self.loop.mode is Mode.HOLDING
        response.message = "holding" if response.success else "inactive, so nothing to stop"
        return response

    def _on_release(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.released = True
        response.success = True
        response.message = "braking, and then letting go of the arm"
        return response
