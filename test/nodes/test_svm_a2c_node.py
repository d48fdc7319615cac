import json
import signal

from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import Int64
from std_srvs.srv import Trigger
from support.own_tasks import FIRST_ACTION, FIRST_STATE, Room
from support.ros import Program, probe, wait_for

from svmrl_ros.agents.settings import TrainingSettings
from svmrl_ros.agents.task import Task
from svmrl_ros.agents.training import Training
from svmrl_ros.nodes.svm_a2c import policy_message


def restart(ros, **values):
    parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
    answer = ros.call(SetParameters, "/lab/svm_a2c/set_parameters", parameters=parameters)
    assert all(result.successful for result in answer.results)
    return ros.call(Trigger, "/lab/svm_a2c/restart")


def finished(folder):
    wait_for((folder / "report.html").exists, f"the report in {folder}")
    return json.loads((folder / "metrics.json").read_text())


def test_restarts_train_afresh_and_keep_the_earlier_outputs(tmp_path):
    out = tmp_path / "out"
    arguments = ("--ros-args", "-r", "__ns:=/lab", "-p", "episodes:=12", "-p", "out:=out")
    with (
        probe() as ros,
        Program(
            tmp_path, "svmrl_ros.nodes.svm_a2c", *arguments, environment=ros.environment
        ) as node,
    ):
        lengths = ros.collect(Int64, "/lab/svm_a2c/episode_steps")
        first = finished(out)
        kept = {path: path.read_bytes() for path in out.iterdir()}

        refusal = restart(ros, env="Pendulum-v1")
        assert not refusal.success
        assert "continuous actions" in refusal.message

        assert restart(ros, env="RandomWalkLeft-v0", episodes=10**6).success
        wait_for(lambda: len(lengths) > 30)
        assert restart(ros, env="RandomWalk-v0", episodes=12).success
        cut_short = finished(out / "restart-1")
        assert (cut_short["finished"], set(cut_short["policy"]["actions"])) == (False, {0})
        assert "RandomWalkLeft-v0" in (out / "restart-1" / "config.yaml").read_text()

        assert finished(out / "restart-2") == first
        expected = [episode["steps"] for episode in first["episodes"]]
        wait_for(lambda: [message.data for message in lengths[-12:]] == expected)
        node.signal_group(signal.SIGINT)
        assert node.wait() == 0
    assert {path: path.read_bytes() for path in kept} == kept


def test_the_policy_of_a_huge_task_lists_only_the_visited_states():
    def message(states):
        settings = TrainingSettings(env="Room-v0", algo="svm_a2c_gated", episodes=20)
        training = Training(settings, lambda settings: Task(Room(2, 3, states=states), settings))
        list(training.run())
        return policy_message(training)

    dense, pairs = message(100_000), message(10**12)
    assert [(d.size, d.stride) for d in pairs.layout.dim] == [(3, 6), (2, 2)]
    assert list(pairs.data[::2]) == [FIRST_STATE, FIRST_STATE + 1, FIRST_STATE + 2]
    assert list(dense.data) == [*pairs.data[1::2], *[FIRST_ACTION] * 99_997]
