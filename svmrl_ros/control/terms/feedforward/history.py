"""The last steps of the loop, and averages over them."""

import math
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Vector

# The quantities of a step, each with one value per joint. Position and velocity are the desired
# ones, deviations are measured minus desired, and the direction is the velocity's smoothed sign.
# The command is the one that answered this state, and the surplus its part that no model predicted.
QUANTITIES = 7
POSITION, VELOCITY, POSITION_DEVIATION, VELOCITY_DEVIATION, DIRECTION, COMMAND, SURPLUS = range(
    QUANTITIES
)
# Anything that moves the arm is far smaller, and products of such numbers cannot overflow.
_LARGEST = 1e9


class Window(NamedTuple):
    """Weights over the last steps, oldest first.

    Attributes:
        mean: Gives the mean of a state.
        slope: Gives its rate of change, which is the same mean of its difference quotients.
        acting: Gives that mean of the commands that acted meanwhile.
    """

    mean: Vector
    slope: Vector
    acting: Vector


def window(steps: int, period: float, delay: float, age: int = 0, length: int = 0) -> Window:
    """Return the weights for a stretch of `steps` periods that ended `age` periods ago.

    They form a parabola, which makes the slope that of the least-squares line. Since a torque and
    the acceleration that it causes get the same weight, τ = Mq̈ holds for their means too.

    Args:
        delay: Steps between a state and the start of the torque that answers it.
        length: The number of steps to cover, if more than needed.
    """
    whole = math.floor(delay)
    late = delay - whole
    length = max(length, steps + age + math.ceil(delay) + 1)
    weights = np.arange(1.0, steps + 1) * np.arange(steps, 0.0, -1)
    ends = np.zeros(length)
    ends[length - age - steps : length - age] = weights / weights.sum()
    starts = np.roll(ends, -1)
    acting = (1 - late) * np.roll(starts, -whole) + late * np.roll(starts, -whole - 1)
    return Window((starts + ends) / 2, (ends - starts) / period, acting)


class History:
    """A ring of the last `length` steps. Each is stored twice, so any stretch is contiguous.

    Attributes:
        count: The steps since the last `clear`.
    """

    def __init__(self, joint_count: int, length: int) -> None:
        self._length = length
        self._rows = np.zeros((2 * length, QUANTITIES * joint_count))
        self._steps = self._rows.reshape(2 * length, QUANTITIES, joint_count)
        self._commands = slice(COMMAND * joint_count, None)
        self.count = 0

    def clear(self) -> None:
        """Start a new stretch of steps."""
        self.count = 0

    def append(self, quantities: tuple[Vector, ...], missed: int = 0) -> None:
        """Add a step, after `missed` steps in which the command before it went on acting."""
        row = np.fmin(np.fmax(np.concatenate(quantities), -_LARGEST), _LARGEST)
        for left in range(missed if self.count else 0, 0, -1):
            last = self._rows[(self.count - 1) % self._length]
            between = last + (row - last) / (left + 1)
            between[self._commands] = last[self._commands]
            self._store(between)
        self._store(row)

    def covers(self, weights: Matrix) -> bool:
        """Tell whether there are enough steps for these weights."""
        return self.count >= weights.shape[-1]

    def weighted(self, weights: Matrix) -> Matrix:
        """Return sums over the last steps, indexed by row of `weights`, quantity and joint."""
        end = self.count % self._length + self._length
        sums = weights.dot(self._rows[end - weights.shape[1] : end])
        return sums.reshape(len(weights), QUANTITIES, -1)

    def shift_surplus(self, change: Vector) -> None:
        """Make the past steps read as if the models had predicted `change` Nm more."""
        self._steps[:, SURPLUS] -= change

    def _store(self, row: Vector) -> None:
        self._rows[self.count % self._length :: self._length] = row
        self.count += 1
