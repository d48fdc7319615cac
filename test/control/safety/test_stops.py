"""Stops and limits, in closed loop."""

import numpy as np
import pytest
from support.arms import BULLET_PANDA, COBOT, IIWA, TWO_LINK, wheel
from support.driver import FIXED, Cell, mismatch

from svmrl_ros import Cause, Mode
from svmrl_ros.motion.trajectory import interpolate
from svmrl_ros.motion.waypoints import Waypoints

FRANKA = {"rate": 1000, "driver_adds_gravity": True, "limits.torque_rate": 900, "joint_count": 7}
# A geared wrist: the URDF has a fiftieth of its inertia, and none of its friction.
GEARS = {"rotor_inertia": 0.05, "coulomb_friction": 0.3, "viscous_friction": 0.3}


def test_a_stop_brakes_without_turning_back():
    cell = Cell(COBOT).activate()
    cell.cruise(0.5)
    start = cell.position
    cell.arm.stop()
    positions, references, _ = cell.run(0.6)
    assert np.abs(positions - start).max() < 0.05
    assert (np.diff(references, axis=0) >= 0).all()


@pytest.mark.parametrize("payload", [0.0, 1.0])
@pytest.mark.parametrize("end", ["stop", "cancel"])
def test_a_stop_early_in_learning_carries_the_load_and_drops_the_friction(end, payload):
    cell = Cell(COBOT, {"controller": "krls_ff"}, GEARS | {"payload": payload}).activate()
    cell.run(0.3)
    cell.cruise(1.1)
    start = cell.position
    getattr(cell.arm, end)()
    assert np.abs(cell.run(1.5)[0] - start).max() < 0.2
    assert cell.speed < 0.01
    held = cell.position
    cell.activate().follow([1.0], [cell.position])
    assert np.abs(cell.run(1.5)[0] - held).max() < 0.01


def test_reactivation_holds_the_pose_that_the_arm_was_moved_to_meanwhile():
    cell = Cell(wheel(0.01)).activate()
    cell.arm.stop()
    cell.driver.braked = True
    cell.place(0.25)
    cell.run(0.5)
    cell.activate().run(0.2)
    cell.driver.braked = False
    assert (cell.arm.mode, cell.arm.reason) == (Mode.TRACKING, None)
    assert cell.run(0.3)[0] == pytest.approx(0.25, abs=2e-3)


@pytest.mark.parametrize("deaf", [False, True])
def test_once_settled_the_last_command_only_carries_the_arm(deaf):
    cell = Cell(COBOT, {"driver_adds_gravity": True} | FIXED).activate()
    cell.run(0.2)
    cell.cruise(0.5)
    cell.run(0.11, deaf=True) if deaf else cell.arm.stop()
    while not cell.arm.settled:
        cell.run(cell.period, deaf)
    assert np.abs(cell.driver.torque).max() < 0.02
    assert cell.speed < 0.02


@pytest.mark.parametrize("holding", [False, True])
@pytest.mark.parametrize(
    ("limits", "start", "velocity", "cause"),
    [
        ({"limits.velocity": 0.5}, 0.0, 1.0, "velocity limit: spin"),
        ({"limits.error": 0.005}, 0.0, 1.0, "tracking error: spin"),
        ({}, 1.93, 1.4, "position limit: spin"),
    ],
)
def test_a_passed_limit_brakes_and_holds(limits, start, velocity, cause, holding):
    cell = Cell(wheel(0.5), limits, start=[start]).activate()
    if holding:
        cell.arm.stop()
        cell.run(0.5)
    cell.place(start, velocity)
    positions, _, _ = cell.run(1.5)
    assert cell.arm.mode is Mode.HOLDING
    assert cell.arm.reason.message.startswith(cause)
    assert np.ptp(positions[-50:]) < 1e-5


def test_an_arm_that_is_driven_at_its_position_limit_stops_inside_it():
    cell = Cell(wheel(0.5), start=[1.0]).activate()
    far = np.array([[1.0], [1.7], [4.0]]), np.array([[0.0], [1.4], [1.4]])
    motion = cell.arm.follow(interpolate(Waypoints(np.array([0, 1.0, 2.65]), *far)))
    positions, _, _ = cell.run(2.0)
    assert motion.reason.cause is Cause.POSITION_LIMIT
    assert 1.9 < positions.max() < 2.0


def test_an_arm_found_at_a_limit_is_held_and_may_move_inwards():
    cell = Cell(wheel(0.5), start=[2.0]).activate()
    cell.follow([1.0], [[1.5]])
    assert cell.run(1.2)[0][-1] == pytest.approx(1.5, abs=1e-3)
    assert cell.arm.mode is Mode.TRACKING


def test_a_kick_behind_a_tight_torque_rate_limit_dies_out():
    cell = Cell(BULLET_PANDA, FRANKA | FIXED, mismatch).activate()
    cell.run(0.2)
    cell.place(cell.position, 0.95)
    positions, _, commands = cell.run(1.5)
    assert np.abs(np.diff(commands, axis=0)).max() <= 0.9
    assert np.abs(positions - cell.home).max() < 0.2
    assert cell.speed < 0.01


@pytest.mark.parametrize("controller", ["pid", "krls_q", "krls_ff"])
@pytest.mark.parametrize("cause", ["braked", "inactive"])
def test_nothing_is_learned_or_integrated_while_the_driver_ignores_us(controller, cause):
    noise = {"position_noise": 1e-4, "velocity_noise": 0.005}
    cell = Cell(COBOT, {"controller": controller}, noise).activate()
    cell.run(0.1)
    cell.driver.braked, cell.driver.active = cause == "braked", cause != "inactive"
    cell.follow_default_path()
    cell.run(1.5)
    assert cell.arm.reason.message.startswith("tracking error")
    assert cell.arm.terms.dictionary_size == 0
    cell.driver.braked = True
    cell.run(1.0)
    held = cell.position
    cell.driver.braked, cell.driver.active = False, True
    assert np.abs(cell.run(0.5)[0] - held).max() < 0.03


def test_the_integral_stays_put_on_the_brakes():
    cell = Cell(wheel(0.5), {"controller": "pid"} | FIXED).activate()
    cell.driver.braked = True
    cell.follow([0.3], [[0.005]])
    _, _, commands = cell.run(2.0)
    assert cell.arm.mode is Mode.TRACKING
    assert commands[-1] == pytest.approx(0.5 * 50**2 * 0.005, rel=0.01)


def move_by_another_controller(cell, travel, seconds, share=1.0):
    """Move the arm along a quintic while our commands are ignored, and return those."""
    start, count = cell.position, round(seconds / cell.period)
    for u in np.arange(1, round(share * count) + 1) / count:
        position = start + travel * (10 * u**3 - 15 * u**4 + 6 * u**5)
        cell.place(position, travel * 30 * (u * (1 - u)) ** 2 / seconds)
        cell.stamp, cell.now = cell.stamp + round(cell.period * 1e9), cell.now + cell.period
        cell.arm.states.push(cell.stamp, *cell.plant.true_state, cell.now)
        cell.answer()
    return np.array(
        [command - cell.model.gravity(state.position) for state, _, command in cell.log]
    )


@pytest.mark.parametrize("controller", ["pid", "krls_ff"])
@pytest.mark.parametrize("urdf", [COBOT, IIWA], ids=["cobot", "iiwa"])
@pytest.mark.parametrize(("travel", "seconds"), [(0.05, 1.0), (0.25, 3.0), (0.6, 1.5)])
@pytest.mark.parametrize("joints", ["all", "last"])
def test_what_is_sent_while_another_controller_moves_the_arm_is_safe_to_obey(
    urdf, controller, travel, seconds, joints
):
    cell = Cell(urdf, {"controller": controller}).activate()
    cell.run(0.4)
    travel = travel * (np.eye(len(cell.home))[-1] if joints == "last" else 1.0)
    move_by_another_controller(cell, travel, seconds)
    surplus = move_by_another_controller(cell, 0.0, 0.7) / cell.arm.limits.torque
    assert np.abs(surplus).max() < 0.6
    assert np.abs(surplus[-1]).max() < 0.01
    switched_at = cell.position
    assert np.abs(cell.run(0.5)[0] - switched_at).max() < 0.005


def test_a_slight_shift_by_another_controller_leaves_no_integral_wound_up():
    cell = Cell(IIWA, {"controller": "krls_ff"}, mismatch).activate()
    cell.follow([1.5, 3.0], [cell.home + 0.4, cell.home])
    cell.run(3.5)
    before = cell.arm.terms.added_torque
    move_by_another_controller(cell, 0.004, 1.0)
    move_by_another_controller(cell, 0.0, 2.5)
    assert np.abs(cell.arm.terms.added_torque - before).max() < 0.05 * cell.arm.limits.torque.max()
    switched_at = cell.position
    assert np.abs(cell.run(0.5)[0] - switched_at).max() < 0.05


@pytest.mark.parametrize("waited", [0.02, 0.2, 0.26, 0.32])
@pytest.mark.parametrize("travel", [0.06, 0.15])
def test_a_switch_just_after_a_slow_move_throws_no_light_wrist(travel, waited):
    """The iiwa's URDF allows its wrist 300 Nm, a quarter of which must not go into a test."""
    cell = Cell(IIWA, {"controller": "krls_ff"}, mismatch).activate()
    cell.run(0.4)
    move_by_another_controller(cell, travel, 2.0)
    wrist = move_by_another_controller(cell, 0.0, waited)[:, -1]
    assert np.abs(wrist).max() < 2.0
    switched_at = cell.position
    assert np.abs(cell.run(0.5)[0] - switched_at).max() < 0.1


@pytest.mark.parametrize("share", [0.18, 0.2, 0.35, 0.5, 0.65, 0.8])
def test_a_switch_in_the_middle_of_another_controllers_move_only_brakes(share):
    cell = Cell(COBOT, {"controller": "krls_ff"}, GEARS).activate()
    cell.run(0.4)
    move_by_another_controller(cell, 0.5, 2.0, share)
    switched_at = cell.position
    assert np.abs(cell.run(4.0)[0] - switched_at).max() < 0.1
    assert cell.speed < 0.01


@pytest.mark.parametrize("seconds", [0.002, 1.5])
@pytest.mark.parametrize("mass", [2.0, 5.0, 8.0])
@pytest.mark.parametrize(("gains", "sag"), [(FIXED, 0.08), ({}, 0.16)], ids=["fixed", "untuned"])
def test_a_load_at_rest_is_not_taken_for_another_controller(mass, seconds, gains, sag):
    cell = Cell(COBOT, {"controller": "krls_ff", "rotor_inertia": 0.05} | gains, GEARS).activate()
    cell.run(0.4)
    steps = round(seconds / 0.05) or 1
    for step in range(1, steps + 1):
        cell.plant._plant.set_payload(mass * step / steps)
        cell.run(0.05)
    positions, references, _ = cell.run(1.5)
    assert cell.arm.mode is Mode.TRACKING
    assert references[-1] == pytest.approx(cell.home)
    assert np.abs(positions - cell.home).max() < sag


@pytest.mark.parametrize("controller", ["pd", "krls_ff"])
def test_lifting_a_payload_against_friction_raises_no_alarm(controller):
    plant = GEARS | {"payload": 4.0, "coulomb_friction": [9, 9, 9, 1, 1, 1]}
    cell = Cell(COBOT, {"controller": controller, "rotor_inertia": 0.05}, plant).activate()
    cell.run(0.7)
    motion = cell.follow([1.5], [cell.home - 0.5 * np.eye(6)[1]])
    cell.run(1.6)
    assert motion.done


def test_an_untuned_arm_does_not_sink_under_an_unknown_tool_and_friction():
    plant = {"payload": 3.0, "coulomb_friction": [9, 9, 9, 2, 2, 2], "rotor_inertia": 0.3}
    cell = Cell(COBOT, {"rate": 125, "controller": "pd"}, plant).activate()
    positions, references, _ = cell.run(5.0)
    assert np.abs(positions[-1] - cell.home).max() > 0.02
    assert references[-1] == pytest.approx(cell.home)


@pytest.mark.parametrize("steps", range(4))
def test_the_tuners_dither_does_not_stay_on_when_the_states_cease(steps):
    cell = Cell(TWO_LINK, start=[-0.5, 0.8]).activate()
    cell.follow([3.0], [[0.0, 1.3]])
    cell.run(1.5 + steps * cell.period)
    assert np.any(cell.arm.terms.dither)
    cell.run(0.25, deaf=True)
    assert cell.speed < 0.7
