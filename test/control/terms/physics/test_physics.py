import numpy as np
import pytest
from support.arms import COBOT, ODD_ARM, TWO_LINK, wheel
from support.driver import FIXED, Cell

from svmrl_ros import Simulation
from svmrl_ros.control.terms.feedforward import term
from svmrl_ros.control.terms.physics import stiction
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import Reference

PHYSICS = {"controller": "krls_ff", "limits.torque": 200.0}
PLANT = {
    "payload": 0.5,
    "coulomb_friction": [2.0, 1.0],
    "viscous_friction": [3.0, 1.5],
    "velocity_noise": 0.003,
}


def rms(cell, seconds):
    positions, references, _ = cell.run(seconds)
    return np.sqrt(np.mean((positions - references) ** 2))


def moving(settings, plant=PLANT):
    cell = Cell(TWO_LINK, {"limits.torque": 200.0} | FIXED | settings, plant).activate()
    cell.follow_default_path()
    return cell


@pytest.mark.parametrize(
    ("urdf", "joints"), [(COBOT, ()), (ODD_ARM, ()), (ODD_ARM, ("wrist",)), (wheel(1.0), ())]
)
def test_the_regressor_gives_the_inverse_dynamics(urdf, joints):
    model = ArmModel(urdf, joints)
    motion = np.random.default_rng(0).uniform(-1, 1, (3, len(model.joints)))
    torque = model.regressor(*motion).dot(model.inertial_parameters().ravel())
    assert torque == pytest.approx(model.inverse_dynamics(*motion))


def test_each_rival_beats_the_one_before_and_physics_finds_the_friction():
    errors = []
    for name in ("computed_torque", "observer", "adaptive"):
        cell = moving({"controller": name})
        errors.append((cell.run(4.0), rms(cell, 2.0))[1])
    assert errors[0] > 1.5 * errors[1] > 3 * errors[2]
    cell = moving(PHYSICS)
    assert (cell.run(4.0), rms(cell, 2.0))[1] < errors[1] / 1.4
    model = cell.arm.terms.by_name["feedforward"].physics.model
    load = np.abs(cell.arm.terms.model.torque) / 200
    coulomb, viscous, loaded = (
        model.fit.mean[model.features.own_columns(name)]
        for name in ("coulomb", "viscous", "load friction")
    )
    assert coulomb + load * loaded + 0.3 * viscous == pytest.approx([2.9, 1.45], rel=0.1)


def test_the_lag_of_the_velocities_is_found():
    cell = moving(PHYSICS, {"velocity_filter": 20.0})
    cell.run(6.0)
    lag = 0.001 + 0.002 / np.expm1(0.002 * 40 * np.pi)
    found = cell.arm.checkpoint().arrays["feedforward.lag"]
    assert found[0] / found[1] == pytest.approx(lag, rel=0.1)


def test_what_a_kernel_learned_without_physics_still_acts(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(term, "PhysicalFeedForward", term.LearnedFeedForward)
        teacher = moving(PHYSICS)
    teacher.run(8.0)
    teacher.arm.save(tmp_path / "model.npz")
    frozen = PHYSICS | {"feedforward.observer_speed": 0.0}
    errors = []
    for settings in (frozen, frozen | {"load": str(tmp_path / "model.npz")}):
        positions, references, _ = moving(settings).run(2.0, hurried=True)
        errors.append(np.abs(positions - references).mean())
    assert errors[1] < errors[0] / 5


GEARED_WHEEL = {"rotor_inertia": 0.1, "coulomb_friction": 1.0, "command_delay": 0.002}


def swinging(tmp_path, speed, seconds, **faults):
    """Return a simulation of one joint that swings to and fro at up to this speed."""

    class Swing:
        def at(self, time):
            sine, cosine = np.sin([time]), np.cos([time])
            return Reference(speed * (1 - cosine), speed * sine, speed * cosine)

    (tmp_path / "wheel.urdf").write_text(wheel(0.1))
    simulation = Simulation.from_urdf(
        tmp_path / "wheel.urdf",
        plant="mujoco",
        imperfections=GEARED_WHEEL | faults,
        episode_duration=seconds,
        rotor_inertia=0.1,
        pd={"bandwidth": 50.0},
    )
    simulation.task = simulation.task._replace(motion=Swing())
    return simulation


def late_error(simulation):
    episode = simulation.run_episode()
    return np.sqrt(np.mean((episode.position - episode.reference)[-1500:] ** 2))


@pytest.mark.parametrize("cycles", [96.0, 310.0])
def test_cogging_is_found_and_cancelled(tmp_path, cycles):
    simulation = swinging(tmp_path, 0.4, 12.0, cogging=0.3, cogging_cycles=cycles)
    simulation.run_episode()
    ripple, places = simulation.controller.terms.by_name["feedforward"].ripple, np.arange(80) / 100
    found = [ripple.predict(Reference(np.array([q]), *np.zeros((2, 1)))).item() for q in places]
    assert found == pytest.approx(-0.3 * np.sin(cycles * places), abs=0.1)


@pytest.mark.parametrize(("fading", "share"), [(0.01, 0.8), (0.02, 0.8), (0.05, 1.3)])
def test_feedback_lessens_stick_slip_and_does_little_harm(tmp_path, monkeypatch, fading, share):
    faults = {"breakaway": 1.6, "breakaway_velocity": fading}
    ours = late_error(swinging(tmp_path, 0.06, 14.0, **faults))
    for name in ("STIFFENING", "RATE"):
        monkeypatch.setattr(stiction, name, 0.0)
    monkeypatch.setattr(stiction, "SLIGHT_FALL", 1e9)
    assert ours < share * late_error(swinging(tmp_path, 0.06, 14.0, **faults))


def test_the_integral_does_not_wind_up_while_the_learner_is_faded_out():
    cell = moving(PHYSICS)
    cell.run(2.0)
    supervisor = cell.arm.terms.supervisor
    for _ in range(200):
        supervisor._fade_out("harmful")
        cell.run(0.01)
    cell.run(2.5)
    assert supervisor.status == "ok"
    assert rms(cell, 1.0) < 2e-4


@pytest.mark.parametrize(
    ("settings", "plant"),
    [({}, {"payload": 3.0}), ({"model": "none"}, {})],
    ids=["load", "gravity"],
)
def test_a_checkpoint_of_other_loads_is_no_worse_than_a_fresh_start(tmp_path, settings, plant):
    def first_seconds(settings, plant, seconds):
        cell = Cell(COBOT, {"controller": "krls_ff"} | settings, GEARED_WHEEL | plant)
        cell.activate().follow_default_path()
        positions, references, _ = cell.run(seconds)
        return cell.arm, np.abs(positions - references).max()

    first_seconds(settings, plant, 5.0)[0].save(tmp_path / "model.npz")
    loaded, error = first_seconds({"load": str(tmp_path / "model.npz")}, {}, 2.0)
    assert loaded.reason is None
    assert error < 1.2 * first_seconds({}, {}, 2.0)[1]
