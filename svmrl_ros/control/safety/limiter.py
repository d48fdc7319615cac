"""The last thing that a torque passes through."""

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.model.limits import Limits

# The time over which a torque that is acting gives way to a new one, in s.
BLEND_SECONDS = 0.1
# A share of the torque limit.
LARGE_OFFSET = 0.1
# A step's change stays this far inside the limit, so that rounding cannot carry it past.
_INSIDE = 1 - 1e-9


class TorqueLimiter:
    """Keeps a command within the limits on torque and on its rate.

    Joints are scaled back together wherever possible. Clipping a shoulder alone would leave the
    wrist with torque meant for an acceleration that never comes, and whip it around.

    Attributes:
        command: The last command, or None before the first.
        saturated: Which joint the torque limit held back in the last step, if any.
        backlog: The seconds that the rate limit needs to reach the last torque.
    """

    def __init__(self, limits: Limits, period: float) -> None:
        self._limit = limits.torque
        self._step = limits.torque_rate * period * _INSIDE
        self._enforced = limits.enforced
        self._period = period
        self.saturated: int | None = None
        self.backlog = 0.0
        self.start_from(None)

    def start_from(self, command: Vector | None, seconds: float = BLEND_SECONDS) -> None:
        """Take note of the torque that acts now, or that it is unknown, and blend it out."""
        self.command = None if command is None else self._clipped(command)
        self._offset: Vector | None = None
        self._blend_left, self._blend_seconds = 0.0 if command is None else seconds, seconds

    def shorten_blend(self) -> None:
        """End a long blend within `BLEND_SECONDS`, since it must not hold up a stop."""
        if self._blend_left > BLEND_SECONDS:
            if self._offset is not None:
                self._offset = self._blend_left / self._blend_seconds * self._offset
            self._blend_left = self._blend_seconds = BLEND_SECONDS

    @property
    def offsetting(self) -> bool:
        """Whether a blend still cancels much of the torque that is asked for."""
        if self._blend_left <= 0 or self._offset is None:
            return False
        return bool((np.abs(self._offset) > LARGE_OFFSET * self._limit).any())

    def apply(self, torque: Vector, support: Vector, seconds: float, sparse: bool) -> Vector:
        """Return the command for a finite torque.

        Args:
            support: The part of the torque that carries the arm, which is given up last.
            seconds: The time since the last command.
            sparse: Commands keep being far apart. The rate then counts over that whole time,
                since one period's change for each would make the loop unstable.
        """
        if self._blend_left > 0 and self.command is not None:
            if self._offset is None:
                self._offset = self.command - torque
            else:
                self._blend_left = max(self._blend_left - seconds, 0.0)
            torque = torque + self._blend_left / self._blend_seconds * self._offset
        self.saturated, self.backlog = None, 0.0
        load = np.abs(torque) / self._limit
        worst = load.argmax()
        if load[worst] > 1:
            self.saturated = int(worst)
            torque = self._scaled_back(torque, support) if self._enforced else self._clipped(torque)
        if self._enforced and self.command is not None:
            change = torque - self.command
            steps = np.abs(change) / (
                self._step * (seconds / self._period) if sparse else self._step
            )
            excess = steps[steps.argmax()]
            if excess > 1:
                self.backlog = float(excess - 1) * self._period
                torque = self._clipped(self.command + change / excess)
        self.command = torque
        return torque

    def _scaled_back(self, torque: Vector, support: Vector) -> Vector:
        # A margin is kept, or one joint whose support is at its limit would silence all feedback.
        base = np.clip(support, -0.9 * self._limit, 0.9 * self._limit)
        extra = torque - base
        headroom = self._limit - np.sign(extra) * base
        return self._clipped(base + extra / max((np.abs(extra) / headroom).max(), 1.0))

    def _clipped(self, torque: Vector) -> Vector:
        return np.minimum(np.maximum(torque, -self._limit), self._limit)
