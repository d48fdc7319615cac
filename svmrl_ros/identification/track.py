"""An arm's motion and torque at even steps, from logs with any rate and with gaps."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.signal import butter, sosfiltfilt

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.physics.features import PhysicalFeatures
from svmrl_ros.control.terms.physics.learner import STUCK_SPEED
from svmrl_ros.identification.log import STEP_SECONDS, Log, Signal
from svmrl_ros.model.state import Reference

# Positions and torques lose what is above this many Hz, before any derivative is taken.
CUTOFF = 15.0
# That leaves a velocity with this many 1/s times the noise of the position, as this share of the
# steps with the lowest speed shows it.
NOISE_GAIN, SLOW_SHARE = 30.0, 0.1
# Rows are a gap apart from this many s on, or from this many of their usual intervals.
GAP_SECONDS, GAP_INTERVALS = 0.06, 3.5
# A step of a position is a jump if it differs from the last by this many rad plus what this many
# rad/s² explain. A simulator that starts an episode does that.
JUMP, WILDEST = 0.005, 400.0
# An effort is a glitch if it is this many times their usual range from its middle.
GLITCH = 3.0
# The filter is wrong for this many steps at each end of a stretch.
EDGE_STEPS = 8
# This precision saves an hour's log 60 MB.
_SINGLE: type = np.float32


class Track(NamedTuple):
    """Steps of `STEP_SECONDS`, in stretches without a gap. Each array has a row for each step.

    Attributes:
        clock: In s.
        torque: In Nm, and NaN where the log has none or the motion is in doubt.
        directions: Of friction. See `PhysicalFeatures.directions`.
        moving: The joints that do not stick.
    """

    clock: Vector
    position: Matrix
    velocity: Matrix
    acceleration: Matrix
    torque: Matrix
    directions: Matrix
    moving: NDArray[np.bool_]

    @property
    def motion(self) -> Reference:
        """The position, velocity and acceleration of all steps."""
        return Reference(self.position, self.velocity, self.acceleration)

    def part(self, steps: slice | NDArray[np.intp]) -> "Track":
        """Return some of the steps."""
        return Track._make(array[steps] for array in self)

    def exact(self) -> "Track":
        """Return a copy in double precision, which a model needs."""
        return Track._make(
            array.astype(float if array.dtype.kind == "f" else bool) for array in self
        )


def low_pass(rows: Matrix, cutoff: float) -> Matrix:
    """Return steps without what is above a frequency in Hz, and with no lag."""
    padding = min(len(rows) - 1, round(300 / cutoff))
    return sosfiltfilt(_butterworth(cutoff), rows, axis=0, padlen=padding)


@cache
def _butterworth(cutoff: float) -> Matrix:
    return butter(4, cutoff, fs=1 / STEP_SECONDS, output="sos")


def usual_interval(signal: Signal) -> float:
    """Return the median time between its values, in s."""
    return float(np.median(np.diff(signal.clock))) if len(signal.clock) > 1 else np.inf


def make_track(log: Log, features: PhysicalFeatures) -> Track:
    """Return the motion of the model's joints. Velocities come from the positions alone."""
    model = features.model
    positions = [log.positions[joint] for joint in model.joints]
    for joint in np.flatnonzero(model.continuous).tolist():
        positions[joint] = positions[joint]._replace(values=np.unwrap(positions[joint].values))
    stretches = list(_stretches(positions, model.scales))
    clock = np.concatenate([np.empty(0), *stretches])
    position = np.empty((len(clock), len(positions)))
    others: Matrix = np.empty((3, *position.shape), _SINGLE)
    velocity, acceleration, torque = others
    ends = np.cumsum([len(stretch) for stretch in stretches]).tolist()
    spans = [slice(end - len(s), end) for end, s in zip(ends, stretches, strict=True)]
    missing = np.zeros(torque.shape, bool)
    for joint, (name, signal) in enumerate(zip(model.joints, positions, strict=True)):
        position[:, joint] = _resampled(signal, clock, spans)
        if effort := log.efforts.get(name):
            low, high = np.quantile(effort.values, (0.005, 0.995))
            sound = np.abs(effort.values - (low + high) / 2) <= GLITCH * (high - low)
            effort = effort if sound.all() else Signal(effort.clock[sound], effort.values[sound])
            torque[:, joint] = np.interp(clock, *effort)
            missing[:, joint] = ~_covered(effort.clock, _long(effort), clock)
        else:
            torque[:, joint], missing[:, joint] = 0.0, True
    directions = np.empty((len(clock), *features.still.shape), _SINGLE)
    moving = np.empty(torque.shape, bool)
    for span in spans:
        for joint, scale in enumerate(model.scales):
            own = span, joint
            smooth, torque[own] = low_pass(np.column_stack((position[own], torque[own])), CUTOFF).T
            rough, position[own] = np.abs(position[own] - smooth), smooth
            velocity[own] = np.gradient(smooth, STEP_SECONDS, edge_order=2)
            acceleration[own] = np.pad(np.diff(smooth, 2), 1, "edge") / STEP_SECONDS**2
            # Uneven stamps look like noise too, but only in motion.
            speed = np.abs(velocity[own])
            noise = 1.5 * np.median(rough[speed <= np.quantile(speed, SLOW_SHARE)])
            moving[own] = speed > STUCK_SPEED * scale + 3 * NOISE_GAIN * noise
        state = features.still
        for step in range(span.start, span.stop):
            travel = STEP_SECONDS * velocity[step] * moving[step]
            directions[step] = state = features.directions(state, travel)
        missing[span][:EDGE_STEPS] = missing[span][-EDGE_STEPS:] = True
    torque[missing] = np.nan
    return Track(clock, position, velocity, acceleration, torque, directions, moving)


def joined(tracks: Sequence[Track]) -> Track:
    """Return the steps of several tracks, one after another."""
    if len(tracks) == 1:
        return tracks[0]
    return Track._make(map(np.concatenate, zip(*tracks, strict=True)))


def _stretches(positions: Sequence[Signal], scales: Vector) -> Iterator[Vector]:
    """Yield the steps of each time in which no joint has a gap or a jump."""
    lead, whole = positions[0].clock, ~_long(positions[0])
    middles = (lead[:-1] + lead[1:]) / 2
    for signal, scale in zip(positions, scales, strict=True):
        broken, intervals = _long(signal), np.diff(signal.clock)
        longer = np.maximum(intervals[:-1], intervals[1:])
        kink = np.abs(np.diff(np.diff(signal.values) / intervals)) * longer
        jump = (kink > scale * (JUMP + WILDEST * longer**2)) & ~(broken[:-1] | broken[1:])
        broken[:-1] |= jump
        broken[1:] |= jump
        whole &= _covered(signal.clock, broken, middles, margin=0.0)
    edges = np.flatnonzero(np.diff(whole, prepend=False, append=False))
    for start, end in lead[edges].reshape(-1, 2):
        if (count := round((end - start) / STEP_SECONDS) + 1) >= 3:
            yield start + STEP_SECONDS * np.arange(count)


def _long(signal: Signal) -> NDArray[np.bool_]:
    return np.diff(signal.clock) > max(GAP_SECONDS, GAP_INTERVALS * usual_interval(signal))


def _covered(
    clock: Vector, broken: NDArray[np.bool_], times: Vector, margin: float = 2 * STEP_SECONDS
) -> NDArray[np.bool_]:
    """Tell which times lie in a whole interval of a clock, also a margin in s earlier and later."""
    whole = np.concatenate(([False], ~broken, [False]))
    return whole[clock.searchsorted(times - margin)] & whole[clock.searchsorted(times + margin)]


def _resampled(signal: Signal, clock: Vector, spans: Sequence[slice]) -> Vector:
    """Interpolate within each stretch. A straight line would bend a slow log at every row."""
    values = np.interp(clock, *signal)
    for span in spans:
        reach = clock[span][[0, -1]] + np.array((-0.5, 0.5)) * STEP_SECONDS
        first, end = signal.clock.searchsorted(reach)
        if end - first > 3:
            spline = CubicSpline(signal.clock[first:end], signal.values[first:end])
            values[span] = spline(clock[span])
    return values
