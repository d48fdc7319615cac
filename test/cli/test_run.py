"""`svmrl run`, with real processes on real rclpy."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
import yaml
from support.arms import COBOT, ODD_ARM, wheel
from support.bags import read_by_rosbags
from support.ros import svmrl, wait_for

from svmrl_ros import ArmController
from svmrl_ros.cli.main import main
from svmrl_ros.sim.settings import two_link
from svmrl_ros.sim.simulation import Simulation

SHORT = "svmrl_controller: {ros__parameters: {episode_duration: 3.0}}"


def recorded(folder):
    topics = read_by_rosbags(folder / "bag")
    return [topics[name] for name in ("joint_states", "commands", "reference")]


def torques(folder):
    return np.array([command.data for command in recorded(folder)[1]])


def in_process(scenarios, plant="rk4", **changes):
    simulator, controller = two_link()
    controller = replace(controller, episode_duration=3.0, **changes)
    simulation = Simulation(replace(simulator, plant=plant), controller)
    return [simulation.run_episode(scenario) for scenario in scenarios]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two runs at once, on cores that are kept busy besides."""
    folder = tmp_path_factory.mktemp("two runs: 'é'")
    (folder / "short.yaml").write_text(SHORT)
    common = ("run", "--config", "short.yaml", "--episodes", 2)
    with ExitStack() as stack:
        for _ in range(2):
            hog = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(hog.kill)
        first = svmrl(folder, *common, "--seed", 5, "--scenario", "payload", "--out", "first")
        second = svmrl(folder, *common, "--plant", "pybullet", "--out", "second")
        with first, second:
            assert (first.wait(), second.wait()) == (0, 0)
            assert first.members() == second.members() == []
    return folder, first.output


def test_the_graph_gives_the_numbers_of_the_in_process_loop(runs):
    folder, _ = runs
    for name, episodes in (
        ("first", in_process(["nominal", "payload"], seed=5)),
        ("second", in_process(["nominal"] * 2, "pybullet")),
    ):
        states, commands, references = recorded(folder / name)
        for messages, field, expected in (
            (states, "position", "position"),
            (commands, "data", "torque"),
            (references, "position", "reference"),
        ):
            found = np.array([getattr(message, field) for message in messages])
            wanted = np.concatenate([getattr(episode, expected) for episode in episodes])
            assert found == pytest.approx(wanted, abs=1e-9, rel=0)


def test_the_clock_runs_on_and_effort_is_the_torque_that_led_to_a_state(runs):
    states, commands, _ = recorded(runs[0] / "first")
    stamps = [state.header.stamp.sec * 10**9 + state.header.stamp.nanosec for state in states]
    assert stamps == list(range(0, 6 * 10**9, 10**7))
    assert states[101].effort == pytest.approx(commands[100].data, rel=0.0101)


def test_metrics_and_the_summary_show_the_run_beside_pd(runs):
    folder, output = runs
    last = json.loads((folder / "first" / "metrics.json").read_text())["episodes"][-1]
    ours, pd = (
        in_process(["nominal", "payload"], seed=5, controller=name)[-1].metrics.rms
        for name in ("krls_q", "pd")
    )
    assert last["rms"] == pytest.approx(ours)
    assert last["pd"]["rms"] == pytest.approx(pd)
    assert f"{pd[0]:.4g}" in output
    assert "2/2" in output
    assert "ROS_DOMAIN_ID=" in output
    assert (folder / "first" / "report.html").stat().st_size > 0


def test_config_yaml_repeats_a_run_and_a_checkpoint_carries_it_on(runs, tmp_path):
    first = runs[0] / "first"
    config = ("run", "--config", first / "config.yaml")
    more = ("--load", first / "model.npz", "--episodes", 1, "--scenario", "nominal")
    with svmrl(tmp_path, *config, "--out", "again") as again, svmrl(tmp_path, *config, *more) as on:
        assert (again.wait(), on.wait()) == (0, 0)
    assert np.array_equal(torques(tmp_path / "again"), torques(first))
    (dated,) = (tmp_path / "runs").iterdir()
    third = in_process(["nominal", "payload", "nominal"], seed=5)[-1]
    assert np.array_equal(torques(dated), third.torque)


@pytest.mark.parametrize(
    ("victim", "number", "status"),
    [
        ("terminal", signal.SIGINT, 130),
        ("svmrl", signal.SIGTERM, 143),
        ("svmrl", signal.SIGKILL, -9),
        ("arm_sim", signal.SIGKILL, 1),
        ("svmrl_controller", signal.SIGKILL, 1),
        ("recorder", signal.SIGKILL, 1),
    ],
)
def test_any_ending_leaves_a_bag_no_process_and_a_true_status(tmp_path, victim, number, status):
    with svmrl(tmp_path, "run", "--episodes", 100_000, "--out", "out") as run:
        wait_for((tmp_path / "out" / "model.npz").exists, "the first episode")
        if victim == "terminal":
            run.signal_group(number)
        else:
            (run.popen if victim == "svmrl" else run.node(victim)).send_signal(number)
        assert run.wait() == status
        if status < 0:
            wait_for(lambda: not run.members(), "the orphans to end")
        assert run.members() == []
        assert "Traceback" not in run.output
        assert (f"{victim} was killed by SIGKILL" in run.output) == (status == 1)
    if victim == "recorder":
        assert main(["report", str(tmp_path / "out" / "bag"), "--out", str(tmp_path / "r")]) == 0
    else:
        states, commands, _ = recorded(tmp_path / "out")
        assert len(commands) >= 999
        assert len(states) - len(commands) in (0, 1)


def test_another_arm_is_rehearsed_with_krls_ff_on_a_file_of_its_own(tmp_path):
    (tmp_path / "arm.urdf").write_text(ODD_ARM)
    (tmp_path / "path.csv").write_text("Time;WRIST;shoulder\n0;0;0\n1,5;0,5;-0,4\n")
    options = ("--urdf", "arm.urdf", "--joints", "wrist,shoulder", "--trajectory", "path.csv")
    with svmrl(tmp_path, "run", "--plant", "pybullet", *options, "--out", "out") as run:
        assert run.wait() == 0
    states = recorded(tmp_path / "out")[0]
    assert len(states) == 750
    assert states[-1].position == pytest.approx([0.5, -0.4], abs=0.005)
    config = yaml.safe_load((tmp_path / "out" / "config.yaml").read_text())
    assert config["svmrl_controller"]["ros__parameters"]["controller"] == "krls_ff"
    assert "Coulomb friction" in (tmp_path / "out" / "report.html").read_text()
    learned = ("--urdf", "out/identified.urdf", "--config", "out/identified.yaml")
    again = ("--load", "out/model.npz", "--trajectory", "path.csv", "--out", "again")
    with svmrl(tmp_path, "run", *learned, *again) as run:
        assert run.wait() == 0


def test_an_excitation_is_run_and_fitted_and_its_gains_reach_the_checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "arm.urdf").write_text(wheel(0.5))
    (tmp_path / "arm.yaml").write_text(
        "arm_sim: {ros__parameters: {imperfections: {coulomb_friction: 2.0, rotor_inertia: 0.2}}}"
    )
    assert main(["excite", "--urdf", "arm.urdf", "--seconds", "12"]) == 0
    options = ("--urdf", "arm.urdf", "--rate", "250", "--config", "arm.yaml", "--out", "out")
    with svmrl(tmp_path, "run", *options, "--trajectory", "excite.csv") as run:
        assert run.wait() == 0
    assert "Least squares" in (tmp_path / "out" / "report.html").read_text()
    assert main(["fit", "out", "--urdf", "arm.urdf", "--out", "fit"]) == 0
    for folder in ("out", "fit"):
        model = ArmController.from_urdf(f"{folder}/identified.urdf").model
        assert model.friction == pytest.approx([2.0], rel=0.1)
    theirs, ours = (
        ArmController.from_urdf("arm.urdf", rate=250, load=f"{folder}/model.npz").terms
        for folder in ("out", "fit")
    )
    assert not ours.tuner.searching.any()
    assert ours.pd.schedule.levels == pytest.approx(theirs.pd.schedule.levels, rel=0.05)


def test_a_rehearsal_in_which_a_limit_stops_the_arm_fails(tmp_path):
    (tmp_path / "arm.urdf").write_text(ODD_ARM)
    (tmp_path / "tight.yaml").write_text(
        "svmrl_controller: {ros__parameters: {limits.error: 1e-4, episode_duration: 0.5}}\n"
        "arm_sim: {ros__parameters: {imperfections.payload: 1.0}}"
    )
    with svmrl(tmp_path, "run", "--urdf", "arm.urdf", "--config", "tight.yaml") as run:
        assert run.wait() == 1
        assert "past limits.error" in run.output


def test_a_free_running_simulation_runs_to_its_end(tmp_path):
    patient = "{episode_duration: 3.0, stall_timeout: 5.0, state_timeout: 1.0}"
    (tmp_path / "c.yaml").write_text(f"svmrl_controller: {{ros__parameters: {patient}}}")
    options = ("--realtime", "--controller", "pd", "--config", "c.yaml", "--out", "out")
    with svmrl(tmp_path, "run", *options) as run:
        assert run.wait() == 0
        assert run.members() == []
    (episode, *_) = json.loads((tmp_path / "out" / "metrics.json").read_text())["episodes"]
    assert 0.02 < episode["rms"][0] < 0.06


def test_a_collision_is_named_recorded_and_plotted(tmp_path):
    (tmp_path / "arm.urdf").write_text(COBOT)
    model = ArmController.from_urdf(tmp_path / "arm.urdf").model
    wall = model.link_motion(model.tool, np.zeros(6))[0].translation + np.array((0.0, 0.1, 0.0))
    surroundings = {"obstacle": wall.tolist(), "normal": [0.0, -1.0, 0.0]}
    settings = {
        "arm_sim": {"ros__parameters": {"surroundings": surroundings}},
        "svmrl_controller": {"ros__parameters": {"episode_duration": 3.0}},
    }
    (tmp_path / "wall.yaml").write_text(yaml.safe_dump(settings))
    with svmrl(tmp_path, "run", "--urdf", "arm.urdf", "--config", "wall.yaml", "--out", "o") as run:
        assert run.wait() == 1
        assert "collision: about" in run.output
    forces = [m.wrench.force for m in read_by_rosbags(tmp_path / "o" / "bag")["external_wrench"]]
    assert 45 < max(np.linalg.norm((f.x, f.y, f.z)) for f in forces) < 110
    assert "<h2>Contact</h2>" in (tmp_path / "o" / "report.html").read_text("utf-8")
