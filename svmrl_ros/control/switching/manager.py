"""What is asked of a controller_manager and what it answers, without ROS."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Protocol

LIST, LOAD, CONFIGURE, SWITCH = (
    "list_controllers",
    "load_controller",
    "configure_controller",
    "switch_controller",
)


# Not one of the manager's own services. It tells a trajectory controller to start from the measured
# position. By default it starts from its last command, which is where the arm was before we had it.
START_FROM_STATE = "set_parameters"
_MOTIONS = ("position", "velocity", "acceleration", "effort")
_FORWARDING = ("forward_command_controller", "effort_controllers")


class Controller(NamedTuple):
    """One of the manager's controllers.

    Attributes:
        state: "unconfigured", "inactive" or "active".
        claimed, required: The command interfaces that it has now, and that it needs, each as
            "joint/kind". One that feeds a chained controller has "controller/joint/kind".
        kind: The name of its plugin.
    """

    name: str
    state: str
    claimed: Sequence[str] = ()
    required: Sequence[str] = ()
    kind: str = ""

    @property
    def joints(self) -> set[str]:
        """The joints that it moves when it is active, ours or not."""
        parts = (interface.rpartition("/") for interface in self.claimed or self.required)
        return {joint for joint, _, kind in parts if kind in _MOTIONS}

    @property
    def holds(self) -> bool:
        """Whether it keeps its joints in place by itself. One that passes on torques does not."""
        efforts = all(interface.endswith("/effort") for interface in self.claimed or self.required)
        return not (efforts and self.kind.partition("/")[0] in _FORWARDING)


class Call(NamedTuple):
    """A service of the manager, and the fields of the request."""

    service: str
    fields: dict[str, Any]


class Answer(NamedTuple):
    """What came of a call. Only newer managers give a message."""

    ok: bool
    message: str = ""
    controllers: Sequence[Controller] = ()


class Manager(Protocol):
    """A controller_manager that is called without waiting, one call at a time."""

    name: str

    def present(self) -> bool:
        """Tell whether its services have been discovered."""

    def send(self, call: Call) -> None:
        """Make a call, and give up on any earlier one."""

    def answer(self) -> Answer | None:
        """Return the answer to the last call, once it has come."""


def holders(controllers: Sequence[Controller], joints: Collection[str]) -> list[Controller]:
    """Return the active controllers of any of these joints, and those that are chained to them."""
    active = [controller for controller in controllers if controller.state == "active"]
    found = [controller for controller in active if not controller.joints.isdisjoint(joints)]
    # The list grows while it is walked, up the chain.
    for fed in found:
        found += [
            controller
            for controller in active
            if controller not in found
            and any(interface.startswith(f"{fed.name}/") for interface in controller.claimed)
        ]
    return found


def unheld(controllers: Sequence[Controller], joints: Sequence[str]) -> list[str]:
    """Return the joints that none of these controllers would hold."""
    held = {joint for controller in controllers if controller.holds for joint in controller.joints}
    return [joint for joint in joints if joint not in held]
