import csv

from support.arms import BULLET_DATA

from svmrl_ros.bench.contact import thresholds, workcell
from svmrl_ros.bench.logs import CASES
from svmrl_ros.cli.main import main


def test_the_study_writes_its_figures(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(workcell, "LEARNING_MOVES", 3)
    urdf = str(BULLET_DATA / "kuka_iiwa" / "model.urdf")
    options = ["--drives", "rough", "--trials", "impedance", "--seeds", "1", "--jobs", "1"]
    assert main(["bench", "contact", "--urdf", urdf, *options, "--out", str(tmp_path)]) == 0
    assert "Error at 500 N/m" in capsys.readouterr().out
    with (tmp_path / "runs.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert float(row["Times better than on URDF"]) > 3


def test_on_a_real_arms_log_the_least_force_is_below_half_of_the_urdfs(data):
    ours, urdf = thresholds.on_log(CASES["TX40, the last quarter"], data / "logs")
    assert 0 < ours < urdf / 2
