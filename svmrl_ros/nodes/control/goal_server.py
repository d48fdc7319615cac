"""The action `~/follow_joint_trajectory`. Only a node that has control_msgs imports this."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.task import Future

from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.goals import Code, Goal, Goals, Result, tolerances
from svmrl_ros.errors import InputError
from svmrl_ros.motion.waypoints import Waypoints
from svmrl_ros.nodes.control.controller_state import ControllerState
from svmrl_ros.nodes.messages import nanoseconds
from svmrl_ros.nodes.runtime import Every
from svmrl_ros.nodes.status import Log

# As joint_trajectory_controller's action_monitor_rate.
FEEDBACK_SECONDS = 0.05
# A result is kept this many s for a client that asks late. Each status lists all that are kept.
RESULT_SECONDS = 30
# An ending node gives a client this long, in s, to fetch its result.
LINGER_SECONDS = 0.3


class GoalServer:
    """Serves the action in a thread, since rclpy takes milliseconds to unpack one goal.

    An executor takes whole nodes, so the server has a node of its own. That thread only reads the
    arm. All that changes it is queued for `poll`.

    Args:
        notify: Is told why a goal was rejected, or nothing when one is accepted.

    Attributes:
        refusal: Why goals are rejected although the controller is active, if they are.
    """

    def __init__(self, node: Node, arm: ArmController, notify: Callable[[str], None]) -> None:
        self._arm, self._notify, self._log, self.refusal = arm, notify, Log(node), ""
        self._goals, self._state = Goals(arm), ControllerState(node, arm)
        # A wrong number of default tolerances is an error now, and not of each goal.
        tolerances(arm)
        self._chores: deque[Callable[[], None]] = deque()
        self._handles: dict[Goal, Any] = {}
        self._checked: Goal
        self._feedback, self._feedback_due = (
            FollowJointTrajectory.Feedback(),
            Every(FEEDBACK_SECONDS),
        )
        self._ended_at = -LINGER_SECONDS
        self._node = Node(
            f"{node.get_name()}_goals",
            namespace=node.get_namespace(),
            context=node.context,
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._server = ActionServer(
            self._node,
            FollowJointTrajectory,
            node.resolve_topic_name("~/follow_joint_trajectory"),
            self._execute,
            goal_callback=self._on_goal,
            handle_accepted_callback=self._on_accepted,
            cancel_callback=self._on_cancel,
            result_timeout=RESULT_SECONDS,
        )
        self._results: dict[bytes, tuple[Goal, Future]] = {}
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(self._node)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def poll(self) -> None:
        """Start, judge and end goals, and publish feedback and `~/controller_state`."""
        while self._chores:
            self._chores.popleft()()
        self._goals.poll(time.monotonic())
        if self._handles and self._feedback_due.due() and (current := self._goals.current):
            self._state.fill_feedback(self._feedback, self._arm.time - current[1].start)
            self._handles[current[0]].publish_feedback(self._feedback)
        else:
            self._state.poll()

    def close(self) -> None:
        """Abort every goal, and let the results leave."""
        self.refusal = "the controller is ending"
        self.poll()
        self._goals.abort(self.refusal)
        time.sleep(max(self._ended_at + LINGER_SECONDS - time.monotonic(), 0.0))
        # Merely woken, the executor would go back to waiting.
        self._executor.create_task(self._closed.set)
        self._thread.join()

    def _start(self, goal: Goal, handle: Any) -> None:
        self._handles[goal] = handle
        ignored = ", ".join(goal.tolerances.ignored)
        self._notify(f"The goal's {ignored} is ignored." if ignored else "")
        self._goals.add(goal)

    def _finish(self, goal: Goal, future: Future, result: Result) -> None:
        del self._handles[goal]
        self._ended_at = time.monotonic()
        if result.code is not Code.SUCCESSFUL:
            self._log.warn(f"Goal aborted: {result.text}")
        future.set_result(result)
        self._executor.wake()

    # The rest runs in the server's thread.

    def _serve(self) -> None:
        while not self._closed.is_set():
            try:
                self._executor.spin_once()
            # On Humble, an answer to a client that has gone raises.
            except Exception as error:
                if not self._node.context.ok():
                    return
                self._log.warn(f"An action request failed: {error!r}")

    def _on_goal(self, request: Any) -> GoalResponse:
        try:
            if self.refusal:
                raise InputError(f"{self.refusal}.")
            self._checked = self._read(request)
            self._checked.check(self._arm)
        except InputError as error:
            self._chores.append(partial(self._notify, f"Goal rejected: {error}"))
            return GoalResponse.REJECT
        return GoalResponse.ACCEPT

    def _read(self, request: Any) -> Goal:
        trajectory, points = request.trajectory, request.trajectory.points
        if request.multi_dof_trajectory.points:
            raise InputError("it has a multi_dof_trajectory, and the arm has a fixed base.")
        waypoints = Waypoints.from_named(
            self._arm.model.joints,
            trajectory.joint_names,
            [nanoseconds(point.time_from_start) * 1e-9 for point in points],
            [point.positions for point in points],
            [point.velocities for point in points],
            [point.accelerations for point in points],
        )
        path, end = (
            [(entry.name, entry.position, entry.velocity) for entry in entries]
            for entries in (request.path_tolerance, request.goal_tolerance)
        )
        allowed = tolerances(self._arm, path, end, nanoseconds(request.goal_time_tolerance) * 1e-9)
        return Goal(waypoints, nanoseconds(trajectory.header.stamp) * 1e-9 or None, allowed)

    def _on_accepted(self, handle: Any) -> None:
        goal, future = self._checked, Future(executor=self._executor)
        goal.on_end = partial(self._finish, goal, future)
        self._results[bytes(handle.goal_id.uuid)] = goal, future
        handle.execute()
        self._chores.append(partial(self._start, goal, handle))

    def _on_cancel(self, handle: Any) -> CancelResponse:
        goal, _ = self._results[bytes(handle.goal_id.uuid)]
        self._chores.append(partial(self._goals.cancel, goal))
        return CancelResponse.ACCEPT

    async def _execute(self, handle: Any) -> Any:
        result = await self._results[bytes(handle.goal_id.uuid)][1]
        del self._results[bytes(handle.goal_id.uuid)]
        # The server keeps the goal for as long as its result.
        handle.request.trajectory.points = []
        if handle.is_cancel_requested:
            handle.canceled()
        elif result.code is Code.SUCCESSFUL:
            handle.succeed()
        else:
            handle.abort()
        return FollowJointTrajectory.Result(error_code=int(result.code), error_string=result.text)
