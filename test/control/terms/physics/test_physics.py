import numpy as np
import pytest
from support.arms import COBOT, ODD_ARM, TWO_LINK, wheel
from support.driver import FIXED, Cell

from svmrl_ros.control.terms.feedforward import term
from svmrl_ros.model.arm_model import ArmModel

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
