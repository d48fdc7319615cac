"""A path that teaches the physical model the most in a given time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.control.terms.physics.features import PhysicalFeatures
from svmrl_ros.control.terms.physics.model import FIRST_NOISE
from svmrl_ros.identification.posterior import prior_root
from svmrl_ros.identification.samples import terms_of
from svmrl_ros.identification.track import Track
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import Limits
from svmrl_ros.model.state import per_joint
from svmrl_ros.motion.paths import default_path
from svmrl_ros.motion.planner import Planner
from svmrl_ros.motion.waypoints import Waypoints
from svmrl_ros.settings import MAX_SEED, SettingError, Settings, setting

# The path is a cubic B-spline with a control point about every this many s. It never leaves their
# range, and is never faster than from one to the next.
KNOT_SECONDS = 0.75
# Each stretch between two knots has this many samples in the search, and rows in the result.
SAMPLES, ROWS = 3, 15
# It uses this share of the velocity limit, and at most this many rad/s.
VELOCITY_SHARE, FASTEST = 0.8, 1.5
# It takes this share of the torque that gravity leaves, and keeps this many s from any limit.
TORQUE_SHARE, CLEARANCE_SECONDS = 0.5, 0.15
# A joint tells less below this many rad/s, since it may stick.
SLIDING_SPEED = 0.05
# Each control point is tried in this many places, in each of this many rounds.
CANDIDATES, ROUNDS = 12, 4


@dataclass(frozen=True)
class ExcitationSettings(Settings):
    """Where the path may go."""

    seconds: float = setting(
        30.0, "The path's length.", unit="s", minimum=5.0, maximum=600.0, option=("excite",)
    )
    around: tuple[float, ...] = setting(
        (),
        "The pose in rad at which it starts and ends",
        option=("excite",),
        default_help="the pose nearest to zero that is far from the limits",
    )
    reach: tuple[float, ...] = setting(
        (0.8,),
        "How many rad each joint may go from there",
        minimum=0.0,
        maximum=100.0,
        option=("excite",),
        default_help="0.8",
    )
    seed: int = setting(
        0, "Each seed gives another path.", minimum=0, maximum=MAX_SEED, option=("excite",)
    )


def excitation(
    settings: ControllerSettings, options: ExcitationSettings
) -> tuple[tuple[str, ...], Waypoints]:
    """Return the joints, and a path within their limits. It knows nothing of obstacles."""
    model = settings.build_model()
    search = _Search(model, Limits(settings.limits, model), options)
    for _ in range(ROUNDS):
        for point in search.rng.permutation(len(search.points) - 6) + 3:
            search.improve(int(point))
    times = np.linspace(0.0, options.seconds, ROWS * (len(search.points) - 3) + 1)
    spline = BSpline(search.knots, search.points, 3)
    waypoints = Waypoints(times, *(np.round(spline(times, order), 9) + 0.0 for order in range(3)))
    Planner(settings.limits, model, settings.driver_adds_gravity).plan_from_start(waypoints)
    return model.joints, waypoints


class _Search:
    """Raises log det of the posterior's precision, one control point at a time (Fedorov, 1972)."""

    def __init__(self, model: ArmModel, limits: Limits, options: ExcitationSettings) -> None:
        self._features, self._limit = PhysicalFeatures(model, limits.torque), limits.torque
        self._root, self.rng = prior_root(self._features)[0], np.random.default_rng(options.seed)
        stretches = round(options.seconds / KNOT_SECONDS)
        period = options.seconds / stretches
        speed = np.minimum(VELOCITY_SHARE * limits.velocity, FASTEST * model.scales)
        centre = default_path(limits.lower, limits.upper, limits.velocity).at(0.0).position
        if options.around:
            centre = per_joint("around", options.around, model.joints)
        for joint in np.flatnonzero(
            np.minimum(centre - limits.lower, limits.upper - centre) < limits.margin
        ):
            problem = f"{model.joints[joint]} is outside its limits there, or within their margin."
            raise SettingError("around", problem)
        reach = per_joint("reach", options.reach, model.joints) * model.scales
        if not reach.any():
            raise SettingError("reach", "it must be above 0 for some joint.")
        speed = np.minimum(speed, (limits.upper - limits.lower) / period)
        margin = limits.margin + CLEARANCE_SECONDS * speed
        self._lower = np.clip(limits.lower + margin, centre - reach, centre)
        self._upper = np.clip(limits.upper - margin, centre, centre + reach)
        self._step, self.knots = period * speed, period * np.arange(-3, stretches + 4)
        self.points = np.tile(centre, (stretches + 3, 1))
        times = period * (np.arange(SAMPLES * stretches) + 0.5) / SAMPLES
        basis = BSpline(self.knots, np.eye(len(self.points)), 3)
        self._basis = np.array([basis(times, order) for order in range(3)])
        self._rows = self._evaluate(self._basis @ self.points)[0]
        self._precision = np.eye(self._root.shape[1]) + _gram(self._rows)

    def improve(self, point: int) -> None:
        """Move a control point to the best of some places, or leave it."""
        near = slice(SAMPLES * (point - 3), SAMPLES * (point + 1))
        neighbours = self.points[[point - 1, point + 1]]
        lower = np.maximum(neighbours.max(axis=0) - self._step, self._lower)
        upper = np.minimum(neighbours.min(axis=0) + self._step, self._upper)
        # The ends of a range tell most. Some joints stay, so that good choices add up.
        places = lower + (upper - lower) * self.rng.uniform(
            -0.5, 1.5, (CANDIDATES, len(lower))
        ).clip(0, 1)
        stays = self.rng.random(places.shape) < np.linspace(1.0, 0.0, CANDIDATES)[:, None]
        places = np.where(stays, self.points[point], places)
        basis = self._basis[:, near]
        changes = basis[:, None, :, point, None] * (places - self.points[point])[:, None]
        motions = ((basis @ self.points)[:, None] + changes).reshape(3, -1, len(lower))
        rows, allowed = (
            np.reshape(x, (CANDIDATES, -1, *x.shape[1:])) for x in self._evaluate(motions)
        )
        self._precision -= _gram(self._rows[near])
        flat = rows.reshape(CANDIDATES, -1, len(self._precision))
        spread = flat @ np.linalg.inv(self._precision) @ flat.swapaxes(1, 2)
        gains = _information_gains(spread)
        best = int(np.where(allowed.all(axis=1), gains, -np.inf).argmax())
        self.points[point], self._rows[near] = places[best], rows[best]
        self._precision += _gram(rows[best])

    def _evaluate(self, motions: Matrix) -> tuple[Matrix, Any]:
        """Return each motion's Φ for unit noise and prior, and whether its torque is allowed."""
        position, velocity, acceleration = motions
        directions = np.sign(velocity)[:, None] + self._features.still
        track = Track(
            position[:, 0], position, velocity, acceleration, position, directions, velocity != 0
        )
        terms = terms_of(track, self._features, 0 * self._features.origin)
        rows = self._features.joined(terms.regressor, terms.own) / (
            FIRST_NOISE * self._limit[:, None]
        )
        rows *= np.tanh(np.abs(velocity) / (SLIDING_SPEED * self._features.model.scales))[..., None]
        spare = np.maximum(self._limit - np.abs(terms.gravity), 0.0)
        allowed = np.abs(terms.load - terms.gravity) < TORQUE_SHARE * spare
        return rows @ self._root, allowed.all(axis=1)


def _information_gains(spreads: Matrix) -> Vector:
    """Return the rise of log det that each candidate's Φ P Φᵀ gives."""
    return np.linalg.slogdet(np.eye(spreads.shape[1]) + spreads)[1]


def _gram(rows: Matrix) -> Matrix:
    flat = rows.reshape(-1, rows.shape[-1])
    return flat.T @ flat
