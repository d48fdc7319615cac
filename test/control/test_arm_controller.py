"""The order of calls, the motions' handles, and what no sequence of calls may do."""

import threading
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.arms import COBOT, ODD_ARM, wheel
from support.driver import EPOCH, Cell

from svmrl_ros import (
    ArmController,
    CallOrderError,
    Cause,
    InputError,
    Measurement,
    Mode,
    Simulation,
    Term,
    Waypoints,
)
from svmrl_ros.control.settings import RECIPES, ControllerSettings

REST = Measurement(0.0, [0.0], [0.0])


class Ramp:
    duration = 1.0

    def at(self, time):
        return [0.3 * time], [0.3], [0.0]


@pytest.fixture
def urdf(tmp_path):
    (tmp_path / "wheel.urdf").write_text(wheel(0.5))
    return tmp_path / "wheel.urdf"


@pytest.fixture
def cell():
    return Cell(wheel(0.5)).activate()


@pytest.mark.parametrize("driver_adds_gravity", [False, True])
@pytest.mark.parametrize("controller", ["pd", "pid", "computed_torque", "krls_q", "krls_ff"])
def test_activation_holds_the_pose_without_a_jerk(controller, driver_adds_gravity):
    options = {"controller": controller, "driver_adds_gravity": driver_adds_gravity}
    cell = Cell(ODD_ARM, options).activate()
    positions, _, commands = cell.run(0.3)
    needed = 0 if driver_adds_gravity else cell.model.gravity(cell.home)
    assert np.abs(positions - cell.home).max() < 1e-6
    assert np.abs(commands - needed).max() < 1e-3


def test_calls_in_the_wrong_order_name_the_call_that_is_missing(urdf):
    arm = ArmController.from_urdf(urdf)
    for call, missing in [
        (lambda: arm.command(REST), r"Call activate\(\)"),
        (lambda: arm.follow(Waypoints([1.0], [[0.1]])), "inactive. Activate it"),
        (arm.learn, r"follows command\(\)"),
        (lambda: arm.torque, r"before the first command\(\)"),
    ]:
        with pytest.raises(CallOrderError, match=missing):
            call()
    arm.activate(REST)
    arm.command(REST)
    with pytest.raises(CallOrderError, match=r"call learn\(\)"):
        arm.command(REST)
    arm.learn()
    with pytest.raises(CallOrderError, match="once for each"):
        arm.learn()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda arm: arm.activate(), "no joint states arrive"),
        (lambda arm: arm.activate(Measurement(0.0, [np.nan])), "not finite"),
        (lambda arm: arm.activate(Measurement(EPOCH, [0.0])), "not a number of seconds"),
        (lambda arm: arm.activate(Measurement(0.0, [0, 0])), "position: give one number for each"),
        (lambda arm: arm.activate(REST, [np.nan]), "acting"),
        (lambda arm: (arm.activate(REST), arm.follow(Waypoints([1], [0.1]))), "a row with one"),
        (lambda arm: (arm.activate(REST), arm.follow(Ramp(), repeats=0)), "at least 1"),
        (lambda arm: (arm.activate(REST), arm.follow(Ramp(), np.nan)), "start a time"),
        (lambda arm: (arm.activate(REST), arm.follow([[0.1]])), "a path is Waypoints"),
    ],
)
def test_bad_input_names_its_cause(urdf, call, cause):
    with pytest.raises(InputError, match=cause):
        call(ArmController.from_urdf(urdf))


def test_settings_are_keywords_and_a_real_arm_keeps_its_limits(urdf):
    arm = ArmController.from_urdf(urdf, rate=250, limits={"velocity": np.array([0.2])})
    assert (arm.period, arm.limits.velocity) == (0.004, [0.2])
    with pytest.raises(InputError, match="only a simulation"):
        ArmController.from_urdf(urdf, limits={"torque_only": True})


def test_a_driver_without_velocities_may_reuse_its_arrays(urdf):
    arm, position, velocity = ArmController.from_urdf(urdf), np.zeros(1), np.zeros(1)
    arm.activate(Measurement(0.0, position))
    motion, time = arm.follow(Waypoints([1.0], [[0.4]])), 0.0
    while motion.running:
        velocity += 0.002 * arm.command(Measurement(time, position)) / 0.5
        arm.learn()
        position += 0.002 * velocity
        time += 0.002
    assert motion.done
    assert position == pytest.approx(0.4, abs=1e-3)


def test_a_motion_is_done_when_its_last_repeat_ends_and_a_queued_one_waits(cell):
    first = cell.follow([0.5, 1.0], [[0.2], [0.0]], repeats=2)
    second = cell.follow([0.5], [[-0.2]], queue=True)
    assert cell.run(1.9)[1].min() > -0.01
    assert first.running
    cell.run(0.2)
    assert (first.done, first.reason, second.running) == (True, None, True)
    assert cell.run(0.5)[1][-1] == pytest.approx(-0.2)
    assert second.done


@pytest.mark.parametrize(
    ("end", "cause", "mode"),
    [
        (lambda cell: cell.arm.stop(), Cause.REQUESTED, Mode.HOLDING),
        (lambda cell: cell.arm.cancel(), Cause.CANCELLED, Mode.TRACKING),
        (lambda cell: cell.arm.activate(), Cause.CANCELLED, Mode.TRACKING),
        (lambda cell: cell.arm.deactivate(), Cause.REQUESTED, Mode.INACTIVE),
        (lambda cell: cell.follow([1.0], [[0.0]]), Cause.REPLACED, Mode.TRACKING),
        (lambda cell: cell.place(0.8), Cause.TRACKING_ERROR, Mode.HOLDING),
    ],
)
def test_every_handle_ends_with_the_reason(cell, end, cause, mode):
    motions = [cell.follow([2.0], [[1.0]]), cell.follow([2.0], [[0.0]], queue=True)]
    cell.run(0.3)
    end(cell)
    cell.run(0.05)
    assert [motion.reason.cause for motion in motions] == [cause, cause]
    assert not any(motion.running or motion.done for motion in motions)
    assert cell.arm.mode is mode


def test_a_path_of_ones_own_is_braked_where_its_duration_ends(cell):
    motion = cell.arm.follow(Ramp())
    cell.run(3.0)
    assert motion.done
    assert cell.position == pytest.approx(0.3 + 0.3 * 0.05, abs=1e-3)


def test_a_queued_path_that_raises_is_rejected_and_the_loop_goes_on(cell):
    first, broken = cell.follow([0.5], [[0.1]]), cell.arm.follow(lambda: 1 / 0, queue=True)
    cell.run(0.6)
    assert (first.done, broken.reason.cause) == (True, Cause.REJECTED)
    assert "ZeroDivisionError" in broken.reason.message


def test_activation_takes_the_state_that_it_is_given_after_any_pause(urdf):
    arm = ArmController.from_urdf(urdf)
    arm.activate(REST)
    arm.command(REST)
    arm.learn()
    arm.stop()
    with pytest.raises(InputError, match="not finite"):
        arm.activate(Measurement(5.0, [np.nan], [0.0]))
    arm.activate(moved := Measurement(5.0, [0.25], [0.0]))
    assert arm.command(moved) == pytest.approx(0.0)
    assert arm.reference.position == pytest.approx(0.25)
    arm.deactivate()
    with pytest.raises(CallOrderError, match="a new one"):
        arm.activate()


def test_a_stall_of_a_loop_without_a_clock_is_a_break(urdf):
    arm = ArmController.from_urdf(urdf, pd={"bandwidth": 50.0})
    position, velocity = np.zeros((2, 1))
    arm.activate(REST)
    motion = arm.follow(Waypoints([2.0], [[0.8]]))
    for step in range(1500):
        if not 500 < step < 600:
            torque = arm.command(Measurement(step / 500, position, velocity))
            arm.learn()
        velocity += 0.002 * torque / 0.5
        position += 0.002 * velocity
        assert velocity > -1e-3
    assert (motion.done, arm.breaks) == (True, 1)


def test_a_holding_controller_takes_no_route(cell):
    cell.arm.stop()
    with pytest.raises(CallOrderError, match=r"holding \(stop was called\)"):
        cell.follow([1.0], [[0.5]])
    assert not cell.run(1.0)[1].any()


def test_a_stamped_path_waits_for_its_start(cell):
    cell.follow([0.5], [[0.2]], start=cell.stamp * 1e-9 + 1.0)
    assert not cell.run(0.99)[1].any()
    assert cell.run(0.52)[1][-1] == pytest.approx(0.2)
    with pytest.raises(InputError, match="end in the past"):
        cell.follow([0.5], [[0.0]], start=5.0)


@pytest.mark.parametrize(("goal", "stopped"), [(0.3, False), (0.3, True), (9.0, False)])
def test_a_slow_plan_in_the_background_holds_up_nothing(goal, stopped):
    cell, go = Cell(wheel(0.5), background_planning=True).activate(), threading.Event()
    earlier = cell.arm.follow(lambda: go.wait() and Waypoints([1.0], [[goal]]))
    assert not cell.run(0.3)[1].any()
    if stopped:
        cell.arm.stop()
    go.set()
    while earlier.running:
        cell.run(0.01)
    cell.run(0.01)
    references = np.array([row[1] for row in cell.log])
    assert np.abs(np.diff(references, axis=0)).max() < 0.002
    cause = Cause.REQUESTED if stopped else Cause.REJECTED if goal > 2 else None
    assert (earlier.reason and earlier.reason.cause) is cause
    assert references[-1] == pytest.approx(0.0 if cause else goal)


class Counter(Term):
    def learn(self, observation, outcome):
        self.torque = self.torque + 1e-4

    def export_state(self):
        return {"torque": self.torque}

    def restore_state(self, snapshot):
        self.torque = snapshot["torque"]


def test_a_users_term_is_added_saved_and_loaded(urdf, tmp_path):
    options = {"controller": "pd", "terms": {"counter": Counter}}
    simulation = Simulation.from_urdf(urdf, episode_duration=0.2, **options)
    simulation.run_episode()
    simulation.controller.save(tmp_path / "model.npz")
    arm = ArmController.from_urdf(urdf, load=tmp_path / "model.npz", **options)
    arm.activate(REST)
    assert arm.command(REST) == pytest.approx(0.01)
    with pytest.raises(InputError, match="'pd' is taken"):
        ArmController.from_urdf(urdf, terms={"pd": Counter})


def test_an_unsupervised_term_that_gives_nan_stops_the_arm():
    class Broken(Term):
        supervised = False

    cell = Cell(COBOT, terms={"broken": Broken}).activate()
    motion = cell.cruise()
    cell.arm.terms.by_name["broken"].torque = np.full(6, np.nan)
    assert np.isfinite(cell.run(0.6)[2]).all()
    assert motion.reason.cause is Cause.NOT_FINITE
    assert cell.speed < 0.01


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


_NUMBERS = st.one_of(st.floats(-3, 3), st.floats(-3, 3), st.floats(-1e5, 1e5), st.floats())
_ROW = st.lists(_NUMBERS, min_size=4, max_size=4)
_TAME = st.lists(st.floats(0.5, 1.5), min_size=4, max_size=4)
_EVENTS = st.one_of(
    st.tuples(st.just("state"), st.sampled_from([2, 2, 2, 0, -5, 30, 10**6]), _ROW, _ROW),
    st.tuples(st.just("state"), st.just(2), _TAME, st.one_of(_TAME, st.just([]))),
    st.tuples(st.just("path"), st.floats(0, 3), st.one_of(_ROW, _TAME)),
    st.tuples(st.sampled_from(["silence", "stop", "cancel", "activate"])),
)


@settings(max_examples=150)
@given(st.sampled_from(list(RECIPES)), st.lists(st.tuples(_EVENTS, st.integers(1, 6)), max_size=20))
def test_no_sequence_of_events_gives_a_torque_past_a_limit(controller, events):
    options = ControllerSettings(controller=controller)
    arm, time, now = ArmController(options, options.build_model(ODD_ARM)), 100.0, 0.0
    arm.activate(Measurement(time, np.ones(4), np.zeros(4)))
    commands, regular = [], []
    for kind, *values in [("first",), *(event for event, n in events for _ in range(n))]:
        state, now = None, now + (0.06 if kind == "silence" else arm.period)
        if kind == "state":
            time += values[0] / 1000
            state = Measurement(time, *values[1:])
        elif kind == "path" and arm.active:
            try:
                arm.follow(Waypoints(values[:1], values[1:]))
            except InputError:
                continue
        elif kind in ("stop", "cancel", "activate"):
            with suppress(InputError):
                getattr(arm, kind)()
        commands.append(arm.command(state, now))
        regular.append(not arm.terms.pd.undersampled)
        arm.learn()
    assert np.shape(commands)[1] == 4
    assert (np.abs(commands) <= arm.limits.torque).all()
    assert (
        np.abs(np.diff(commands, axis=0))[regular[1:]] <= arm.limits.torque_rate * arm.period
    ).all()
