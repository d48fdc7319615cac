"""The files of a fit, in the hands of those who read them."""

import json
from pathlib import Path

import mujoco
import numpy as np
import pinocchio
import pybullet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.arms import COBOT, ODD_ARM
from support.bags import Parsed
from support.logs import COULOMB, JOINTS, ROTOR, TRUE_URDF, VISCOUS, motion, recorded, rigid_torque

from svmrl_ros import ArmController, JointState, Reference, Simulation, fit
from svmrl_ros.bench.mismatch import IIWA
from svmrl_ros.identification.identified_urdf import identify
from svmrl_ros.identification.inertias import nearest_possible, possible
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.urdf import read_urdf
from svmrl_ros.parameter_files import node_values


def identified(folder):
    settings = node_values(folder / "identified.yaml", "svmrl_controller")
    return {"urdf": folder / "identified.urdf", **settings}


def test_the_prediction_has_each_rows_efforts(folder):
    table = np.genfromtxt(folder / "prediction.csv", delimiter=",", names=True)
    assert table.dtype.names == ("time", *(f"{name}_effort" for name in JOINTS))
    rows, (time, *efforts) = recorded(1, 5.0, noise=0.0), np.transpose(table.tolist())
    np.testing.assert_allclose(time, rows.time, atol=1e-6)
    assert (np.median(np.abs(np.transpose(efforts) - rows.effort), axis=0) < 0.05 * COULOMB).all()


def test_the_metrics_of_a_validation_without_efforts_hold_no_errors(folder):
    metrics = json.loads((folder / "metrics.json").read_text())
    assert metrics["errors"]["learned"] == {"geometric_mean": None, "rms": [None] * 6}
    assert metrics["parameters"][0]["value"] == pytest.approx(COULOMB[0], rel=0.05)


def test_the_report_shows_rivals_and_keeps_a_files_name_as_text(urdf, tmp_path):
    out = fit(recorded(0, 8.0).save(tmp_path / "<b>log.csv"), urdf).save(tmp_path / "out")
    page = Parsed((out / "report.html").read_text())
    assert (page.count("img"), page.count("b")) == (2, 0)
    for words in ("<b>log.csv", "Least squares", "Geometric mean", "payload", "No motion tells"):
        assert words in page.text


def test_the_urdf_has_the_true_torques_and_friction(folder):
    text, other = (folder / "identified.urdf").read_text(), motion(np.arange(50) / 5, 7)
    true, given, found = (rigid_torque(urdf, *other) for urdf in (TRUE_URDF, COBOT, text))
    assert np.std(found - true) < np.std(given - true) / 10
    model = pinocchio.buildModelFromXML(text)
    np.testing.assert_allclose((model.friction, model.damping), (COULOMB, VISCOUS), rtol=0.1)
    np.testing.assert_allclose(identified(folder)["rotor_inertia"], ROTOR, rtol=0.1)
    for body in list(model.inertias)[1:]:
        moments = np.linalg.eigvalsh(body.inertia)
        assert 0 < moments[2] < moments[0] + moments[1]


def bullet_masses(path):
    client = pybullet.connect(pybullet.DIRECT)
    arm = pybullet.loadURDF(str(path), physicsClientId=client)
    links = range(pybullet.getNumJoints(arm, client))
    masses = [pybullet.getDynamicsInfo(arm, link, client)[0] for link in links]
    pybullet.disconnect(client)
    return masses


def test_pybullet_and_mujoco_read_the_same_masses(folder):
    path = folder / "identified.urdf"
    masses = ArmModel(path.read_text()).inertial_parameters()[:, 0]
    np.testing.assert_allclose(bullet_masses(path), masses, rtol=1e-6)
    np.testing.assert_allclose(mujoco.MjModel.from_xml_path(str(path)).body_mass[1:], masses, 1e-6)


@pytest.mark.parametrize("lighter", [0.0, 0.7])
def test_fixed_links_mimics_and_branches_add_up_to_the_learned_bodies(lighter, tmp_path):
    (path := tmp_path / "odd.urdf").write_text(ODD_ARM)
    physics = ArmController.from_urdf(path).terms.by_name["feedforward"].physics.model
    features = physics.features
    physics.fit.mean, physics.fit.covariance = -lighter * features.origin, 1e-6 * features.prior
    found = (
        ArmModel(identify(physics, features.model.scales, None).urdf).inertial_parameters().ravel()
    )
    np.testing.assert_allclose(found, (1 - lighter) * features.origin[features.bodies], atol=1e-3)


def test_meshes_beside_the_urdf_are_still_found(tmp_path):
    physics = ArmController.from_urdf(IIWA).terms.by_name["feedforward"].physics.model
    (path := tmp_path / "moved.urdf").write_text(
        identify(physics, np.ones(7), Path(IIWA).parent).urdf
    )
    assert len(bullet_masses(path)) == 7
    assert path.read_text().count("<!--") == read_urdf(IIWA).count("<!--")


@given(st.integers(0, 10**6))
def test_any_estimate_becomes_possible_and_a_possible_one_stays(seed):
    rng, body = np.random.default_rng(seed), ArmModel(COBOT).inertial_parameters()[1]
    root = rng.normal(size=(10, 10)) * 1e-3
    assert possible(nearest_possible(rng.normal(size=10) * 0.1, root @ root.T))
    np.testing.assert_allclose(nearest_possible(body, root @ root.T), body, atol=1e-3)


def test_computed_torque_with_the_identified_arm_is_five_times_better(folder, urdf, tmp_path):
    (true := tmp_path / "true.urdf").write_text(TRUE_URDF)
    flaws = {"coulomb_friction": COULOMB, "viscous_friction": VISCOUS, "rotor_inertia": ROTOR}
    errors = []
    for arm in ({"urdf": urdf}, identified(folder)):
        run = Simulation.from_urdf(
            **arm, controller="computed_torque", episode_duration=3.0, pd={"bandwidth": 30.0}
        )
        flawed = run.settings.updated({f"imperfections.{k}": v.tolist() for k, v in flaws.items()})
        run = Simulation(flawed.updated({"plant_urdf": str(true)}), run.controller.settings)
        errors.append(run.run_episode().metrics.rms)
    assert (errors[1] < errors[0] / 5).all()


def test_the_checkpoint_gives_the_same_torque_with_either_urdf(folder, urdf):
    other = Reference(*(rows[0] for rows in motion(np.ones(1), 7)))
    torques = []
    for arm in ({"urdf": urdf}, identified(folder), {"urdf": urdf, "limits": {"torque": 100.0}}):
        terms = ArmController.from_urdf(**arm, load=folder / "model.npz").terms
        terms.model.follows_arm = False
        terms.prepare(JointState(*other[:2]), other)
        torques.append(terms.model.torque + terms.by_name["feedforward"].physics.torque)
    np.testing.assert_allclose(torques[1:], [torques[0]] * 2, atol=0.005)
    true = rigid_torque(TRUE_URDF, *np.array(other)[:, None])[0]
    true += ROTOR * other.acceleration + VISCOUS * other.velocity
    np.testing.assert_allclose(torques[0], true, atol=0.3)


def test_a_urdf_that_was_edited_by_hand_is_taken_for_a_changed_arm(folder, tmp_path):
    means = []
    for text in (COBOT, TRUE_URDF):
        (path := tmp_path / "arm.urdf").write_text(text)
        arm = ArmController.from_urdf(path, load=folder / "model.npz")
        means.append(arm.terms.by_name["feedforward"].physics.model.fit.mean)
    np.testing.assert_equal(*means)
