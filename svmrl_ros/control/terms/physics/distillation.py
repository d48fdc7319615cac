"""Takes over what a kernel model has learned without physics."""

import numpy as np

from svmrl_ros.control.terms.feedforward.dynamics import DynamicsModel
from svmrl_ros.control.terms.physics.model import PhysicalModel
from svmrl_ros.control.terms.term import TermContext


def distil(
    teacher: DynamicsModel, physics: PhysicalModel, kernel: DynamicsModel, context: TermContext
) -> None:
    """Teach `physics` the teacher's answers at its entries, and `kernel` what that leaves."""
    scales, samples = context.model.scales, []
    for motion in teacher.motions():
        speeds = motion.velocity / (context.settings.feedforward.friction_velocity * scales)
        direction, (_, load) = np.tanh(speeds), context.model_torque.torques(motion)
        features = np.zeros((len(scales), len(physics.fit.mean)))
        physics.features.fill(
            features, motion, direction + physics.features.still, load, physics.fit.mean
        )
        torque = teacher.predict(motion, direction)
        physics.update(features, torque, 0 * scales)
        samples.append((motion, direction, features, torque))
    for motion, direction, features, torque in samples:
        rest = torque - features.dot(physics.fit.mean)
        kernel.update(kernel.forecast(motion, direction), rest, 0.0)
