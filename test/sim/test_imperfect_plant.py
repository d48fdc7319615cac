import copy

import numpy as np
import pytest
from support.arms import ODD_ARM, TWO_LINK, state, wheel

from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.motion.paths import PaperPath
from svmrl_ros.sim.imperfect_plant import PLANTS, ImperfectPlant
from svmrl_ros.sim.imperfections import Imperfections
from svmrl_ros.sim.plant import DivergedError


def started(kind="rk4", urdf=TWO_LINK, scenario="nominal", seed=0, **settings):
    model = ArmModel(urdf)
    plant = ImperfectPlant(kind, model, urdf, Imperfections(**settings), 0.01)
    plant.reset(state(np.zeros(len(model.joints))), np.random.default_rng(seed), scenario)
    return plant


def applied(plant, commands):
    torques = []
    for command in commands:
        plant.step(np.array([command], float))
        torques.append(plant.applied_torque[0])
    return np.array(torques)


def pd_errors(plant, scenario):
    path, errors = PaperPath(), []
    q, v = plant.reset(state(*path.at(0.0)[:2]), np.random.default_rng(0), scenario)
    for step in range(1000):
        goal = path.at(step / 100)
        errors.append(goal.position - q)
        q, v = plant.step(20 * (goal.velocity - v + (30, 20) * errors[-1]))
    return np.array(errors)


@pytest.mark.parametrize(("kind", "tolerance"), [("rk4", 0.01), ("pybullet", 0.03)])
def test_pd_has_its_known_error_in_every_scenario(kind, tolerance):
    plant = started(kind, torque_noise=0.01)
    for scenario, rms in [
        ("payload", (0.0657, 0.0426)),
        ("disturbance", (0.03468, 0.01495)),
        ("nominal", (0.03468, 0.01495)),
    ]:
        errors = pd_errors(plant, scenario)
        assert np.sqrt(np.mean(errors**2, axis=0)) == pytest.approx(rms, rel=tolerance)


@pytest.mark.parametrize("kind", PLANTS)
def test_the_payloads_come_and_go_on_the_papers_schedule(kind):
    plant = started(kind, scenario="payload")
    masses = np.repeat([1, 2.5, 1, 4, 1, 2, 1], [200, 150, 100, 150, 150, 150, 100])
    for mass in masses:
        assert np.abs(plant.step(9.8 * np.array([1 + 2 * mass, mass])).velocity).max() < 1e-6


@pytest.mark.parametrize("kind", PLANTS)
def test_the_disturbance_is_a_share_of_the_torque(kind):
    plant = started(kind, wheel(1.0), "disturbance")
    shares = np.repeat([0, 0.002, 0, 0.008, 0, -0.002, 0], [200, 150, 100, 150, 150, 150, 100])
    expected = 1 + shares * np.sin(2 * np.pi * np.arange(1000) / 100)
    assert applied(plant, np.ones(1000)) == pytest.approx(expected)
    assert plant.true_state.velocity[0] == pytest.approx(expected.sum() / 100, rel=1e-9)


def test_torque_noise_strikes_a_third_of_the_steps():
    values, counts = np.unique(
        applied(started(urdf=wheel(1.0), torque_noise=0.01), np.ones(3000)), return_counts=True
    )
    assert values == pytest.approx([0.99, 1.0, 1.01])
    assert counts / 3000 == pytest.approx([1 / 6, 2 / 3, 1 / 6], abs=0.025)


@pytest.mark.parametrize(
    ("delay", "expected"),
    [
        (0.03, [0, 0, 0, 1, 2]),
        (0.0125, [0, 0.75, 1.75, 2.75, 3.75]),
        (0.005, [0.5, 1.5, 2.5, 3.5, 4.5]),
    ],
)
def test_a_delay_may_be_any_part_of_a_step(delay, expected):
    plant = started(urdf=wheel(1.0), command_delay=delay)
    assert applied(plant, [1, 2, 3, 4, 5]) == pytest.approx(expected)


@pytest.mark.parametrize("kind", PLANTS)
def test_a_lagging_motor_gives_the_impulse_of_a_first_order_response(kind):
    plant = started(kind, wheel(1.0), torque_lag=0.03)
    applied(plant, np.ones(5))
    assert plant.true_state.velocity[0] == pytest.approx(0.05 - 0.03 * (1 - np.exp(-0.05 / 0.03)))


@pytest.mark.parametrize("kind", PLANTS)
def test_sensors_are_noisy_and_leave_the_arm_alone(kind):
    plant = started(kind, wheel(1.0), position_noise=1e-4, velocity_noise=0.01)
    measured = np.array([plant.step(np.zeros(1)) for _ in range(1000)])[:, :, 0]
    assert measured.std(axis=0) == pytest.approx([1e-4, 0.01], rel=0.1)
    assert len(np.unique(measured)) == 2000
    assert not np.any(plant.true_state)


def test_encoders_round_to_their_step():
    plant = started(urdf=wheel(1.0), encoder_resolution=0.01, velocity_resolution=0.2)
    measured = plant.reset(state([0.126], -0.29), np.random.default_rng(0))
    assert np.ravel(measured) == pytest.approx([0.13, -0.2])


@pytest.mark.parametrize("kind", PLANTS)
def test_a_driver_compensates_the_gravity_of_the_nominal_arm_only(kind):
    plant = started(kind, gravity_compensation=True, command_delay=0.02, torque_lag=0.01)
    assert np.abs([plant.step(np.zeros(2)) for _ in range(20)]).max() < 1e-9
    plant = started(kind, gravity_compensation=True, mass_error=(0.2, -0.1), payload=0.5)
    assert np.abs(plant.step(9.8 * np.array([0.2 + 2 * 0.4, 0.4]))).max() < 1e-9


def test_the_seed_decides_the_noise_and_a_copy_carries_on_alike():
    noisy = {"torque_noise": 0.01, "velocity_noise": 0.1, "command_delay": 0.01}
    rigs = [started(urdf=ODD_ARM, seed=seed, **noisy) for seed in (1, 1, 2)]
    rigs.append(copy.deepcopy(rigs[0]))
    first, same, other, copied = ([plant.step(np.ones(4)) for _ in range(5)] for plant in rigs)
    assert np.array_equal(first, same)
    assert np.array_equal(first, copied)
    assert not np.array_equal(first, other)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", PLANTS)
@pytest.mark.parametrize("urdf", [TWO_LINK, ODD_ARM], ids=["two_link", "odd"])
@pytest.mark.parametrize("friction", [0.0, 0.1])
@pytest.mark.parametrize("torque", [1e5, 1e200, np.inf, np.nan])
def test_a_diverging_simulation_fails_with_a_message(kind, urdf, friction, torque):
    plant = started(kind, urdf, coulomb_friction=friction)
    with pytest.raises(DivergedError, match="diverged"):
        for _ in range(100):
            plant.step(np.full(len(plant.applied_torque), torque))


def test_what_does_not_fit_is_refused():
    model = ArmModel(TWO_LINK)
    with pytest.raises(InputError, match=r"imperfections.mass_error: 3 values for 2 joints"):
        started(mass_error=(0.1, 0.1, 0.1))
    with pytest.raises(InputError, match='"joint1" is not a joint of the plant\'s URDF'):
        ImperfectPlant("rk4", model, ODD_ARM, Imperfections(), 0.01)
    with pytest.raises(InputError, match="--plant pybullet"):
        ImperfectPlant("rk4", model, TWO_LINK, Imperfections(), 0.01, gui=True)
