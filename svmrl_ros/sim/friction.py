"""Joint friction that sticks, and stays stable however light the joint is."""

import numpy as np
from scipy.linalg.lapack import dposv

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.sim.plant import DivergedError


class Friction:
    """The friction torque f = −D q̇ − F sign(q̇), taken as constant over one step.

    It is solved for together with the velocity at the end of the step, which minimises
    ½ vᵀHv − rᵀv + Σ Fᵢ|vᵢ|. So a joint whose load is below F has a velocity of exactly zero.

    Args:
        viscous: D in Nm s/rad.
        coulomb: F in Nm.
        step: The length of a step in s.

    Attributes:
        torque: f during the last step, in Nm.
    """

    def __init__(self, viscous: Vector, coulomb: Vector, step: float) -> None:
        self.present = bool(viscous.any() or coulomb.any())
        self._viscous, self._coulomb, self._step = viscous, coulomb, step
        self._dry = [(i, limit) for i, limit in enumerate(coulomb.tolist()) if limit > 0]
        self.reset()

    def reset(self) -> None:
        """Forget the last step."""
        self.torque = np.zeros(len(self._viscous))
        self._direction = np.ones(len(self._viscous))

    def solve(self, inertia: Matrix, velocity: Vector, impulse: Vector) -> Vector:
        """Return the velocity after a step, and set `torque`.

        Args:
            inertia: M in kg m².
            velocity: The velocity before the step, in rad/s.
            impulse: What all other torques add to the momentum during the step, in Nm s.
        """
        mass_rate = inertia / self._step
        # The share of the damping that acts on the new velocity goes from ½ to 1 as the joint gets
        # lighter, so that the velocity decays as 1/(1 + z + z²/2 + z³/6) ≈ exp(−z), never past 0.
        z = self._viscous / mass_rate.diagonal()
        explicit = self._viscous / (z + 6 / (3 + z))
        implicit = self._viscous - explicit
        matrix = mass_rate + np.diag(implicit)
        free = mass_rate.dot(velocity) + impulse / self._step
        after = self._pivot(matrix, free - explicit * velocity)
        self.torque = mass_rate.dot(after) - free
        return after

    def _pivot(self, matrix: Matrix, load: Vector) -> Vector:
        """Correct one joint's direction at a time, from the last step's (Murty's method)."""
        direction = self._direction
        for _ in range(50 * len(load)):
            signs = direction.tolist()
            right = load - self._coulomb * direction
            if all(signs):
                velocity, held = dposv(matrix, right)[1], right
            else:
                sliding = np.abs(direction)
                reduced = matrix * sliding * sliding[:, None] + np.diag(1 - sliding)
                velocity = dposv(reduced, right * sliding)[1]
                held = load - matrix.dot(velocity)
            speeds, loads = velocity.tolist(), held.tolist()
            for index, limit in self._dry:
                if signs[index] * speeds[index] < 0:
                    direction[index] = 0.0
                    break
                if not signs[index] and abs(loads[index]) > limit * (1 + 1e-9):
                    direction[index] = np.sign(loads[index])
                    break
            else:
                return velocity
        raise DivergedError
