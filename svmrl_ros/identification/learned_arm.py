"""The controller's feed-forward, taught from a track and asked about another."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.terms.physics.features import FRICTION_TERMS
from svmrl_ros.control.terms.physics.learner import FILTER_SECONDS, SAMPLE_SECONDS, Sample
from svmrl_ros.control.terms.physics.model import LEAST_NOISE, SURE_SAMPLES
from svmrl_ros.control.terms.physics.term import PhysicalFeedForward
from svmrl_ros.identification.log import STEP_SECONDS
from svmrl_ros.identification.posterior import Posterior
from svmrl_ros.identification.samples import Samples, terms_of
from svmrl_ros.identification.track import Track
from svmrl_ros.model.state import Reference

# The kernel learns from at most this many samples, and the ripple from this many steps.
KERNEL_SAMPLES, RIPPLE_STEPS = 3000, 8000
# The variance of each, as a share of the squared typical rest. Neighbours share their errors.
KERNEL_NOISE = 1.0
# Without samples, a joint is taken to have moved at this many rad/s, and always at the second.
USUAL_SPEED, LEAST_SPEED = 0.5, 0.05
_BLOCK = 1000


class Torques(NamedTuple):
    """Torques in Nm for each step of a track, each without any gravity that the driver adds.

    Attributes:
        urdf: The URDF's, with the rotors of the settings.
        physics: That plus Φθ, for each θ that was asked for.
        friction: The part of the first of those that is friction.
        load: What the motors carry by it, gravity included.
    """

    urdf: Matrix
    physics: Matrix
    friction: Matrix
    load: Matrix


class LearnedArm:
    """The physical model, the ripple and the kernel of one `krls_ff`.

    Attributes:
        lag: By how many s a log's efforts are later than its positions.
        speeds: How fast each joint has been seen to move, in rad/s.
        lacks_gravity: The log's efforts leave out the URDF's gravity.
    """

    def __init__(self, controller: ArmController) -> None:
        term = controller.terms.by_name["feedforward"]
        assert isinstance(term, PhysicalFeedForward)
        self.controller, self.model, self._term = controller, controller.model, term
        self.physics = term.physics.model
        self.features, self.lag = self.physics.features, 0.0
        self.speeds = USUAL_SPEED * self.model.scales
        self.lacks_gravity = controller.settings.driver_adds_gravity

    def known(self, load: Matrix, gravity: Matrix) -> Matrix:
        """Return the part of a log's efforts that the URDF gives."""
        return load - self.lacks_gravity * gravity

    def note_speeds(self, samples: Samples) -> None:
        """Take in how fast the joints were."""
        moving = samples.moving
        speeds = [
            np.quantile(v[m], 0.9) if m.any() else 0.0
            for v, m in zip(np.abs(samples.velocity).T, moving.T, strict=True)
        ]
        self.speeds = np.maximum(speeds, LEAST_SPEED * self.model.scales)

    def teach(self, posterior: Posterior, samples: Samples, track: Track) -> None:
        """Take the physical parameters, and learn what they leave."""
        physics, self.lag = self.physics, posterior.lag
        physics.fit.mean, physics.fit.covariance = posterior.mean, posterior.covariance
        physics.noise = np.maximum(posterior.noise, (LEAST_NOISE * self.features.max_torque) ** 2)
        physics.samples = max(len(samples.load), SURE_SAMPLES)
        self.note_speeds(samples)
        self._teach_ripple(track)
        self._teach_kernel(samples, posterior.rest * samples.moving, posterior.noise)

    def torques(self, track: Track, *others: Vector) -> Torques:
        """Evaluate the physical model on every step, and also with other θ."""
        means = np.array((self.physics.fit.mean, *others))
        features, (steps, joints) = self.features, track.position.shape
        own_means = means[:, features.bodies.stop :].reshape(len(means), -1, joints)
        rubbing = own_means[0] * [[term in FRICTION_TERMS] for term in features.terms]
        found = Torques(*(np.empty((*n, steps, joints)) for n in ((), (len(means),), (), ())))
        for first in range(0, steps, _BLOCK):
            block = slice(first, first + _BLOCK)
            terms = terms_of(track.part(block), features, means[0])
            found.urdf[block] = self.known(terms.load, terms.gravity)
            links = np.moveaxis(terms.regressor @ means[:, features.bodies].T, 2, 0)
            own = np.einsum("stj,mtj->msj", terms.own, own_means)
            found.physics[:, block] = found.urdf[block] + links + own
            found.load[block] = terms.load + links[0]
            found.friction[block] = np.einsum("stj,tj->sj", terms.own, rubbing)
        return found

    def rest(self, track: Track) -> Matrix:
        """Return what the ripple and the kernel add to the physical model in each step, in Nm."""
        kernel = self._kernel_torques(track.motion, track.directions[:, 0])
        return kernel + self._term.ripple.predict(track.motion)

    @staticmethod
    def shifted(steps: Matrix, seconds: float) -> Matrix:
        """Return what each step's columns hold this much later."""
        places = np.arange(len(steps))
        return np.transpose(
            [np.interp(places + seconds / STEP_SECONDS, places, x) for x in steps.T]
        )

    def _kernel_torques(self, motions: Reference, directions: Matrix) -> Matrix:
        if not self._term.kernel.size:
            return 0 * directions
        return np.array(list(map(self._term.kernel.predict, map(Reference, *motions), directions)))

    def _teach_ripple(self, track: Track) -> None:
        """Show it the start of the motion, through the filters that it has in the controller."""
        first = int(track.moving.any(axis=1).argmax())
        track, ripple = track.part(slice(first, first + RIPPLE_STEPS)).exact(), self._term.ripple
        rest = np.nan_to_num(self.shifted(track.torque, self.lag) - self.torques(track).physics[0])
        kept = math.exp(-STEP_SECONDS / FILTER_SECONDS)
        poles = [(1 - kept) ** 2], [1, -2 * kept, kept**2]
        motions = map(Reference, *lfilter(*poles, track.motion, axis=1))
        once = twice = nothing = 0 * rest[0]
        blank = Sample._make([nothing] * len(Sample._fields))._replace(noise=self.physics.noise)
        for step, (now, smooth) in enumerate(
            zip(map(Reference, *track.motion), motions, strict=True)
        ):
            once = kept * once + (1 - kept) * (rest[step] - ripple.predict(now))
            twice = kept * twice + (1 - kept) * once
            if step % round(SAMPLE_SECONDS / STEP_SECONDS) == 0:
                ripple.learn(blank._replace(motion=smooth, rest=twice), nothing)

    def _teach_kernel(self, samples: Samples, rest: Matrix, noise: Vector) -> None:
        """Teach each joint's rest as far as the earlier samples foretell the later ones."""
        order = np.random.default_rng(0).permutation(len(rest))[:KERNEL_SAMPLES]
        rest = np.clip(rest, -3 * np.sqrt(noise), 3 * np.sqrt(noise))
        motions = Reference(samples.position, samples.velocity, samples.acceleration)

        def learn(rows: NDArray[np.int64], torques: Matrix) -> None:
            self._term.kernel = kernel = self._term.new_kernel()
            for row in rows.tolist() if torques.any() else ():
                motion = Reference._make(quantity[row] for quantity in motions)
                forecast = kernel.forecast(motion, samples.direction[row])
                kernel.update(forecast, torques[row], KERNEL_NOISE)

        earlier = order < 2 * len(rest) / 3
        learn(order[earlier], rest)
        later = order[~earlier]
        foretold = self._kernel_torques(
            Reference._make(quantity[later] for quantity in motions), samples.direction[later]
        )
        share = (foretold * rest[later]).sum(axis=0) / (np.square(foretold).sum(axis=0) + 1e-30)
        learn(order, np.clip(share, 0.0, 1.0) * rest)
