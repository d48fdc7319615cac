import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.arms import ODD_ARM, REAL_ARMS, real_arm, wheel
from support.driver import EPOCH, Cell, mismatch

from svmrl_ros.control.loop import Mode
from svmrl_ros.control.safety.state_stream import StateStream
from svmrl_ros.control.settings import RECIPES, ControllerSettings
from svmrl_ros.control.setup import build_loop
from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState
from svmrl_ros.motion.planner import Planner
from svmrl_ros.motion.trajectory import Waypoints

FRANKA = {"rate": 1000, "driver_adds_gravity": True, "limits.torque_rate": 900, "joint_count": 7}


def kick(cell, velocity):
    cell.plant.reset(JointState(cell.position, velocity + 0 * cell.home), np.random.default_rng(0))


@pytest.fixture
def ur5(data):
    return real_arm("ur5", data)


@pytest.mark.parametrize("driver_adds_gravity", [False, True])
@pytest.mark.parametrize("controller", ["pd", "pid", "computed_torque", "krls_q", "krls_ff"])
def test_activation_holds_the_pose_without_a_jerk(controller, driver_adds_gravity):
    options = {"controller": controller, "driver_adds_gravity": driver_adds_gravity}
    cell = Cell(ODD_ARM, options).activate()
    positions, _, commands = cell.run(0.3)
    needed = 0 if driver_adds_gravity else cell.model.gravity(cell.home)
    assert np.abs(positions - cell.home).max() < 1e-6
    assert np.abs(commands - needed).max() < 1e-3


@pytest.mark.parametrize("arm", REAL_ARMS)
def test_the_guard_stops_an_arm_that_differs_from_its_urdf(arm, data):
    cell = Cell(real_arm(arm, data), plant=mismatch).activate()
    cell.cruise(0.5)
    start, last = cell.position, cell.driver.torque
    assert np.abs(cell.plant.true_state.velocity).max() > 0.45
    cell.hand_to_guard(after=0.1)
    assert cell.driver.torque == pytest.approx(last)
    positions, _, _ = cell.run(1.0)
    assert np.abs(positions - start).max() < 0.15
    assert np.abs(cell.plant.true_state.velocity).max() < 0.01


def test_a_stop_brakes_without_turning_back(ur5):
    cell = Cell(ur5).activate()
    cell.cruise(0.5)
    start = cell.position
    cell.loop.stop("asked")
    positions, references, _ = cell.run(0.6)
    assert (cell.loop.mode, cell.loop.reason) == (Mode.HOLDING, "asked")
    assert np.abs(positions - start).max() < 0.05
    assert (np.diff(references, axis=0) >= 0).all()


def test_reactivation_holds_the_pose_that_the_arm_was_moved_to_meanwhile():
    cell = Cell(wheel(0.01)).activate()
    cell.loop.stop("asked")
    cell.driver.braked = True
    cell.plant.reset(JointState(np.array([0.25]), np.zeros(1)), np.random.default_rng(0))
    cell.run(0.5)
    cell.activate().run(0.2)
    cell.driver.braked = False
    assert (cell.loop.mode, cell.loop.reason) == (Mode.TRACKING, "")
    assert cell.run(0.3)[0] == pytest.approx(0.25)


@pytest.mark.parametrize("deaf", [False, True])
def test_once_settled_the_last_command_only_carries_the_arm(ur5, deaf):
    cell = Cell(ur5, {"driver_adds_gravity": True}).activate()
    cell.cruise(0.5)
    cell.run(0.11, deaf=True) if deaf else cell.loop.stop("released")
    while not cell.loop.settled:
        sample = cell.tick()
        cell.send(cell.loop.step_blind()) if deaf else cell.answer(sample)
    assert np.abs(cell.driver.torque).max() < 0.02
    assert np.abs(cell.plant.true_state.velocity).max() < 0.02


@pytest.mark.parametrize(
    ("limits", "start", "velocity", "cause"),
    [
        ({"limits.velocity": 0.5}, 0.0, 1.0, "velocity limit: spin"),
        ({"limits.error": 0.005}, 0.0, 1.0, "tracking error: spin"),
        ({}, 1.93, 1.4, "position limit: spin"),
    ],
)
def test_a_passed_limit_brakes_and_holds(limits, start, velocity, cause):
    cell = Cell(wheel(0.5), limits, start=[start]).activate()
    kick(cell, velocity)
    positions, _, _ = cell.run(1.0)
    assert cell.loop.mode is Mode.HOLDING
    assert cell.loop.reason.startswith(cause)
    assert np.ptp(positions[-50:]) < 1e-5


def test_an_arm_that_is_driven_at_its_position_limit_stops_inside_it():
    cell = Cell(wheel(0.5), start=[1.0]).activate()
    far = np.array([[1.0], [1.7], [4.0]]), np.array([[0.0], [1.4], [1.4]])
    unchecked = Planner(cell.settings.updated({"limits.torque_only": True}).limits, cell.model)
    cell.loop.follow(unchecked.plan(Waypoints(np.array([0, 1.0, 2.65]), *far), *cell.start()))
    positions, _, _ = cell.run(2.0)
    assert cell.loop.reason.startswith("position limit")
    assert 1.9 < positions.max() < 2.0


def test_an_arm_found_at_a_limit_is_held_and_may_move_inwards():
    cell = Cell(wheel(0.5), start=[2.0]).activate()
    cell.follow([1.0], [[1.5]])
    assert cell.run(1.2)[0][-1] == pytest.approx(1.5, abs=1e-3)
    assert cell.loop.mode is Mode.TRACKING


def test_one_wild_sample_does_not_stop_the_arm():
    cell = Cell(wheel(0.5)).activate()
    stamp, state = cell.tick()
    cell.answer((stamp, JointState(state.position + 1, state.velocity + 9)))
    assert np.abs(cell.run(0.3)[0]).max() < 0.002
    assert cell.loop.mode is Mode.TRACKING


def test_a_gap_in_the_states_brakes_blind_and_ends_without_a_spike(ur5):
    cell = Cell(ur5).activate()
    cell.cruise(0.5)
    start = cell.position
    _, _, blind = cell.run(0.5, deaf=True)
    assert np.abs(cell.plant.true_state.velocity).max() < 0.1
    positions, _, commands = cell.run(0.5)
    assert cell.loop.reason.startswith("stale states")
    assert np.abs(positions - start).max() < 0.15
    assert np.abs(commands - blind[-1]).max() < 1.0


def test_a_short_gap_is_bridged(ur5):
    cell = Cell(ur5).activate()
    cell.cruise(0.5)
    last = cell.driver.torque
    for _ in range(30):
        cell.tick()
    _, _, commands = cell.run(0.2)
    assert (np.abs(commands[0] - last) < 0.02 * cell.loop.limits.torque).all()
    assert cell.loop.mode is Mode.TRACKING


@pytest.mark.parametrize("every", [6, 15, 45])
@pytest.mark.parametrize("controller", ["computed_torque", "krls_ff"])
def test_the_arm_does_not_fall_when_few_states_are_answered(controller, every):
    cell = Cell(real_arm("iiwa", None), {"controller": controller}, mismatch).activate()
    cell.follow_default_path()
    cell.run(0.5)
    errors = []
    for step in range(1, 3000):
        sample = cell.tick()
        if step % every == 0:
            cell.answer(sample)
            errors.append(cell.loop.reference.position - cell.position)
    assert np.abs(errors)[:, :4].max() < 0.35
    assert cell.loop.mode is Mode.TRACKING or np.abs(cell.plant.true_state.velocity).max() < 0.05


@pytest.mark.parametrize("controller", ["pid", "krls_q", "krls_ff"])
@pytest.mark.parametrize("cause", ["braked", "inactive"])
def test_nothing_is_learned_or_integrated_while_the_driver_ignores_us(controller, cause, ur5):
    noise = {"position_noise": 1e-4, "velocity_noise": 0.005}
    cell = Cell(ur5, {"controller": controller}, noise).activate()
    cell.run(0.1)
    cell.driver.braked, cell.driver.active = cause == "braked", cause != "inactive"
    cell.follow_default_path()
    cell.run(1.5)
    assert cell.loop.reason.startswith("tracking error")
    assert cell.loop.controller.dictionary_size == 0
    cell.driver.braked = True
    cell.run(1.0)
    held = cell.position
    cell.driver.braked, cell.driver.active = False, True
    assert np.abs(cell.run(0.5)[0] - held).max() < 0.02


def test_the_integral_stays_put_on_the_brakes():
    cell = Cell(wheel(0.5), {"controller": "pid"}).activate()
    cell.driver.braked = True
    cell.follow([0.3], [[0.005]])
    _, _, commands = cell.run(2.0)
    assert cell.loop.mode is Mode.TRACKING
    assert commands[-1] == pytest.approx(0.5 * 50**2 * 0.005, rel=0.01)


def test_a_kick_behind_a_tight_torque_rate_limit_dies_out(data):
    cell = Cell(real_arm("panda", data), FRANKA, mismatch).activate()
    cell.run(0.2)
    kick(cell, 0.95)
    positions, _, commands = cell.run(1.2)
    assert np.abs(np.diff(commands, axis=0)).max() <= 0.9
    assert np.abs(positions - cell.home).max() < 0.2
    assert np.abs(cell.plant.true_state.velocity).max() < 0.01


@pytest.mark.parametrize(
    "habits",
    [
        {"shuffled": False},
        {"extra_joints": ["gripper", "wheel"]},
        {"split": True},
        {"effort": False},
    ],
)
def test_a_drivers_habits_change_nothing(habits):
    runs = []
    for cell in (Cell(ODD_ARM), Cell(ODD_ARM, habits=habits)):
        cell.activate().follow_default_path()
        runs.append(cell.run(0.3)[2])
    assert np.array_equal(*runs)


@pytest.mark.parametrize("habits", [{"velocity": False}, {"bad_share": 0.05}])
def test_the_arm_tracks_without_velocities_and_through_bad_samples(habits, ur5):
    cell = Cell(ur5, habits=habits).activate()
    cell.follow_default_path()
    positions, references, _ = cell.run(2.0)
    assert cell.loop.mode is Mode.TRACKING
    assert np.ptp(references, axis=0).min() > 0.1
    assert np.abs(positions - references).max() < 2e-3


_NUMBERS = st.one_of(st.floats(-3, 3), st.floats(-3, 3), st.floats(-1e5, 1e5), st.floats())
_ROW = st.lists(_NUMBERS, min_size=4, max_size=4)
_TAME = st.lists(st.floats(0.5, 1.5), min_size=4, max_size=4)
_EVENTS = st.one_of(
    st.tuples(st.just("state"), st.sampled_from([2, 2, 2, 0, -5, 30, 10**6]), _ROW, _ROW),
    st.tuples(st.just("state"), st.just(2), _TAME, st.one_of(_TAME, st.just([]))),
    st.tuples(st.just("path"), st.floats(0, 3), st.one_of(_ROW, _TAME)),
    st.tuples(st.sampled_from(["blind", "stop", "activate", "restart"])),
)


@settings(max_examples=150)
@given(st.sampled_from(list(RECIPES)), st.lists(st.tuples(_EVENTS, st.integers(1, 6)), max_size=20))
def test_no_sequence_of_events_gives_a_torque_past_a_limit(controller, events):
    options = ControllerSettings(controller=controller)
    model = ArmModel(ODD_ARM)
    loop, _ = build_loop(options, model)
    stream, stamp = StateStream(model, loop.period), EPOCH
    start = JointState(np.ones(4), np.zeros(4))
    loop.activate(stamp, start)
    commands = [loop.step(stamp, start)]
    loop.finish()
    for kind, *values in [event for event, repeats in events for _ in range(repeats)]:
        if kind == "state":
            stamp += values[0] * 10**6
            if sample := stream.push(stamp, model.joints, *values[1:]):
                commands.append(loop.step(*sample))
                loop.finish()
        elif kind == "path" and loop.mode is Mode.TRACKING:
            try:
                points = Waypoints.from_named(model.joints, model.joints, values[:1], values[1:])
                here = loop.route.at(loop.time), loop.time, loop.monitor.path_range
                loop.follow(Planner(options.limits, model).plan(points, *here))
            except InputError:
                continue
        elif kind == "blind":
            commands.append(loop.step_blind())
        elif kind == "stop":
            loop.stop("asked")
        elif kind == "restart":
            stream.restart()
        elif kind == "activate" and stream.latest:
            loop.activate(*stream.latest, loop.command)
    assert np.shape(commands)[1] == 4
    assert (np.abs(commands) <= loop.limits.torque).all()
    assert (np.abs(np.diff(commands, axis=0)) <= loop.limits.torque_rate * loop.period).all()
