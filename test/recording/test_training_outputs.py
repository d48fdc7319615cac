import json

import pytest
from support.bags import Parsed
from support.own_tasks import Room, Slider

from svmrl_ros.agents.kernel_policy import load_policy
from svmrl_ros.agents.settings import TrainingSettings
from svmrl_ros.agents.task import Task
from svmrl_ros.agents.training import Training
from svmrl_ros.checkpoint import load_checkpoint
from svmrl_ros.errors import InputError
from svmrl_ros.recording.training import save_outputs, summary


@pytest.mark.parametrize(("algo", "states"), [("a3c", 9), ("a2c", 50_000), ("q", 10**15)])
def test_the_outputs_suit_any_size_and_keep_names_as_text(algo, states, tmp_path):
    settings = TrainingSettings(env="<script>$x^$", algo=algo, episodes=7)
    training = Training(settings, lambda settings: Task(Room(3, 8, states=states), settings))
    list(training.run())
    save_outputs(training, tmp_path, "<b>config")
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert [(e["steps"], e["return"], e["terminated"]) for e in metrics["episodes"]] == (
        training.episodes
    )
    model = load_checkpoint(tmp_path / "model.npz", algo, ())
    assert model.arrays["policy.actions"].tolist() == metrics["policy"]["actions"]
    page = Parsed((tmp_path / "report.html").read_text("utf-8"))
    assert (page.count("img"), page.count("script"), page.count("b")) == (2, 0, 0)
    assert "<script>$x^$" in page.text


def test_the_summary_says_when_no_episode_reached_an_end():
    training = Training(TrainingSettings(states=29, max_steps=10, episodes=3))
    list(training.run())
    assert "max_steps" in summary(training)[1]


@pytest.mark.parametrize(
    ("rule", "pay", "learned"), [("online", 1, False), ("fitted", 0, False), ("fitted", 1, True)]
)
def test_the_summary_says_when_no_policy_was_learned(rule, pay, learned):
    settings = TrainingSettings(env="Slider-v0", algo="krls_q", episodes=10, max_steps=20)
    settings = settings.updated({"agent.krls.rule": rule})
    training = Training(settings, lambda settings: Task(Slider(pay=pay), settings))
    list(training.run())
    assert ("No policy was learned" in " ".join(summary(training))) != learned


def test_a_continuous_training_of_two_steps_has_its_outputs(tmp_path):
    settings = TrainingSettings(env="Slider-v0", episodes=1, max_steps=2)
    training = Training(settings, lambda settings: Task(Slider(), settings))
    list(training.run())
    save_outputs(training, tmp_path, "")
    assert Parsed((tmp_path / "report.html").read_text("utf-8")).count("img") == 2
    policy = load_policy(tmp_path / "model.npz")
    assert policy([0.0, 0.0, 0.0]) in (-1, 0, 1)
    for wrong, cause in (([0.0, 0.0], "shape"), ([0.0, float("nan"), 0.0], "not finite")):
        with pytest.raises(InputError, match=cause):
            policy(wrong)


def test_the_policy_of_a_discrete_task_is_not_loaded_as_a_continuous_one(tmp_path):
    training = Training(TrainingSettings(algo="krls_q", states=5, episodes=1))
    list(training.run())
    save_outputs(training, tmp_path, "")
    with pytest.raises(InputError, match="continuous states"):
        load_policy(tmp_path / "model.npz")
