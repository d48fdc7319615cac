"""The reference that follows a stream of targets."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import Bounds, Limits
from svmrl_ros.model.state import Reference
from svmrl_ros.motion.generator import TICK, Generator, StreamLimits, largest
from svmrl_ros.motion.inverse_kinematics import CLOSING_SECONDS, InverseKinematics
from svmrl_ros.motion.target_signal import TargetSignal
from svmrl_ros.motion.targets import (
    MAX_WINDOW_POINTS,
    MAX_WINDOW_SECONDS,
    JointTarget,
    PoseTarget,
    Target,
    checked_numbers,
    is_window,
)
from svmrl_ros.motion.tool_frames import ToolFrames

# The controller looks ahead by less than this many ticks, and then comes back to the present.
_KEPT_PIECES = 64


class Message(NamedTuple):
    """A target that has been checked.

    Attributes:
        points: A row for each time, of joint positions or of a pose.
        times: In s from `start`, or else from the message's arrival.
        onward: The velocity at the last point, if that is given and not zero.
    """

    is_pose: bool
    points: Matrix
    times: Vector = np.zeros(1)
    start: float | None = None
    onward: Vector | None = None


class Stream:
    """A `Motion` that is made tick by tick as it is asked for, so no other thread may read it.

    Its time is the controller's, in s.

    Attributes:
        moving: The reference is not at rest.
        finished: It will stay at rest until the next message.
    """

    def __init__(self, model: ArmModel, limits: Limits) -> None:
        self._model, self._limits = model, StreamLimits(limits, model)
        self._frames = ToolFrames(model)
        self._still = np.zeros(len(model.joints))
        self._any_continuous = bool(model.continuous.any())
        self._signal: TargetSignal | None = None
        self._solver: InverseKinematics | None = None
        self.moving, self.finished = False, True
        self._braking = self._silent = self._forgotten = False

    def read(self, target: Target, start: float | None) -> Message:
        """Check a target, or raise `InputError`. That changes nothing."""
        joints = self._model.joints
        if isinstance(target, PoseTarget):
            return Message(True, self._frames.target_pose(target)[None])
        if isinstance(target, JointTarget):
            return Message(False, checked_numbers("position", target.position, joints)[None])
        points = target.points.as_arrays(joints)
        if not is_window(len(points.times), points.times[-1]):
            raise InputError(
                f"a window has at most {MAX_WINDOW_POINTS} points within {MAX_WINDOW_SECONDS} s, "
                f"not {len(points.times):,} within {points.times[-1]:g} s. Follow it as a path."
            )
        last = self._still if points.velocities is None else points.velocities[-1]
        onward = last if largest(last) else None
        return Message(False, points.positions, points.times, start, onward)

    def forget(self) -> None:
        """Take the next message for the first. Until then, the reference can still be read."""
        self._forgotten = True

    def start_from(self, time: float, reference: Reference, bounds: Bounds) -> None:
        """Carry on from a reference that was not ours."""
        self._bounds, self._generator = bounds, Generator(self._limits, bounds, reference)
        self._rest = Reference(reference.position, self._still, self._still)
        self._pieces: deque[Matrix] = deque(maxlen=_KEPT_PIECES)
        self._next_tick = self._asked = time
        if self._solver is not None:
            self._solver.try_again()
        self.moving, self.finished = not self._generator.resting, self._signal is None

    def add(self, message: Message, time: float) -> None:
        """Head for a new target, which has come at this time."""
        now = max(time, self._asked)
        if self.finished:
            self._next_tick, self.finished = max(self._next_tick, now), False
            self._pieces.clear()
        if self._forgotten:
            self._signal = self._solver = None
        self._braking = self._silent = self._forgotten = False
        signal = self._signal if message.is_pose == (self._solver is not None) else None
        points = self._nearest(message, signal)
        if signal is None:
            posture = self._generator.position if self._signal is None else self._signal.newest
            # An arm that was moving away from the pose needs two ramps to get any closer.
            solving = self._model, self._bounds, posture, 3 * self._limits.ramp
            self._solver = InverseKinematics(*solving) if message.is_pose else None
            signal = self._signal = TargetSignal(points[0])
        if len(points) == 1 and message.onward is None:
            ahead = message.times[0] + (0.0 if message.start is None else message.start - now)
            signal.add_target(now, points[0], float(ahead))
        else:
            onward = self._still if message.onward is None else message.onward
            signal.add_window(now, message.start, message.times, points, onward)

    def at(self, time: float) -> Reference:
        """Return the reference at a time that is near the present."""
        if time > self._asked:
            self._asked = time
        while time >= self._next_tick and not self.finished:
            self._tick()
        back = math.ceil((self._next_tick - time) / TICK)
        if back <= 0 or not self._pieces:
            return self._rest
        back = min(back, len(self._pieces))
        if (piece := self._pieces[-back]).ndim == 1:
            return Reference(piece, self._still, self._still)
        t = max(time - self._next_tick + back * TICK, 0.0)
        basis = (1.0, t, t * t, t * t * t), (0.0, 1.0, 2 * t, 3 * t * t), (0.0, 0.0, 2.0, 6 * t)
        rows = np.array(basis).dot(piece)
        return Reference(rows[0], rows[1], rows[2])

    def _nearest(self, message: Message, signal: TargetSignal | None) -> Matrix:
        """Return the points in the form that is nearest to the last ones, and within the bounds."""
        points = message.points
        if message.is_pose:
            if signal is not None and points[0, 3:].dot(signal.newest[3:]) < 0:
                points[0, 3:] *= -1
            return points
        if self._any_continuous:
            last = self._generator.position if signal is None else signal.newest
            turns = np.rint(np.diff(points, axis=0, prepend=last[None]) / math.tau).cumsum(axis=0)
            points = points - math.tau * turns * self._model.continuous
        return np.minimum(np.maximum(points, self._bounds[0]), self._bounds[1])

    def _tick(self) -> None:
        signal, generator, time = self._signal, self._generator, self._next_tick
        assert signal is not None
        goal, velocity = signal.step(time)
        if self._solver is None:
            offset, seconds, shortened = goal - generator.position, TICK, 1.0
        else:
            offset, velocity, shortened = self._solver.towards(generator.position, goal, velocity)
            seconds = CLOSING_SECONDS
        if time >= signal.silent_at and not self._silent:
            # A stream that was kept up with ends on its last target. One that ran away is given up.
            distance = shortened * largest(offset / self._limits.velocity)
            self._silent, self._braking = True, distance > self._limits.ramp
        if self._braking:
            offset = velocity = self._still
        piece = generator.step(offset, velocity, seconds)
        self.moving = not generator.resting
        if not self.moving:
            piece = generator.position
            self._rest = Reference(piece, self._still, self._still)
            self.finished = signal.settled(time)
        self._pieces.append(piece)
        self._next_tick = time + TICK
