import itertools
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.arms import LIMIT, ODD_ARM, joint, link, robot

from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel, joint_names
from svmrl_ros.model.urdf import read_urdf

ONE = (link("a"), joint("j", "base", "a"))


def chain(count):
    names = ["base", *(f"l{index}" for index in range(count))]
    return robot(*(link(b) + joint(f"to_{b}", a, b) for a, b in itertools.pairwise(names)))


@pytest.mark.parametrize(
    ("urdf", "words"),
    [
        ("", "not well-formed"),
        ("<sdf/>", "<sdf>"),
        ('<robot xmlns:x="http://ros.org/wiki/xacro"><x:if/></robot>', "still xacro"),
        (robot(), "no revolute"),
        (robot(*ONE, link("a")), '2 links are named "a"'),
        (robot(*ONE, "<link/>"), "number 3 has no"),
        (robot(*ONE, link("b")), '"base" and "b"'),
        (robot(*ONE, joint("k", "base", "a")), 'link "a" is the child of both'),
        (robot(*ONE, link("b"), link("c"), joint("k", "b", "c"), joint("m", "c", "b")), "loop"),
        (robot(link("a"), joint("j", "base", "a", "floating")), "\"j\" has the type 'floating'"),
        (robot(link("a"), joint("j", "base", "a", "planar")), "\"j\" has the type 'planar'"),
        (robot(link("a"), '<joint name="j" type="fixed"/>'), '"j" needs both'),
        (robot(link("a"), joint("j", "base", "a", axis="0 0 0")), '"j" moves, so its <axis'),
        (robot(link("a"), joint("j", "base", "a", xyz="0,1 0 0")), '"j": <origin xyz> is \'0,1'),
        (robot(link("a"), joint("j", "base", "a", tags='<limit lower="1"/>')), "lower limit 1"),
        (robot(link("a"), joint("j", "base", "a", tags='<mimic joint="j"/>')), '"j" mimics itself'),
        (robot(link("a"), joint("j", "base", "a", tags='<dynamics damping="-1"/>')), "negative"),
        (robot(link("a", "nan"), ONE[1]), "\"a\": <mass value> is 'nan'"),
        (robot(link("a", -1), ONE[1]), '"a" has a negative mass'),
        (robot(link("a", 0), ONE[1]), 'link "a", which joint "j" moves, has no mass'),
        (robot('<link name="a"/>', ONE[1], link("b"), joint("k", "a", "b")), '"a".*has no mass'),
        (robot(link("a", 1, "0 1 0", 0), ONE[1]), 'link "a".*no inertia.*rotor_inertia'),
        (chain(129), "limit is 128"),
        (chain(1001), "limit is 1000"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_fault_is_named_and_nothing_else_is_printed(capfd, urdf, words):
    with pytest.raises(InputError, match=f"^arm.urdf.*{words}"):
        ArmModel(urdf, source="arm.urdf")
    assert capfd.readouterr() == ("", "")


def test_the_dfki_pendulum_may_hang_from_its_undeclared_world_link(data):
    assert len(ArmModel(read_urdf(data / "urdf" / "dfki_double_pendulum.urdf")).joints) == 2


def test_joints_run_from_base_to_tip_whatever_the_order_of_the_file():
    assert joint_names(ODD_ARM) == ("shoulder", "slide", "wrist", "pan")


@pytest.mark.parametrize(
    ("kind", "tags", "limits"),
    [
        ("revolute", LIMIT, (-2, 2, 3, 50)),
        ("continuous", LIMIT, (-np.inf, np.inf, 3, 50)),
        ("continuous", "", (-np.inf, np.inf, 0, 0)),
        ("revolute", "", (0, 0, 0, 0)),
        ("prismatic", '<limit upper="0.1" effort="-1" velocity="inf"/>', (0, 0.1, 0, 0)),
    ],
)
def test_limits_are_read_and_never_invented(kind, tags, limits):
    model = ArmModel(robot(link("a"), joint("j", "base", "a", kind, tags=tags)))
    assert (*model.lower, *model.upper, *model.velocity_limit, *model.effort_limit) == limits
    assert (*model.continuous, *model.prismatic) == (kind == "continuous", kind == "prismatic")


VALUES = [match.span(1) for match in re.finditer('="([^"]*)"', ODD_ARM)]
TAGS = [match.span() for match in re.finditer("<[^<]*/>", ODD_ARM)]
WORDS = [
    "",
    "0",
    "-1",
    "1e9",
    "1e-320",
    "1e999",
    "nan",
    "0 0 0",
    "1e9 1e9 1e9",
    "universe",
    "fixed",
]
WORDS += ["prismatic", "base", "hand", "slide", "follow", "a&amp;b", "关节", "<", "&#10;"]


@settings(max_examples=400)
@given(
    st.dictionaries(st.sampled_from(VALUES), st.sampled_from(WORDS), max_size=3),
    st.sampled_from(TAGS),
)
def test_any_damaged_urdf_gives_a_sound_model_or_a_message(capfd, changes, removed):
    urdf = ODD_ARM[: removed[0]] + " " * (removed[1] - removed[0]) + ODD_ARM[removed[1] :]
    for (begin, end), word in sorted(changes.items(), reverse=True):
        urdf = urdf[:begin] + word + urdf[end:]
    try:
        model = ArmModel(urdf)
    except InputError as error:
        assert str(error).startswith("the URDF")
    else:
        ones = np.ones(len(model.joints))
        assert np.isfinite(model.inverse_dynamics(ones, ones, ones)).all()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["universe", "root_joint", "a&amp;b", "关节", "upper"])
def test_a_joint_may_have_any_name(name):
    renamed, ones = ArmModel(ODD_ARM.replace('"wrist"', f'"{name}"')), np.ones(4)
    assert renamed.gravity(ones) == pytest.approx(ArmModel(ODD_ARM).gravity(ones))
