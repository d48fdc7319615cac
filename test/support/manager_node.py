"""The stand-in controller_manager's services on real rclpy, and a client of our action."""

from functools import partial

import support.interfaces  # noqa: F401  # isort: skip
from control_msgs.action import FollowJointTrajectory
from controller_manager_msgs import msg, srv
from rclpy.action import ActionClient
from support.ros import wait_for
from trajectory_msgs.msg import JointTrajectoryPoint

from svmrl_ros.control.switching.manager import CONFIGURE, LIST, LOAD, SWITCH
from svmrl_ros.nodes.messages import set_time


def offer(manager, node, name):
    """Serve a `StandInManager` under a node's name."""

    def serve(service, request, response):
        fields = {field: getattr(request, field) for field in request.get_fields_and_field_types()}
        answer = manager.serve(service, fields)
        if service == LIST:
            response.controller = [
                msg.ControllerState(
                    name=c.name,
                    state=c.state,
                    type=c.kind,
                    claimed_interfaces=c.claimed,
                    required_command_interfaces=c.required,
                )
                for c in answer.controllers
            ]
        else:
            response.ok = answer.ok
        return response

    for service, kind in (
        (LIST, srv.ListControllers),
        (LOAD, srv.LoadController),
        (CONFIGURE, srv.ConfigureController),
        (SWITCH, srv.SwitchController),
    ):
        node.create_service(kind, f"{name}/{service}", partial(serve, service))


class GoalClient:
    """Sends goals. `wait` takes a condition, and returns once it holds."""

    def __init__(self, node, controller, joints, wait=wait_for):
        name = f"{controller}/follow_joint_trajectory"
        self._client = ActionClient(node, FollowJointTrajectory, name)
        self._joints, self._wait, self.feedback = list(joints), wait, []
        wait(self._client.server_is_ready)

    def _outcome(self, future):
        self._wait(future.done)
        return future.result()

    def send(self, points, names=None, stamp=0, **fields):
        """Send (seconds, positions) pairs, and return the goal's handle."""
        goal = FollowJointTrajectory.Goal(**fields)
        goal.trajectory.joint_names = self._joints if names is None else names
        set_time(goal.trajectory.header.stamp, stamp)
        for seconds, positions in points:
            goal.trajectory.points.append(JointTrajectoryPoint(positions=list(positions)))
            set_time(goal.trajectory.points[-1].time_from_start, round(seconds * 1e9))
        return self._outcome(self._client.send_goal_async(goal, self.feedback.append))

    def cancel(self, handle):
        return self._outcome(handle.cancel_goal_async())

    def result(self, handle):
        """Return the status, the error code and its text."""
        response = self._outcome(handle.get_result_async())
        return response.status, response.result.error_code, response.result.error_string
