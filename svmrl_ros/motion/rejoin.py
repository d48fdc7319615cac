"""The way back onto a route that the arm had to leave."""

import numpy as np

from svmrl_ros.model.limits import Limits
from svmrl_ros.model.state import JointState, Reference
from svmrl_ros.motion.route import Route
from svmrl_ros.motion.trajectory import transition

# The arm is near its path within this share of `limits.error`.
NEAR_SHARE = 0.75
# While it coasted and braked, it covered at most this much of the path, in s.
SEARCH_SECONDS = np.linspace(0.0, 0.3, 16)
# Rejoining takes at least this long, and this long for a path at the velocity limit, in s.
LEAST_SECONDS = 0.4
FULL_SPEED_SECONDS = 1.25
# The distance to the path closes at a mean of this share of the velocity limit.
CLOSING_SHARE = 0.2


class Rejoin:
    """A route whose own time speeds up to the clock's, plus an offset that fades.

    With u = t/T, the route's time runs at r + (1 − r)(3u² − 2u³). So the arm keeps to the path's
    shape, and is never faster there than planned.

    Args:
        place: The route's time to start from.
    """

    def __init__(self, route: Route, place: float, state: JointState, limits: Limits) -> None:
        self.route, self._place = route, place
        position, velocity, acceleration = route.at(place)
        self._rate = rate = float(
            np.clip(state.velocity.dot(velocity) / max(velocity.dot(velocity), 1e-12), 0.0, 1.0)
        )
        offset = state.position - position
        self.duration = max(
            LEAST_SECONDS,
            FULL_SPEED_SECONDS * float((np.abs(velocity) / limits.velocity).max()),
            float((np.abs(offset) / limits.velocity).max()) / CLOSING_SHARE,
        )
        still = 0 * acceleration
        start = Reference(offset, state.velocity - rate * velocity, still)
        self._offset = transition(start, Reference(still, still, still), self.duration)

    def place(self, time: float) -> float:
        """Return the route's time, `time` seconds into the rejoining."""
        u = min(time / self.duration, 1.0)
        return self._place + time - (1 - self._rate) * self.duration * (u - u**3 + u**4 / 2)

    def at(self, time: float) -> Reference:
        """Return the reference at a time in s."""
        reference = self.route.at(self.place(time))
        if time >= self.duration:
            return reference
        u, lack = time / self.duration, 1 - self._rate
        rate, gain = 1 - lack * (1 - 3 * u**2 + 2 * u**3), 6 * lack * u * (1 - u) / self.duration
        offset = self._offset.at(time)
        return Reference(
            reference.position + offset.position,
            rate * reference.velocity + offset.velocity,
            rate**2 * reference.acceleration + gain * reference.velocity + offset.acceleration,
        )


def rejoined(
    route: Route, left_at: float, time: float, state: JointState | None, limits: Limits
) -> Route | None:
    """Return the route that leads on from the arm's state at `time`, or None if it is too far.

    Without a state, it goes on exactly where it was left.
    """
    if state is None:
        shift = time - left_at
        return Route(tuple((start + shift, leg) for start, leg in route.legs), route.end + shift)
    start, last = route.legs[-1]
    if isinstance(last, Rejoin):
        # Otherwise each break would add a layer.
        route, left_at = last.route, last.place(left_at - start)
    places = (left_at + SEARCH_SECONDS).tolist()
    offsets = np.array([route.at(place).position - state.position for place in places])
    distances = np.abs(offsets) / limits.error
    nearest = int(np.square(distances).sum(axis=1).argmin())
    if distances[nearest].max() > NEAR_SHARE:
        return None
    rejoin = Rejoin(route, places[nearest], state, limits)
    left = max(route.end - rejoin.place(rejoin.duration), 0.0)
    return Route(((time, rejoin),), time + rejoin.duration + left)
