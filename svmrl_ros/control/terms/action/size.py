"""How much torque a discrete action stands for."""

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.terms.feedback import ProportionalDerivative

LOAD_SECONDS = 0.1
# One decision moves an action by at most the larger of a speed in rad/s and a share of its size.
# A light wrist's velocity jumps by about as much, so a wrong action stays a small jolt.
MAX_JOLT = 0.1
JOLT_SHARE = 0.15
# The share of the PD torque that an action may cancel.
OPPOSING_SHARE = 0.5
_LEAST_UNIT = 1e-6


class FixedSize:
    """The paper's actions: a given torque for each joint.

    Attributes:
        unit: For each joint, the sliding error in rad/s that a learner takes as 1.
    """

    def __init__(self, largest: Vector) -> None:
        self._largest = largest
        self.unit = np.ones(len(largest))

    def reset(self) -> None:
        """Forget the recent errors and actions."""

    def follow(self, sliding_error: Vector, seconds: float) -> None:
        """Take in the sliding error in rad/s, `seconds` after the last one."""

    def decide(self, levels: Vector, sliding_error: Vector) -> Vector:
        """Return the torque in Nm for the next level of −1, 0 or 1 on each joint."""
        return self._largest * levels


class FollowingSize(FixedSize):
    """τ = Kv z, where z moves towards the level times a multiple of |mean of recent c|.

    No one torque suits a shoulder and a wrist, or a good URDF and a poor one. The PD loop carries
    Kv c, so these actions have the size of the load that is left, and vanish with it. Kv holds the
    inertia, so one joint's action does not accelerate the others.

    An action never cancels more than half of c. Otherwise a wrong or late one would feed the error
    that sets its size, and run away.

    Args:
        largest: The bound on the torque in Nm.
        ratio: That multiple. At best, the actions leave 1 / (1 + ratio) of the PD loop's error.
    """

    def __init__(self, largest: Vector, pd: ProportionalDerivative, ratio: float) -> None:
        super().__init__(largest)
        self._pd = pd
        self._ratio = ratio
        self.reset()

    def reset(self) -> None:
        """Start from no load and no action."""
        self._mean = np.zeros(len(self._largest))
        self._offset = np.zeros(len(self._largest))
        self.unit = np.full(len(self._largest), _LEAST_UNIT)

    def follow(self, sliding_error: Vector, seconds: float) -> None:
        """Update the mean of c. It keeps its sign, so that chatter and noise cancel."""
        most = self._largest / self._pd.gain.diagonal()
        error = np.fmin(np.fmax(sliding_error, -most), most)
        self._mean += seconds / (seconds + LOAD_SECONDS) * (error - self._mean)
        self.unit = np.maximum(np.minimum(self._ratio * np.abs(self._mean), most), _LEAST_UNIT)

    def decide(self, levels: Vector, sliding_error: Vector) -> Vector:
        """Return the torque in Nm for the next level of −1, 0 or 1 on each joint."""
        jolt = np.maximum(MAX_JOLT, JOLT_SHARE * self.unit)
        self._offset += np.minimum(np.maximum(self.unit * levels - self._offset, -jolt), jolt)
        opposing = self._offset * np.sign(sliding_error) < -OPPOSING_SHARE * np.abs(sliding_error)
        np.multiply(sliding_error, -OPPOSING_SHARE, out=self._offset, where=opposing)
        return within(self._pd.gain.dot(self._offset), self._largest)


def within(torque: Vector, bound: Vector) -> Vector:
    """Shrink all joints alike until each is in bounds. Clipping one would jolt the others."""
    excess = max((np.abs(torque) / bound).tolist())
    return torque / excess if excess > 1.0 else torque
