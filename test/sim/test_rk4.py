import numpy as np
import pytest
from scipy.integrate import solve_ivp
from support.arms import ODD_ARM, TWO_LINK, joint, link, pinocchio_torque, robot, state

from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.sim.planar import PlanarTwoLink, is_planar_two_link
from svmrl_ros.sim.rk4 import Rk4Plant

RNG = np.random.default_rng(0)
SKEWED = robot(
    *map(link, "abc"),
    joint("joint1", "base", "a", axis="1 2 0.5", rpy="0.3 0.4 0.5"),
    joint("joint2", "a", "b", axis="1 2 0.5"),
    joint("tool", "b", "c", "fixed", rpy="1 0 1"),
)


def test_the_check_values_of_the_two_link_arm():
    model = ArmModel(TWO_LINK)
    assert is_planar_two_link(model)
    assert PlanarTwoLink(model).acceleration(0.3, -0.7, 1, -0.5, 10, 2) == pytest.approx(
        (-4.24326456, 1.10651225), abs=1e-8
    )
    plant = Rk4Plant(model, 0.01)
    plant.reset(state([0.3, -0.7], [1, -0.5]), RNG)
    after = plant.step(np.array([10.0, 2.0]))
    assert after.position == pytest.approx([0.30978936, -0.70494874], abs=1e-8)
    assert after.velocity == pytest.approx([0.95802402, -0.49015054], abs=1e-8)


@pytest.mark.parametrize("urdf", [TWO_LINK, SKEWED], ids=["two_link", "skewed"])
def test_the_closed_form_inverts_pinocchio(urdf):
    model = ArmModel(urdf, rotor_inertia=(0.2, 0.1))
    assert is_planar_two_link(model)
    for q, v, torque in np.random.default_rng(2).uniform(-3, 3, (5, 3, 2)):
        a = np.array(PlanarTwoLink(model).acceleration(*q, *v, *torque))
        needed = pinocchio_torque(
            urdf, *(dict(zip(model.joints, x, strict=True)) for x in (q, v, a))
        )
        assert list(needed.values()) + a * (0.2, 0.1) == pytest.approx(torque, abs=1e-10)


@pytest.mark.parametrize(
    ("urdf", "joints"),
    [
        (ODD_ARM, ()),
        (TWO_LINK, ("joint2", "joint1")),
        (TWO_LINK.replace('"0 -1 0"', '"0 1 0"', 1), ()),
        (robot(*map(link, "ab"), joint("left", "base", "a"), joint("right", "base", "b")), ()),
    ],
    ids=["odd", "reordered", "opposed", "side_by_side"],
)
@pytest.mark.parametrize(("damping", "tolerance"), [(0.0, 1e-7), (0.3, 1e-4)])
def test_any_other_arm_matches_an_adaptive_integrator(urdf, joints, damping, tolerance):
    model = ArmModel(urdf, joints, (0.05,))
    model.damping += damping
    count = len(model.joints)
    start, torque = state(np.full(count, 0.3), 0.5), np.linspace(-1, 1, count)

    def rate(_, x):
        q, v = np.split(x, 2)
        return [*v, *np.linalg.solve(model.inertia(q), torque - model.bias(q, v) - damping * v)]

    exact = solve_ivp(rate, (0, 0.3), np.concatenate(start), rtol=1e-11, atol=1e-11).y[:, -1]
    plant = Rk4Plant(model, 0.002)
    plant.reset(start, RNG)
    states = [plant.step(torque) for _ in range(150)]
    assert np.concatenate(states[-1]) == pytest.approx(exact, abs=tolerance)
