import pytest

from svmrl_ros.bench import logs
from svmrl_ros.bench.fit import long_log, runs
from svmrl_ros.bench.geared.runs import Case
from svmrl_ros.bench.mismatch import IIWA
from svmrl_ros.cli.main import main


def test_the_real_logs_are_predicted_better_than_by_least_squares(data, tmp_path, capsys):
    assert main(["bench", "logs", str(data / "logs"), "--out", str(tmp_path)]) == 0
    lines = capsys.readouterr().out.splitlines()[1 : 1 + len(logs.CASES)]
    kuka, _, dfki, tx40 = (float(line.split()[-1]) for line in lines)
    assert (kuka < 0.7, dfki < 0.95, tx40 < 0.7) == (True,) * 3
    assert not any("not trust" in page.read_text() for page in tmp_path.glob("*/report.html"))


def test_a_fit_to_the_excitation_lets_the_first_move_track_as_after_learning(monkeypatch):
    monkeypatch.setattr(runs, "MINUTE_MOVES", 6)
    monkeypatch.setattr(runs, "FEW_MOVES", 3)
    monkeypatch.setattr(runs, "TUNING_MOVES", 2)
    result = runs.run((Case(IIWA, runs.RIGID, 250.0, 0, {}), True))
    fresh, loaded, learned = result.first_move
    assert loaded < min(1.5 * learned, fresh / 5)
    assert result.computed_torque[1] < result.computed_torque[0] / 5
    assert max(result.errors["Coulomb friction"]) < 0.1


def test_a_long_log_is_fitted_as_a_bag_and_as_a_table(tmp_path):
    costs = long_log.costs(tmp_path, 6)
    assert [row[:2] for row in costs] == [["bag", 6], ["log.csv", 6]]
    for name in ("bag", "log.csv"):
        rows = (tmp_path / f"{name}-fit" / "prediction.csv").read_text().count("\n")
        assert rows == pytest.approx(1500, abs=20)
