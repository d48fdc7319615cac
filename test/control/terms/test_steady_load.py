"""Integrators at rest."""

import numpy as np
import pytest
from support.arms import TWO_LINK, wheel
from support.driver import FIXED, Cell

INTEGRATING = [{"controller": "pid", "pd.integral_rate": 10.0}]
INTEGRATING += [{"controller": name} for name in ("observer", "adaptive", "krls_ff")]


@pytest.mark.parametrize("settings", INTEGRATING)
def test_a_part_that_is_picked_up_at_rest_is_carried_without_hunting(settings):
    plant = {"coulomb_friction": 1.0, "encoder_resolution": 5e-5}
    cell = Cell(TWO_LINK, settings | FIXED | {"limits.torque": 200.0}, plant).activate()
    cell.run(0.3)
    cell.plant._plant.set_payload(1.0)
    assert np.abs(cell.run(0.2)[0] - cell.home).max() > 1e-3
    cell.run(2.3)
    positions, _, commands = cell.run(0.5)
    assert np.abs(positions - cell.home).max() < 1.5e-4
    assert np.ptp(commands, axis=0).max() < 0.1


@pytest.mark.parametrize("settings", INTEGRATING[::3])
def test_nothing_winds_up_against_brakes(settings):
    cell = Cell(wheel(0.1), settings | FIXED).activate()
    cell.driver.braked = True
    cell.place(0.01)
    commands = np.abs(cell.run(3.0)[2])
    feedback = abs(cell.arm.terms.pd.torque.item())
    assert feedback + 2 < commands.max() < feedback + 1.05 * 0.15 * 50
    assert commands[-1] == pytest.approx(feedback, abs=0.1)
