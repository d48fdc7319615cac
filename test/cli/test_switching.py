"""`svmrl control` beside a stand-in controller_manager, with real processes on real rclpy."""

from support.manager_node import GoalClient, offer  # isort: skip

import signal
from contextlib import contextmanager
from functools import partial

from action_msgs.msg import GoalStatus
from rclpy.node import Node
from std_srvs.srv import SetBool, Trigger
from support.bench import CONTROLLER, JOINTS, bench
from support.interfaces import with_interfaces
from support.manager import EFFORT, POSITION, StandInManager
from support.ros import wait_for

FROM_LAST_COMMAND = "set_last_command_interface_value_as_state_on_activation"


@contextmanager
def managed(folder):
    with bench(folder) as cell:
        cell.ros.environment = with_interfaces(cell.ros.environment)
        brakes = cell.ros.node.create_client(SetBool, "/sim/arm_sim/braked")
        cell.ros.call(SetBool, "/sim/arm_sim/braked", data=True)
        wait_for(brakes.service_is_ready, "the brakes")
        manager = StandInManager(
            JOINTS, lambda effort: brakes.call_async(SetBool.Request(data=not effort))
        )
        offer(manager, cell.ros.node, "/sim/controller_manager")
        node = Node(POSITION, namespace="/sim", context=cell.ros.node.context)
        cell.from_last_command = partial(node.get_parameter, FROM_LAST_COMMAND)
        node.declare_parameter(FROM_LAST_COMMAND, True)
        cell.ros.node.executor.add_node(node)
        yield cell, manager


def test_one_command_takes_the_arm_runs_goals_and_hands_it_back_on_ctrl_c(tmp_path):
    with managed(tmp_path) as (cell, manager):
        home, control = cell.position(), cell.control("--activate")
        assert cell.await_status("tracking")["effort_controller"] == "active"
        assert manager.active == {EFFORT} and cell.from_last_command().value is False
        client = GoalClient(cell.ros.node, CONTROLLER, JOINTS)
        assert client.result(client.send([(1, home + 0.05)]))[0] == GoalStatus.STATUS_SUCCEEDED

        goal = client.send([(600, home)])
        manager.switch([POSITION], [EFFORT])
        assert f"{EFFORT} is inactive" in client.result(goal)[2]
        assert not client.send([(1, home)]).accepted
        assert cell.activate() and manager.active == {EFFORT}

        manager.broken = {POSITION}
        assert cell.ros.call(Trigger, f"{CONTROLLER}/release").success
        cell.await_status("holding", "not handed back")
        manager.broken = set()
        assert manager.active == {EFFORT} and cell.activate()

        cell.await_status("tracking")
        goal = client.send([(600, home)]).get_result_async()
        control.signal_group(signal.SIGINT)
        assert control.wait() == 0 and control.members() == []
        assert goal.result().result.error_string == "interrupted"
        assert manager.active == {POSITION}
        assert {fields["strictness"] for fields in manager.switches} == {2}


def test_the_guard_hands_back_for_a_dead_controller_and_ends(tmp_path):
    with managed(tmp_path) as (cell, manager):
        control = cell.control("--activate", "--controller", "pd")
        cell.await_status("tracking")
        control.node("svmrl_controller").kill()
        assert control.wait() == 1 and control.members() == []
        assert manager.active == {POSITION}
