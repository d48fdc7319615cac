"""The external torque and force of a recording."""

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.recording.bag.decoding import joint_samples, wrench_rows
from svmrl_ros.recording.bag.reader import Batch
from svmrl_ros.recording.report.envelope import Envelope


class ContactLog:
    """What the controller felt.

    Attributes:
        force: The size of the force at the tool, in N.
        torque: The torque on each of `joints`, in Nm, if any was recorded.
    """

    def __init__(self) -> None:
        self.force = Envelope(1)
        self.torque: Envelope | None = None
        self.joints: tuple[str, ...] = ()

    def add_wrenches(self, time: Vector, batch: Batch) -> None:
        """Take in WrenchStamped messages, with their times in s."""
        self.force.add(time, np.linalg.norm(wrench_rows(batch)[:, :3], axis=1, keepdims=True))

    def add_torques(self, time: Vector, batch: Batch) -> None:
        """Take in JointState messages, with their times in s."""
        for samples in joint_samples(Batch(np.arange(len(time)), batch.data)):
            if self.torque is None:
                self.joints, self.torque = samples.names, Envelope(len(samples.names))
            if samples.names == self.joints:
                self.torque.add(time[samples.arrival], samples.values[:, 2])
