"""Collisions, payloads, impedance control and hand guiding, in closed loop on a geared Panda."""

import math

import numpy as np
import pytest
from support.arms import BULLET_DATA, COBOT
from support.driver import Cell

from svmrl_ros import (
    ArmController,
    CallOrderError,
    Cause,
    InputError,
    JointTarget,
    Mode,
    Surroundings,
)
from svmrl_ros.bench.contact import collisions, softness, thresholds
from svmrl_ros.bench.contact.collisions import HAND, TABLE, hit
from svmrl_ros.bench.contact.workcell import Workcell
from svmrl_ros.bench.geared import OURS
from svmrl_ros.bench.geared.runs import Case

PANDA = str(BULLET_DATA / "franka_panda" / "panda.urdf")
CASE = Case(PANDA, "rough", 500.0, 7, OURS)


@pytest.fixture(scope="module")
def learned():
    return Workcell(CASE).learn()


@pytest.fixture
def cell(learned):
    return learned.copy()


def largest_step(cell, seconds):
    """Return the largest change of the command in a step, as a share of the torque limit."""
    torques = [cell.arm.torque, *(cell.arm.torque for _ in cell.steps(seconds))]
    return (np.abs(np.diff(torques, axis=0)) / cell.arm.limits.torque).max()


def highest_speed(cell, seconds):
    return max(math.hypot(*cell.motion_of()[1]) for _ in cell.steps(seconds))


@pytest.mark.parametrize(
    ("stiffness", "speed", "elbow", "peak"),
    [
        (HAND, 0.17, False, 70),
        (TABLE, 0.17, False, 200),
        (HAND, 0.17, True, 80),
        (HAND, 0.005, False, 60),
    ],
)
def test_a_contact_stops_the_arm_and_is_let_go(cell, stiffness, speed, elbow, peak):
    found = hit(cell, stiffness, speed, elbow)
    assert 40 < found.peak < peak
    assert found.seconds < 0.5
    assert found.speed < 0.05
    assert cell.arm.mode is Mode.HOLDING
    assert ("on panda_grasptarget" in cell.arm.reason.message) != elbow


@pytest.mark.parametrize("controller", ["krls_ff", "pid"])
def test_a_fresh_arm_stops_too(controller):
    assert hit(Workcell(CASE._replace(settings={"controller": controller})), HAND).peak < 110


def test_nothing_is_learned_from_a_slow_press(learned):
    assert collisions.next_pass(learned, 0.01) < 1.3


def test_a_steady_push_is_estimated_while_the_arm_moves(cell):
    assert collisions.push_errors(cell)[1] < 5


def test_a_part_within_the_limit_is_no_collision():
    assert collisions.false_alarms(Workcell(CASE), 0.3) == []


def test_the_least_force_is_below_half_of_the_urdfs(cell):
    ours, urdf = thresholds.in_simulation(cell, 3)
    assert 0 < ours < urdf / 2


def test_a_heavy_part_stops_the_arm_and_the_message_says_to_announce_it(cell):
    cell.plant.part = 3.0
    cell.arm.touch._limit = cell.arm.limits.force = 20.0
    cell.run(2.0)
    assert cell.arm.reason.cause is Cause.COLLISION
    assert "announce it on ~/payload" in cell.arm.reason.message


@pytest.mark.parametrize("lead", [0.0, 1.5])
def test_an_announced_part_is_carried_and_is_no_external_force(cell, lead):
    cell.arm.touch._limit = cell.arm.limits.force = 20.0
    for mass in (3.0, 0.0):
        cell.arm.set_payload(mass)
        assert lead == 0 or highest_speed(cell, lead) < 0.03
        cell.plant.part = mass
        cell.run(1.0)
        assert cell.tool_error(cell.poses(1, int(mass))) < 0.5
        cell.run(0.3)
        assert np.linalg.norm(cell.arm.external_wrench[:3]) < 5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((-1.0,), "mass"),
        ((math.nan,), "mass"),
        ((2000.0,), "mass.*at most"),
        ((20.0,), "panda_joint. would need"),
        ((1.0, (0, 0, 50.0)), "centre.*at most"),
        ((1.0, (0, 0)), "centre: give 3"),
        ((1.0, (0, 0, 0), (-0.1, 0, 0, 0.1, 0, 0.1)), "negative moment"),
    ],
)
def test_an_impossible_payload_is_refused(learned, arguments, cause):
    with pytest.raises(InputError, match=cause):
        learned.arm.set_payload(*arguments)
    assert not learned.arm.touch.payload.believed(soft=True).any()


def test_a_spring_on_the_learned_model_is_accurate(learned):
    ours, least_squares, urdf = (softness.soft_error(learned.copy(), m) for m in softness.MODELS)
    assert ours < min(urdf / 10, least_squares / 2)


def test_a_push_deflects_the_tool_by_its_force_over_the_stiffness(cell):
    for share, friction in zip(
        softness.deflections(cell), softness.friction_shares(cell), strict=True
    ):
        assert abs(share - 1) < 0.2 + friction


def test_a_joint_spring_yields_for_good_and_is_left_without_a_bump(cell):
    arm, push = cell.arm, np.array((0.0, 0.0, -30.0))
    arm.set_impedance(mode="joint", joint_stiffness=100.0)
    assert largest_step(cell, 0.6) < 0.02
    cell.plant.surroundings = Surroundings(push=tuple(push))
    cell.run(3.0)
    torque = push.dot(
        cell.model.link_motion(cell.model.tool, cell.plant.true_state.position)[1][:3]
    )
    # That is the friction at rest.
    assert -100 * arm.terms.observation.error == pytest.approx(torque, abs=4.5)
    arm.set_impedance(joint_stiffness=400.0)
    assert largest_step(cell, 0.1) < 0.05
    arm.set_impedance(mode="stiff")
    assert highest_speed(cell, 2.0) < 0.4
    assert arm.reason is None
    assert np.abs(arm.terms.observation.error).max() < 1e-3


def test_a_deflected_spring_that_is_made_stiff_goes_straight_back(cell):
    start = cell.motion_of()[0]
    cell.arm.set_impedance(mode="tool", stiffness=100.0)
    cell.plant.surroundings = Surroundings(push=(0.0, 12.0, 0.0))
    cell.run(2.0)
    cell.plant.surroundings = Surroundings()
    cell.arm.set_impedance(stiffness=5000.0)
    away = math.dist(start, cell.motion_of()[0])
    assert away > 0.05
    assert highest_speed(cell, 2.0) < 0.35
    assert math.dist(start, cell.motion_of()[0]) < 0.005


def test_a_force_that_grows_slowly_in_motion_is_not_learned_away(cell):
    for time in cell.moves(cell.poses(14, 3, 0.6)):
        if cell.arm.reason:
            break
        cell.plant.surroundings = Surroundings(push=(0.0, 0.0, 3.0 * time))
    assert cell.arm.reason.cause is Cause.COLLISION
    assert 3.0 * time < 70


def test_a_part_that_is_announced_and_never_comes_does_not_move_a_stiff_arm(cell):
    cell.arm.set_payload(8.0)
    assert highest_speed(cell, 1.5) < 0.01
    assert cell.tool_error(cell.poses(1, 0)) < 0.3


def test_no_spring_is_stiffer_than_the_gains_allow(cell):
    cell.arm.set_impedance(mode="tool", stiffness=1e6, rotational_stiffness=1e6)
    assert cell.tool_error(cell.poses(1, 8)) < 0.5
    assert cell.arm.compliance.impedance.capped < 0.01
    assert not cell.arm.oscillation


@pytest.mark.parametrize("call", ["cancel", "stop"])
def test_stopping_a_deflected_spring_does_not_snap_it_back(cell, call):
    cell.arm.set_impedance(mode="tool")
    cell.plant.surroundings = Surroundings(push=(0.0, 25.0, 0.0))
    cell.run(2.0)
    getattr(cell.arm, call)()
    assert highest_speed(cell, 1.0) < 0.02
    assert (cell.arm.terms.soft is None) == (call == "stop")


def test_guiding_halves_the_force_and_the_arm_stays_where_it_is_left(learned, monkeypatch):
    monkeypatch.setattr(softness, "DRIFT_SECONDS", 1.0)
    plain, loaded = (
        softness.guided(learned.copy(), gravity_alone=True),
        softness.guided(learned.copy(), True),
    )
    assert softness.guided(learned.copy()).force < plain.force / 2
    assert loaded.drift < 0.5


def test_a_guided_arm_stays_inside_its_limits(cell):
    arm = cell.arm
    arm.guide()
    with pytest.raises(CallOrderError, match="being guided"):
        cell.moves(cell.poses(1, 0))
    for _ in cell.steps(8.0):
        sideways = cell.model.link_motion(cell.model.tool, cell.plant.true_state.position)[1][:3, 0]
        cell.plant.surroundings = Surroundings(push=tuple(15 * sideways / np.linalg.norm(sideways)))
    assert arm.guiding
    position = cell.plant.true_state.position
    assert 0 < np.minimum(arm.limits.upper - position, position - arm.limits.lower).min() < 0.15
    arm.guide(False)
    cell.plant.surroundings = Surroundings()
    assert highest_speed(cell, 1.0) < 0.1
    cell.visit((0.9 * position + 0.1 * cell.home)[None])
    assert arm.reason is None


@pytest.mark.parametrize("end", ["call", "break"])
def test_an_arm_that_was_guided_away_does_not_go_back(end):
    cell = Cell(COBOT, {"controller": "krls_ff"}, {"viscous_friction": 5.0}, start=[0.5] * 6)
    cell.activate().run(0.5)
    if end == "call":
        cell.arm.follow(JointTarget(cell.home))
        cell.run(1.0)
    cell.arm.guide()
    for shift in np.linspace(0.0, 0.1, 200):
        cell.place(cell.home + shift, 0.25)
        cell.run(cell.period)
    cell.run(0.5)
    left = cell.position
    cell.arm.guide(False) if end == "call" else cell.run(0.15, deaf=True)
    cell.run(2.0)
    assert cell.arm.mode is Mode.TRACKING
    assert not cell.arm.guiding
    assert np.abs(cell.position - left).max() < 0.02 < np.abs(left - cell.home).max() / 3


def test_a_raised_force_limit_does_not_let_a_push_be_learned():
    cell = Workcell(CASE._replace(settings=OURS | {"limits.force": 1000.0}))
    cell.visit(cell.poses(5, 0))
    assert collisions.push_errors(cell)[0] < 5


def test_guiding_is_refused_in_motion_and_under_an_unknown_part(cell):
    cell.plant.part = 2.0
    cell.moves(cell.poses(1, 9))
    with pytest.raises(CallOrderError, match="must stand still"):
        cell.arm.guide()
    cell.run(2.7)
    with pytest.raises(CallOrderError, match="announce the part"):
        cell.arm.guide()


def test_a_fresh_arm_without_friction_does_not_float_away():
    cell = Cell(COBOT, {"controller": "krls_ff"}, {"mass_error": 0.1}).activate()
    cell.run(1.5)
    cell.arm.guide()
    positions = cell.run(2.0)[0]
    assert np.ptp(positions, axis=0).max() < 0.05
    assert cell.speed < 0.01


def test_a_checkpoint_keeps_the_model_and_an_older_one_lends_its_physics(learned, tmp_path):
    learned.arm.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as arrays:
        np.savez(tmp_path / "older.npz", **{n: a for n, a in arrays.items() if ".touch." not in n})
    for name in ("model", "older"):
        arm = ArmController.from_urdf(PANDA, joint_count=7, load=tmp_path / f"{name}.npz")
        assert arm.touch.estimate.free.least_friction()[:4] == pytest.approx(1.1, abs=0.4)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"impedance": {"mode": "tool"}, "model": "none"}, "needs a model"),
        ({"impedance": {"stiffness": [1.0, 2.0]}}, "one for each axis"),
        ({"impedance": {"joint_stiffness": [1.0, 2.0]}}, "2 values for 7 joints"),
    ],
)
def test_a_spring_that_cannot_be_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        ArmController.from_urdf(PANDA, joint_count=7, **settings)


def test_a_small_arm_has_a_lower_force_limit(data):
    forces = [
        ArmController.from_urdf(data / "urdf" / f"{n}.urdf").limits.force
        for n in ("ur5e", "vx300s")
    ]
    assert forces[0] == 50 > 2 * forces[1] > 10
