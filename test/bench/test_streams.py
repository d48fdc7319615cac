import numpy as np
import pytest
from support.arms import COBOT

from svmrl_ros.bench import streams
from svmrl_ros.bench.streams.runs import lag_and_error
from svmrl_ros.cli.main import main


def test_the_lag_of_a_delayed_sine_is_found():
    times = np.arange(0, 5, 0.002)[:, None]
    lag, error = lag_and_error(np.sin(2 * times), np.sin(2 * (times - 0.123)), 0.002)
    assert (lag, error) == pytest.approx((0.123, 0), abs=1e-5)


def test_the_study_writes_its_tables(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(streams, "DRIVES", ("rough",))
    monkeypatch.setattr(streams, "FORMS", ("poses at 100 Hz",))
    (tmp_path / "arm.urdf").write_text(COBOT)
    options = ["--urdf", f"{tmp_path}/arm.urdf", "--seconds", "1", "--jobs", "1"]
    assert main(["bench", "streams", *options, "--out", f"{tmp_path}/out"]) == 0
    assert capsys.readouterr().out.count("poses at 100 Hz") == 2
