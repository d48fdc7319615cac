import csv
import math

import numpy as np
import pytest
from support.arms import wheel

from svmrl_ros.bench import arms, endurance, feedforward
from svmrl_ros.cli.main import main
from svmrl_ros.motion.paths import PaperPath


def study(out, table, *options):
    assert main(["bench", *options, "--jobs", "1", "--out", str(out)]) == 0
    with (out / table).open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream)), (out / "report.html").read_text(encoding="utf-8")


def test_the_new_path_starts_as_the_papers_and_its_derivatives_are_right():
    path = feedforward.NewPath()
    assert np.array(path.at(0.0)[:2]) == pytest.approx(np.array(PaperPath().at(0.0)[:2]))
    slopes = (np.array(path.at(1.3 + 1e-6)) - np.array(path.at(1.3 - 1e-6))) / 2e-6
    assert slopes[:2] == pytest.approx(np.array(path.at(1.3)[1:]), abs=1e-6)


def test_the_feedforward_study_reports_pds_known_error(tmp_path, monkeypatch):
    monkeypatch.setattr(feedforward, "PLANTS", {"rk4": {}})
    rows, page = study(tmp_path, "trials.csv", "feedforward", "--seeds", "1")
    assert len(rows) == 4 * 4 * 2
    assert [float(row["rms"]) for row in rows[:2]] == pytest.approx([0.03468, 0.01495], rel=0.01)
    assert "new path" in page


def test_the_arms_study_runs_on_a_users_urdf(tmp_path):
    urdf = tmp_path / "wheel.urdf"
    urdf.write_text(wheel(0.5))
    options = ("arms", "--urdf", str(urdf), "--seeds", "1", "--rate", "50")
    rows, page = study(tmp_path / "out", "laps.csv", *options)
    errors = {(row["controller"], row["lap"]): float(row["rms_error"]) for row in rows}
    assert errors["krls_ff", "20"] < errors["computed_torque", "1"] / 10
    assert "wheel.urdf" in page


def test_a_stopped_arm_is_not_taken_for_a_perfect_one(tmp_path):
    urdf = tmp_path / "wheel.urdf"
    urdf.write_text(wheel(0.5))
    simulation = arms.build(arms.Case(str(urdf), 0, 50.0, "pd", 0))
    simulation.controller.limits.error[:] = 1e-4
    assert arms.lap_errors(simulation, (0, 0)) == [math.inf, math.inf]


def test_a_missing_urdf_is_named(tmp_path, capsys):
    assert main(["bench", "arms", "--urdf", "none.urdf", "--out", str(tmp_path)]) == 2
    assert "none.urdf" in capsys.readouterr().err


def test_the_endurance_study_shows_no_decay(tmp_path, monkeypatch):
    monkeypatch.setitem(endurance.ROUNDS, endurance.TWO_LINK, (0, endurance.REST))
    monkeypatch.setitem(endurance.ROUNDS, endurance.SEVEN_JOINTS, (0,))
    rows, page = study(tmp_path, "rounds.csv", "endurance", "--minutes", "1", "--steps", "1")
    assert [row["steps"] for row in rows] == ["2000", "4000", "6000", "10000"]
    assert float(rows[2]["rms_error"]) < 1.1 * float(rows[1]["rms_error"])
    assert "Every learned number was finite" in page
