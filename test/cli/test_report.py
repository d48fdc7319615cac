import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.bags import (
    EPOCH,
    NAMES,
    Parsed,
    command,
    made_up_run,
    other_bag,
    our_bag,
    plain,
    status,
)

from svmrl_ros.cli.main import main
from svmrl_ros.motion.metrics import Metrics
from svmrl_ros.recording.bag.contents import Topic
from svmrl_ros.recording.bag.notes import RunNotes, baseline_note, baseline_stop_note
from svmrl_ros.recording.bag.writer import BagWriter
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.report import plots
from svmrl_ros.recording.report.outputs import make_report
from svmrl_ros.recording.settings import RecorderSettings
from svmrl_ros.topics import TOPICS

CONFIG = "svmrl_controller:\n  ros__parameters:\n    controller: krls_q\n"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(*arguments):
    return main(["report", *map(str, arguments)])


def page_in(folder):
    return Parsed((folder / "report.html").read_text(encoding="utf-8"))


def test_the_bag_alone_gives_the_metrics_the_table_and_the_page(tmp_path, capsys):
    run = made_up_run(1250)
    growth = ("diagnostics", EPOCH, status(mode="tracking", dictionary_size=9))
    pd = Metrics(*np.outer([1, 3, 1, 1, 1], run.expected(slice(600, 1200))["rms"]))
    notes = baseline_note(1, pd) | baseline_note(2, pd) | baseline_stop_note(3, 0.25, "too fast")
    options = {"config": CONFIG, "lockstep": True, "episode_duration": 6}
    our_bag(tmp_path / "bag", [growth, *run.messages()], notes, **options)
    assert report(tmp_path, "--out", "out") == 0

    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert (metrics["joints"], metrics["controller"]) == (["shoulder", "elbow"], "krls_q")
    _, second, partial = metrics["episodes"]
    for name, values in run.expected(slice(600, 1200)).items():
        assert_allclose(second[name], values)
    assert second["pd"]["rms"] == pd.rms.tolist()
    assert (partial["complete"], partial["steps"], partial["pd"]) == (False, 50, None)

    assert metrics["pd_stop"] == {"episode": 3, "time": 0.25, "reason": "too fast"}
    printed = capsys.readouterr().out
    for text in (printed, (tmp_path / "out" / "report.html").read_text(encoding="utf-8")):
        assert "stopped 0.25 s into episode 3, so it has no result from there on: too fast" in text
    lines = [line.split() for line in printed.splitlines()]
    assert ["elbow", f"{second['rms'][1]:.4g}", f"{pd.rms[1]:.4g}", "3.00"] in lines
    page = page_in(tmp_path / "out")
    for words in ("Result in episode 2", "beside PD's", "Dictionary growth", CONFIG):
        assert words in page.text
    assert page.count("img") == 4


@pytest.mark.parametrize(
    ("second", "stopped", "result", "words"),
    [
        (2, [False, False, True, True], 2, "leaves such times out"),
        (0.5, [True] * 4, 1, "understates the error"),
    ],
)
def test_an_arm_that_was_stopped_does_not_pass_for_tracking_well(
    tmp_path, capsys, second, stopped, result, words
):
    stop = ("diagnostics", EPOCH + int(second * 1e9), status(mode="holding", reason="too fast"))
    messages = sorted([stop, *made_up_run(400, ["a"]).messages()], key=lambda message: message[1])
    our_bag(tmp_path / "bag", messages, lockstep=True, episode_duration=1)
    assert report("bag", "--out", ".") == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert [episode["stopped"] for episode in metrics["episodes"]] == stopped
    printed = capsys.readouterr().out
    assert f"RMS error in episode {result}," in printed
    assert f"Stopped at {second:.2f} s: too fast" in printed
    assert words in page_in(tmp_path).text


def test_a_real_bag_without_a_reference_gets_joints_rate_and_gaps(tmp_path, data, capsys):
    assert report(data / "bags" / "abitobot") == 0
    assert "1,866 states at 20 Hz" in capsys.readouterr().out
    (folder,) = (tmp_path / "runs").iterdir()
    page = page_in(folder)
    assert "Rate and gaps" in page.text
    assert page.count("img") == page.count("h3") > 2


def test_a_cut_off_bag_without_metadata_says_so_everywhere(tmp_path, capsys):
    bag = our_bag(tmp_path / "bag", made_up_run(300, ["a"]).messages())
    (bag / "metadata.yaml").unlink()
    (bag / "bag_0.mcap").write_bytes((bag / "bag_0.mcap").read_bytes()[:15_000])
    assert report(bag, "--out", tmp_path) == 0
    metrics = (tmp_path / "metrics.json").read_text()
    for text in (capsys.readouterr().err, page_in(tmp_path).text, metrics):
        assert "metadata.yaml is missing" in text
        assert "bag_0.mcap is cut off" in text


def test_several_bags_give_one_page_on_which_names_stay_text(tmp_path):
    joint, name = "<script>$\\x{$", "_<b onclick='x'>$$"
    with_a_gap = [m for n, m in enumerate(made_up_run(50, [joint]).messages()) if n // 15 != 4]
    first = other_bag(tmp_path / name, with_a_gap, "SQLITE3")
    second = our_bag(tmp_path / "second", made_up_run(60, [joint, "b"]).messages())
    third = other_bag(tmp_path / "third", made_up_run(70, ["b"]).messages()[::3])
    for out, bags in (("one", [first]), ("all", [first, second, third])):
        assert report(*bags, "--out", out) == 0
        page = page_in(tmp_path / out)
        assert page.count("script") == page.count("b") == 0
        assert joint in page.text
        assert name in page.text
    assert "The longest gaps" in page_in(tmp_path / "one").text
    assert "Comparison of 3 recordings" in page.text


def test_a_discrete_tasks_bag_gives_its_learning_curve(tmp_path):
    names = {topic.role: f"/{topic.name}" for topic in TOPICS["discrete"]}
    topics = [Topic(names[topic.role], topic.message_type) for topic in TOPICS["discrete"]]
    notes = RunNotes(RecorderSettings(task="discrete"), names).encoded()
    writer = BagWriter(tmp_path / "bag", topics, notes, 10**6)
    writer.write([(topics[0].name, n, n, plain(topics[0].message_type, n)) for n in range(7)])
    writer.close()
    assert report("bag", "--out", "out") == 0
    assert "7 episodes on /svm_a2c/episode_steps" in page_in(tmp_path / "out").text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent"], "no such bag"),
        (["x" * 300], "File name too long"),
        (["empty"], "holds no .mcap or .db3"),
        (["text.txt"], "this is no bag"),
        (["text.mcap"], "not an MCAP file"),
        (["text.db3"], "not a database"),
        (["commands"], NAMES["commands"]),
        (["good", "good"], "given twice"),
        (["good", "--out", "taken"], "already holds a report (report.html)"),
        (["good", "--out", "text.txt/out"], "cannot write a report there"),
    ],
)
def test_bad_input_gives_one_message_and_no_files(tmp_path, capsys, arguments, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "taken").mkdir()
    for name in ("text.txt", "text.mcap", "text.db3", "taken/report.html"):
        (tmp_path / name).write_text("some words\n" * 100)
    other_bag(tmp_path / "commands", [("commands", EPOCH, command([1]))])
    other_bag(tmp_path / "good", made_up_run(2, ["a"]).messages()[::3])
    assert report(*arguments) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert not (tmp_path / "runs").exists()
    assert (tmp_path / "taken" / "report.html").read_text().startswith("some words")


def test_commands_without_a_reference_are_plotted(tmp_path, monkeypatch):
    messages = [message for message in made_up_run(20).messages() if message[0] == "states"]
    messages += [("commands", EPOCH + step * 10**7, command([step, -7.0])) for step in range(20)]
    messages += [("commands2", EPOCH, command([0.5]))]
    names = NAMES | {"commands2": "/gripper_controller/commands"}
    drawn = {}
    monkeypatch.setattr(Page, "figure", lambda *_: None)
    monkeypatch.setattr(plots, "overlay_figure", lambda _, unit, lines: drawn.update({unit: lines}))
    make_report([other_bag(tmp_path / "other", messages, names=names)])
    extremes = {
        unit: [envelope.extremes(column) for envelope, column in lines["other"].values()]
        for unit, lines in drawn.items()
    }
    assert extremes == {"torque, Nm": [(0, 19), (-7, -7)], "command": [(0.5, 0.5)]}
