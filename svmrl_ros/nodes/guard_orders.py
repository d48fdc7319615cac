"""What the controller and its guard tell each other."""

import json
from dataclasses import asdict, dataclass
from typing import Any

ORDERS = "svmrl_controller/guard_orders"
HEARTBEAT = "svmrl_controller/heartbeat"
# The guard's process id, a space, and the run that it is ready for.
READY = "svmrl_guard/ready"
ENGAGED = "svmrl_guard/engaged"


@dataclass(frozen=True)
class Orders:
    """All that a guard needs, so that its arm, gains and limits cannot differ from ours.

    Attributes:
        run: The run's folder. A guard obeys the controller of its own run only.
        activation: Differs for each activation, and is 0 before the first.
        released: The user has let go of the arm, so the guard ends too.
        settings: The controller's, with joints and topics resolved.
    """

    run: str
    activation: int
    released: bool
    settings: dict[str, Any]
    urdf: str

    def to_json(self) -> str:
        """Return the text of the message."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Orders":
        """Read the text of a message."""
        return cls(**json.loads(text))
