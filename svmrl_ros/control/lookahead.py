"""The work of a step that is done before its state comes."""

import math

from svmrl_ros.control.motions import MotionQueue
from svmrl_ros.control.terms.torque_sum import TorqueSum
from svmrl_ros.model.state import JointState, Reference
from svmrl_ros.motion.route import Route


class Lookahead:
    """Evaluates the reference and prepares the terms, so that a state gets its command sooner."""

    def __init__(self, terms: TorqueSum, motions: MotionQueue) -> None:
        self._terms, self._motions = terms, motions
        self._period = terms.context.period
        # To the middle of the time in which a command acts.
        self._lead = (0.5 + terms.context.delay) * self._period
        self._time = -math.inf
        self._route: Route | None = None

    def prepare(self, state: JointState, time: float) -> None:
        """Get ready for a step at this time."""
        route, pd = self._motions.route, self._terms.pd
        self._time, self._route, self._reference = time, route, route.at(time)
        if pd.undersampled:
            # So soft a loop could not balance an upright link against gravity at the reference.
            lead = self._lead + (pd.expected_gap - self._period) / 2
            ahead = route.at(time + lead)._replace(position=state.position + lead * state.velocity)
        else:
            ahead = route.at(time + self._lead)
        self._terms.prepare(state, ahead)

    def reference(self, state: JointState, time: float) -> Reference:
        """Return the reference that was prepared, corrected for a state that is early or late."""
        if self._route is not self._motions.route or abs(time - self._time) > self._period / 2:
            self.prepare(state, time)
        if abs(late := time - self._time) < 1e-8:
            return self._reference
        position, velocity, acceleration = self._reference
        return Reference(position + late * velocity, velocity + late * acceleration, acceleration)
