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
        """What it commands now."""
        return {interface.rpartition("/")[0] for interface in self.claimed}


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
