import json
import resource
import signal
import time
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rclpy.duration import Duration
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Float64MultiArray, Int64, String
from support.bags import EPOCH, Parsed, made_up_run, read_by_rosbags
from support.ros import PATIENCE, Program, probe, wait_for

from svmrl_ros.nodes.delivery import KEEP_ALL
from svmrl_ros.nodes.runtime import LATCHED, best_effort, reliable
from svmrl_ros.recording.bag.reader import Bag


@pytest.fixture
def ros():
    with probe() as started:
        yield started


def recorder(ros, folder, *remappings, **parameters):
    arguments = ["--ros-args", "-r", "__ns:=/cell"]
    for remapping in remappings:
        arguments += ["-r", remapping]
    for name, value in parameters.items():
        arguments += ["-p", f"{name}:={value}"]
    return Program(folder, "svmrl_ros.nodes.recorder", *arguments, environment=ros.environment)


class Arm:
    """Publishes a made-up run."""

    def __init__(self, ros, state_qos, qos, states="/cell/joint_states"):
        self._publishers = {
            "states": ros.publisher(JointState, states, state_qos),
            "commands": ros.publisher(Float64MultiArray, "/cell/effort_controller/commands", qos),
            "reference": ros.publisher(JointState, "/cell/svmrl_controller/reference", qos),
        }

    def publish(self, messages):
        for role, _, data in messages:
            self._publishers[role].publish(data)

    def wait_until_received(self):
        for publisher in self._publishers.values():
            assert publisher.wait_for_all_acked(Duration(seconds=PATIENCE))


def recorded(folder, topic):
    return sum(len(block[topic].data) for block in Bag(folder).blocks([topic]))


@contextmanager
def beside_a_driver(ros, folder):
    """Yield a recorder that has begun to record, and a function that publishes one more step."""
    with recorder(ros, folder, "joint_states:=/driver/states", out=folder) as program:
        arm = Arm(ros, best_effort(1), reliable(1), "/driver/states")
        steps = iter(np.reshape(np.array(STEPS, object), (-1, 3, 3)))

        def step(roles=3):
            arm.publish(next(steps)[:roles])

        wait_for(lambda: step() or recorded(folder, "/cell/svmrl_controller/reference") > 10)
        yield program, step


STEPS = made_up_run(6000, ["a"], first_stamp=EPOCH).messages()


def test_lockstep_loses_nothing_while_the_recorder_is_stopped(ros, tmp_path):
    (tmp_path / "config.yaml").write_text("# the run's settings\n")
    run = made_up_run(3000, ["a"])
    ros.publisher(String, "/cell/robot_description", LATCHED, 0).publish(String(data="<robot/>"))
    with recorder(ros, tmp_path, out=tmp_path, lockstep="true", episode_duration=10.0) as program:
        arm = Arm(ros, KEEP_ALL, KEEP_ALL)
        messages = run.messages()
        arm.publish(messages[:300])
        program.popen.send_signal(signal.SIGSTOP)
        arm.publish(messages[300:])
        program.popen.send_signal(signal.SIGCONT)
        arm.wait_until_received()
        program.popen.send_signal(signal.SIGTERM)
        assert program.wait() == 0
        assert program.output == ""
    bag = read_by_rosbags(tmp_path / "bag")
    assert_array_equal([state.position for state in bag["joint_states"]], run.position)
    assert_array_equal([command.data for command in bag["commands"]], run.torque)
    assert [description.data for description in bag["robot_description"]] == ["<robot/>"]
    episodes = json.loads((tmp_path / "metrics.json").read_text())["episodes"]
    assert [episode["complete"] for episode in episodes] == [True] * 3
    for index, episode in enumerate(episodes):
        for name, values in run.expected(slice(1000 * index, 1000 * index + 1000)).items():
            assert_allclose(episode[name], values, rtol=1e-12)
    assert "# the run's settings" in Parsed((tmp_path / "report.html").read_text()).text
    assert "[[0.0, 10.0], [10.0, 20.0]" in (tmp_path / "bag" / "metadata.yaml").read_text()


def test_after_ctrl_c_it_records_for_as_long_as_the_arm_is_held(ros, tmp_path):
    with beside_a_driver(ros, tmp_path) as (program, step):
        program.popen.send_signal(signal.SIGINT)
        commands = "/cell/effort_controller/commands"
        # A step takes 10 ms or more, so these last longer than the silence that ends a recording.
        enough = recorded(tmp_path, commands) + 100
        wait_for(lambda: step() or recorded(tmp_path, commands) > enough)
        wait_for(lambda: step(roles=1) or (tmp_path / "metrics.json").exists())
        assert program.wait() == 0
    (window, *_) = json.loads((tmp_path / "metrics.json").read_text())["episodes"]
    assert window["steps"] > 100
    assert window["rms"][0] == pytest.approx(0.01, rel=0.3)


def test_a_killed_recorder_leaves_a_bag_that_opens(ros, tmp_path):
    with beside_a_driver(ros, tmp_path) as (program, _):
        program.popen.kill()
        program.wait()
    assert len(read_by_rosbags(tmp_path / "bag")["reference"]) > 10


def test_a_full_disk_stops_the_recording_but_not_the_node(ros, tmp_path):
    with beside_a_driver(ros, tmp_path) as (program, step):
        limit = (tmp_path / "bag" / "bag_0.mcap").stat().st_size + 3000
        resource.prlimit(program.popen.pid, resource.RLIMIT_FSIZE, (limit, limit))
        wait_for(lambda: step() or "disk is full" in program.output)
        assert program.popen.poll() is None
        program.popen.send_signal(signal.SIGTERM)
        assert program.wait() == 1
        assert "Traceback" not in program.output
    assert len(read_by_rosbags(tmp_path / "bag")["states"]) > 10


def test_started_alone_it_makes_its_folder_and_never_overwrites_it(ros, tmp_path):
    with recorder(ros, tmp_path, task="discrete") as program:
        publisher = ros.publisher(Int64, "/cell/svm_a2c/episode_steps", KEEP_ALL)
        for steps in range(2000):
            publisher.publish(Int64(data=steps))
        assert publisher.wait_for_all_acked(Duration(seconds=PATIENCE))
        program.popen.send_signal(signal.SIGHUP)
        assert program.wait() == 0
    (folder,) = (tmp_path / "runs").iterdir()
    with recorder(ros, tmp_path, out=folder) as program:
        assert program.wait() == 2
        assert "already holds a run" in program.output
    episodes = read_by_rosbags(folder / "bag")["episode_steps"]
    assert [message.data for message in episodes] == list(range(2000))


# No wheel has Cyclone DDS, so Fast DDS's times are rewritten as its rmw gives them.
AS_ON_CYCLONE = """
import random, sys, time
from svmrl_ros.nodes import recorder

take = recorder.Inbox.take_with_info

def take_as_on_cyclone(inbox):
    if taken := take(inbox):
        taken[1]["received_timestamp"] = {received}
        taken[1]["source_timestamp"] += {clock_error}
    return taken

recorder.Inbox.take_with_info = take_as_on_cyclone
sys.exit(recorder.main())
"""
# On any middleware, a message that was lost and sent again arrives after later ones.
RESENT = 'taken[1]["received_timestamp"] - random.Random(taken[0]).randrange(10**6)'


@pytest.mark.parametrize(
    ("received", "clock_error"),
    [("time.time_ns()", 0), ("0", -(10**15)), (RESENT, 1)],
    ids=["jazzy", "humble_beside_another_clock", "resent"],
)
def test_every_message_is_kept_in_order_with_cyclones_timestamps(
    ros, tmp_path, received, clock_error
):
    source = AS_ON_CYCLONE.format(received=received, clock_error=clock_error)
    (tmp_path / "cyclone.py").write_text(source)
    arguments = ("--ros-args", "-p", f"out:={tmp_path}", "-p", "task:=discrete")
    began = time.time_ns()
    with Program(tmp_path, "cyclone", *arguments, environment=ros.environment) as program:
        steps = ros.publisher(Int64, "/svm_a2c/episode_steps", KEEP_ALL)
        returns = ros.publisher(Float64, "/svm_a2c/episode_return", KEEP_ALL)
        for number in range(150):
            steps.publish(Int64(data=number))
            returns.publish(Float64(data=float(number)))
            if number == 0:
                wait_for(lambda: all(recorded(tmp_path, p.topic_name) for p in (steps, returns)))
        assert all(p.wait_for_all_acked(Duration(seconds=PATIENCE)) for p in (steps, returns))
        program.popen.send_signal(signal.SIGTERM)
        assert program.wait() == 0
    bag = read_by_rosbags(tmp_path / "bag")
    assert [message.data for message in bag["episode_steps"]] == list(range(150))
    assert len(bag["episode_return"]) == 150
    topics = [steps.topic_name, returns.topic_name]
    blocks = list(Bag(tmp_path).blocks(topics))
    first, second = (np.concatenate([b[t].arrival for b in blocks if t in b]) for t in topics)
    assert began < first[0] and second[-1] < time.time_ns()
    if not clock_error:
        # The topics alternate as they were sent, and do not follow each other batch by batch.
        assert np.mean(second[:-1] < first[1:]) > 0.25
