"""Control an arm through a driver of your own, with no ROS. This one is a pendulum in Python."""

from pathlib import Path

import numpy as np

from svmrl_ros import ArmController, Measurement, Waypoints

RATE = 500


class Pendulum:
    """Stands in for hardware. It is heavier than its URDF says, and has friction."""

    def __init__(self) -> None:
        self.time, self.position, self.velocity = 0.0, np.zeros(1), np.zeros(1)

    def read(self) -> Measurement:
        """Return the newest state. A real driver would wait for it here."""
        return Measurement(self.time, self.position, self.velocity)

    def write(self, torque: np.ndarray) -> None:
        """Apply a torque in Nm for one period."""
        net = torque - 6.0 * np.sin(self.position) - 0.5 * self.velocity
        self.velocity += net / 0.3 / RATE
        self.position += self.velocity / RATE
        self.time += 1 / RATE


driver = Pendulum()
arm = ArmController.from_urdf(Path(__file__).with_name("pendulum.urdf"), rate=RATE)
arm.activate(driver.read())
motion = arm.follow(Waypoints(times=[1.5, 3.0], positions=[[0.8], [-0.5]]))
while motion.running:
    driver.write(arm.command(driver.read()))
    arm.learn()
if motion.reason:
    raise SystemExit(f"Aborted: {motion.reason}. {motion.reason.remedy}")
print(f"Arrived at {driver.position[0]:.4f} rad.")
