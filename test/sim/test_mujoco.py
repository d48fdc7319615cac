import numpy as np
import pytest
from support.arms import BULLET_PANDA, COBOT, IIWA, ODD_ARM, TWO_LINK, state, wheel

from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.payload import with_payload
from svmrl_ros.sim.drives import DRIVES, joint_sizes
from svmrl_ros.sim.imperfect_plant import ImperfectPlant
from svmrl_ros.sim.imperfections import Imperfections
from svmrl_ros.sim.mujoco_plant import MujocoPlant

RNG = np.random.default_rng(0)
ARMS = {"odd": ODD_ARM, "panda": BULLET_PANDA, "cobot": COBOT, "two_link": TWO_LINK}


def plant_of(urdf, period=0.001, kind="mujoco", **flaws):
    model = ArmModel(urdf)
    plant = ImperfectPlant(kind, model, urdf, Imperfections(**flaws), period)
    plant.reset(state(np.zeros(len(model.joints))), RNG)
    return plant


def driven(plant, torque, steps):
    return np.array([plant.step(np.array([torque])) for _ in range(steps)])[:, :, 0].T


@pytest.mark.parametrize(
    ("name", "joints"), [*((name, ()) for name in ARMS), ("odd", ("wrist", "shoulder"))]
)
def test_a_step_has_the_acceleration_that_pinocchio_gives(name, joints):
    model = ArmModel(ARMS[name], joints, (0.1,))
    model.damping[:], model.friction[:] = 0.0, 0.0
    q, v, a = np.random.default_rng(3).uniform(-1, 1, (3, len(model.joints)))
    plant = MujocoPlant(model, 0.00025)
    plant.set_payload(0.7)
    plant.reset(state(q, v), RNG)
    after = plant.step(with_payload(model, 0.7).inverse_dynamics(q, v, a))
    assert (after.velocity - v) / 0.00025 == pytest.approx(a, abs=0.01)


def test_a_gear_rings_at_its_resonance_and_decays_by_its_damping_ratio():
    plant = plant_of(wheel(1.0), 0.0005, rotor_inertia=0.25, stiffness=2000.0)
    plant.step(np.array([100.0]))
    swing = driven(plant, 0.0, 1000)[1] - 100 * 0.0005 / 1.25
    times, frequency = 0.0005 * np.arange(0.5, 1000), np.sqrt(2000 * (1 / 1.0 + 1 / 0.25))
    phase = frequency * times
    expected = 0.16 * np.exp(-0.05 * phase) * (np.cos(phase) - 0.05 * np.sin(phase))
    assert swing == pytest.approx(expected, abs=0.012)


def test_the_rotor_crosses_the_backlash_alone():
    flaws = {"rotor_inertia": 0.1, "stiffness": 1e4, "backlash": 0.02, "damping_ratio": 0.0}
    rotor, link = (
        driven(plant_of(wheel(1.0), link_encoder=at_link, **flaws), 1.0, 100)[0]
        for at_link in (False, True)
    )
    assert rotor[39] == pytest.approx(0.5 * 10 * 0.04**2, rel=0.03)
    assert abs(link[39]) < 1e-9 < link[-1]
    assert np.abs(rotor - link).max() == pytest.approx(0.0113, abs=0.001)


@pytest.mark.parametrize(("torque", "slips"), [(3.4, False), (3.7, True)])
def test_friction_sticks_up_to_its_breakaway_and_grows_with_the_load(torque, slips):
    plant = plant_of(wheel(1.0), coulomb_friction=2.0, breakaway=1.5, load_friction=0.1)
    position, velocity = driven(plant, torque, 1000)
    if slips:
        assert (velocity[-1] - velocity[-101]) / 0.1 == pytest.approx(0.9 * torque - 2, rel=1e-3)
    else:
        assert abs(position[-1]) < 1e-6


def test_an_arm_starts_with_its_gears_twisted_by_gravity():
    flaws = Imperfections(rotor_inertia=0.2, stiffness=1e3, backlash=0.003, link_encoder=True)
    model, pose = ArmModel(COBOT), np.full(6, 0.4)
    plant = ImperfectPlant("mujoco", model, COBOT, flaws, 0.002)
    assert plant.reset(state(pose), RNG).position == pytest.approx(pose)
    assert np.abs(plant.step(model.gravity(pose)).velocity).max() < 1e-6


def test_the_stiffest_gear_on_the_lightest_link_is_stable():
    plant = plant_of(wheel(1e-5), rotor_inertia=0.01, stiffness=1e6)
    assert driven(plant, 0.1, 100)[1, -1] == pytest.approx(1.0, rel=0.01)


@pytest.mark.parametrize(
    ("kind", "flaws", "message"),
    [
        ("rk4", {"breakaway": 2.0}, "breakaway: only MuJoCo.*--plant mujoco"),
        ("mujoco", {"stiffness": 1e3}, "rotor needs an inertia"),
        ("mujoco", {"backlash": 1e-3}, "gear needs a stiffness"),
    ],
)
def test_what_cannot_be_simulated_is_named(kind, flaws, message):
    with pytest.raises(InputError, match=message):
        plant_of(wheel(1.0), kind=kind, **flaws)


def test_a_motor_has_its_constant_and_its_cogging():
    plant = plant_of(wheel(1.0), kind="rk4", torque_constant_error=0.08, cogging=0.2)
    plant.reset(state([np.pi / 400]), RNG)
    assert plant.step(np.array([2.0])).velocity / 0.001 == pytest.approx(2.36)


def test_a_filtered_velocity_lags_by_half_a_period_and_its_time_constant():
    plant = plant_of(wheel(1.0), kind="rk4", velocity_filter=10.0)
    lag = 0.5 - driven(plant, 1.0, 500)[1, -1]
    assert lag == pytest.approx(0.001 / 2 + 0.001 / np.expm1(0.02 * np.pi))


def test_commands_keep_their_order_and_are_late_by_the_mean_delay():
    plant = plant_of(wheel(1e6), 0.004, "rk4", command_delay=0.001, delay_jitter=0.003)
    acting = np.array([(plant.step(np.array([k])), plant.applied_torque)[1] for k in range(2000)])
    late = 0.004 * (np.arange(2000) - acting[:, 0])[1:]
    assert (late.min(), late.mean(), late.max()) == pytest.approx((0.001, 0.0025, 0.004), abs=1e-4)


def test_a_drive_is_sized_for_the_arm_and_leaves_what_is_given():
    sizes = joint_sizes(model := ArmModel(IIWA))
    assert (model.effort_limit == 300).all()
    assert sizes.max() <= 300 and sizes[-1] == pytest.approx(0.12 * sizes.max())
    drive = DRIVES["belt"].scaled(model, 0.002, 0, Imperfections(backlash=0.01))
    assert drive.backlash == (0.01,)
    assert max(drive.stiffness) == pytest.approx(12.5 * sizes.max())
