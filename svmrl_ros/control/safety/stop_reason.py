"""Why an arm was stopped, or a motion did not reach its end."""

from dataclasses import dataclass
from enum import Enum


class Cause(Enum):
    """The kinds of reason. Each one's value is its remedy."""

    REQUESTED = "Activate the controller to go on."
    CANCELLED = "Send another motion."
    REPLACED = "Wait for a motion to end before you send the next, or queue it."
    REJECTED = "Correct the path, or the limit that it passes."
    TRACKING_ERROR = "Free the arm, check its URDF and load, and activate again."
    NOT_FOLLOWING = (
        "Check that the arm is free, its brakes open, the driver's effort controller active and "
        "its states alive. Then activate again."
    )
    DISPLACED = "Make sure that nothing else moves the arm, and activate again."
    COLLISION = "Clear the way, or raise limits.force, and activate again."
    VELOCITY_LIMIT = "Activate again, and use a slower path or a higher limits.velocity."
    POSITION_LIMIT = "Activate again, and move the joint inwards."
    STALE_STATES = "Check the driver and the network, and activate again."
    NOT_FINITE = "Check the states and any terms of your own, and activate again."
    SWITCHED_OFF = "Activate again, once the driver is ready for torque control."
    CONTROLLER_LOST = "Activate a controller to take the arm back."


# The causes that mean that the arm may not feel our torque.
IGNORED = Cause.NOT_FOLLOWING, Cause.DISPLACED


@dataclass(frozen=True)
class StopReason:
    """A cause to test for, and a message that names the joint and the numbers."""

    cause: Cause
    message: str

    @property
    def remedy(self) -> str:
        """What to do about it."""
        return self.cause.value

    def __str__(self) -> str:
        return self.message
