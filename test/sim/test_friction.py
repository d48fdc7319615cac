import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.arms import LIMIT, state, wheel

from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.sim.friction import Friction
from svmrl_ros.sim.imperfect_plant import ImperfectPlant
from svmrl_ros.sim.imperfections import Imperfections


def spin(kind, urdf, period, speed, torque, seconds, **settings):
    """Return the positions and velocities of a wheel under a constant torque."""
    plant = ImperfectPlant(kind, ArmModel(wheel(1.0)), urdf, Imperfections(**settings), period)
    plant.reset(state([0.0], speed), np.random.default_rng(0))
    states = [plant.step(np.array([torque])) for _ in range(round(seconds / period))]
    return np.array(states)[:, :, 0].T


@pytest.mark.parametrize("kind", ["rk4", "pybullet"])
@pytest.mark.parametrize("period", [0.001, 0.002])
class TestAgainstClosedForms:
    @pytest.mark.parametrize("moment", [1e-7, 1e-3, 0.1])
    def test_damping_decays_exponentially_however_light_the_joint(self, kind, period, moment):
        _, velocity = spin(kind, wheel(moment), period, 1.0, 0.0, 0.1, viscous_friction=0.5)
        time = period * np.arange(1, len(velocity) + 1)
        assert velocity == pytest.approx(np.exp(-0.5 * time / moment), abs=0.01)
        assert velocity.min() > -1e-12

    def test_dry_friction_stops_a_joint_for_good(self, kind, period):
        position, velocity = spin(kind, wheel(0.1), period, 1.0, 0.5, 0.4, coulomb_friction=1.0)
        assert position[-1] == pytest.approx(0.1, abs=6e-4)
        still = round(0.21 / period)
        assert not velocity[still:].any()
        assert np.ptp(position[still:]) == 0

    @pytest.mark.parametrize("moment", [1e-7, 0.1])
    def test_a_joint_breaks_away_only_above_its_friction(self, kind, period, moment):
        arm = {"coulomb_friction": 1.0, "rotor_inertia": 0.2}
        assert not spin(kind, wheel(moment), period, 0.0, -0.999, 0.1, **arm).any()
        _, velocity = spin(kind, wheel(moment), period, 0.0, -1.3, 0.1, **arm)
        assert velocity[-1] == pytest.approx(-0.3 * 0.1 / (moment + 0.2))

    def test_the_dynamics_of_the_true_urdf_add_to_the_settings(self, kind, period):
        urdf = wheel(1e-3, LIMIT + '<dynamics damping="0.3" friction="0.25"/>')
        _, velocity = spin(
            kind, urdf, period, 0.0, 2.0, 0.1, viscous_friction=0.2, coulomb_friction=0.5
        )
        assert velocity[-1] == pytest.approx((2.0 - 0.75) / 0.5)


@given(st.integers(0, 10**6), st.integers(1, 8))
def test_coulombs_law_holds_on_every_joint_of_any_coupled_arm(seed, count):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(count, count)) * 10 ** rng.uniform(-3, 0.5, (count, 1))
    inertia = root @ root.T + 1e-8 * np.eye(count)
    limit = rng.uniform(0, 2, count) * (rng.random(count) > 0.2)
    friction, velocity = Friction(np.zeros(count), limit, 0.002), np.zeros(count)
    for torque in rng.normal(size=(10, count)):
        after = friction.solve(inertia, velocity, 0.002 * torque)
        assert inertia @ (after - velocity) / 0.002 == pytest.approx(
            torque + friction.torque, abs=1e-6
        )
        assert (np.abs(friction.torque) <= limit + 1e-6).all()
        moving = after != 0
        assert friction.torque[moving] == pytest.approx(-(limit * np.sign(after))[moving], abs=1e-6)
        velocity = after
