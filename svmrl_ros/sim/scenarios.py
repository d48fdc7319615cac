"""What happens to the arm during an episode (Shah and Gopal, section IV)."""

import math
from dataclasses import dataclass

# Seconds from the start of the episode.
WINDOWS = ((2.0, 3.5), (4.5, 6.0), (7.5, 9.0))


@dataclass(frozen=True)
class Scenario:
    """One payload in kg and one disturbance, as a share of the torque, for each of `WINDOWS`."""

    payloads: tuple[float, ...] = (0.0, 0.0, 0.0)
    disturbances: tuple[float, ...] = (0.0, 0.0, 0.0)

    def at(self, time: float) -> tuple[float, float]:
        """Return the payload in kg and the share by which the torque is off."""
        for index, (start, end) in enumerate(WINDOWS):
            # A count of steps times the period can fall a rounding error short of a bound.
            if start <= time + 1e-9 < end:
                return self.payloads[index], self.disturbances[index] * math.sin(math.tau * time)
        return 0.0, 0.0


SCENARIOS = {
    "nominal": Scenario(),
    # These take the two-link arm's second mass from 1 kg to the paper's 2.5, 4 and 2 kg.
    "payload": Scenario(payloads=(1.5, 3.0, 1.0)),
    "disturbance": Scenario(disturbances=(0.002, 0.008, -0.002)),
}
