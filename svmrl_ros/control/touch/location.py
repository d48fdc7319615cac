"""Where on the arm, and how hard, something must push to give the external torque."""

from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.payload import reach_of, tip_of

# A force may act this share of the arm's reach away from the point that stands for it.
SPREAD = 0.05
# A pure moment counts as a force on a lever of this share of the reach.
LEVER = 0.2
# The tip is taken to be touched this many times as often as any other point.
TIP_ODDS = 20.0
# A force's prior has a standard deviation of this many times the force limit.
PRIOR_FORCE = 0.8
# Of the points whose χ²/2 is within this of the best, the one with the least force counts. The
# evidence would favour points near the base, where a small torque needs a large force.
PLAUSIBLE = 3.0
# A moment at the tool is weighed as that of a force on each of these shares of the reach.
TOOL_LEVERS = (0.002, 0.02, 0.2)
# A motor's torque constant is known to about this share, and so is an external torque.
SCALE_DOUBT = 0.06
# No joint's torque is trusted to better than this share of the usual force on its longest lever.
# A small error would otherwise pass for a large force along a link.
LEAST_DOUBT = 0.05
# Keeps the way back finite where the arm can hardly move along the force, as a share of the reach.
WAY_BACK_DAMPING = 0.05


class Contact(NamedTuple):
    """The likeliest single contact, along the axes of the root link.

    Attributes:
        force: In N.
        size: That force's, or what the moment about its point amounts to, in N.
        way_back: The joints' travel in rad that gives way to it by 1 m.
    """

    link: str
    force: Vector
    size: float
    way_back: Vector


class ContactLocator:
    """Weighs a Gaussian force at each of several points by how well it explains the torque.

    The points are the middle and the end of each link, and the tip.
    """

    def __init__(self, model: ArmModel, force_limit: float, usual_force: float) -> None:
        self._model, description = model, model.description
        names, carriers = model.tree_joints, description.carriers()
        last, self._tip = tip_of(model)
        self._last = names.index(last.name)
        parents = [carriers.get(description.movable[name].parent) for name in names]
        # Each stretch lies on a body, and ends at a further joint or at the tip.
        stretches = [(names.index(body), end) for end, body in enumerate(parents) if body]
        stretches.append((self._last, len(names)))
        bodies = [body for body, _ in stretches for _ in range(2)]
        places = np.eye(len(names) + 1)
        self._mixing = np.array(
            [
                (1 - share) * places[body] + share * places[end]
                for body, end in stretches
                for share in (0.5, 1.0)
            ]
        )
        self._moved = model.supports()[bodies][:, None, :]
        self._links = [description.movable[names[body]].child for body in bodies[:-1]]
        self._links.append(model.tool if carriers[model.tool] == last.name else last.child)
        self._log_odds = np.log(np.append(np.ones(len(bodies) - 1), TIP_ODDS))
        self.reach, self._least_doubt = reach_of(model), LEAST_DOUBT * usual_force
        levers = self.reach * np.array((SPREAD, *TOOL_LEVERS))
        sizes = PRIOR_FORCE * force_limit * np.column_stack((np.ones(len(levers)), levers))
        self._prior, *self._tool_priors = np.repeat(sizes**2, 3, axis=1)

    def locate(self, position: Vector, torque: Vector, covariance: Matrix) -> Contact:
        """Return the contact for a torque in Nm whose error has this covariance."""
        jacobians, model = self._jacobians(position), self._model
        levers = np.linalg.norm(jacobians[:, :3], axis=1).max(axis=0) + LEVER * self.reach
        covariance = covariance + np.diag((self._least_doubt * levers) ** 2)
        wrenches, fits, scores = _fits(jacobians, self._prior, torque, covariance)
        lengths = np.linalg.norm(wrenches.reshape(-1, 2, 3), axis=2)
        sizes = (lengths / (1.0, LEVER * self.reach)).max(axis=1)
        best = int(np.where(fits > fits.max() - PLAUSIBLE, sizes, np.inf).argmin())
        # The least travel that moves the point along the force, and turns it with the moment.
        rows = np.sqrt(self._prior / self._prior[0])[:, None] * jacobians[best] * model.scales
        damped = rows.T.dot(rows) + (WAY_BACK_DAMPING * self.reach) ** 2 * np.eye(len(torque))
        explained = wrenches[best].dot(jacobians[best])
        way = model.scales * np.linalg.solve(damped, explained * model.scales)
        way *= sizes[best] / max(way.dot(explained), 1e-9)
        return Contact(
            self._links[(scores + self._log_odds).argmax()],
            wrenches[best, :3],
            float(sizes[best]),
            way,
        )

    def wrench(self, position: Vector, torque: Vector, covariance: Matrix) -> Vector:
        """Return the force in N and the moment in Nm at the tool, along the root link's axes.

        A force with hardly a moment is found far more exactly, so that is weighed as well.
        """
        _, jacobian = self._model.link_motion(self._model.tool, position)
        wrenches, _, scores = _fits(jacobian[None], np.array(self._tool_priors), torque, covariance)
        weights = np.exp(scores - scores.max())
        return weights.dot(wrenches) / weights.sum()

    def _jacobians(self, position: Vector) -> Matrix:
        poses, twists = self._model.joint_motions(position)
        ends = [pose.translation for pose in poses] + [poses[self._last].act(self._tip)]
        points = self._mixing.dot(ends)
        jacobians = np.repeat(twists[None], len(points), axis=0)
        jacobians[:, :3] += np.cross(twists[3:].T[None], points[:, None]).transpose(0, 2, 1)
        return (jacobians * self._moved) @ self._model.coupling


def _fits(
    jacobians: Matrix, priors: Matrix, torque: Vector, covariance: Matrix
) -> tuple[Matrix, Vector, Vector]:
    """Return the mean of w in τ = Jᵀw + error, −χ²/2 and the log evidence, by J or prior."""
    spreads = priors[..., None] * jacobians
    totals = jacobians.transpose(0, 2, 1) @ spreads + covariance
    totals += np.diag((SCALE_DOUBT * torque) ** 2)
    weights = np.linalg.solve(totals, np.tile(torque[:, None], (len(totals), 1, 1)))
    fits = -weights[..., 0].dot(torque) / 2
    return (spreads @ weights)[..., 0], fits, fits - np.linalg.slogdet(totals)[1] / 2
