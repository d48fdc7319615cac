import math

import pytest
from PIL import Image
from support.arms import wheel

from svmrl_ros.bench.geared import OURS, rivals
from svmrl_ros.bench.geared.arms import true_arm
from svmrl_ros.bench.geared.runs import Case, Result, controller_settings, run
from svmrl_ros.cli.main import main


@pytest.fixture
def case(tmp_path):
    (tmp_path / "wheel.urdf").write_text(wheel(1.0))
    return Case(str(tmp_path / "wheel.urdf"), "geared", 500.0, 0, OURS, moves=1)


def test_the_search_ends_at_the_best_gains_that_do_not_stop_the_arm(case, monkeypatch):
    def bowl(tried):
        settings = tried.settings
        if "pd.gain" not in settings:
            return Result(math.inf, math.inf, "stopped")
        gain = settings["pd.gain"][0] / settings["rotor_inertia"][0]
        error = 100 / gain + math.log(settings["pd.slope"] / 10) ** 2
        return Result(math.inf if gain > 130 else error, 0.0)

    monkeypatch.setattr(rivals, "run", bowl)
    assert rivals.best_gains((case, "observer")) == ("rotors", 2, -2, 0)


def test_a_rival_is_told_the_true_rotors_and_krls_ff_is_not(case):
    rival = rivals.with_gains(case, "observer", rivals.Gains("rotors"))
    true = true_arm(controller_settings(case).build_model(), "geared", 0.002, 0)
    assert controller_settings(rival).rotor_inertia == true.rotor_inertia
    assert controller_settings(case).rotor_inertia == ()
    assert run(rival).error < 10


def test_the_study_writes_its_table(case, tmp_path, capsys):
    options = ["--drives", "random", "--seeds", "1", "--moves", "1", "--jobs", "1", "--animate"]
    assert main(["bench", "geared", "--urdf", case.urdf, *options, "--out", f"{tmp_path}/o"]) == 0
    assert "wheel; random; " in capsys.readouterr().out
    assert len((tmp_path / "o" / "runs.csv").read_text().splitlines()) == 2
    assert Image.open(tmp_path / "o" / "arm.gif").n_frames > 10
