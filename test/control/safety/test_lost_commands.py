"""A driver that goes on sending states, but takes in no commands for a while."""

import numpy as np
import pytest
from support.arms import IIWA
from support.driver import FIXED, Cell, mismatch

from svmrl_ros import Cause, Mode


def coast(seconds):
    """Return an arm whose last torque stayed on for this long."""
    gears = {"rotor_inertia": 0.1, "viscous_friction": 1.0}
    cell = Cell(IIWA, FIXED | {"controller": "krls_ff"}, lambda model: mismatch(model) | gears)
    cell.activate().run(0.3)
    motion = cell.follow([0.0, 2.0], [cell.home, cell.home + 1.0])
    cell.run(0.9)
    take, cell.driver.command = cell.driver.command, lambda _: None
    cell.run(seconds)
    cell.driver.command = take
    return cell, motion


def test_the_path_is_finished_and_learning_goes_on():
    cell, motion = coast(0.33)
    assert cell.arm.mode is Mode.HOLDING
    cell.run(0.1)
    before = cell.arm.checkpoint().arrays["feedforward.physics.samples"]
    cell.run(4.0)
    assert motion.done
    assert cell.arm.breaks == 1
    assert cell.arm.checkpoint().arrays["feedforward.physics.samples"] > before
    # On fixed gains the last joint is too soft to have arrived.
    np.testing.assert_allclose(cell.position[:-1], cell.home[:-1] + 1.0, atol=0.005)


@pytest.mark.parametrize("stop", [False, True])
def test_a_long_break_or_a_stop_ends_the_path(stop):
    cell, motion = coast(0.33 if stop else 1.0)
    if stop:
        cell.arm.stop()
    cell.run(2.0)
    assert cell.arm.mode is Mode.HOLDING
    assert motion.reason.cause is Cause.REQUESTED or not stop
    assert motion.reason is not None
