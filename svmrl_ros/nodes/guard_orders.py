"""What the controller tells its guard when it starts, and when the arm changes hands."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

ORDERS = "svmrl_controller/guard_orders"


@dataclass(frozen=True)
class Orders:
    """All that a guard needs, so that its arm, gains and limits cannot differ from ours.

    Attributes:
        run: The run's folder. A guard obeys the controller of its own run only.
        team: The controller's token on the arm's board.
        settings: The controller's, with joints and topics resolved.
        previous: The driver's controllers that last had the arm.
    """

    run: str
    team: int
    settings: dict[str, Any]
    urdf: str
    previous: Sequence[str] = ()

    def to_json(self) -> str:
        """Return the text of the message."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Orders":
        """Read the text of a message."""
        return cls(**json.loads(text))
