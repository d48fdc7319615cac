"""Taking in new references without holding up the control loop."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory

from svmrl_ros.cdr import TrajectoryMessage
from svmrl_ros.control.loop import Loop, Mode
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.control.setup import Task
from svmrl_ros.errors import InputError
from svmrl_ros.files import MEGABYTE
from svmrl_ros.motion.planner import Planner, Range
from svmrl_ros.motion.route import Route
from svmrl_ros.motion.trajectory import Waypoints
from svmrl_ros.nodes.runtime import Inbox, reliable

MAX_MEGABYTES = 20
# A stamp further ahead comes from another clock than the states'.
MAX_WAIT_SECONDS = 3600.0
FIRST_LEAD_SECONDS = 0.02

# Plans a route that leaves the given one at the given time.
Request = Callable[[Route, float, Range], Route]


class _Job(NamedTuple):
    request: Request
    base: Route
    started: float
    result: "Future[Route]"


class Trajectories:
    """Plans each new reference in a thread, to start a moment ahead on the present route.

    Args:
        notify: Is told why a trajectory was rejected, or nothing when one is accepted.
    """

    def __init__(
        self, node: Node, settings: ControllerSettings, loop: Loop, notify: Callable[[str], None]
    ) -> None:
        self._inbox = Inbox(node, JointTrajectory, "~/joint_trajectory", reliable(10), raw=True)
        self._loop, self._notify = loop, notify
        self._planner = Planner(settings.limits, loop.model, settings.driver_adds_gravity)
        self._thread = ThreadPoolExecutor(1)
        self._job: _Job | None = None
        self._waiting: deque[TrajectoryMessage] = deque(maxlen=10)
        self._task: Task | None = None
        self._repeats = 0

    @property
    def busy(self) -> bool:
        """Whether a plan is under way."""
        return self._job is not None

    def follow(self, task: Task, repeats: int) -> None:
        """Run a task this many times, unless the arm is stopped or sent elsewhere first."""
        self._task, self._repeats = task, repeats

    def poll(self, wait: bool = False) -> None:
        """Start on a new message, and switch to a finished plan.

        Args:
            wait: Finish the plan now, because the loop's time stands still meanwhile.
        """
        loop = self._loop
        if loop.mode is not Mode.TRACKING:
            self._repeats = 0
        if (raw := self._inbox.take()) is not None:
            self._receive(raw)
        if self._job is None:
            if self._waiting:
                self._submit(self._from_message(self._waiting.popleft()), FIRST_LEAD_SECONDS)
            elif self._task is not None and self._repeats and loop.time >= loop.route.end:
                self._repeats -= 1
                self._submit(self._from_task(self._task), FIRST_LEAD_SECONDS)
        if self._job is not None and (wait or self._job.result.done()):
            job, self._job = self._job, None
            self._finish(job)

    def _receive(self, raw: bytes) -> None:
        try:
            if len(raw) > MAX_MEGABYTES * MEGABYTE:
                raise InputError(f"it is past the limit of {MAX_MEGABYTES} MB.")
            message = TrajectoryMessage(raw)
        except InputError as error:
            self._notify(f"Trajectory rejected: {error}")
            return
        if message.points:
            self._waiting.append(message)
        elif self._loop.mode is Mode.TRACKING:
            # A message without points asks for a stop, which must not wait for any plan.
            self._waiting.clear()
            self._job, self._repeats = None, 0
            self._loop.cancel()

    def _submit(self, request: Request, lead: float) -> None:
        loop = self._loop
        if loop.mode is not Mode.TRACKING:
            self._notify(f"Trajectory rejected: the controller is {loop.mode.value}. Activate it.")
            return
        result = self._thread.submit(request, loop.route, loop.time + lead, loop.monitor.path_range)
        self._job = _Job(request, loop.route, time.monotonic(), result)

    def _finish(self, job: _Job) -> None:
        loop = self._loop
        try:
            route = job.result.result()
        except InputError as error:
            self._notify(f"Trajectory rejected: {error}")
            return
        if loop.mode is not Mode.TRACKING or loop.route is not job.base:
            self._notify("Trajectory rejected: the arm was stopped while it was being planned.")
        elif route.legs[0][0] < loop.time:
            self._submit(job.request, FIRST_LEAD_SECONDS + 1.5 * (time.monotonic() - job.started))
        else:
            loop.follow(route)
            self._notify("")

    def _from_task(self, task: Task) -> Request:
        def request(base: Route, start: float, room: Range) -> Route:
            if task.waypoints is None:
                return self._planner.join(task.motion, task.end, base.at(start), start, room)
            return self._planner.plan(task.waypoints, base.at(start), start, room)

        return request

    def _from_message(self, message: TrajectoryMessage) -> Request:
        read = cache(lambda: message.waypoints(self._loop.model.joints))

        def request(base: Route, start: float, room: Range) -> Route:
            waypoints = read()
            start = self._start_of(message.stamp, waypoints, start)
            route = self._planner.plan(waypoints, base.at(start), start, room)
            self._repeats = 0
            return route

        return request

    def _start_of(self, stamp: int, waypoints: Waypoints, earliest: float) -> float:
        """Return when a trajectory starts. One that is late runs whole, so no part is cut off."""
        if stamp == 0:
            return earliest
        wanted = self._loop.stamp_time(stamp)
        advice = "by the joint states' clock. A zero stamp means now."
        if wanted + waypoints.times[-1] < self._loop.time - 1.0:
            raise InputError(f"its stamp makes it end in the past, {advice}")
        if wanted > earliest + MAX_WAIT_SECONDS:
            raise InputError(f"its stamp lies more than an hour ahead, {advice}")
        return max(wanted, earliest)
