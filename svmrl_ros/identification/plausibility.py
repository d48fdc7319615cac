"""Holds a log's efforts against the URDF, since a fit with many parameters would explain any."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.errors import InputError
from svmrl_ros.identification.samples import Samples
from svmrl_ros.model.arm_model import ArmModel

# Efforts may be between these many times the URDF's torque. Outside the next two, the report warns.
LEAST, MOST = 0.45, 2.5
USUAL = 0.7, 1.5
# A factor counts as known if its standard error is below this. Samples overlap, and the URDF's
# errors last, so that error is this many times the textbook's.
KNOWN, LASTING = 0.15, 4.0
# The URDF may miss by this share of the torque, RMS, whatever the noise.
CRUDE = 0.2
# A joint whose friction feeds in this share of its effort is a motor no more.
DRIVING_SHARE = 0.3
# The fitted model may leave this share of the efforts unexplained, RMS.
UNEXPLAINED = 0.3
# A joint counts in that if its effort is at least this share of the largest.
MAIN_SHARE = 0.2
_OVERRIDE = "If all that is right, add --force."


class Factor(NamedTuple):
    """How many times a part of the URDF's torque the efforts hold, and its standard error."""

    value: float
    error: float

    @property
    def known(self) -> bool:
        """Whether the log tells."""
        return self.error < KNOWN * max(abs(self.value), 1.0)


class Comparison:
    """Fits each joint's efforts with the URDF's gravity and inertia, friction and an offset.

    Attributes:
        gravity, inertia: For the arm as a whole. The second includes rotors that the URDF lacks.
    """

    def __init__(self, samples: Samples, model: ArmModel) -> None:
        self._model, self._samples = model, samples
        ones = np.ones(samples.load.shape)
        columns = samples.gravity, samples.load - samples.gravity, samples.direction
        self._columns = np.stack((*columns, samples.velocity, ones, samples.effort), axis=2)
        self._columns *= (samples.stuck < 0.5)[..., None]
        # What is left of gravity, inertia and effort once each joint's own terms are taken out.
        self._rests = [_beyond(rows[:, 2:5], rows[:, (0, 1, 5)]) for rows in self._by_joint]
        self.gravity, self.inertia = _factors(np.concatenate(self._rests))

    @property
    def _by_joint(self) -> Matrix:
        return self._columns.swapaxes(0, 1)

    def lacks_gravity(self, stated: bool) -> bool:
        """Tell whether a driver adds gravity, as far as the log shows, and else as is stated."""
        if not self.gravity.known:
            return stated
        moves = self.inertia.known and USUAL[0] < self.inertia.value
        slight = -LEAST < self.gravity.value < min(LEAST * self.inertia.value, USUAL[0])
        return (moves and slight) or (stated and abs(self.gravity.value) < USUAL[0])

    def check(self, lacks_gravity: bool) -> None:
        """Raise `InputError` with the likely cause if sign or size cannot be right."""
        if backward := [n for j, n in enumerate(self._model.joints) if self._backward(j)]:
            raise InputError(
                f"the efforts of {', '.join(backward)} seem to have the wrong sign: they act "
                "against gravity's or the motion's need. Give such a joint a negative "
                "--torque-constant, such as -1. Or its positions count the other way than its "
                f"<axis>, or the URDF is another arm's. {_OVERRIDE}"
            )
        by_gravity = self.gravity.known and not lacks_gravity
        factor = self.gravity if by_gravity else self.inertia
        if factor.known and factor.value < LEAST:
            raise InputError(
                f"the efforts are only {factor.value:.2g} times the torque that the URDF needs. "
                "Are they motor currents in amperes? Then give each joint's Nm per A with "
                "--torque-constant. Otherwise the URDF is another arm's or is mounted otherwise, "
                "the positions are in degrees, or the driver adds gravity (--driver-adds-gravity). "
                + _OVERRIDE
            )
        if by_gravity and factor.value > MOST:
            raise InputError(
                f"the efforts are {factor.value:.3g} times the torque that the URDF needs. Are "
                "they in another unit, such as mA or per cent? Then give each joint's Nm per unit "
                f"with --torque-constant. Otherwise the URDF is another arm's. {_OVERRIDE}"
            )

    def warning(self, lacks_gravity: bool) -> str:
        """Return a sentence if the efforts are of an unusual size, and else nothing."""
        if lacks_gravity or not self.gravity.known or USUAL[0] < self.gravity.value < USUAL[1]:
            return ""
        return (
            f"The efforts hold {self.gravity.value:.2g} times the URDF's gravity torque. Unless a "
            "payload or the URDF's masses explain that, they are not in Nm (amperes?) or the URDF "
            "is another arm's, and all masses and friction below are off by as much."
        )

    def _backward(self, joint: int) -> bool:
        rows = self._by_joint[joint]
        if not rows[:, 5].any():
            return False
        gravity, inertia = _factors(self._rests[joint])
        share = np.linalg.norm(self._rests[joint][:, 0]) / np.linalg.norm(rows[:, 5])
        # Behind a driver that adds gravity, a lighter link also gives a factor below zero.
        falls = gravity.known and gravity.value < -LEAST and share > DRIVING_SHARE
        friction = rows[:, 2:4] @ np.linalg.lstsq(rows[:, :5], rows[:, 5], rcond=1e-9)[0][2:4]
        fed = -friction @ rows[:, 2] / (np.linalg.norm(rows[:, 2]) * np.linalg.norm(rows[:, 5]))
        pushes = inertia.known and inertia.value > LEAST
        return bool((falls and not (pushes and fed < 0)) or (fed > DRIVING_SHARE and not pushes))


def check_explained(samples: Samples, noise: Vector, model: ArmModel) -> None:
    """Raise `InputError` if the fitted model leaves too much of the main joints' efforts."""
    moving: NDArray[np.bool_] = samples.stuck < 0.5
    sizes = np.ma.masked_array(samples.effort, ~moving).std(axis=0).filled(0.0)
    main = sizes * model.scales > MAIN_SHARE * (sizes * model.scales).max()
    shares = np.sqrt(noise) / np.where(main, sizes, np.inf)
    if np.median(shares[main]) > UNEXPLAINED:
        raise InputError(
            f"no arm like the URDF's explains the efforts: {shares.max():.0%} of those of "
            f"{model.joints[shares.argmax()]} are left. Is it another arm's URDF? Or joints are "
            f"mixed up, positions are in degrees, or the arm was pushed or not driven. {_OVERRIDE}"
        )


def _beyond(known: Matrix, columns: Matrix) -> Matrix:
    return columns - known @ np.linalg.lstsq(known, columns, rcond=1e-9)[0]


def _factors(rows: Matrix) -> list[Factor]:
    """Fit the third column with the first two. One that is empty gets a huge error."""
    columns, effort = rows[:, :2], rows[:, 2]
    covariance = np.linalg.inv(columns.T @ columns + 1e-9 * (effort @ effort + 1e-12) * np.eye(2))
    values = covariance @ columns.T @ effort
    square = LASTING**2 * np.mean(np.square(effort - columns @ values))
    square += CRUDE**2 * np.mean(np.square(effort))
    return list(map(Factor, values.tolist(), np.sqrt(square * covariance.diagonal()).tolist()))
