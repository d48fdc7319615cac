"""How much torque a discrete action stands for."""

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.feedback import ProportionalDerivative

FOLLOWING_GAIN = 2.0
FOLLOWING_TIME = 0.1
MAX_KICK = 0.1
_LEAST_UNIT = 1e-4


class FixedSize:
    """The paper's actions: a given torque for each joint.

    Attributes:
        unit: For each joint, the sliding error in rad/s that a learner takes as 1.
    """

    def __init__(self, largest: Vector) -> None:
        self._largest = largest
        self.unit = np.ones(len(largest))

    def reset(self) -> None:
        """Forget the recent errors."""

    def follow(self, sliding_error: Vector, seconds: float) -> None:
        """Take in the sliding error in rad/s, `seconds` after the last one."""

    def torque(self, levels: Vector) -> Vector:
        """Return the torque in Nm for a level of −1, 0 or 1 on each joint."""
        return self._largest * levels


class FollowingSize(FixedSize):
    """Actions that grow and shrink with the load that the PD loop carries."""

    def __init__(self, largest: Vector, pd: ProportionalDerivative) -> None:
        super().__init__(largest)
        self._pd = pd
        self.reset()

    def reset(self) -> None:
        """Start from no load."""
        self._mean = np.zeros(len(self._largest))
        self._offset = np.zeros(len(self._largest))
        self.unit = np.full(len(self._largest), _LEAST_UNIT)

    def follow(self, sliding_error: Vector, seconds: float) -> None:
        """Take in the sliding error in rad/s, `seconds` after the last one."""
        most = self._largest / self._pd.gain.diagonal()
        error = np.fmin(np.fmax(sliding_error, -most), most)
        self._mean += seconds / (seconds + FOLLOWING_TIME) * (error - self._mean)
        self.unit = np.maximum(np.minimum(FOLLOWING_GAIN * np.abs(self._mean), most), _LEAST_UNIT)

    def torque(self, levels: Vector) -> Vector:
        """Return the torque in Nm for a level of −1, 0 or 1 on each joint."""
        wanted = self.unit * levels - self._offset
        self._offset += np.minimum(np.maximum(wanted, -MAX_KICK), MAX_KICK)
        return within(self._pd.gain.dot(self._offset), self._largest)


def within(torque: Vector, bound: Vector) -> Vector:
    """Shrink all joints alike until each is in bounds. Clipping one would jolt the others."""
    excess = max((np.abs(torque) / bound).tolist())
    return torque / excess if excess > 1.0 else torque
