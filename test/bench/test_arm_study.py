import csv
from dataclasses import replace

import numpy as np
import pytest

from svmrl_ros.bench.arm import runs
from svmrl_ros.bench.arm.report import verdict
from svmrl_ros.bench.arm.runs import ENTRANTS, FROM_REST, ON_PATH, Case, run_case
from svmrl_ros.cli.main import main
from svmrl_ros.sim.settings import two_link
from svmrl_ros.sim.simulation import Simulation


def short():
    simulator, controller = two_link()
    return simulator, replace(controller, episode_duration=0.3)


def test_each_scenario_meets_the_learner_as_training_left_it(monkeypatch):
    monkeypatch.setattr(runs, "two_link", short)
    run = run_case(Case("krls_q", ON_PATH, 0, 2, "rk4"))
    simulation = Simulation(*short())
    episodes = [simulation.run_episode(name) for name in ("nominal", "nominal", "disturbance")]
    for stage, episode in zip(("first", "last", "disturbance"), episodes, strict=True):
        np.testing.assert_array_equal(run.traces[stage].error, episode.error)
        np.testing.assert_array_equal(run.traces[stage].torque, episode.torque)


def test_from_rest_link_2_has_the_peak_torque_of_the_paper():
    run = run_case(Case("pd_sign", FROM_REST, 0, 1, "rk4"))
    assert run.stages["payload"].max_torque[1] == pytest.approx(400.0)
    assert (run.stages["payload"].rms > run.stages["disturbance"].rms).all()


@pytest.mark.parametrize(
    ("ratios", "words"),
    [([5, 1.0], "helps"), ([1.05, 0.95], "adds nothing"), ([1, 0.5], "harms"), ([2, 0.5], "mixed")],
)
def test_a_verdict_looks_at_both_links(ratios, words):
    assert verdict(ratios) == words


def test_the_command_writes_every_table_and_figure(monkeypatch, tmp_path):
    monkeypatch.setattr(runs, "two_link", short)
    assert (
        main(
            [
                *["bench", "arm", "--seeds", "1", "--episodes", "2", "--jobs", "1", "--out"],
                str(tmp_path),
            ]
        )
        == 0
    )
    page = (tmp_path / "report.html").read_text()
    for words in ("Table I:", "Table II:", "Table III:", "Training time", "104.65", "2.187"):
        assert words in page
    assert all(f"Figure {number}." in page for number in range(2, 6))
    with (tmp_path / "episodes.csv").open(encoding="utf-8") as stream:
        rows = list(csv.DictReader(stream))
    assert {row["entrant"] for row in rows} == set(ENTRANTS)
    assert {(row["episode"], row["scenario"]) for row in rows} == {
        ("1", "nominal"),
        ("2", "nominal"),
        ("3", "payload"),
        ("3", "disturbance"),
    }
