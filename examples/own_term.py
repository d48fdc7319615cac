"""Add a term of your own to computed torque, and compare it with the built-in learner."""

from pathlib import Path

import numpy as np

from svmrl_ros import JointState, Reference, Simulation, Term


class CoulombFriction(Term):
    """τ = F tanh(q̇_d / v), with a friction F in Nm that you have measured."""

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Set the torque for the coming step, from the reference."""
        self.torque = 0.8 * np.tanh(ahead.velocity / 0.01)


for name, options in {
    "computed_torque": {"controller": "computed_torque"},
    "with our term": {"controller": "computed_torque", "terms": {"friction": CoulombFriction}},
    "krls_ff": {"controller": "krls_ff"},
}.items():
    simulation = Simulation.from_urdf(
        Path(__file__).with_name("pendulum.urdf"),
        imperfections={"coulomb_friction": 0.8},
        **options,
    )
    print(f"{name}: {1000 * simulation.run_episode().metrics.rms[0]:.4f} mrad")
