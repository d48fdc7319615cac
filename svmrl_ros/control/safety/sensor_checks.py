"""Holds a driver's positions and velocities against each other."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Vector
from svmrl_ros.model.arm_model import ArmModel

# Velocities are estimated over this long, in ns. Over less, the encoders' steps become noise.
# Over more, the lag eats the loop's phase margin.
VELOCITY_WINDOW = 5_500_000
# A joint that covers this many rad in this many ns clearly moves, whatever its encoder.
CLEAR_TRAVEL = 0.003
CLEAR_WINDOW = 20_000_000
# A joint that has never reported a velocity has none, once it is this many rad from its start.
FIRST_TRAVEL = 0.0005
# A position is frozen once the velocities have covered this many rad without it. Velocities below
# this many rad/s do not count, since a joint at rest may report them for ever.
UNSEEN_TRAVEL = 0.01
VELOCITY_OFFSET = 0.05
# A position is never taken to be repeated for longer than this, in s, as a driver's habit.
LONGEST_REPEAT = 0.05
# A pace is steady if this many steps are all above this many rad/s, this many encoder counts,
# and this share of the largest of them.
STEADY_STEPS, STEADY_SPEED, STEADY_COUNTS, STEADY_SHARE = 4, 0.05, 2.5, 0.6
# Friction and a gear's spring may stop one joint at the first of these, in rad/s², but hardly all
# joints together at more than the second.
ONE_JOINT_BRAKING, WHOLE_ARM_BRAKING = 125.0, 25.0
# An arm that went from moving to standing at once is believed after this many ns: it was braked.
SUDDEN_STOP = 1_000_000_000
# A joint that starts from rest gains no more than this, in rad/s².
MAX_ACCELERATION = 100.0
# A joint's velocities are false once they have missed this share of its clear travel in two windows
# running, and true again once they have matched it in this many.
FALSE_SHARE, TRUE_WINDOWS = 0.5, 10
# While no position repeats, the encoders' steps are looked at in one of this many states.
COUNT_STRIDE = 16


class SensorChecks:
    """Notices positions that freeze and velocities that are false, and estimates velocities.

    Attributes:
        without_velocity: The joints whose velocities are estimated in place of false ones.
        count: The smallest step that each position has made, in rad or m.
    """

    def __init__(self, model: ArmModel) -> None:
        self._scales = model.scales
        self._history: deque[tuple[int, Vector]] = deque()
        self._never_moved = np.ones(len(model.joints), dtype=bool)
        self._first = np.zeros(len(model.joints))
        # For each joint whose position stands still, how far and how long it should have moved.
        self._unseen: tuple[Vector, Vector] | None = None
        self._usual = 0.0
        self._frozen_at = -math.inf
        self._steps: deque[tuple[int, Vector]] = deque(maxlen=STEADY_STEPS)
        self.count = np.full(len(model.joints), np.inf)
        self._states = 0
        # When each position last changed, in ns, unless all did with the last state.
        self._changed_at: Vector | None = None
        self._dead_since: Vector | None = None
        self._stays_zero = self._none = ~self._never_moved
        self.without_velocity, self._any_false = ~self._never_moved, False
        # The window's start and its velocities, what they missed in the last, and how many windows
        # each joint must yet match.
        self._window: tuple[int, Vector, list[Vector]] | None = None
        self._uncompared: tuple[int, Vector, Vector] | None = None
        self._missed, self._probation = np.zeros((2, len(model.joints)))

    def remember(self, time: int, position: Vector) -> None:
        """Take in the positions at a time in ns. Call it before the other methods."""
        history = self._history
        self._first = self._first if history else position
        history.append((time, position))
        while len(history) > 3 and time - history[1][0] >= CLEAR_WINDOW:
            history.popleft()

    def forget(self) -> None:
        """Drop the positions so far, which are too old to say how the arm moves now."""
        self._history.clear()
        self._steps.clear()
        self._dead_since = self._changed_at = self._unseen = self._window = self._uncompared = None

    def estimated_velocity(self) -> Vector:
        """Return the slope of the recent positions, which is zero after only one."""
        now, after = self._history[-1]
        earlier = (past for past in reversed(self._history) if now - past[0] >= VELOCITY_WINDOW)
        then, before = next(earlier, self._history[0])
        return (after - before) * (1e9 / max(now - then, 1))

    def with_live_velocities(self, velocity: Vector) -> Vector:
        """Return the velocities, estimated for each joint whose own do not match its travel."""
        self.compare_with_travel()
        self._uncompared = *self._history[-1], velocity
        if 0.0 in velocity.tolist():
            self._find_zeros(velocity)
        else:
            self._never_moved = self._stays_zero = self._none
            if not self._any_false:
                return velocity
        self.without_velocity = self._stays_zero | (self._probation > 0)
        self._any_false = bool(self.without_velocity.any())
        if not self._any_false:
            return velocity
        return np.where(self.without_velocity, self.estimated_velocity(), velocity)

    def compare_with_travel(self) -> None:
        """Notice velocities that are frozen, mere noise, reversed or in another unit.

        It judges the last state, and does so with the next unless it has been called in between.
        """
        if self._uncompared is None:
            return
        (now, position, velocity), self._uncompared = self._uncompared, None
        began, start, velocities = self._window = self._window or (now, position, [])
        velocities.append(velocity)
        if now - began < CLEAR_WINDOW:
            return
        self._window = now, position, []
        travel, claimed = position - start, np.mean(velocities, axis=0) * (now - began) * 1e-9
        clear = CLEAR_TRAVEL * self._scales + self.count
        allowed = np.maximum(clear, FALSE_SHARE * np.maximum(np.abs(travel), np.abs(claimed)))
        # A position that stands still may be the false one.
        missed = (travel - claimed) * ((np.abs(travel - claimed) > allowed) & (travel != 0))
        matched = (missed == 0) & (np.abs(travel) > 2 * clear)
        probation = np.maximum(self._probation - matched, 0.0)
        self._probation = np.where(missed * self._missed > 0, TRUE_WINDOWS, probation)
        self._missed, self._any_false = missed, self._any_false or bool(self._probation.any())

    def _find_zeros(self, velocity: Vector) -> None:
        """Notice a joint that reports exactly zero, from far less travel."""
        history, zero = self._history, velocity == 0
        (start, oldest), (_, middle), (now, newest) = (
            history[i] for i in (0, len(history) // 2, -1)
        )
        self._never_moved = self._never_moved & zero
        if now - start < 3 * CLEAR_WINDOW or self._never_moved.all():
            # Both halves must agree, so that one wild position is not taken for motion.
            agreement = (middle - oldest) * (newest - middle) / self._scales**2
            strayed = self._never_moved & (
                np.abs(newest - self._first) > FIRST_TRAVEL * self._scales
            )
            moved = (agreement > (CLEAR_TRAVEL / 2) ** 2) | (strayed & (agreement > 0))
            self._stays_zero = self._stays_zero | moved
        self._stays_zero = self._stays_zero & zero

    def thawed(self, time: int, travel: Vector) -> bool:
        """Tell whether a position that stood still has jumped, as no joint at rest could.

        Call it before `remember`.
        """
        steps, changed_at = travel.tolist(), self._changed_at
        self._states += 1
        if changed_at is None and 0.0 not in steps and self._states % COUNT_STRIDE:
            return False
        if not self._history:
            return False
        before, size = self._history[-1][0], np.abs(travel)
        jumped = False
        if changed_at is not None:
            reach = self._scales * (
                CLEAR_TRAVEL + MAX_ACCELERATION / 2 * (1e-9 * (time - before)) ** 2
            )
            stood = before - changed_at > LONGEST_REPEAT * 1e9
            if self._dead_since is not None:
                stood |= self._dead_since > -np.inf
            jumped = bool((stood & (size > reach + np.minimum(self.count, reach))).any())
        self.count = np.minimum(self.count, np.where(size > 0, size, np.inf))
        earlier = float(before) if changed_at is None else changed_at
        self._changed_at = np.where(size > 0, float(time), earlier) if 0.0 in steps else None
        return jumped

    def stopped_dead(self, travel: Vector) -> NDArray[np.bool_] | None:
        """Return the joints that moved at a steady pace and have stayed exactly the same since.

        No friction does that. Its steps must be of several counts, or a coarse encoder would.

        Args:
            travel: The change of the positions since the state before.
        """
        steps, now = self._steps, self._history[-1][0]
        if 0.0 not in travel.tolist():
            self._dead_since = None
        elif len(steps) == steps.maxlen:
            sizes = np.abs([step for _, step in steps]) / self._scales
            seconds = 1e-9 * (now - steps[-1][0])
            together = not travel.any() and np.count_nonzero(sizes[-1]) >= min(len(travel), 2)
            braking = WHOLE_ARM_BRAKING if together else ONE_JOINT_BRAKING
            travelled = seconds * max(STEADY_SPEED, braking * seconds)
            least = np.maximum(travelled, STEADY_COUNTS * self.count / self._scales)
            steady = sizes.min(axis=0) > np.maximum(least, STEADY_SHARE * sizes.max(axis=0))
            earlier = -np.inf if self._dead_since is None else self._dead_since
            self._dead_since = np.where(travel == 0, np.where(steady, now, earlier), -np.inf)
        steps.append((now, travel))
        if self._dead_since is None or now - self._dead_since.max() >= SUDDEN_STOP:
            return None
        return now - self._dead_since < SUDDEN_STOP

    def frozen(self, travel: Vector, velocity: Vector) -> NDArray[np.bool_] | None:
        """Return the joints that stand still for unusually long, while their velocity is not 0."""
        if (self._unseen is None and 0.0 not in travel.tolist()) or len(self._history) < 2:
            return None
        now, rates, same = self._history[-1][0], velocity / self._scales, travel == 0
        moving = np.abs(rates) > VELOCITY_OFFSET
        seconds = moving * min(now - self._history[-2][0], CLEAR_WINDOW) * 1e-9
        distance, duration = self._unseen or (0 * rates, 0 * rates)
        # A driver may sample more slowly than it publishes.
        self._usual = max(self._usual, min(float((duration * ~same).max()), LONGEST_REPEAT))
        distance, duration = same * (distance + seconds * rates), same * (duration + seconds)
        self._unseen = (distance, duration) if same.any() else None
        frozen = (np.abs(distance) > UNSEEN_TRAVEL) & (duration > 2 * self._usual)
        self._frozen_at = now if (frozen & moving).any() else self._frozen_at
        return frozen if frozen.any() and now - self._frozen_at < SUDDEN_STOP else None


def plausible(values: Vector) -> bool:
    """Tell whether these could be positions or velocities. Larger ones would overflow."""
    # False for NaN too. At this size Python is quicker than NumPy.
    return math.hypot(*values.tolist()) < 1e6
