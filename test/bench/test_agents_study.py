import json
import math

import numpy as np
import pytest
from support.bags import Parsed

from svmrl_ros.bench import agents
from svmrl_ros.bench.agents import kernel_runs
from svmrl_ros.bench.agents.judge import Check, Judge
from svmrl_ros.bench.agents.report import outcome
from svmrl_ros.bench.agents.runs import Case, load_results, save_results
from svmrl_ros.bench.agents.tiles import TileSarsa, Tuning
from svmrl_ros.cli.main import main


def test_the_judge_asks_for_the_threshold_and_then_for_twice_the_steps():
    judge = Judge("CartPole-v1", 0)
    judge.check(lambda rows: [0] * len(rows))
    judge.check(lambda rows: (rows @ [0.1, 0.5, 10, 2] > 0).astype(int).tolist())
    while not judge.satisfied:
        judge.check(lambda rows: [1] * len(rows))
    result = outcome("CartPole-v1", judge.checks)
    assert (result.steps, judge.checks[1].mean_return, judge.checks[-1].steps) == (297, 500, 595)
    assert result.later < 15
    assert outcome("CartPole-v1", judge.checks[2:]) == (math.inf, math.inf, None)


def test_tile_coding_credits_earlier_steps_by_their_traces():
    agent = TileSarsa(np.zeros(1), np.ones(1), 2, Tuning(4, 0.5, 0.9, 0.0, 0.0))
    first, second = agent.tiles(np.array([[0.1], [0.9]]))
    agent.learn(first, 0, 0.0, last=False)
    agent.learn(second, 1, 2.0, last=True)
    assert agent.values(second) == pytest.approx([0, 1])
    assert agent.values(first) == pytest.approx([0.99 * 0.9, 0])


def test_costs_are_taken_at_each_count_of_steps(monkeypatch):
    monkeypatch.setattr(kernel_runs, "COST_STEPS", (60, 200))
    monkeypatch.setattr(kernel_runs, "COST_WINDOW", 60)
    costs = kernel_runs.step_costs("krls_q", "CartPole-v1", 0)
    assert [cost.steps for cost in costs] == [60, 200]
    assert all(cost.mean <= cost.longest and 1e6 < cost.held < cost.peak for cost in costs)


def test_a_study_adds_its_parts_to_the_runs_that_it_takes_over(tmp_path):
    earlier = {
        Case("deep", "ppo", "Acrobot-v1", 100): [Check(12_345, 1.0, -90.0)],
        Case("krls_q", "krls_q", "CartPole-v1", 100): [Check(250, 1.0, 9.0)],
        Case("krls_q", "krls_q", "Acrobot-v1", 100): [Check(250, 1.0, -500.0)],
    }
    save_results(tmp_path, earlier)
    options = ["--parts", "krls_q", "chain", "--seeds", "1", "--jobs", "1"]
    out = tmp_path / "out"
    assert main(["bench", "agents", *options, "--reuse", str(tmp_path), "--out", str(out)]) == 0
    results = load_results(out)
    assert {case: results[case] for case in earlier} == earlier
    learned = results[Case("krls_q", "krls_q", "MountainCar-v0", 100)]
    assert outcome("MountainCar-v0", learned).steps < 20_000
    assert results[Case("chain", "twin", "RandomWalkLeft-v0", 100)][0].episodes <= 3
    assert "12,345" in Parsed((out / "report.html").read_text("utf-8")).text


def test_wrong_input_is_refused_before_any_run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(agents, "find_spec", lambda name: None)
    (tmp_path / "results.json").write_text(json.dumps([{"part": "deep"}]))
    for options, advice in (
        (["--parts", "deep"], "svmrl_ros[deep]"),
        (["--reuse", str(tmp_path)], "does not hold this study's runs"),
        (["--reuse", str(tmp_path / "none")], "No such file"),
    ):
        assert main(["bench", "agents", *options, "--out", str(tmp_path / "out")]) == 2
        assert advice in capsys.readouterr().err
