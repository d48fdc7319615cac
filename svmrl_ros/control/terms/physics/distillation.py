"""Takes over what a kernel model has learned without physics."""

import numpy as np

from svmrl_ros.control.terms.feedforward.dynamics import DynamicsModel
from svmrl_ros.control.terms.physics.model import SURE_SAMPLES, PhysicalModel
from svmrl_ros.control.terms.term import TermContext

# A teacher's answers are no measurements, so this share of the prior's variance stays.
DOUBT = 0.3


def distil(
    teacher: DynamicsModel, physics: PhysicalModel, kernel: DynamicsModel, context: TermContext
) -> None:
    """Teach `physics` the teacher's answers at its entries, and `kernel` what that leaves.

    The teacher may have learned beside no model, or beside gravity alone. It does not say, so that
    part of the URDF's torque is taken off which leaves the least.
    """
    if not (motions := teacher.motions()):
        return
    model, scales, samples = context.model, context.model.scales, []
    sharpness = 1 / (context.settings.feedforward.friction_velocity * scales)
    directions = [np.tanh(sharpness * motion.velocity) for motion in motions]
    loads = np.array([model.inverse_dynamics(*motion) for motion in motions])
    gravity = np.array([model.gravity(motion.position) for motion in motions])
    answers = np.array(list(map(teacher.predict, motions, directions)))
    choices = np.array((answers, answers - loads + gravity, answers - loads))
    torques = choices[np.square(choices / context.max_torque).sum(axis=(1, 2)).argmin()]
    for motion, direction, load, torque in zip(motions, directions, loads, torques, strict=True):
        features = np.zeros((len(scales), len(physics.fit.mean)))
        still, mean = physics.features.still, physics.fit.mean
        physics.features.fill(features, motion, direction + still, load, mean)
        physics.update(features, torque, 0 * scales)
        samples.append((motion, direction, features, torque))
    for motion, direction, features, torque in samples:
        rest = torque - features.dot(physics.fit.mean)
        kernel.update(kernel.forecast(motion, direction), rest, 0.0)
    physics.fit.forget(DOUBT)
    physics.samples = max(physics.samples, SURE_SAMPLES)
