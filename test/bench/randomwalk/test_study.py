import argparse
import csv
import math

import gymnasium
import numpy as np
import pytest
from support.bags import Parsed

from svmrl_ros.bench import randomwalk
from svmrl_ros.bench.randomwalk import paper, runs
from svmrl_ros.bench.randomwalk.convergence import ShortestPaths, converge
from svmrl_ros.bench.randomwalk.expected_return import ExpectedReturn
from svmrl_ros.bench.randomwalk.results import Results, mean, median, total
from svmrl_ros.bench.randomwalk.tasks import DETERMINISTIC, RANDOM, chain


def results_of(study, tasks, algos, seeds):
    cases = [runs.Case(study, task, e, range(seeds)) for task in tasks for e in runs.plain(*algos)]
    return Results(run for case in cases for run in runs.run_case(case))


def test_the_papers_tables_have_their_known_sums():
    assert [sum(column.values()) for column in paper.TABLE_3.values()] == [112, 106, 83, 106, 42]
    assert sum(paper.TABLE_4["svm_a2c"].values()) == pytest.approx(108.8)


def test_every_tie_must_lie_on_a_shortest_path():
    paths = ShortestPaths({0: [1, 2, 0], 1: [3, 0, 3], 2: [3, 3, 1]}, start=0, goal=3)
    assert paths.followed_by({0: [0, 1], 1: [0, 2], 2: [0]}.get)
    assert not paths.followed_by({0: [0, 1], 1: [0], 2: [0, 2]}.get)
    lengths = [make(0).paths.length for make in DETERMINISTIC.values()]
    assert lengths[:5] == [6, 14, 13, 7, 14]


@pytest.mark.parametrize(
    ("right_after", "converged_at"),
    [({*range(3, 13), *range(14, 25)}, 14), (range(500, 511), 500), (range(501, 512), None)],
)
def test_convergence_needs_eleven_episodes_in_a_row(right_after, converged_at):
    task = chain(5)
    training = runs.training_on(task, *runs.plain("q"), seed=0, episodes=600)
    task.paths.followed_by = lambda _: len(training.episodes) in right_after
    result = converge(training, task.paths)
    lengths = [episode.steps for episode in training.episodes]
    if converged_at:
        assert result == (converged_at, sum(lengths[:-10]), sum(lengths[-10:]) / 10)
    else:
        assert math.isnan(result.steps)
        assert len(lengths) == 500


def test_the_tabulated_lake_and_its_exact_return_agree_with_gymnasiums():
    policy = [0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0]
    task = RANDOM["Slippery FrozenLake 4×4"](0)
    exact = ExpectedReturn(task)
    assert exact.of(lambda state: [policy[state]]) == pytest.approx(0.74, abs=0.001)
    assert exact.best() == pytest.approx(0.744, abs=0.001)
    tabulated = gymnasium.wrappers.TimeLimit(task.environment(), task.max_steps)
    for environment in (gymnasium.make("FrozenLake-v1"), tabulated):
        wins = 0
        for seed in range(500):
            (state, _), over = environment.reset(seed=seed), []
            while not any(over):
                state, reward, *over, _ = environment.step(policy[state])
            wins += reward
        assert wins / 500 == pytest.approx(0.74, abs=0.06)


def test_intervals_match_the_tables_and_failures_are_shown():
    average = mean(np.array([1.0, 2, 3, 4, 5, math.nan]))
    assert average.text(2) == "3.00 ± 1.96 (5 of 6 converge)"
    assert total([average] * 4).high == pytest.approx(12 + 2 * 1.963, abs=0.001)
    assert median(np.arange(1.0, 101)).text(symmetric=False) == "50.5 [40.0, 61.0]"
    assert median(np.array([1, math.nan, math.nan])).text() == "– (1 of 3 converge)"


@pytest.mark.parametrize("study", ["chain", "mirrored"])
def test_svm_a2c_needs_one_episode_a_chain(study):
    results = results_of(study, paper.SIZES, ["svm_a2c"], seeds=20)
    episodes, steps, accuracy = (
        total(results.means(study, paper.SIZES, "svm_a2c", measure))
        for measure in ("episodes", "steps", "accuracy")
    )
    assert episodes.converged == 240
    assert episodes.value <= 13.2
    assert steps.low <= 1300
    assert accuracy.value == pytest.approx(113.3, abs=1)


@pytest.mark.parametrize(("algo", "printed"), [("q", 112), ("sarsa", 106)])
def test_the_baselines_are_as_good_as_in_the_paper(algo, printed):
    results = results_of("chain", paper.SIZES, [algo], seeds=4)
    episodes = total(results.means("chain", paper.SIZES, algo, "episodes"))
    assert episodes.value == pytest.approx(printed, rel=0.15)


def test_svm_a2c_gated_converges_everywhere_and_svm_a2c_does_not():
    results = results_of("steps", DETERMINISTIC, ["svm_a2c_gated"], seeds=10)
    for task in DETERMINISTIC:
        steps = median(results.values("steps", task, "svm_a2c_gated", "steps"))
        assert steps.converged == 10
        assert steps.value <= 650
    task = "Switching chain of 15"
    results = results_of("switch", [task], ["svm_a2c"], seeds=2)
    assert np.isnan(results.values("switch", task, "svm_a2c", "steps")).all()


def test_the_svm_beats_repeating_on_random_lakes():
    task, algos = "Random 8×8 lakes", ["svm_a2c_gated", "q_replay_repeat"]
    results = results_of("steps", [task], algos, seeds=40)
    svm, control = (median(results.values("steps", task, algo, "steps")) for algo in algos)
    assert svm.value < control.low


def test_svm_a2c_gated_copes_with_slipping_under_its_defaults():
    task = "Slippery FrozenLake 4×4"
    results = results_of("return", [task], ["svm_a2c_gated"], seeds=5)
    assert results.values("return", task, "svm_a2c_gated", "greedy_return").mean() > 0.6


def test_the_command_writes_every_table_and_figure(tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "RATE_STUDY_STEPS", 500)
    parser = argparse.ArgumentParser()
    randomwalk.add_arguments(parser)
    assert randomwalk.main(parser.parse_args(["--seeds", "1", "--jobs", "1"]), tmp_path) == 0
    tables = {
        path.stem: list(csv.DictReader(path.read_text("utf-8").splitlines()))
        for path in tmp_path.glob("*.csv")
    }
    assert [len(tables[f"table{number}"]) for number in (1, 2, 3, 4)] == [21, 21, 60, 60]
    assert [len(tables[f"figure{number}"]) for number in (4, 5, 6, 7)] == [120, 60, 288, 144]
    ours = [float(row["value"]) for row in tables["table3"] if row["algorithm"] == "q"]
    raw = [row for row in tables["runs"] if (row["study"], row["entrant"]) == ("chain", "q")]
    assert ours == [float(row["episodes"]) for row in raw]
    assert float(tables["figure4"][11]["value"]) == sum(ours) == float(tables["sums"][0]["value"])
    assert Parsed((tmp_path / "report.html").read_text("utf-8")).count("img") == 4
