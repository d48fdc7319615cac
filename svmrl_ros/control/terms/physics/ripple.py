"""The torque that repeats many times a turn: a motor's cogging, or a gear's teeth."""

import numpy as np

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.control.terms.physics.learner import FILTER_SECONDS, SAMPLE_SECONDS, Sample
from svmrl_ros.kernels.snapshot import saved_array
from svmrl_ros.model.state import Reference

# Cycles a turn. A harmonic drive has twice its ratio, and then twice that.
CYCLES = np.arange(40, 680, dtype=np.float32)
# Below this many rad/s, friction hides the ripple.
SLIDING_SPEED = 0.03
# A line counts once its power is this many times the median of those about it. The highest of so
# many lines of mere noise has half of that.
CLEAR = 8.0
# A sample counts for no more than this many standard deviations.
OUTLIER = 3.0
# It is at most this share of the torque limit, and needs this many rad of travel as evidence.
LARGEST_SHARE, LEAST_TRAVEL = 0.02, 0.5
# It is left to the arm's inertia above this many rad/s.
FASTEST = 200.0
# Samples between two choices of a joint's line, and the number that are remembered.
CHOICE_SAMPLES, MEMORY = 14, 5000


class Ripple:
    """τ = Re(c exp(i f q)) for each joint, with the f that explains most. **Ours.**

    It keeps the sums of a least-squares fit for every f at once, which is a periodogram over the
    joint's position (Lomb, 1976).
    """

    def __init__(self, scales: Vector, max_torque: Vector) -> None:
        self._largest = LARGEST_SHARE * max_torque
        self._inverse_scales, self._joints = 1 / scales, np.arange(len(scales))
        # The rest times the cosine and the sine, and the sum of their squares.
        self._sums = np.zeros((3, len(scales), len(CYCLES)), np.float32)
        self._lines = np.zeros(len(scales), np.intp)
        self._size, self._phase, self._rates, self._travel = np.zeros((4, len(scales)))
        self._samples, self._nothing, self._found = 0, 0 * scales, False

    def predict(self, motion: Reference) -> Vector:
        """Return the torque in Nm."""
        if not self._found:
            return self._nothing
        return self._sizes(motion.velocity) * np.cos(self._rates * motion.position - self._phase)

    def learn(self, sample: Sample, felt: Vector) -> None:
        """Take in a sample, from whose torque `predict` was taken off.

        Args:
            felt: The torque of its unplanned acceleration, for a motor that hardly feels its link.
        """
        position, velocity, _ = np.array(sample.motion) * self._inverse_scales
        weight = np.maximum(np.abs(velocity) - SLIDING_SPEED, 0.0) / sample.noise
        if not weight.any():
            return
        # What the learner's two filters make of each line at this speed.
        lag = np.multiply.outer((FILTER_SECONDS * velocity).astype(np.float32), CYCLES)
        angle = np.multiply.outer(position.astype(np.float32), CYCLES) + 2 * (lag - np.arctan(lag))
        passed, own = 1 / (1 + lag * lag), (self._joints, self._lines)
        given = self._sizes(sample.motion.velocity) * passed[own] * np.cos(angle[own] - self._phase)
        bound = OUTLIER * np.sqrt(sample.noise)
        rests = np.clip((sample.rest, sample.rest + sample.inertial - felt), -bound, bound) + given
        slow, fast = (weight * rests).astype(np.float32)[..., None]
        weighted = passed * (fast + passed * (slow - fast))
        self._sums[0] += weighted * np.cos(angle)
        self._sums[1] += weighted * np.sin(angle)
        self._sums[2] += passed * passed * weight.astype(np.float32)[:, None]
        self._samples += 1
        self._travel += SAMPLE_SECONDS * np.abs(velocity)
        for joint in self._joints[self._samples % CHOICE_SAMPLES :: CHOICE_SAMPLES]:
            self._sums[:, joint] *= 1 - CHOICE_SAMPLES / MEMORY
            self._choose(joint)

    def export_state(self) -> Snapshot:
        """Return a copy of the evidence, and of what was made of it."""
        lines = np.array((self._lines, self._size, self._phase, self._travel))
        return {"sums": self._sums.copy(), "lines": lines, "samples": np.array(self._samples)}

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        sums = saved_array(snapshot, "sums", self._sums.shape, np.floating)
        lines, size, phase, travel = saved_array(snapshot, "lines", (4, len(self._joints))).copy()
        self._samples = int(saved_array(snapshot, "samples", (), np.integer, above=-1))
        self._sums, self._size, self._phase = sums.astype(np.float32), size, phase
        self._travel = travel
        self._lines = np.clip(lines, 0, len(CYCLES) - 1).astype(np.intp)
        self._adopt()

    def _sizes(self, velocity: Vector) -> Vector:
        pace = np.square(self._rates * velocity * (1 / FASTEST))
        return self._size / (1 + pace * pace)

    def _choose(self, joint: int) -> None:
        cosine, sine, squares = self._sums[:, joint]
        power = (cosine * cosine + sine * sine) / np.maximum(squares, 1e-20)
        self._lines[joint] = line = power.argmax()
        about = np.sort(power[line // 2 : 2 * line + 100])
        share = 1 - (CLEAR * about[len(about) // 2] / power[line]) ** 2 if power[line] else 0.0
        size = 2 * np.hypot(cosine[line], sine[line]) / max(squares[line], 1e-20)
        seen = self._travel[joint] > LEAST_TRAVEL
        self._size[joint] = seen * min(max(share, 0.0) * size, self._largest[joint])
        self._phase[joint] = np.arctan2(sine[line], cosine[line])
        self._adopt()

    def _adopt(self) -> None:
        self._rates = CYCLES[self._lines] * self._inverse_scales
        self._found = bool(self._size.any())
