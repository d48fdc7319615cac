"""The torque that the world puts on the arm, from its positions and our commands alone."""

import math
from collections import deque

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.model_torque import ModelTorque
from svmrl_ros.control.terms.term import Joints
from svmrl_ros.control.touch.free_arm import Evidence, FreeArm
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import Reference

# Steps are gathered into ticks of about the first time in s. These pass two filters of the second.
TICK_SECONDS, FILTER_SECONDS = 0.008, 0.012
# Across a longer tick than this, in s or in periods, nothing is estimated.
LONGEST_TICK, LONGEST_PERIODS = 0.03, 2.5
# From this speed on, in rad/s, the direction of a joint's friction is certain.
SLIDING_SPEED = 0.015
# The friction of a joint that sticks is known to this share of its size.
STUCK_DOUBT = 0.6
# For learning it is this share of the limit. In stick-slip it would teach that there is none.
STUCK_NOISE = 0.3
# The torque of an acceleration's quick part is known to this share. It may be a ringing rotor's, or
# a glitch of an encoder.
QUICK_DOUBT = 0.7
# The columns that are filtered along with Φ.
_COLUMNS = 3
SURPLUS, INERTIAL, STUCK = range(-_COLUMNS, 0)


class ExternalTorque:
    """τ_ext = M q̈ + C q̇ + g + Φθ − τ behind a low-pass filter, which is a momentum observer
    (De Luca and Mattone, 2003) on the model of `FreeArm`.

    A joint that sticks may hold any torque up to its friction. Of those, the least is taken.

    Attributes:
        torque: In Nm.
        prompt: The same behind the first filter alone, which is sooner and noisier.
        touched: It is more than the model's own error.
        evidence: What it was found from, or None while there is no estimate.
        position: Of the joints, in that tick.
    """

    def __init__(self, joints: Joints, arm: ArmModel, urdf: ModelTorque) -> None:
        self.free = FreeArm(arm, joints.max_torque)
        self._arm, self._urdf, self._period = arm, urdf, joints.period
        self._stride = max(round(TICK_SECONDS / joints.period), 1)
        self._longest = max(LONGEST_TICK, LONGEST_PERIODS * joints.period)
        # The oldest acted between the last two states.
        self._sent: deque[Vector] = deque(maxlen=round(joints.delay) + 1)
        self._per_speed = 1 / (SLIDING_SPEED * arm.scales) ** 2
        # This tick's columns, and those after one filter and after both.
        self._rows = np.zeros((3, len(arm.joints), len(self.free.features.prior) + _COLUMNS))
        self._nothing, self._friction = 0 * arm.scales, self.free.friction()
        self._ticks, self._time, self._impulse = 0, 0.0, self._nothing
        self.restart()

    def restart(self) -> None:
        """Forget the recent steps, because the next does not follow from them."""
        self._sent.clear()
        self._start: tuple[float, Vector] | None = None
        self._last: tuple[float, Vector, Vector] | None = None
        self._directions = self.free.features.still
        self._rows[1:], self._age = 0.0, 0.0
        self.torque = self.prompt = self.position = self._nothing
        self.evidence: Evidence | None = None
        self.touched = False
        self.free.drop_recent()

    def follow(self, time: float, position: Vector, command: Vector) -> bool:
        """Take in a state's time and position with its answer. Tell whether the estimate is new."""
        sent, ticked = self._sent, False
        if self._start is not None:
            self._impulse = self._impulse + (time - self._time) * sent[0]
            seconds = time - self._start[0]
            if not 0 < seconds <= self._longest:
                self.restart()
            elif seconds > (self._stride - 0.5) * self._period:
                ticked = self._end_tick(seconds, self._start[1], position)
                self._start = None
        if self._start is None:
            self._start, self._impulse = (time, position), self._nothing
        self._time = time
        sent.append(command)
        return ticked

    def sample(self) -> Evidence | None:
        """Return a copy of `evidence`, if the model is due for one."""
        if self.evidence is None or self._age < 4 * FILTER_SECONDS:
            return None
        if not self.free.due(self._time, self.position):
            return None
        features, surplus, variance = self.evidence
        stuck = STUCK_NOISE * self.free.features.max_torque * self._rows[2, :, STUCK]
        return Evidence(features.copy(), surplus, variance + stuck**2)

    def learn_at_rest(self) -> None:
        """Take in that the last command holds the arm, give or take its friction."""
        if self.evidence is not None and not self.touched:
            self.free.model.update(*self.evidence)

    def covariance(self) -> Matrix:
        """Return that of the estimate's error, in Nm²."""
        assert self.evidence is not None
        return self.free.covariance(self.evidence)

    def _end_tick(self, seconds: float, start: Vector, end: Vector) -> bool:
        """Evaluate the model at the start of this tick, between its mean speed and the last's."""
        last, self._last = self._last, (seconds, (end - start) / seconds, self._impulse / seconds)
        if last is None:
            return False
        (earlier, before, sent_before), (_, after, sent) = last, self._last
        motion = Reference(
            start, (before + after) / 2, (after - before) / ((earlier + seconds) / 2)
        )
        features, mean, now = self.free.features, self.free.model.fit.mean, self._rows[0]
        self._directions = features.directions(self._directions, seconds * motion.velocity)
        sliding = np.minimum(np.maximum(before * after * self._per_speed, 0.0), 1.0)
        expected, load = self._urdf.torques(motion)
        features.fill(now, motion, sliding * self._directions, load, mean)
        now[:, SURPLUS] = (sent_before + sent) / 2 - expected
        now[:, INERTIAL] = motion.acceleration
        now[:, STUCK] = 1 - sliding
        weight = -math.expm1(-seconds / FILTER_SECONDS)
        for stage in (1, 2):
            self._rows[stage] += weight * (self._rows[stage - 1] - self._rows[stage])
        self._age, self.position = self._age + seconds, start
        self._estimate()
        return True

    def _estimate(self) -> None:
        free, filtered = self.free, self._rows[1:]
        if self._ticks % 8 == 0:
            self._friction = free.friction()
            self._inertia = np.abs(self._arm.inertia(self.position))
        self._ticks += 1
        errors = filtered[..., :-_COLUMNS].dot(free.model.fit.mean) - filtered[..., SURPLUS]
        slack = filtered[..., STUCK] * self._friction
        self.prompt, self.torque = errors - np.minimum(np.maximum(errors, -slack), slack)
        quick = self._inertia.dot(np.abs(filtered[0, :, INERTIAL] - filtered[1, :, INERTIAL]))
        variance = (STUCK_DOUBT * slack[1]) ** 2 + (QUICK_DOUBT * quick) ** 2
        self.evidence = Evidence(
            filtered[1, :, :-_COLUMNS], filtered[1, :, SURPLUS].copy(), variance
        )
        # The model's doubt can only add to the noise, and costs more to evaluate.
        possible = (self.torque**2).dot(1 / (free.model.noise + variance)) > free.threshold**2
        self.touched = bool(possible) and free.significant(self.torque, self.covariance())
