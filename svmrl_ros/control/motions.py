"""The motions that an arm has been given: their planning, their order and how each one ends."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from svmrl_ros.control.safety.stop_reason import Cause, StopReason
from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import Bounds, Limits
from svmrl_ros.model.state import JointState, Motion
from svmrl_ros.motion.planner import Planner
from svmrl_ros.motion.rejoin import rejoined
from svmrl_ros.motion.route import Route
from svmrl_ros.motion.waypoints import Waypoints

# A plan in the background is for a start this far ahead, in s. If it takes longer, it is redone.
PLANNING_LEAD_SECONDS = 0.02
# A start further ahead than this, in s, comes from another clock than the states'.
MAX_WAIT_SECONDS = 3600.0
# Of more motions than this that wait to replace each other, the oldest are never planned.
MAX_REPLACING = 10
_REPLACED = StopReason(Cause.REPLACED, "a newer motion has replaced it")

# Waypoints, a function that reads them, or a reference as a function of time.
MotionSource = Waypoints | Callable[[], Waypoints] | Motion


@dataclass(eq=False)
class MotionHandle:
    """What becomes of a motion. It is running until it is done or aborted.

    Attributes:
        accepted: It has been planned, and is within the limits.
        done: Its reference has reached the last point.
        reason: Why it was aborted, if it was.
    """

    accepted: bool = False
    done: bool = False
    reason: StopReason | None = None

    @property
    def running(self) -> bool:
        """Whether it is waiting or under way."""
        return not self.done and self.reason is None


@dataclass(eq=False)
class _Request:
    handle: MotionHandle
    path: MotionSource
    start: float | None = None
    repeats: int = 1
    # The motions that came before, which end when this one starts.
    replaces: tuple[MotionHandle, ...] = ()


class _Job(NamedTuple):
    request: _Request
    base: Route
    time: float
    result: "Future[Route]"


class MotionQueue:
    """Turns motions into the one route that is in force. Times are the controller's, in s.

    Attributes:
        route: The reference, now and to come.
        bounds: The positions that a new path may use.
    """

    def __init__(self, planner: Planner, model: ArmModel, limits: Limits, background: bool) -> None:
        self._planner, self._model, self._limits = planner, model, limits
        self._thread = ThreadPoolExecutor(1) if background else None
        self._current: _Request | None = None
        self._replacing: deque[_Request] = deque()
        self._queued: deque[_Request] = deque()
        self._job: _Job | None = None
        self._suspended: tuple[Route, float] | None = None
        self.route: Route
        self.bounds: Bounds

    @property
    def planning(self) -> bool:
        """Whether a plan is under way in the background."""
        return self._job is not None

    @property
    def running(self) -> bool:
        """Whether any motion is waiting or under way."""
        return bool(self._running())

    def add(
        self, path: MotionSource, start: float | None, repeats: int, queue: bool
    ) -> MotionHandle:
        """Take a motion that replaces the others, or else that waits for them."""
        request = _Request(MotionHandle(), cache(path) if callable(path) else path, start, repeats)
        if not queue:
            request.replaces = tuple(self._running())
        (self._queued if queue else self._replacing).append(request)
        if len(self._replacing) > MAX_REPLACING:
            self._replacing.popleft().handle.reason = _REPLACED
        return request.handle

    def abort(self, reason: StopReason) -> None:
        """End every motion. The caller sets the route that stops the arm."""
        for handle in self._running():
            handle.reason = reason
        self._current = self._job = self._suspended = None
        self._replacing.clear()
        self._queued.clear()

    def suspend(self, time: float) -> None:
        """Keep the place on the route, while the caller brakes the arm."""
        self._suspended = self.route, time

    def resume(self, time: float, state: JointState | None) -> bool:
        """Go back to the suspended route, unless the arm is too far from it. See `rejoined`."""
        suspended, self._suspended = self._suspended, None
        route = self.route if suspended is None else rejoined(*suspended, time, state, self._limits)
        self.route = route or self.route
        return route is not None

    def poll(self, time: float) -> bool:
        """End, plan and start motions as they are due. Tell whether the route has changed."""
        current = self._current
        if current is not None and time >= self.route.end:
            self._current = None
            if current.repeats > 1:
                self._queued.appendleft(
                    _Request(current.handle, current.path, None, current.repeats - 1)
                )
            else:
                current.handle.done = True
        if self._job is None and (self._replacing or (self._queued and self._current is None)):
            self._plan((self._replacing or self._queued).popleft(), time, PLANNING_LEAD_SECONDS)
        return self._job is not None and self._job.result.done() and self._adopt(self._job, time)

    def _running(self) -> list[MotionHandle]:
        requests = self._current, self._job and self._job.request, *self._replacing, *self._queued
        return [request.handle for request in requests if request and request.handle.running]

    def _plan(self, request: _Request, time: float, lead: float) -> None:
        arguments = request, self.route, self.bounds, self._model.other_positions
        if self._thread is not None:
            result = self._thread.submit(self._route_for, *arguments, time + lead)
        else:
            result = Future()
            try:
                result.set_result(self._route_for(*arguments, time))
            except Exception as error:
                result.set_exception(error)
        self._job = _Job(request, self.route, time, result)

    def _route_for(
        self, request: _Request, base: Route, bounds: Bounds, others: dict[str, float], time: float
    ) -> Route:
        planner = self._planner
        planner.model.place_other_joints(others)
        path = request.path() if callable(request.path) else request.path
        if isinstance(path, Waypoints):
            path = path.as_arrays(planner.model.joints)
            duration = path.times[-1]
        elif not hasattr(path, "at"):
            raise InputError(f"a path is Waypoints, or has a method at(time), unlike {type(path)}.")
        else:
            duration = getattr(path, "duration", math.inf)
        if request.start is not None:
            advice = "by the joint states' clock. In a message, a zero stamp means now."
            if request.start + duration < time - 1.0:
                raise InputError(f"its stamp makes it end in the past, {advice}")
            if request.start > time + MAX_WAIT_SECONDS:
                raise InputError(f"its stamp lies more than an hour ahead, {advice}")
            time = max(request.start, time)
        if isinstance(path, Waypoints):
            return planner.plan(path, base.at(time), time, bounds)
        return planner.join_and_stop(path, duration, base.at(time), time, bounds)

    def _adopt(self, job: _Job, time: float) -> bool:
        self._job, request = None, job.request
        try:
            route = job.result.result()
        # A caller's own path may raise anything, which must not end the control loop.
        except Exception as error:
            message = str(error) if isinstance(error, InputError) else f"the path raised {error!r}"
            request.handle.reason = StopReason(Cause.REJECTED, message)
            return False
        if route.legs[0][0] < time or self.route is not job.base:
            self._plan(request, time, PLANNING_LEAD_SECONDS + 1.5 * min(time - job.time, 10.0))
            return False
        for handle in request.replaces:
            if handle.running:
                handle.reason = _REPLACED
        self._queued = deque(waiting for waiting in self._queued if waiting.handle.running)
        self.route, self._current = self.route.switched_to(route, time), request
        request.handle.accepted = True
        return True
