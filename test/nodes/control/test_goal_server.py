"""The action on real rclpy, before a controller that the test steps."""

from support.manager_node import GoalClient  # isort: skip

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTolerance, JointTrajectoryControllerState
from rclpy.node import Node
from support.arms import COBOT
from support.driver import FIXED, Cell
from support.ros import probe, wait_for

from svmrl_ros.nodes.control.goal_server import GoalServer

CODES = FollowJointTrajectory.Result
SUCCEEDED, ABORTED = GoalStatus.STATUS_SUCCEEDED, GoalStatus.STATUS_ABORTED


class Station:
    def __init__(self, ros):
        self.ros, self.cell, self.notices = ros, Cell(COBOT, FIXED, start=[0.4] * 6).activate(), []
        self.node = Node("controller", context=ros.node.context)
        self.arm, self.joints = self.cell.arm, list(self.cell.model.joints)
        self.server = GoalServer(self.node, self.arm, self.notices.append)
        self.client = GoalClient(ros.node, "/controller", self.joints, self.until)

    def until(self, condition):
        def look():
            for _ in range(10):
                self.cell.run(self.cell.period)
                self.server.poll()
            return condition()

        return wait_for(look)

    def slow_goal(self):
        """Return a goal that is under way, and would outlast any test."""
        here, seen = self.arm.reference.position, len(self.client.feedback)
        handle = self.client.send([(0, here), (3000, here + 0.3)])
        self.until(lambda: any(f.goal_id == handle.goal_id for f in self.client.feedback[seen:]))
        return handle


@pytest.fixture(scope="module")
def shared():
    with probe() as ros:
        yield (station := Station(ros))
        station.server.close()


@pytest.fixture
def station(shared):
    shared.cell.tick()
    shared.cell.activate().run(0.5)
    return shared


def test_a_goal_in_another_joint_order_gives_feedback_and_state_and_succeeds(station):
    states = station.ros.collect(JointTrajectoryControllerState, "/controller/controller_state")
    station.until(lambda: states)
    goal = np.linspace(0.3, 0.5, 6)
    handle = station.client.send([(0.5, goal[::-1])], station.joints[::-1])
    assert station.client.result(handle)[:2] == (SUCCEEDED, CODES.SUCCESSFUL)
    assert station.cell.position == pytest.approx(goal, abs=1e-3)
    station.until(lambda: np.allclose(states[-1].reference.positions, goal))
    assert states[-1].joint_names == station.joints
    assert states[-1].output.effort == pytest.approx(station.cell.model.gravity(goal), abs=0.1)
    state = max(states, key=lambda state: abs(state.error.positions[0]))
    difference = np.subtract(state.reference.positions, state.feedback.positions)
    assert state.error.positions == pytest.approx(difference) and difference[0]
    feedback = station.client.feedback[0].feedback
    assert feedback.joint_names == station.joints and len(feedback.actual.velocities) == 6


def test_bad_goals_are_rejected_or_aborted_and_the_running_one_goes_on(station):
    running, here = station.slow_goal(), station.arm.reference.position
    for points, options, cause in [
        ([], {}, "0 points"),
        ([(1, here[1:])], {"names": station.joints[1:]}, "it lacks pan"),
        ([(2, here), (1, here)], {}, "does not come after"),
        ([(1, here * np.nan)], {}, "NaN"),
        ([(1, here)], {"stamp": station.cell.stamp - 2 * 10**9}, "end in the past"),
    ]:
        assert not station.client.send(points, **options).accepted
        station.until(lambda cause=cause: cause in station.notices[-1])
    status, code, text = station.client.result(station.client.send([(0.1, here + 1)]))
    assert (status, code) == (ABORTED, CODES.INVALID_GOAL) and "velocity limit" in text
    assert station.arm.motions.running

    assert station.client.cancel(running).goals_canceling
    assert station.client.result(running)[0] == GoalStatus.STATUS_CANCELED
    assert station.arm.active and not station.arm.motions.running


def test_a_goal_is_replaced_and_a_stop_aborts_one_with_its_reason(station):
    first, second = station.slow_goal(), station.slow_goal()
    assert station.client.result(first)[:2] == (ABORTED, CODES.INVALID_GOAL)
    station.arm.stop()
    assert station.client.result(second) == (ABORTED, CODES.INVALID_GOAL, "stop was called")
    assert not station.client.send([(1, station.cell.position)]).accepted


def test_the_tolerances_of_a_goal_count(station):
    points, tight = (
        [(0.5, station.cell.position + 0.1)],
        [JointTolerance(name="pan", position=1e-12)],
    )
    handle = station.client.send(points, path_tolerance=tight)
    assert station.client.result(handle)[:2] == (ABORTED, CODES.PATH_TOLERANCE_VIOLATED)
    handle = station.client.send(
        points, goal_tolerance=tight, goal_time_tolerance=Duration(nanosec=10**7)
    )
    assert station.client.result(handle)[:2] == (ABORTED, CODES.GOAL_TOLERANCE_VIOLATED)
