"""What krls_ff makes of a driver's habits and faults."""

import numpy as np
import pytest
from support.arms import TWO_LINK
from support.driver import FIXED, Cell

from svmrl_ros.errors import InputError

PLANT = {"payload": 0.5, "coulomb_friction": [1.0, 0.5], "velocity_noise": 0.003}
KERNEL_ALONE = {"model": "gravity"}
BOTH = pytest.mark.parametrize("settings", [{}, KERNEL_ALONE], ids=["physics", "kernel alone"])


def moving(seconds, settings=None, habits=None):
    settings = {"controller": "krls_ff", "limits.torque": 200.0, **FIXED, **(settings or {})}
    cell = Cell(TWO_LINK, settings, PLANT, habits).activate()
    cell.run(0.1)
    cell.follow_default_path()
    cell.run(seconds)
    return cell


def term(cell):
    return cell.arm.terms.by_name["feedforward"]


def rms(cell, seconds):
    positions, references, _ = cell.run(seconds)
    return np.sqrt(np.mean((positions - references) ** 2))


def same(one, other):
    return all(np.array_equal(one[name], other[name]) for name in one)


@pytest.fixture(scope="module")
def unlearned():
    return rms(moving(4.0, {"controller": "computed_torque"}), 1.0)


def test_while_holding_it_carries_the_payload_without_learning_or_chatter():
    cell = moving(4.0)
    cell.arm.stop()
    cell.run(3.0)
    learned = term(cell).export_state()
    torques = [(cell.run(cell.period), cell.arm.terms.hold.torque)[1] for _ in range(500)]
    assert same(term(cell).export_state(), learned)
    assert np.abs(np.diff(torques, axis=0)).max() < 0.05
    first, both = np.cos(np.cumsum(cell.position))
    assert cell.arm.terms.load == pytest.approx(0.5 * 9.8 * np.array([first + both, both]), abs=1.0)


def test_a_short_spell_on_the_brakes_teaches_nothing():
    cell = moving(1.0, KERNEL_ALONE)
    before = term(cell).export_state()
    cell.driver.braked = True
    cell.run(0.12)
    frozen = term(cell).export_state()
    assert frozen["observer.load"] == pytest.approx(before["observer.load"], abs=0.5)
    # Only the samples from before the stop, which were still waiting, may have been added.
    assert frozen["dynamics.statistics"][0] <= before["dynamics.statistics"][0] + 6
    cell.run(0.03)
    assert same(term(cell).export_state(), frozen)


@BOTH
def test_missed_states_hardly_matter(unlearned, settings):
    assert rms(moving(4.0, settings, habits={"bad_share": 0.2}), 1.0) < unlearned / 5


@BOTH
@pytest.mark.parametrize("wild", [1e4, -1e4])
def test_a_wild_velocity_does_not_spoil_the_kernel_model(unlearned, settings, wild):
    cell = moving(2.0, settings)
    cell.distort = lambda report: report._replace(velocity=report.velocity + wild)
    cell.run(cell.period)
    cell.distort = lambda report: report
    cell.run(2.0)
    assert not cell.arm.reason
    assert rms(cell, 1.0) < unlearned / 8


@BOTH
def test_in_a_hurry_the_kernel_model_waits_and_the_observer_goes_on(unlearned, settings):
    cell = moving(0.0, settings)
    cell.run(4.0, hurried=True)
    assert term(cell).dictionary_size == 0
    assert rms(cell, 1.0) < unlearned / (3 if settings else 1.5)


@BOTH
def test_every_saved_array_is_checked(settings):
    cell = moving(1.0, settings)
    saved = term(cell).export_state()
    for name, array in saved.items():
        for damaged in (
            np.array("text"),
            np.full(array.shape, np.nan),
            np.zeros((*array.shape, 2)),
        ):
            with pytest.raises(InputError):
                term(cell).restore_state(saved | {name: damaged})
    kernel = ("dynamics.statistics", "observer.extra_inertia", "observer.trust")
    for name in kernel if settings else ("rest.statistics", "physics.covariance", "physics.noise"):
        with pytest.raises(InputError):
            term(cell).restore_state(saved | {name: -np.ones_like(saved[name])})
    with pytest.raises(InputError, match="position_scale"):
        term(moving(0.0, settings | {"feedforward.position_scale": 1.0})).restore_state(saved)
