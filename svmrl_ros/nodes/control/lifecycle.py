"""The controller's lifecycle node."""

from collections.abc import Callable
from typing import Any

from rclpy.lifecycle import TransitionCallbackReturn

from svmrl_ros.nodes.rclpy_internals import CheckedLifecycleNode

_RESULTS = {True: TransitionCallbackReturn.SUCCESS, False: TransitionCallbackReturn.FAILURE}


class ControllerNode(CheckedLifecycleNode):
    """Passes transitions on to whoever runs the loop. None of them lets go of the arm.

    Attributes:
        activate: Returns whether the activation was accepted. None until the arm is known.
        stop: Takes the reason to brake and hold.
    """

    def __init__(self) -> None:
        super().__init__("svmrl_controller")
        self.active = False
        self.activate: Callable[[], bool] | None = None
        self.stop: Callable[[str], None] = lambda reason: None

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        """Succeed once the arm is known. The node then configures itself."""
        return _RESULTS[self.activate is not None]

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        """Start to track, unless that is refused."""
        self.active = self.activate is not None and self.activate()
        return _RESULTS[self.active]

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        """Brake and hold. Cleaning up and shutting down go on holding."""
        self.active = False
        self.stop("deactivated")
        return _RESULTS[True]

    on_shutdown = on_deactivate
