"""Arms as their makers ship them run, or are refused with advice that works."""

import argparse
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from support.arms import joint, link, robot, wheel

from svmrl_ros import Simulation
from svmrl_ros.bench.mismatch import IIWA
from svmrl_ros.cli.bringup.simulation import OPTIONS, plan_simulation
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.errors import InputError
from svmrl_ros.options import add_options, given_options
from svmrl_ros.sim.settings import SimulatorSettings
from svmrl_ros.sim.simulation import SimulatedArm

CASES = Path(__file__).with_name("cases")


def error_of(simulation):
    """Return the largest error of an episode that no limit has stopped."""
    episode = simulation.run_episode()
    simulation.close()
    assert simulation.controller.reason is None
    return abs(episode.error).max()


def test_the_simulated_arm_has_the_rotors_and_the_driver_that_the_settings_state():
    stated = {"rotor_inertia": 0.05, "driver_adds_gravity": True, "episode_duration": 1.0}
    assert error_of(Simulation.from_urdf(CASES / "small_flange.urdf", **stated)) < 0.002
    other = Simulation.from_urdf(
        CASES / "small_flange.urdf", imperfections={"rotor_inertia": 0.1}, **stated
    )
    assert other.arm.plant.true_model.rotor_inertia.tolist() == [0.1] * 3


def test_only_an_arm_that_cannot_be_real_gets_rotors_that_nobody_stated():
    def rotors(name, **settings):
        return Simulation.from_urdf(CASES / name, **settings).arm.plant.true_model.rotor_inertia

    assert not rotors("small_flange.urdf").any() and not rotors(IIWA).any()
    assert not rotors("light_wrist.urdf", rotor_inertia=0.0).any()
    assert error_of(Simulation.from_urdf(CASES / "light_wrist.urdf", episode_duration=2.0)) < 0.02


def test_tuning_keeps_within_a_low_velocity_limit(data):
    slow = {"limits": {"velocity": 0.3}, "episode_duration": 2.5}
    assert error_of(Simulation.from_urdf(data / "urdf" / "ur5e.urdf", **slow)) < 0.02


def test_a_path_may_end_on_a_limit():
    urdf, path = CASES / "rests_on_limit.urdf", CASES / "go_home.csv"
    assert error_of(Simulation.from_urdf(urdf, trajectory=path, episode_duration=4.5)) < 0.005


def test_the_default_path_shrinks_to_what_the_motors_can_do(tmp_path):
    def reach(effort):
        (urdf := tmp_path / "arm.urdf").write_text(
            wheel(1.0, f'<limit lower="-2" upper="2" effort="{effort}" velocity="3"/>')
        )
        return Simulation.from_urdf(urdf).task.motion.at(3.0).position

    assert reach(0.3) == pytest.approx(reach(50) / 2)


def test_a_fall_names_the_motor_that_was_too_weak():
    simulation = Simulation.from_urdf(
        CASES / "weak_shoulder.urdf",
        limits={"torque": [9, 20]},
        imperfections={"payload": 1.0},
        episode_duration=1.0,
    )
    simulation.run_episode()
    assert "torque of shoulder was at its limit of 9" in str(simulation.controller.reason)


def two_joints(first, second="", tip=None, kind="revolute"):
    return robot(
        link("upper"),
        tip or link("tip"),
        joint("a", "base", "upper", tags=first),
        joint("b", "upper", "tip", kind, tags=second or first),
    )


NONE = '<limit lower="0" upper="0" effort="0" velocity="0"/>'
SOME = '<limit lower="-2" upper="2" effort="50" velocity="3"/>'
NEEDS_ARGUMENT = two_joints(SOME).replace(
    'name="test"', 'name="$(arg label)" xmlns:xacro="http://www.ros.org/wiki/xacro"'
)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.urdf", (CASES / "weak_shoulder.urdf").read_text(), "shoulder needs a torque of 7"),
        ("a.urdf", two_joints(NONE), "no effort limit for a, b and no range for a, b"),
        ("a.urdf", two_joints(NONE, SOME, kind="continuous"), "no range for a\\."),
        ("a.urdf", two_joints(SOME, NONE, kind="prismatic"), "no range for b\\."),
        ("a.urdf", two_joints(SOME, tip='<link name="tip"/>'), 'joint "b" moves, has no mass'),
        ("a.urdf", wheel(0.5, f'{SOME}<dynamics friction="20"/>'), "spin has a friction of 20"),
        ("a.xacro", NEEDS_ARGUMENT, "needs the argument label"),
    ],
    ids=["weak", "no limits", "continuous", "prismatic", "no mass", "friction", "xacro"],
)
def test_the_options_that_a_refusal_gives_make_the_arm_run(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    given = {"urdf": str(tmp_path / name), "out": str(tmp_path / "run")}
    with pytest.raises(InputError, match=words) as refusal:
        plan_simulation(given, launched=False)
    add_options(parser := argparse.ArgumentParser(), OPTIONS)
    advice = re.search(r"--\w.*?(?=\.?$)", str(refusal.value))[0]
    given |= given_options(parser.parse_args(shlex.split(advice)))
    simulator, controller = (node.settings for node in plan_simulation(given, False).nodes[:2])
    assert error_of(Simulation(simulator, replace(controller, episode_duration=0.5))) < 0.02


@pytest.mark.parametrize("plant", ["rk4", "pybullet"])
def test_a_rotor_makes_up_for_a_link_without_inertia(tmp_path, plant):
    (urdf := tmp_path / "arm.urdf").write_text(wheel(0.0))
    with pytest.raises(InputError, match="give the setting `rotor_inertia`"):
        Simulation.from_urdf(urdf, plant=plant)
    given = {"plant": plant, "rotor_inertia": 0.05, "episode_duration": 0.5}
    assert error_of(Simulation.from_urdf(urdf, **given)) < 0.002


@pytest.mark.parametrize(
    ("wrong", "words", "mend"),
    [
        ('type="floating"', "make it fixed", lambda urdf: urdf.replace("floating", "fixed")),
        (
            'type="fixed"',
            'Add <link name="tip"/>',
            lambda urdf: urdf.replace("</robot>", '<link name="tip"/></robot>'),
        ),
    ],
)
def test_a_urdf_that_is_mended_as_told_is_read(wrong, words, mend):
    extra = joint("end", "disc", "tip").replace('type="revolute"', wrong)
    urdf = wheel(0.5).replace("</robot>", f"{extra}{link('tip') * ('floating' in wrong)}</robot>")
    with pytest.raises(InputError, match=words):
        ControllerSettings().build_model(urdf)
    assert ControllerSettings().build_model(mend(urdf)).joints == ("spin",)


def test_the_simulator_and_the_controller_choose_the_same_joints(data, tmp_path, capsys):
    urdf = str(data / "urdf" / "vx300s.urdf")
    plan = plan_simulation({"urdf": urdf, "out": str(tmp_path / "run")}, launched=False)
    assert "Left out: gripper, left_finger." in capsys.readouterr().err
    assert SimulatedArm(SimulatorSettings(urdf=urdf)).model.joints == plan.nodes[0].settings.joints
