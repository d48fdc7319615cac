"""When each state was sampled, from stamps that jitter, step, stick and start afresh."""

from svmrl_ros.arrays import Vector

# The line through the stamps is fitted to about this many of them. With a quarter as many, what is
# left of a jitter of 200 µs makes three times the noise that a 23-bit encoder does.
MEMORY = 2000
# A stamp this close to that line, in ns, has only been rounded.
ROUNDING = 10
# Below this speed, in rad/s, the arm's travel says nothing about the time that has passed.
LEAST_SPEED = 0.05
# A stamp ahead by less than this many ns is true if the arm has also jumped by this many rad.
LONGEST_STALL = 60e9
JUMP = 0.003


class StampClock:
    """A time in ns that runs with the stamps, without their steps and their jitter.

    Most drivers sample on the robot's even clock, and stamp with the host's time a little later.
    Others stamp truly an uneven sampling. The arm's own travel tells which: it is regressed on
    the jitter, and only the share of the jitter that it confirms is kept.

    Attributes:
        time: The time of the last accepted state.
    """

    def __init__(self, period: float, timeout: float) -> None:
        self._period, self._timeout = period * 1e9, timeout * 1e9
        self._nominal = self._period
        self.time = self._unfiltered = 0
        self._stamp: int | None = None
        self._odd: int | None = None
        self._jitter = self._confirmed = self._evidence = 0.0
        self._count, self._repeats, self._stuck = 1, 0, False

    def advance(self, stamp: int, waited: float, travel: Vector, velocity: Vector) -> bool:
        """Take in a stamp. Return False if it is repeated, or is the first of another clock.

        Args:
            waited: The caller's seconds since the last accepted state.
            travel, velocity: How far the joints have moved since then, and how fast they were.
        """
        if self._stamp is None:
            self._stamp = stamp
            return True
        gap, waited = stamp - self._stamp, waited * 1e9
        silent = waited > self._timeout / 2
        # A repeated sample stands where it was, and a stamp that sticks does not.
        self._repeats = self._repeats + 1 if gap == 0 else 0
        moving = self._repeats > 1 and _jumped(travel, velocity, 0.0)
        self._stuck = gap == 0 and (self._stuck or moving)
        if gap == 0 and not self._stuck:
            return False
        if self._stuck:
            gap = round(self._period * max(round(waited / self._period), 1) - self._jitter)
        elif self._timeout < gap < LONGEST_STALL and _jumped(
            travel, velocity, waited + 3 * self._period
        ):
            pass  # The caller has stalled, and may have no clock of its own to tell us so.
        elif not 0 < gap <= self._timeout + (2 * waited if silent else 0):
            odd, self._odd = self._odd, stamp
            if not silent and (odd is None or not 0 < stamp - odd <= self._timeout):
                return False
            gap = round(self._period * max(round(waited / self._period), 2) - self._jitter)
        elif gap > 2.5 * self._period and gap > 2 * waited:
            gap = self._likelier(gap, travel, velocity)
        self._stamp, self._odd = stamp, None
        self._unfiltered += gap
        self.time = max(
            self._unfiltered - round(self._smooth(gap, travel, velocity)), self.time + 1
        )
        return True

    def _likelier(self, gap: int, travel: Vector, velocity: Vector) -> int:
        """Return the gap if states were missed, or one period if the stamps only stepped ahead."""
        square = float(velocity.dot(velocity))
        if (
            square > LEAST_SPEED**2
            and 1e9 * travel.dot(velocity) / square < (gap + self._period) / 2
        ):
            return round(self._period - self._jitter)
        return gap

    def _smooth(self, gap: int, travel: Vector, velocity: Vector) -> float:
        """Fit a line to the stamps (an α-β filter), and return the false part of this one."""
        steps = max(round((gap + self._jitter) / self._period), 1)
        even = steps * self._period
        miss = gap + self._jitter - even
        count = self._count = min(self._count + 1, MEMORY)
        if abs(miss) < ROUNDING or gap > self._timeout:
            self._jitter = 0.0
            return 0.0
        square, uneven = float(velocity.dot(velocity)), gap - even
        decay = 1 - 4 / MEMORY
        moved = 1e9 * float(travel.dot(velocity)) - square * even
        self._confirmed = decay * self._confirmed + uneven * moved
        self._evidence = decay * self._evidence + square * uneven**2
        self._jitter = miss * (1 - (4 * count - 2) / (count * (count + 1)))
        self._jitter = max(self._jitter, -self._period / 2)
        period = self._period + 6 / (count * (count + 1)) * miss / steps
        self._period = min(max(period, 0.75 * self._nominal), 1.3 * self._nominal)
        # A share near 0 or 1 is taken as that, so that its own noise does not come through.
        share = self._confirmed / self._evidence if self._evidence > 0 else 0.0
        return self._jitter * min(max(1.5 - 2 * share, 0.0), 1.0)


def _jumped(travel: Vector, velocity: Vector, nanoseconds: float) -> bool:
    """Tell whether the arm has gone further than it would in this time."""
    return bool((abs(travel) > JUMP + 1e-9 * nanoseconds * abs(velocity)).any())
