"""Tuning and the oscillation watch, in closed loop on arms with gears."""

import numpy as np
import pytest
from support.arms import BULLET_DATA, COBOT, wheel
from support.driver import Cell

from svmrl_ros import ArmController, Simulation
from svmrl_ros.bench.geared import OURS
from svmrl_ros.bench.geared.runs import Case, build, judge
from svmrl_ros.bench.mismatch import IIWA
from svmrl_ros.control.gains import watch
from svmrl_ros.control.safety.board import Board
from svmrl_ros.control.safety.handover import Handover, guard_settings
from svmrl_ros.errors import InputError
from svmrl_ros.model.payload import Tool
from svmrl_ros.model.state import Reference

PANDA = str(BULLET_DATA / "franka_panda" / "panda.urdf")
# The link is 15 times as heavy as its rotor, so the gain of a rigid arm is far too high.
GEAR = {
    "rotor_inertia": 0.1,
    "stiffness": 5000.0,
    "coulomb_friction": 0.5,
    "command_delay": 0.003,
    "encoder_resolution": 5e-5,
    "velocity_filter": 100.0,
}


@pytest.fixture
def simulate(tmp_path):
    def simulation(moment=1.5, gear=GEAR, seconds=6.0, **settings):
        (tmp_path / "wheel.urdf").write_text(wheel(moment))
        settings = {"controller": "computed_torque", "episode_duration": seconds} | settings
        return Simulation.from_urdf(
            tmp_path / "wheel.urdf", plant="mujoco", imperfections=gear, **settings
        )

    return simulation


def roughness(episode):
    return np.diff(episode.torque[-300:], axis=0).std()


@pytest.mark.parametrize("gains", [{"bandwidth": 12.0}, {"gain": 25.0, "slope": 25.0}])
def test_an_oscillation_is_named_and_ended(simulate, gains):
    simulation = simulate(pd=gains)
    episode, arm = simulation.run_episode(), simulation.controller
    name, _, hertz, _ = arm.oscillation.split()
    assert (arm.reason, name) == (None, "spin")
    assert 37 < float(hertz) < 70
    assert roughness(episode) < 0.6
    assert arm.terms.pd.gain.item() < 10


@pytest.mark.parametrize(
    ("moment", "gear", "least", "most"),
    [
        (1.5, GEAR, 3.0, 7.0),
        (1.5, GEAR | {"stiffness": 0.0}, 100.0, 230.0),
        (1e-3, GEAR, 6.0, 16.0),
    ],
    ids=["flexible", "rigid", "light wrist"],
)
def test_tuning_finds_the_gain_of_the_inertia_that_the_motor_feels(
    simulate, moment, gear, least, most
):
    simulation = simulate(moment, gear, 7.0)
    simulation.run_episode()
    arm = simulation.controller
    assert (arm.reason, arm.oscillation) == (None, "")
    assert least < arm.terms.pd.gain.item() < most
    assert not arm.terms.tuner.searching.any() and not arm.terms.tuner.torque.any()


def test_a_tuned_gain_that_has_lost_its_margin_falls_before_the_joint_oscillates(
    simulate, monkeypatch
):
    def notice():
        simulation = simulate(seconds=4.0)
        simulation.controller.terms.tuner.adopt("[[0], [0.055], [0]]")
        simulation.run_episode()
        return simulation.controller.oscillation

    assert not notice()
    monkeypatch.setattr(watch, "RISING_SWINGS", 10**9)
    assert notice()


def test_a_reference_that_swings_is_no_oscillation(simulate):
    class Wiggle:
        def at(self, time):
            angle, size = np.array([40 * time]), 0.004 * min(time, 1.0)
            return Reference(*(size * 40**k * np.sin(angle + k * np.pi / 2) for k in range(3)))

    simulation = simulate(gear={}, seconds=3.0, controller="pd", pd={"bandwidth": 50.0})
    simulation.task = simulation.task._replace(motion=Wiggle())
    episode, arm = simulation.run_episode(), simulation.controller
    assert episode.torque.max() > 0.12 * 50
    assert (arm.reason, arm.oscillation) == (None, "")


def test_a_tool_that_shakes_the_arm_does_not_take_all_its_gain(simulate):
    arm = simulate().controller
    arm.activate((0.0, [0.0], [0.0]))
    for time in np.arange(4000) / 500:
        arm.command((time, [0.004 * np.sin(150 * time)], [0.6 * np.cos(150 * time)]))
        arm.learn()
    assert arm.oscillation == "spin at 24 Hz"
    assert arm.terms.pd.gain.item() > 0.1 * arm.terms.pd.safe_levels.item()


def test_an_arm_on_its_brakes_gets_no_dither_and_no_higher_gain(simulate):
    arm = simulate().controller
    arm.activate((0.0, [0.0], [0.0]))
    torques = [(arm.command((step / 500, [0.0], [0.0])), arm.learn())[0] for step in range(500)]
    assert not np.any(torques)
    assert arm.terms.pd.gain.item() <= arm.terms.pd.safe_levels.item()


def test_sensor_noise_at_rest_is_not_taken_for_motion():
    plant = {"coulomb_friction": 5.0, "position_noise": 1e-4, "velocity_noise": 0.1}
    cell = Cell(wheel(0.5), plant=plant).activate()
    cell.run(1.0)
    assert not any((cell.run(0.002), cell.arm.terms.tuner.torque.any())[1] for _ in range(1000))


def test_gains_that_are_set_are_left_alone(simulate):
    simulation = simulate(seconds=2.0, pd={"gain": 3.0, "slope": 10.0})
    episode, terms = simulation.run_episode(), simulation.controller.terms
    assert (terms.tuner, terms.pd.filter, terms.pd.gain.item()) == (None, None, 3.0)
    assert roughness(episode) < 0.2


def test_the_gains_reach_the_checkpoint_and_the_guard(simulate, tmp_path):
    ours = {"controller": "krls_ff"}
    first = simulate(seconds=2.0, **ours)
    first.run_episode()
    arm = first.controller
    arm.save(tmp_path / "model.npz")
    second = simulate(seconds=2.0, load=tmp_path / "model.npz", **ours)
    assert np.array_equal(second.run_episode().torque, first.run_episode().torque)
    with pytest.raises(InputError, match="with the whole URDF"):
        simulate(load=tmp_path / "model.npz", controller="krls_ff", model="none")

    controller = Handover(arm, Board(tmp_path / "board"), 0.0)
    spare = ArmController(guard_settings(arm.settings))
    untuned = spare.terms.pd.schedule.parameters
    guard = Handover(spare, Board(tmp_path / "board"), 0.0, controller.team)
    controller.activate(0.0, arm.torque)
    controller.board.close()
    for step in range(1, 5):
        spare.states.push(2_000_000 * step, np.zeros(1), np.zeros(1), step / 500)
        torque = guard.command(step / 500)
        guard.finish(step / 500)
    assert torque is not None
    assert spare.terms.pd.gain == pytest.approx(arm.terms.pd.gain)
    assert not np.array_equal(spare.terms.pd.schedule.parameters, untuned)


def test_a_geared_panda_is_tracked_with_nothing_but_its_urdf():
    simulation = build(Case(PANDA, "geared", 500.0, 0, OURS, moves=5))
    result = judge(simulation, simulation.run_episode())
    assert result.trouble == ""
    assert result.error < 3.0


def test_a_geared_panda_whose_learned_payload_is_gone_starts_no_worse_than_a_fresh_one(tmp_path):
    def error(payload, moves, **settings):
        simulation = build(Case(PANDA, "geared", 500.0, 0, OURS | settings, moves=moves))
        flaws = {"imperfections.payload": payload}
        other = Simulation(simulation.settings.updated(flaws), simulation.controller.settings)
        other.task = simulation.task
        episode = other.run_episode()
        if payload:
            other.controller.save(tmp_path / "model.npz")
        return np.linalg.norm(
            Tool(other.controller.model).errors(episode.position, episode.reference)
        )

    error(2.0, 4)
    assert error(0.0, 1, load=str(tmp_path / "model.npz")) < 1.2 * error(0.0, 1)


def test_a_wrist_under_a_payload_is_tuned_although_its_answer_is_faint(data):
    case = Case(str(data / "urdf" / "panda.urdf"), "rough", 500.0, 0, OURS, moves=3)
    simulation = build(case)
    simulation.arm.plant._plant.set_payload(1.7)
    simulation.run_episode()
    pd = simulation.controller.terms.pd
    assert pd.schedule.levels[5] > 4 * pd.safe_levels[5]


@pytest.mark.parametrize("seed", [9, 14])
def test_a_wrist_with_much_friction_and_a_heavy_rotor_is_not_taken_for_dead(data, seed):
    case = Case(str(data / "urdf" / "ur5_robot.urdf"), "random", 500.0, seed, OURS, moves=2)
    simulation = build(case)
    simulation.run_episode()
    assert simulation.controller.reason is None


def test_a_part_that_a_rough_panda_picks_up_or_puts_down_at_rest_is_carried():
    simulation = build(Case(PANDA, "rough", 500.0, 0, OURS, moves=3))
    simulation.task = simulation.task._replace(end=simulation.task.steps / 500)
    simulation.run_episode()
    arm, plant, tool = simulation.controller, simulation.arm, Tool(simulation.controller.model)
    for mass in (2.0, 0.0):
        plant.plant._plant.set_payload(mass)
        errors = []
        for _ in range(500):
            plant.step(arm.command(plant.measurement, plant.steps / 500))
            arm.learn()
            errors.append(tool.errors(plant.state.position[None], arm.reference.position[None]))
        assert errors[-1] < 3e-4 < max(errors)


def test_gains_do_not_rise_while_another_controller_follows_the_same_path():
    cell = Cell(COBOT, {"controller": "pid"}).activate()
    arm, rng, pd = cell.arm, np.random.default_rng(0), cell.arm.terms.pd
    arm.follow(cell.path)
    for step in range(1, 1500):
        position, velocity, _ = cell.path.at(step / 500 - 0.004 * (step > 2))
        stamp, noise = cell.stamp + 2_000_000 * step, rng.normal(0, 0.005, 6)
        arm.states.push(stamp, position, velocity + noise, cell.now + step / 500)
        arm.command(None, cell.now + step / 500)
        arm.learn()
    assert arm.reason is None
    assert (pd.schedule.levels <= 1.01 * pd.safe_levels).all()


@pytest.mark.parametrize(("urdf", "drive"), [(IIWA, "can"), (PANDA, "belt")], ids=["iiwa", "panda"])
def test_a_slow_loop_neither_throws_a_light_wrist_nor_drops_a_soft_shoulder(urdf, drive):
    # A rotor that rings on its belt may pass the default velocity limit.
    simulation = build(Case(urdf, drive, 100.0, 0, OURS | {"limits.velocity": 5.0}, moves=5))
    episode = simulation.run_episode()
    assert simulation.controller.reason is None
    assert np.abs(episode.position - episode.reference).max() < 0.2
