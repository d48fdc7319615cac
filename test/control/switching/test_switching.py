import numpy as np
import pytest
from support.arms import COBOT
from support.driver import FIXED, Cell, mismatch
from support.manager import EFFORT, POSITION, StandInManager

from svmrl_ros.control.arm_controller import Mode
from svmrl_ros.control.safety.stop_reason import Cause
from svmrl_ros.control.switching.manager import LIST, SWITCH
from svmrl_ros.control.switching.resting import holding_torque, moving_joint
from svmrl_ros.control.switching.supervision import GuardSwitching, SwitchSupervision
from svmrl_ros.control.switching.switcher import Switcher


class Driver:
    """An arm whose position controller holds it still."""

    def __init__(self, settings=FIXED, plant=None, kind=SwitchSupervision):
        self.cell = Cell(COBOT, settings, plant, start=[0.4] * 6)
        self.arm, self.speeds = self.cell.arm, []
        self.manager = StandInManager(self.cell.model.joints, self._on_switch)
        self.switcher = Switcher(self.manager, EFFORT, self.arm.model, self.arm.settings.switching)
        self.switching = kind(self.arm, self.switcher)
        self.cell.driver.active, self.cell.driver.braked = False, True
        self.follow = self.switching.poll

    def _on_switch(self, effort):
        self.speeds.append(self.cell.speed)
        self.cell.driver.active, self.cell.driver.braked = effort, not effort

    def run(self, seconds, deaf=False):
        for _ in range(round(seconds / self.cell.period)):
            self.cell.run(self.cell.period, deaf)
            self.follow(self.cell.now)

    def do(self, job):
        job(self.cell.now)
        while self.switcher.busy:
            self.run(self.cell.period)
        return self.switcher.failure

    def take(self, acting=None):
        assert self.do(self.switcher.prepare) == ""
        self.arm.activate(None, acting)
        assert self.do(self.switcher.take) == ""
        return self


def test_it_loads_switches_in_one_call_and_hands_back_to_who_had_the_arm():
    driver = Driver()
    driver.manager.declared |= {"gripper": ["finger/position"], "other": ["pan/position"]}
    driver.manager.states |= {"gripper": "active", "other": "inactive"}
    driver.take()
    assert driver.manager.active == {EFFORT, "gripper"} and len(driver.manager.switches) == 1
    assert driver.do(driver.switching.hand_back) == ""
    assert driver.manager.active == {POSITION, "gripper"} and len(driver.manager.switches) == 2


def test_a_chain_is_switched_as_one():
    driver = Driver()
    manager = driver.manager
    manager.declared |= {"pid": manager.declared[EFFORT], POSITION: ["pid/pan/position"]}
    manager.states["pid"] = "active"
    assert driver.take().manager.active == {EFFORT}
    driver.do(driver.switching.hand_back)
    assert manager.active == {"pid", POSITION}


@pytest.mark.parametrize(
    ("interfaces", "cause"),
    [
        (None, "could not load effort_controller"),
        (lambda ours: [name.replace("effort", "position") for name in ours], "pan/position"),
        (lambda ours: ours[::-1], "set joints to its own"),
    ],
)
def test_an_effort_controller_that_is_not_ours_is_refused(interfaces, cause):
    driver = Driver()
    ours = driver.manager.declared.pop(EFFORT)
    if interfaces:
        driver.manager.declared[EFFORT] = interfaces(ours)
    assert cause in driver.do(driver.switcher.prepare)
    assert driver.manager.active == {POSITION}


def test_no_joint_is_left_without_a_controller():
    driver = Driver()
    driver.manager.declared[POSITION].append("rail/position")
    assert "also holds rail" in driver.do(driver.switcher.prepare)


def test_a_switch_that_leaves_no_controller_is_undone_either_way():
    driver = Driver()
    driver.do(driver.switcher.prepare)
    driver.manager.broken = {EFFORT}
    assert "failed to start" in driver.do(driver.switcher.take)
    assert driver.manager.active == {POSITION}
    driver.manager.broken = {POSITION}
    assert "failed to start" in driver.take().do(driver.switching.hand_back)
    assert driver.manager.active == {EFFORT} and "not handed back" in driver.switching.failure


def test_a_lost_answer_is_made_up_for_by_the_list_and_a_dead_manager_is_named():
    driver = Driver()
    driver.manager.deaf = {SWITCH}
    driver.take().manager.deaf = {LIST}
    assert driver.do(driver.switching.hand_back) == "/controller_manager does not answer"


@pytest.mark.parametrize(
    ("settings", "left"),
    [
        ({}, {EFFORT}),
        ({"switching.driver_holds": True}, set()),
        ({"switching.hand_back_to": [POSITION]}, {POSITION}),
    ],
)
def test_an_arm_that_nobody_had_is_handed_back_only_to_something_that_holds_it(settings, left):
    driver = Driver(FIXED | settings)
    del driver.manager.states[POSITION]
    assert bool(driver.take().do(driver.switching.hand_back)) == (left == {EFFORT})
    assert driver.manager.active == left


def test_a_blind_arm_is_braked_and_then_handed_back():
    driver = Driver().take()
    motion = driver.cell.cruise(0.3)
    driver.run(0.3, deaf=True)
    assert driver.manager.active == {POSITION} and driver.speeds[-1] < 0.1
    driver.run(0.5)
    assert motion.reason.cause is Cause.STALE_STATES and not driver.arm.active
    assert "stale states" in str(driver.arm.reason) and POSITION in str(driver.arm.reason)


def test_a_switch_by_somebody_else_stops_it_and_it_still_holds_when_they_switch_back():
    driver = Driver().take()
    motion = driver.cell.follow([9.0], [[0.5] * 6])
    driver.run(1.0)
    driver.manager.switch([POSITION], [EFFORT])
    driver.run(0.3)
    assert motion.reason.cause is Cause.SWITCHED_OFF and driver.arm.mode is Mode.HOLDING
    here = driver.cell.position
    driver.manager.switch([EFFORT], [POSITION])
    driver.run(1.0)
    assert driver.cell.position == pytest.approx(here, abs=0.01)


def test_by_hand_it_waits_for_the_switch_and_makes_none():
    driver = Driver(FIXED | {"switching.automatic": False})
    driver.manager.states[EFFORT] = "inactive"
    driver.run(0.1)
    driver.arm.activate()
    driver.run(0.6)
    assert driver.arm.active and "is inactive" in driver.switching.notice
    driver.manager.switch([EFFORT], [POSITION])
    driver.run(0.3), driver.run(1.0, deaf=True)
    assert not driver.switching.notice and not driver.manager.switches


def test_a_guard_waits_out_a_short_stall_and_trusts_no_list_from_an_earlier_turn():
    driver = Driver(kind=GuardSwitching)
    guard, driver.follow = driver.switching, driver.switcher.poll
    for _ in range(2):
        driver.take().arm.stop()
        driver.follow = lambda now: guard.follow(now, True)
        driver.run(0.6)
        assert driver.manager.active == {EFFORT}
        driver.run(0.2)
        assert driver.manager.active == {POSITION} and driver.switcher.held_by_driver
        guard.follow(driver.cell.now, False)
        assert not driver.switcher.held_by_driver
        driver.follow = driver.switcher.poll
        driver.cell.tick()


def test_the_reported_efforts_carry_a_load_that_the_urdf_lacks_through_the_switch():
    held = Cell(COBOT, FIXED | {"controller": "pid"}, mismatch, start=[0.4] * 6).activate()
    efforts, moved = held.run(2.0)[2][-50:], []
    for reported in (efforts, 0 * efforts):
        driver = Driver({"controller": "krls_ff"}, mismatch)
        driver.take(holding_torque(driver.arm, reported))
        moved.append(np.abs(driver.cell.run(1.0)[0] - 0.4).max())
    assert moved[0] < 0.001 and moved[1] > 0.005


@pytest.mark.parametrize("factor", [0.0, -1.0, 0.1, 10.0, np.nan, np.inf])
def test_efforts_that_are_no_torques_are_not_used(factor):
    arm = Driver().arm
    gravity = arm.model.gravity(arm.states.latest.state.position) + 1e-9
    assert holding_torque(arm, factor * gravity[None]) is None


def test_efforts_are_not_used_where_the_robot_adds_gravity():
    arm = Driver({"driver_adds_gravity": True}).arm
    assert holding_torque(arm, arm.model.gravity(arm.states.latest.state.position)[None]) is None


def test_a_moving_joint_is_named():
    arm, positions = Driver().arm, np.zeros((3, 6))
    positions[1] = np.nan
    assert moving_joint(arm, positions) == ""
    positions[2, 1] = 0.01
    assert moving_joint(arm, positions) == "lift"


@pytest.mark.parametrize("offset", [1.0, -3.0])
def test_an_offset_in_a_wrists_effort_does_not_throw_it(offset):
    driver = Driver({"controller": "krls_ff"})
    efforts = driver.cell.model.gravity(driver.cell.position) + offset * np.eye(6)[5]
    driver.take(holding_torque(driver.arm, efforts[None]))
    assert np.abs(driver.cell.run(1.0)[0] - 0.4).max() < 0.002


@pytest.mark.parametrize("forwarding", [True, False])
def test_it_keeps_an_arm_that_the_earlier_controller_would_not_hold(forwarding):
    driver = Driver()
    manager = driver.manager
    manager.declared[POSITION] = manager.declared[EFFORT] if forwarding else ["pan/position"]
    manager.kinds[POSITION] = "forward_command_controller/ForwardCommandController"
    assert "would hold all of it" in driver.take().do(driver.switching.hand_back)
    assert manager.active == {EFFORT}


def test_after_a_switch_that_no_list_confirms_the_arm_may_be_ours():
    driver = Driver()
    driver.do(driver.switcher.prepare)
    driver.manager.on_switch = lambda effort: driver.manager.deaf.add(LIST)
    assert driver.do(driver.switcher.take) and not driver.switcher.switched_off


def test_an_arm_that_somebody_has_left_with_no_controller_gets_its_old_one():
    driver = Driver().take()
    driver.manager.switch([], [EFFORT])
    assert driver.do(driver.switching.hand_back) == "" and driver.manager.active == {POSITION}


@pytest.mark.parametrize(("slow", "goes_on"), [(LIST, True), (SWITCH, False)])
def test_a_path_goes_on_after_a_break_only_if_no_switch_is_on_its_way(slow, goes_on):
    driver = Driver().take()
    motion, answer = driver.cell.follow([9.0], [[0.5] * 6]), driver.manager.answer
    driver.run(0.5)
    driver.manager.answer = lambda: None if driver.manager.calls[-1][0] == slow else answer()
    driver.run(0.33, deaf=True), driver.run(0.01)
    driver.manager.answer = answer
    driver.run(0.3)
    assert motion.running == goes_on == (driver.manager.active == {EFFORT})
