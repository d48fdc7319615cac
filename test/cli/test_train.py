import json
import shutil
import signal
from collections import Counter

import pytest
from support import own_tasks
from support.bags import read_by_rosbags
from support.ros import svmrl, wait_for

from svmrl_ros.agents.kernel_policy import load_policy
from svmrl_ros.cli.main import main

OWN = ("--env", "mine:Room-v0", "--algo", "svm_a2c_gated", "--shape", "5x5")


@pytest.fixture
def folder(tmp_path):
    shutil.copy(own_tasks.__file__, tmp_path / "mine.py")
    return tmp_path


def train(folder, *arguments):
    with svmrl(folder, "train", *arguments) as program:
        status = program.wait()
        assert not program.members()
        assert "Traceback" not in program.output
        return status, program.output


def metrics_that_match_the_bag(out):
    metrics, bag = json.loads((out / "metrics.json").read_text()), read_by_rosbags(out / "bag")
    assert [m.data for m in bag["episode_steps"]] == [e["steps"] for e in metrics["episodes"]]
    assert [m.data for m in bag["episode_return"]] == [e["return"] for e in metrics["episodes"]]
    assert len(bag["policy"]) == len(metrics["episodes"])
    if metrics["finished"]:
        assert bag["policy"][-1].data.tolist() == metrics["policy"]["actions"]
    assert (out / "model.npz").exists()
    assert (out / "report.html").exists()
    return metrics


def test_a_users_task_is_made_once_learned_recorded_and_repeated(folder):
    options = ("--env-kwargs", "{log: calls}", "--episodes", 60, "--seed", 5)
    assert train(folder, *OWN, *options, "--out", "first")[0] == 0
    metrics = metrics_that_match_the_bag(folder / "first")
    steps = sum(episode["steps"] for episode in metrics["episodes"])
    calls = Counter((folder / "calls").read_text().split())
    assert calls == {"make": 1, "reset": 60, "step": steps, "close": 1}
    policy = dict(zip(*metrics["policy"].values(), strict=True))
    assert own_tasks.steps_under(policy, own_tasks.Room()) == 5

    assert train(folder, "--config", "first/config.yaml", "--out", "second")[0] == 0
    assert metrics_that_match_the_bag(folder / "second") == metrics


def test_an_environment_that_raises_fails_the_run_and_loses_nothing(folder):
    status, output = train(folder, *OWN, "--env-kwargs", "{fail_at: 4}", "--out", "out")
    assert status == 1
    assert "the door is stuck (" in output
    assert "mine.py, line" in output
    metrics = metrics_that_match_the_bag(folder / "out")
    assert (len(metrics["episodes"]), metrics["finished"]) == (3, False)


def test_ctrl_c_keeps_the_finished_episodes(folder):
    options = ("--env-kwargs", "{log: calls}", "--episodes", 10**6, "--out", "out")
    calls = folder / "calls"
    with svmrl(folder, "train", *OWN, *options) as program:
        wait_for(lambda: calls.exists() and calls.read_text().count("reset") > 20)
        program.signal_group(signal.SIGINT)
        assert program.wait() == 130
        assert not program.members()
    assert len(metrics_that_match_the_bag(folder / "out")["episodes"]) >= 20


def test_a_task_that_the_node_refuses_leaves_the_folder_free(folder):
    (folder / "out").mkdir()
    (folder / "out" / "notes.txt").touch()
    status, output = train(folder, "--env", "mine:Room-v0", "--out", "out")
    assert status == 2
    assert "Use svm_a2c_gated" in output
    assert [path.name for path in (folder / "out").iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("option", "value", "advice"),
    [("--states", "8", "7 or 9"), ("--algo", "ppo", "svm_a2c_gated"), ("--episodes", "0", "1")],
)
def test_a_wrong_option_starts_nothing(option, value, advice, tmp_path, capsys):
    assert main(["train", option, value, "--out", str(tmp_path / "out")]) == 2
    assert advice in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_continuous_task_is_recorded_and_its_saved_policy_acts_as_recorded(folder):
    options = ("--env", "mine:Slider-v0", "--actor", "twin", "--episodes", 20)
    status, output = train(folder, *options, "--greedy-episodes", 3, "--out", "out")
    assert status == 0
    assert "Then 3 greedy episodes returned" in output
    metrics = metrics_that_match_the_bag(folder / "out")
    assert (len(metrics["episodes"]), len(metrics["greedy_episodes"])) == (20, 3)
    policy = load_policy(folder / "out" / "model.npz")
    actions = [policy(state) for state in metrics["policy"]["states"]]
    assert actions == metrics["policy"]["actions"]
    assert {-1, 1} <= set(actions)
