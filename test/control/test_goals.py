import numpy as np
import pytest
from support.arms import COBOT
from support.driver import FIXED, Cell, mismatch

from svmrl_ros.control.goals import BREAK_SECONDS, Code, Goal, Goals, tolerances
from svmrl_ros.errors import InputError
from svmrl_ros.motion.waypoints import Waypoints


class Client:
    def __init__(self, settings=FIXED, plant=None, **options):
        self.cell = Cell(COBOT, settings, plant, start=[0.4] * 6, **options).activate()
        self.arm, self.goals = self.cell.arm, Goals(self.cell.arm)
        self.cell.run(0.5)

    def goal(self, shift=0.3, seconds=1.0, start=None, **allowed):
        """As MoveIt plans it: from the measured state, with velocities and accelerations."""
        times = np.linspace(0, seconds, 11)
        phase, rate = np.pi * times[:, None] / seconds, np.pi / seconds
        half = np.full(6, shift / 2)
        points = self.cell.position + half * (1 - np.cos(phase)), half * rate * np.sin(phase)
        waypoints = Waypoints(times, *points, half * rate**2 * np.cos(phase))
        goal = Goal(waypoints, start, tolerances(self.arm, **allowed))
        goal.results = []
        goal.on_end = goal.results.append
        return goal

    def send(self, *arguments, **options):
        self.goals.add(goal := self.goal(*arguments, **options))
        return goal

    def run(self, seconds, until=None, deaf=False):
        """Return the seconds after which a goal has ended."""
        began = self.cell.now
        while self.cell.now - began < seconds and not (until and until.results):
            self.cell.run(self.cell.period, deaf)
            self.goals.poll(self.cell.now)
        return self.cell.now - began


@pytest.mark.parametrize("noise", [0.0, 0.03])
def test_an_untuned_learner_ends_its_goals_within_moveits_allowance(noise):
    def plant(model):
        return mismatch(model) | {"velocity_noise": noise}

    client = Client({"controller": "krls_ff"}, plant)
    for shift in (0.3, -0.3):
        goal = client.send(shift)
        assert 0.999 <= client.run(5, goal) <= 1.1 * 1.0 + 0.5
        assert [result.code for result in goal.results] == [Code.SUCCESSFUL]


def test_a_stamp_starts_the_goal_on_time():
    client = Client()
    goal = client.send(start=client.cell.stamp * 1e-9 + 0.3)
    assert client.run(5, goal) == pytest.approx(1.3, abs=0.01)


def test_a_goals_tolerances_replace_or_erase_the_defaults():
    arm = Client(FIXED | {"constraints.trajectory": [0.1], "constraints.goal": [0.02]}).arm
    given = [("pan", 0.5, 0.6), ("lift", -1.0, 0.0), ("elbow", -3.0, np.nan), ("claw", 1.0, 1.0)]
    allowed = tolerances(arm, given, [("pan", 0.0, -1.0)], -1.0)
    assert allowed.path[:, :3].tolist() == [[0.5, np.inf, 0.1], [0.6, np.inf, np.inf]]
    assert allowed.goal[:, :2].tolist() == [[0.02, 0.02], [np.inf, 0.01]]
    assert allowed.goal_time == np.inf and len(allowed.ignored) == 3
    assert tolerances(arm).goal_time == 2.0


def test_a_passed_path_tolerance_brakes_and_the_next_goal_runs():
    client = Client(FIXED | {"controller": "pid"}, mismatch)
    goal = client.send(path=[("pan", 1e-4, 0.0)])
    assert client.run(2, goal) < 0.5
    assert goal.results[0].code is Code.PATH_TOLERANCE_VIOLATED and "pan" in goal.results[0].text
    client.run(1.0)
    assert client.cell.speed < 0.01 and not client.arm.motions.running
    client.run(3, goal := client.send())
    assert goal.results[0].code is Code.SUCCESSFUL


def test_a_goal_that_is_never_reached_ends_after_its_time():
    client = Client(plant={"payload": 0.02})
    goal = client.send(goal=[("lift", 1e-6, 0.0)])
    assert client.run(9, goal) == pytest.approx(3.0, abs=0.01)
    assert goal.results[0].code is Code.GOAL_TOLERANCE_VIOLATED


def test_a_goal_outlasts_a_short_break_but_not_a_silent_driver():
    client = Client()
    goal = client.send(0.1)
    client.run(0.3), client.run(0.2, deaf=True), client.run(5, goal)
    assert goal.results[0].code is Code.SUCCESSFUL
    goal = client.send(0.1)
    assert client.run(9, goal, deaf=True) == pytest.approx(BREAK_SECONDS + 0.1, abs=0.01)
    assert "stale states" in goal.results[0].text and not client.arm.motions.running


@pytest.mark.parametrize("shift", [0.1, 30.0])
def test_cancelling_a_goal_while_the_next_is_planned_brakes_only_if_that_fails(shift):
    client = Client(background_planning=True)
    old = client.send(seconds=50.0)
    while client.goals.current is None:
        client.run(0.01)
    new = client.send(shift)
    client.goals.cancel(old)
    client.run(20, new)
    assert new.results[0].code is (Code.SUCCESSFUL if shift < 1 else Code.INVALID_GOAL)
    assert len(old.results) == 1 and not client.arm.motions.running


def test_a_last_point_in_motion_is_rejected():
    client = Client()
    goal = client.goal()
    goal.check(client.arm)
    goal.waypoints.velocities[-1, 2] = 0.1
    with pytest.raises(InputError, match="last point"):
        goal.check(client.arm)


def test_a_replaced_goal_is_braked_while_the_next_waits_for_its_stamp():
    client = Client()
    old = client.send(0.6, 3.0)
    client.run(1.0)
    here, new = client.cell.position, client.send(0.1, start=client.cell.stamp * 1e-9 + 2)
    client.run(1.9)
    assert old.results and client.cell.position == pytest.approx(here, abs=0.03)
    client.run(3, new)
    assert [result.code for result in new.results] == [Code.SUCCESSFUL]
