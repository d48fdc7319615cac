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
from svmrl_ros.motion.route import Braking, Route
from svmrl_ros.motion.stream import Message, Stream
from svmrl_ros.motion.targets import Target
from svmrl_ros.motion.waypoints import Waypoints

# A plan in the background is for a start this far ahead, in s. If it takes longer, it is redone.
PLANNING_LEAD_SECONDS = 0.02
# A start further ahead than this, in s, comes from another clock than the states'.
MAX_WAIT_SECONDS = 3600.0
# So does that of a stream's window this far ahead, and of any motion that ended so long ago.
MAX_SKEW_SECONDS = 1.0
# Of more motions than this that wait to replace each other, the oldest are never planned.
MAX_REPLACING = 10
_REPLACED = StopReason(Cause.REPLACED, "a newer motion has replaced it")

# Waypoints, a function that reads them, or a reference as a function of time.
PathSource = Waypoints | Callable[[], Waypoints] | Motion
MotionSource = PathSource | Target


@dataclass(eq=False)
class MotionHandle:
    """What becomes of a motion. It is running until it is done or aborted.

    The targets of a stream share one handle for as long as it is running.

    Attributes:
        accepted: It has been planned, and is within the limits.
        done: Its reference has reached the last point, or a stream has ended and come to rest.
        reason: Why it was aborted, if it was.
        start: When an accepted path starts, on the controller's time.
    """

    accepted: bool = False
    done: bool = False
    reason: StopReason | None = None
    start: float = 0.0

    @property
    def running(self) -> bool:
        """Whether it is waiting or under way."""
        return not self.done and self.reason is None


@dataclass(eq=False)
class _Request:
    handle: MotionHandle
    path: PathSource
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
        self._stream = Stream(model, limits)
        # While a stream is followed or held: its handle, its unread message and its last route.
        self._streamed: MotionHandle | None = None
        self._message: Message | None = None
        self._stream_route: Route | None = None
        self._time = 0.0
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
        if isinstance(path, Target):
            if queue or repeats > 1:
                raise InputError("a target replaces all else at once, so it cannot wait or repeat.")
            return self._add_target(path, start)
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
        self._drop_paths()
        self._drop_stream()
        self._suspended = None

    def suspend(self, time: float) -> None:
        """Keep the place on the route, while the caller brakes the arm."""
        self._suspended = self.route, time

    def resume(self, time: float, state: JointState | None) -> bool:
        """Go back to the suspended route, unless the arm is too far from it. See `rejoined`."""
        suspended, self._suspended = self._suspended, None
        if self._streamed is not None:
            # The next `poll` heads for the newest target from wherever the arm has been braked.
            return True
        route = self.route if suspended is None else rejoined(*suspended, time, state, self._limits)
        self.route = route or self.route
        return route is not None

    def poll(self, time: float) -> bool:
        """End, plan and start motions as they are due. Tell whether the route has changed."""
        self._time, current = time, self._current
        if self._streamed is not None:
            waiting = self._job or self._replacing or (self._queued and self._streamed.done)
            if not waiting:
                return self._poll_stream(self._streamed, time)
            self._brake_stream(time)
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
        handles = self._streamed, *(request.handle for request in requests if request)
        return [handle for handle in handles if handle and handle.running]

    def _drop_paths(self) -> None:
        self._current = self._job = None
        self._replacing.clear()
        self._queued.clear()

    def _drop_stream(self) -> None:
        self._streamed = self._message = self._stream_route = None
        self._stream.forget()

    def _add_target(self, target: Target, start: float | None) -> MotionHandle:
        message = self._stream.read(target, start)
        if message.start is not None:
            _check_start(message.start - self._time, message.times[-1], MAX_SKEW_SECONDS)
        handle = self._streamed
        if handle is None or handle.done:
            handle = MotionHandle(accepted=True)
        for other in self._running():
            if other is not handle:
                other.reason = _REPLACED
        self._drop_paths()
        self._streamed, self._message = handle, message
        return handle

    def _poll_stream(self, handle: MotionHandle, time: float) -> bool:
        """Pass on the newest target, and let the route end whenever the stream rests."""
        stream = self._stream
        if taking_over := self.route is not self._stream_route:
            stream.start_from(time, self.route.at(time), self.bounds)
        if self._message is not None:
            stream.add(self._message, time)
            self._message = None
        handle.done |= stream.finished
        if not taking_over and stream.moving == (self.route.end == math.inf):
            return False
        end = math.inf if stream.moving else time
        self.route = self._stream_route = Route(((0.0, stream),), end)
        return taking_over or stream.moving

    def _brake_stream(self, time: float) -> None:
        """Give the planner a route that is known ahead. After a rejection the stream goes on."""
        if self.route is self._stream_route:
            state = JointState(*self.route.at(time)[:2])
            braking = Braking(state, self._limits.braking_time(state))
            end = time + braking.duration if self._stream.moving else self.route.end
            self.route = Route(((time, braking),), end)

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
        late = 0.0
        if request.start is not None:
            _check_start(request.start - time, duration, MAX_WAIT_SECONDS)
            time, late = max(request.start, time), max(time - request.start, 0.0)
        if isinstance(path, Waypoints):
            return planner.plan(path, base.at(time), time, bounds, late)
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
        # A plan that starts from rest and has no stamp is as good at any time, so it starts now.
        if self._thread and request.start is None and _rests(job.base, job.time, route.legs[0][0]):
            route = route.starting_at(time)
        if route.legs[0][0] < time or self.route is not job.base:
            self._plan(request, time, PLANNING_LEAD_SECONDS + 1.5 * min(time - job.time, 10.0))
            return False
        for handle in request.replaces:
            if handle.running:
                handle.reason = _REPLACED
        self._drop_stream()
        self._queued = deque(waiting for waiting in self._queued if waiting.handle.running)
        self.route, self._current = self.route.switched_to(route, time), request
        request.handle.accepted = True
        request.handle.start = route.legs[0][0] if request.start is None else request.start
        return True


def _rests(route: Route, since: float, until: float) -> bool:
    first, last = route.at(since), route.at(until)
    return route.end <= since and not (first.velocity.any() or last.velocity.any())


def _check_start(wait: float, duration: float, longest_wait: float) -> None:
    advice = "by the joint states' clock. In a message, a zero stamp means now."
    if wait + duration < -MAX_SKEW_SECONDS:
        raise InputError(f"its stamp makes it end in the past, {advice}")
    if wait > longest_wait:
        limit = "an hour" if longest_wait == MAX_WAIT_SECONDS else f"{longest_wait:g} s"
        raise InputError(f"its stamp lies more than {limit} ahead, {advice}")
