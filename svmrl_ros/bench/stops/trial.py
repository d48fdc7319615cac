"""One trial's measures, taken from the driver's own record, and the limits that they must meet."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.bench.faults.runs import MAX_GAP_SECONDS
from svmrl_ros.bench.stops.cell import Cell


@dataclass
class Trial:
    """What a row's function is given, and fills in. A measure that it did not take is NaN.

    Attributes:
        gap: The longest time without a command, in s.
        travel: The furthest that a joint went from where a stop began, in rad.
        speed: The highest of any joint, in rad/s.
        torque_step: The largest change from one command to the next, in Nm.
        late: The most that the driver itself was late, in s.
        own: A measure that only this row has.
        event: The driver's step at the last `begin`.
        reusable: The cell may serve another trial.
    """

    cell: Cell
    rng: np.random.Generator
    seconds: float = 0.0
    gap: float = math.nan
    travel: float = math.nan
    speed: float = math.nan
    torque_step: float = math.nan
    late: float = math.nan
    own: float = math.nan
    problems: list[str] = field(default_factory=list)
    event: int = 0
    reusable: bool = True

    def begin(self) -> None:
        """Measure from now on."""
        self.event = self.cell.driver.count

    def require(self, condition: object, problem: str) -> None:
        """Note a problem, unless the condition holds."""
        if not condition and problem not in self.problems:
            self.problems.append(problem)

    def measure(
        self, max_gap: float = MAX_GAP_SECONDS, max_speed: float = math.inf
    ) -> NDArray[np.void]:
        """Add the steps since `begin` to the measures, check them, and return the steps."""
        steps = self.cell.since(self.event)
        if max_gap < math.inf:
            self.gap = np.fmax(self.gap, steps["gap"].max())
            self.require(steps["gap"].max() <= max_gap, "a gap in the commands")
        self.speed = np.fmax(self.speed, np.abs(steps["velocity"]).max())
        change = np.abs(np.diff(steps["torque"], axis=0)).max(initial=0.0)
        self.torque_step = np.fmax(self.torque_step, change)
        self.late = np.fmax(self.late, steps["late"].max())
        self.require(self.speed <= max_speed, "a joint went too fast")
        return steps

    def measure_travel(self, limit: float) -> None:
        """Check how far the arm has gone since `begin`."""
        positions = self.cell.since(self.event)["position"]
        self.travel = np.fmax(self.travel, np.abs(positions - positions[0]).max())
        self.require(self.travel <= limit, "a joint went too far")
