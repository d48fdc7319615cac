"""How well an arm tracked its reference, and with what torque."""

from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Vector


class Metrics(NamedTuple):
    """One value per joint, which is NaN where there was no sample to compute it from.

    Attributes:
        mse: Mean squared error in rad².
        rms: Its root in rad.
        max_error: The largest absolute error in rad.
        max_torque: The largest absolute command in Nm.
        rms_torque_change: The RMS difference of consecutive commands in Nm.
    """

    mse: Vector
    rms: Vector
    max_error: Vector
    max_torque: Vector
    rms_torque_change: Vector


class MetricSums:
    """Running sums that give `Metrics` for samples that come in pieces.

    A NaN stands for a sample that is missing, and is left out.
    """

    def __init__(self, joints: int) -> None:
        self._error = _ColumnSums(joints)
        self._torque = _ColumnSums(joints)
        self._change = _ColumnSums(joints)
        self._last_torque = np.full((1, joints), np.nan)

    def add(self, error: Matrix, torque: Matrix) -> None:
        """Take in the next steps: one row per step, and one column per joint."""
        joined = np.concatenate([self._last_torque, torque])
        self._last_torque = joined[-1:].copy()
        with np.errstate(over="ignore", invalid="ignore"):
            self._error.add(error)
            self._torque.add(torque)
            self._change.add(np.diff(joined, axis=0))

    def metrics(self) -> Metrics:
        """Return the metrics of all steps so far."""
        mse = self._error.mean_square()
        change = np.sqrt(self._change.mean_square())
        return Metrics(mse, np.sqrt(mse), self._error.peak, self._torque.peak, change)


def tracking_metrics(error: Matrix, torque: Matrix) -> Metrics:
    """Return the metrics of one episode, from a row per step and a column per joint.

    A joint with a NaN among its samples gets NaN, so a run that diverged never looks good.
    """
    sums = MetricSums(error.shape[1])
    sums.add(error, torque)
    diverged = np.isnan(error).any(axis=0) | np.isnan(torque).any(axis=0)
    return Metrics(*(np.where(diverged, np.nan, values) for values in sums.metrics()))


class _ColumnSums:
    """The count, sum of squares and largest magnitude of each column."""

    def __init__(self, columns: int) -> None:
        self._count = np.zeros(columns)
        self._squares = np.zeros(columns)
        self.peak: Vector = np.full(columns, np.nan)

    def add(self, rows: Matrix) -> None:
        self._count += np.count_nonzero(~np.isnan(rows), axis=0)
        self._squares += np.nansum(rows * rows, axis=0)
        self.peak = np.fmax(self.peak, np.fmax.reduce(np.abs(rows), axis=0, initial=np.nan))

    def mean_square(self) -> Vector:
        return self._squares / np.where(self._count > 0, self._count, np.nan)
