"""How each kind of stop brakes the arm, and which load it goes on carrying."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.motions import MotionQueue
from svmrl_ros.control.safety.monitor import Monitor
from svmrl_ros.control.safety.response_check import DISPLACED
from svmrl_ros.control.safety.stop_reason import IGNORED, Cause
from svmrl_ros.control.terms.torque_sum import TorqueSum
from svmrl_ros.model.limits import FRICTION_SHARE, Limits
from svmrl_ros.model.state import JointState, Motion
from svmrl_ros.motion.near_limit import NearLimit
from svmrl_ros.motion.route import Braking, Route

# How long the arm takes to come to rest after its reference has, in s.
SETTLING_SECONDS = 0.3
# A stop takes at least this many commands, however far apart they are.
BRAKING_COMMANDS = 4
# From this speed on, in rad/s, a joint's torque may hold friction.
MOVING_SPEED = 0.05


class Stopping:
    """Sets the route that brakes the arm, and the load of the `Hold` term.

    Attributes:
        settled_at: When the last stop is over.
    """

    def __init__(
        self, limits: Limits, terms: TorqueSum, motions: MotionQueue, monitor: Monitor
    ) -> None:
        self._limits, self._terms, self._motions, self._monitor = limits, terms, motions, monitor
        self._model, self._settings = terms.context.model, terms.context.settings
        # The load when the arm last stood still under our torque.
        self._resting_load = terms.load
        self._rest_noted = self._ever_rested = False
        self._route: Route | None = None
        self._places: Matrix | None = None
        self.settled_at = 0.0

    def from_reference(self, time: float) -> None:
        """Brake without a jump of the reference. The PD loop goes on carrying what it did."""
        terms = self._terms
        if terms.soft:
            return self.from_state(time, terms.observation.state, terms.load)
        start = JointState(*self._motions.route.at(time)[:2])
        load = terms.hold.torque if terms.hold.active else terms.load - terms.pd.mean
        return self._hold(start, load, self._brake(time, start))

    def reference_alone(self, time: float) -> None:
        """Brake the reference, and leave the terms as they are."""
        self._brake(time, JointState(*self._motions.route.at(time)[:2]))

    def by_motion(self, time: float, state: JointState, motion: Motion, seconds: float) -> None:
        """Stop by a motion of this length that starts where the arm is."""
        self.from_state(time, state, None)
        self._motions.route = Route(((time, motion),), time)
        self.settled_at = time + seconds + SETTLING_SECONDS

    def from_state(
        self, time: float, state: JointState, load: Vector | None, ours: bool = False
    ) -> None:
        """Brake from where the arm is. Without a load to carry, the usual terms act.

        Args:
            ours: The load is `terms.load`, and so holds our own feedback.
        """
        # Feedback that the arm has never been seen to rest on may be pushing against brakes.
        unproven = self._terms.pd.mean if ours and not self._monitor.at_rest else 0.0
        self._monitor.restart(time, state.position)
        self._motions.bounds = self._monitor.position_bounds
        duration = self._brake(time, state)
        self._terms.reset(state, load)
        if load is not None:
            self._hold(state, load, duration, unproven)

    def after_fault(self, time: float, state: JointState, cause: Cause) -> None:
        """Brake from where the arm is, and doubt all that the fault may have added to the load."""
        known, bound = self._resting_load, self._limits.learned
        if cause in IGNORED:
            # Only the bounded feedback may brake an arm that is not ours to brake.
            self.from_state(time, JointState(state.position, 0 * state.velocity), known)
        else:
            load = np.clip(self._terms.load, known - bound, known + bound)
            self.from_state(time, state, load)
            self._terms.start_hold(load, load - known)

    def after_bad_torque(self, time: float, state: JointState) -> Vector:
        """Brake without the terms that may be broken, and return a finite torque for this step."""
        self.from_state(time, state, self._terms.load, ours=True)
        return np.nan_to_num(self._terms.model.torque, posinf=0.0, neginf=0.0) + self._terms.load

    def blind(self, time: float, steps: int, completed: Callable[[JointState], JointState]) -> None:
        """Brake an arm whose last whole state is this many periods old.

        Args:
            completed: Adds to an estimate of the state what is still measured.
        """
        terms, model, period = self._terms, self._model, self._terms.context.period
        state, load = terms.observation.state, terms.load
        # No joint can be seen to give way, so what came with the motion is taken for friction.
        typical = load - np.sign(load) * FRICTION_SHARE * self._limits.torque
        resting = self._resting_load if self._ever_rested else typical
        resting = np.clip(resting, np.minimum(load, 0.0), np.maximum(load, 0.0))
        load = np.where(self._moving(state) & (load * state.velocity > 0), resting, load)

        def bias(position: Vector, velocity: Vector) -> Vector:
            added = model.gravity(position) if self._settings.driver_adds_gravity else 0.0
            return model.bias(position, velocity) - added

        # The last command has stayed on, and is taken to have given the planned acceleration.
        position, velocity = state
        inertia = model.inertia(position)
        torque = inertia.dot(terms.observation.reference.acceleration) + bias(*state)
        for _ in range(steps):
            change = period * np.linalg.solve(inertia, torque - bias(position, velocity))
            after = np.clip(velocity + change, *np.outer((-2, 2), self._limits.velocity))
            position, velocity = position + period * (velocity + after) / 2, after
        self.from_state(time, completed(JointState(position, velocity)), load)
        terms.start_hold(load, 0 * load)

    def note_rest(self, time: float) -> None:
        """Keep the load of an arm that has come to rest, once for each rest."""
        if self._motions.route is not self._route:
            self._note_route()
        if not self._rest_noted and time >= self._motions.route.end + SETTLING_SECONDS:
            self._keep_resting_load()

    def note_departure(self) -> None:
        """Keep the load of an arm that is about to start on a motion."""
        self._keep_resting_load()
        self._rest_noted = False

    def _note_route(self) -> None:
        """Leave room for a path that goes to a limit, also when it carries on after a break."""
        self._route = self._motions.route
        if isinstance(path := self._route.legs[-1][1], NearLimit):
            self._places = path.places
        elif not self._motions.running:
            self._places = None
        if self._places is not None:
            self._monitor.admit(self._places)
            self._motions.bounds = self._monitor.position_bounds

    def _keep_resting_load(self) -> None:
        if self._monitor.at_rest:
            # A joint that is far from its reference may be on its brakes.
            near = np.abs(self._terms.observation.error) < DISPLACED * self._model.scales
            self._resting_load = np.where(near, self._terms.load, self._resting_load)
            self._rest_noted = self._ever_rested = True

    def _moving(self, state: JointState) -> NDArray[np.bool_]:
        return np.abs(state.velocity) > MOVING_SPEED * self._model.scales

    def _hold(
        self,
        start: JointState,
        load: Vector,
        braking_seconds: float,
        unproven: Vector | float = 0.0,
    ) -> None:
        """Doubt each moving joint's load: at once if it drives, and else after the braking."""
        doubted = np.where(self._moving(start), load, unproven)
        doubt_after = np.where(doubted * start.velocity < 0, braking_seconds, 0.0)
        self._terms.start_hold(load, doubted, doubt_after)

    def _brake(self, time: float, start: JointState) -> float:
        # A wild velocity sample must not send the reference far away.
        speed = (np.abs(start.velocity) / (2 * self._limits.velocity)).max()
        start = JointState(start.position, start.velocity / max(speed, 1.0))
        pd = self._terms.pd
        shortest = BRAKING_COMMANDS * pd.expected_gap if pd.undersampled else 0.0
        braking = Braking(start, max(self._limits.braking_time(start), shortest))
        # The route counts as ended at once, so that nothing explores or learns during a stop.
        self._motions.route = Route(((time, braking),), time)
        self.settled_at = time + braking.duration + SETTLING_SECONDS
        return braking.duration
