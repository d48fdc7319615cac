"""`svmrl control` against `arm_sim --realtime`, with real processes on real rclpy."""

import signal

import numpy as np
import psutil
import pytest
from lifecycle_msgs.msg import Transition
from rcl_interfaces.srv import DescribeParameters
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray
from std_srvs.srv import SetBool, Trigger
from support.bags import read_by_rosbags
from support.bench import COMMANDS, CONTROLLER, JOINTS, bench, interrupt_again
from support.ros import wait_for

from svmrl_ros.nodes.runtime import LATCHED


def test_from_inactive_through_paths_and_stops_to_release(tmp_path):
    habits = {"split": True, "best_effort": True, "effort": False, "extra_joints": ["lamp"]}
    with bench(tmp_path, habits=habits | {"bad_share": 0.01}) as cell:
        control = cell.control("--out", "out")
        home = cell.position()
        pid = cell.await_status("inactive")["pid"]
        assert int(pid) == control.node("svmrl_controller").pid
        assert cell.lifecycle() == "inactive"
        (rate,) = cell.ros.call(
            DescribeParameters, f"{CONTROLLER}/describe_parameters", names=["rate"]
        ).descriptors
        assert rate.read_only and "Hz" in rate.description
        cell.send([(1, home)])
        cell.await_status("inactive", "Trajectory rejected: the controller is inactive")
        assert cell.commands == []

        wait_for(cell.activate, "the guard to be ready")
        terms = cell.ros.collect(JointState, f"{CONTROLLER}/terms/model", raw=True)
        cell.assert_held()
        assert cell.position() == pytest.approx(home, abs=0.01)
        cell.send([(1.5, home[::-1] + 0.3)], JOINTS[::-1])
        cell.await_position(home + 0.3)
        assert len(deserialize_message(terms[-1], JointState).effort) == 4

        for points, names, cause in [
            ([(1, [0.0])], ["elbow"], 'unknown joint "elbow"'),
            ([(2, home), (1, home)], JOINTS, "does not come after"),
            ([(1, home * np.nan)], JOINTS, "NaN"),
            ([(9, home + 3)], JOINTS, "position limit"),
        ]:
            cell.send(points, names)
            cell.await_status("tracking", cause)

        cell.send([(8, home - 0.5)])
        wait_for(lambda: (cell.position() < home + 0.25).all(), "the path")
        cell.send([])
        cell.assert_held()
        assert (cell.position() > home - 0.3).all()
        cell.send([(8, home - 0.5)])
        assert cell.ros.call(Trigger, f"{CONTROLLER}/stop").success
        cell.await_status("holding", "the stop service was called")
        assert cell.lifecycle() == "inactive"
        cell.assert_held()
        assert cell.activate()
        cell.send([(1.5, home)])
        cell.await_position(home)
        assert cell.transition(Transition.TRANSITION_DEACTIVATE)
        cell.assert_held()

        assert cell.ros.call(Trigger, f"{CONTROLLER}/release").success
        assert control.wait() == 0
        assert control.members() == []
    assert len(read_by_rosbags(tmp_path / "out" / "bag")["commands"]) > 2000
    assert all((tmp_path / "out" / name).exists() for name in ("model.npz", "report.html"))


def test_activation_is_refused_with_the_reason(tmp_path):
    with bench(tmp_path) as cell:
        control = cell.control("--activate", "--rate", 1000)
        cell.await_status("inactive", "come at 500 Hz, but our rate is 1000 Hz")
        twin = cell.control("--activate", "--joints", ",".join(JOINTS[::-1]))
        wait_for(lambda: "a second svmrl_controller" in twin.output, "the refusal")
        control.signal_group(signal.SIGINT)
        assert control.wait() == 0
        assert not cell.activate()
        cell.await_status(
            "inactive", "the joints of /sim/arm_sim are [shoulder, slide, wrist, pan]"
        )
        cell.ros.publisher(Float64MultiArray, COMMANDS)
        assert not cell.activate()
        cell.await_status("inactive", "another publisher, the node probe")
        assert cell.commands == []


def test_ctrl_c_holds_until_a_later_one_even_without_a_recorder(tmp_path):
    with bench(tmp_path, **{"habits.velocity": False}) as cell:
        home = cell.position()
        rows = [",".join(map(str, [t, *(home + offset)])) for t, offset in ((0, 0.1), (9, 0.6))]
        (tmp_path / "path.csv").write_text("\n".join([f"time,{','.join(JOINTS)}", *rows]))
        control = cell.control(
            "--urdf", "arm.urdf", "--activate", "--trajectory", "path.csv", stall_timeout=5.0
        )
        cell.await_position(home + 0.1)
        control.node("recorder").kill()
        wait_for(lambda: (cell.position() > home + 0.15).all(), "the path")
        control.signal_group(signal.SIGINT)
        cell.await_status("holding", "interrupted")
        for number in (signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP):
            control.signal_group(number)
        cell.assert_held()
        assert "recorder was killed by SIGKILL" in control.output
        assert "switch_controllers" in control.output
        assert not cell.activate()
        interrupt_again(control)
        assert control.wait() == 0
        assert control.members() == []


def test_the_guard_holds_for_a_controller_that_hangs_and_for_one_that_dies(tmp_path):
    with bench(tmp_path) as cell:
        control = cell.control("--activate", "--controller", "computed_torque")
        engaged = cell.ros.collect(Bool, "/sim/svmrl_guard/engaged", LATCHED)
        references = cell.ros.collect(JointState, f"{CONTROLLER}/reference", raw=True)
        cell.await_status("tracking")
        controller = control.node("svmrl_controller")

        controller.suspend()
        wait_for(lambda: engaged and engaged[-1].data, "the guard")
        cell.assert_held()
        controller.resume()
        cell.await_status("holding", "too long to go on")
        cell.await_more(references)
        wait_for(lambda: not engaged[-1].data, "the guard to stand by")
        assert cell.activate()

        for lose in (psutil.Process.kill, psutil.Process.suspend):
            lost = psutil.Process(cell.guard_pid())
            lose(lost)
            wait_for(lambda old=lost.pid: cell.guard_pid() != old, "another guard")
        lost.resume()
        wait_for(lambda: lost not in control.members(), "the woken guard to end")

        controller.kill()
        wait_for(lambda: engaged[-1].data, "the guard")
        control.signal_group(signal.SIGINT)
        wait_for(lambda: "switch_controllers" in control.output, "the guard's advice")
        cell.assert_held()

        here = cell.position()
        successor = cell.control("--activate")
        assert control.wait() == 1
        assert control.members() == []
        cell.await_status("tracking")
        cell.assert_held()
        assert cell.position() == pytest.approx(here, abs=0.03)

        successor.node("svmrl_controller").suspend()
        wait_for(lambda: "Holding the arm" in successor.output, "the second guard")
        successor.signal_group(signal.SIGINT)
        interrupt_again(successor)
        assert successor.wait() == 1
        assert successor.members() == []


def test_a_driver_that_restarts_finds_the_arm_held_and_a_stall_is_counted(tmp_path):
    with bench(tmp_path) as cell:
        control = cell.control("--activate", guard=False)
        cell.await_status("tracking")
        cell.driver.signal_group(signal.SIGTERM)
        cell.await_status("holding", "stale states")
        assert cell.driver.wait() == 0
        cell.start_driver()
        cell.assert_held()
        cell.await_status("holding", "too long to go on")
        assert cell.activate()

        before = cell.await_status("tracking")
        cell.ros.call(SetBool, "/sim/arm_sim/braked", data=True)
        controller = control.node("svmrl_controller")

        def stall(states):
            controller.suspend()
            cell.await_more(cell.states, states)
            controller.resume()

        def counted_after_a_stall():
            # The scheduler may hand over a short backlog state by state, so that none is missed.
            stall(25)
            now = cell.await_status("tracking")
            return all(int(now[k]) > int(before[k]) for k in ("missed_states", "skipped_learning"))

        wait_for(counted_after_a_stall, "missed states to be counted")
        cell.ros.call(SetBool, "/sim/arm_sim/braked", data=False)
        cell.assert_held()
