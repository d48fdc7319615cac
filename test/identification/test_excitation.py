import numpy as np
import pytest
from support.arms import ODD_ARM

from svmrl_ros import ArmController, read_waypoints
from svmrl_ros.cli.main import main
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.control.terms.physics.features import PhysicalFeatures
from svmrl_ros.identification import excitation as search
from svmrl_ros.identification.posterior import prior_root
from svmrl_ros.model.state import Reference


def excite(urdf, out, *options):
    return main(["excite", "--urdf", str(urdf), "--out", str(out), "--seconds", "8", *options])


def test_the_file_is_a_path_within_the_limits_and_says_what_it_does_not_know(tmp_path, capsys):
    (urdf := tmp_path / "odd.urdf").write_text(ODD_ARM)
    out = tmp_path / "path.csv"
    assert excite(urdf, out) == 0
    assert "knows nothing of obstacles" in capsys.readouterr().out
    arm = ArmController.from_urdf(urdf)
    path = read_waypoints(out, arm.model.joints)
    assert arm.planner.plan_from_start(path).duration == pytest.approx(8.0)
    assert not path.velocities[[0, -1]].any()
    assert (np.ptp(path.positions, axis=0) > 0.3 * arm.model.scales).all()
    assert excite(urdf, out) == 2


def test_it_keeps_to_where_it_is_told(urdf, tmp_path, capsys):
    out = tmp_path / "a.csv"
    assert excite(urdf, out, "--around", "1", "--reach", "0.2,0,1,1,1,1") == 0
    away = np.abs(read_waypoints(out, ArmController.from_urdf(urdf).model.joints).positions - 1)
    assert (away <= np.array((0.2, 0, 1, 1, 1, 1)) + 1e-6).all()
    assert excite(urdf, tmp_path / "b.csv", "--around", "4") == 2
    assert "pan is outside its limits" in capsys.readouterr().err


def test_the_search_teaches_more_than_as_wide_a_path_drawn_at_random(urdf, monkeypatch):
    settings = ControllerSettings(urdf=str(urdf))
    model = settings.build_model()
    features = PhysicalFeatures(model, model.effort_limit)

    def information():
        path = search.excitation(settings, search.ExcitationSettings(seconds=10.0))[1]
        rows = np.zeros((len(path.times), 6, len(features.prior)))
        motions = map(Reference, path.positions, path.velocities, path.accelerations)
        for row, motion in zip(rows, motions, strict=True):
            directions, load = (
                np.sign(motion.velocity) + features.still,
                model.gravity(motion.position),
            )
            features.fill(row, motion, directions, load, 0 * features.origin)
        rows = np.concatenate(100 * rows / model.effort_limit[:, None]) @ prior_root(features)[0]
        return np.linalg.slogdet(np.eye(rows.shape[1]) + rows.T @ rows)[1]

    searched, rng = information(), np.random.default_rng(0)
    with monkeypatch.context() as patch:
        patch.setattr(search, "_information_gains", lambda spread: rng.random(len(spread)))
        assert searched > information() + 10
