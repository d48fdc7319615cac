"""What a learner needs from an online regression."""

from typing import Protocol

from svmrl_ros.arrays import Matrix, Snapshot, Vector


class Regressor(Protocol):
    """Learns y = f(x) from one sample at a time. It predicts 0 until it has seen one."""

    @property
    def size(self) -> int:
        """The number of samples that it keeps."""

    def predict(self, x: Vector | Matrix) -> Vector | Matrix:
        """Return the outputs for one input, or a row of outputs for each row of inputs."""

    def update(self, x: Vector, y: float | Vector) -> None:
        """Take in one sample."""

    def export_state(self) -> Snapshot:
        """Return a copy of all that it has learned."""

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
