import pytest
from support.arms import BULLET_PANDA, LIMIT, commands, joint, link, robot

from svmrl_ros import ArmController
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.model.urdf import read_urdf


def chain(parent, *names, tags=LIMIT):
    parents = parent, *(f"{name}_link" for name in names)
    return "".join(
        link(f"{name}_link") + joint(name, above, f"{name}_link", tags=tags)
        for name, above in zip(names, parents, strict=False)
    )


def mimic(name):
    return f'{LIMIT}<mimic joint="{name}"/>'


ARM = chain("base", "a", "b", "c")
SECOND = chain("base", "x", "y", "z")


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (chain("c_link", "gripper"), "a b c"),
        (chain("c_link", "gripper_roll", "jaw"), "a b c gripper_roll"),
        (link("moving_jaw") + joint("d", "c_link", "moving_jaw"), "a b c"),
        (chain("c_link", "d", "e") + chain("c_link", "f", "g"), "a b c"),
        (chain("c_link", "d") + chain("c_link", "e", tags=mimic("d")), "a b c"),
        (chain("c_link", "d") + chain("c_link", "finger"), "a b c d"),
        (chain("base", "left_wheel") + chain("a_link", "head"), "a b c"),
        (
            chain("a_link", "m") + chain("c_link", "d", tags=mimic("m")) + chain("d_link", "e"),
            "a b c e m",
        ),
        (chain("c_link", "d", "e") + chain("c_link", "camera"), "a b c d e"),
        (chain("c_link", "gripper_twist", "gripper"), "a b c gripper_twist"),
        (
            "".join(link(f"{n}_tire") + joint(n, "base", f"{n}_tire", "continuous") for n in "lr")
            + commands("effort", *"lr"),
            "a b c",
        ),
        (SECOND, "a b c"),
        (SECOND + commands("effort", *"zyx"), "x y z"),
        (SECOND + commands("effort", *"abcxyz"), "a b c x y z"),
        (SECOND + commands("position", *"xyz"), "a b c"),
        (chain("c_link", "finger") + commands("effort", "finger"), "a b c"),
        (chain("base", "wheel") + commands("effort", "wheel", *"ab"), "a b"),
    ],
)
def test_grippers_wheels_and_heads_are_not_the_arm(parts, expected):
    assert ControllerSettings().build_model(robot(ARM, parts)).joints == tuple(expected.split())


def test_the_tool_chooses_between_two_arms_and_never_cuts_one_short():
    model = ControllerSettings(tool="y_link").build_model(robot(ARM, SECOND))
    assert model.joints == ("x", "y", "z")
    assert "Left out: a, b, c." in model.left_out


def test_a_hand_alone_keeps_its_joints():
    hand = robot(chain("base", "finger_1", "finger_2"))
    assert ControllerSettings().build_model(hand).joints == ("finger_1", "finger_2")


@pytest.mark.parametrize(
    ("name", "count"), [("fr3", 7), ("panda", 7), ("vx300s", 6), ("moveo", 5), ("ur5e", 6)]
)
def test_the_makers_arms(data, name, count):
    urdf = read_urdf(data / "urdf" / f"{name}.urdf")
    assert len(ControllerSettings().build_model(urdf).joints) == count


def test_a_runs_config_or_checkpoint_with_every_joint_keeps_them(tmp_path):
    (urdf := tmp_path / "panda.urdf").write_text(BULLET_PANDA)
    # Each config.yaml holds this setting.
    whole = ArmController.from_urdf(urdf, joint_count=0)
    assert whole.model.joints[7:] == ("panda_finger_joint1",)
    whole.save(tmp_path / "model.npz")
    loaded = ArmController.from_urdf(urdf, load=tmp_path / "model.npz")
    assert loaded.model.joints == whole.model.joints


def test_the_tool_keeps_its_whole_chain():
    torso = robot(ARM, chain("c_link", "d", "e"), chain("c_link", "f", "g"))
    assert ControllerSettings(tool="g_link").build_model(torso).joints == tuple("abcfg")
