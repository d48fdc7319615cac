import os
import shutil

import numpy as np
import pytest
from support.arms import TWO_LINK

from svmrl_ros.errors import InputError
from svmrl_ros.model import xacro_file
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.urdf import MAX_MEGABYTES, read_urdf


def xacro(body):
    return f'<robot name="a" xmlns:xacro="http://www.ros.org/wiki/xacro">{body}</robot>'


ROD = xacro("""
<xacro:macro name="rod" params="name parent mass">
  <link name="${name}"><inertial><origin xyz="0.5 0 0"/><mass value="${mass}"/></inertial></link>
  <joint name="${name}_joint" type="continuous">
    <parent link="${parent}"/><child link="${name}"/><axis xyz="0 -1 0"/>
  </joint>
</xacro:macro>""")


@pytest.mark.parametrize("name", ["arm.urdf.xacro", "arm.urdf"])
def test_xacro_expands_includes_macros_and_default_arguments(tmp_path, name):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "rod.xacro").write_text(ROD)
    (tmp_path / name).write_text(
        xacro("""<xacro:include filename="parts/rod.xacro"/><xacro:arg name="kg" default="3"/>
        <link name="base"/><xacro:rod name="upper" parent="base" mass="$(arg kg)"/>""")
    )
    model = ArmModel(read_urdf(tmp_path / name))
    assert model.joints == ("upper_joint",)
    assert model.gravity(np.zeros(1)) == pytest.approx([3 * 9.8 * 0.5])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('<xacro:include filename="$(find no_such_robot)/a.xacro"/>', "no_such_robot.*Source the"),
        ('<xacro:include filename="absent.xacro"/>', "absent.xacro"),
        ('<xacro:include filename="arm.xacro"/>', "cannot expand"),
        ('<link name="${length}"/>', "length"),
        ('<link name="${1/0}"/>', "division"),
        ('<link name="$(arg ur_type)"/>', '--xacro-args "ur_type:=VALUE"'),
        ("<xacro:elbow/>", "elbow"),
        ("<link>", "line 1"),
    ],
)
def test_a_faulty_xacro_file_gives_one_message(tmp_path, capfd, body, words):
    (tmp_path / "arm.xacro").write_text(xacro(body))
    with pytest.raises(InputError, match=f"arm.xacro.*{words}"):
        read_urdf(tmp_path / "arm.xacro")
    assert capfd.readouterr() == ("", "")


def test_find_reaches_the_package_around_the_file(tmp_path):
    (tmp_path / "urdf").mkdir()
    (tmp_path / "package.xml").write_text("<package><name>my_description</name></package>")
    (tmp_path / "rod.xacro").write_text(ROD)
    (tmp_path / "urdf" / "arm.xacro").write_text(
        xacro("""<xacro:include filename="$(find my_description)/rod.xacro"/>
        <link name="base"/><xacro:rod name="upper" parent="base" mass="1"/>""")
    )
    before = dict(os.environ)
    assert ArmModel(read_urdf(tmp_path / "urdf" / "arm.xacro")).joints == ("upper_joint",)
    assert dict(os.environ) == before


def package(folder, name):
    folder.mkdir(parents=True)
    (folder / "package.xml").write_text(f"<package><name>{name}</name></package>")
    return folder


def test_find_reaches_the_workspace_and_needs_no_package_that_is_only_named(tmp_path):
    arm = package(tmp_path / "src" / "maker" / "robots" / "arm", "arm") / "arm.xacro"
    arm.write_text(
        xacro("""<xacro:include filename="$(find parts)/rod.xacro"/>
        <gazebo><a>$(find arm)/a.yaml</a><b>file://$(find absent)/b.stl</b></gazebo>""")
    )
    (package(tmp_path / "far" / "rods", "parts") / "rod.xacro").write_text(ROD)
    with pytest.raises(InputError, match=r"package parts.*put the package beside"):
        read_urdf(arm)
    for place in (arm.parents[1], tmp_path / "src"):
        shutil.copytree(tmp_path / "far" / "rods", place / "rods")
        urdf = read_urdf(arm)
        shutil.rmtree(place / "rods")
        assert f"<a>{arm.parent}/a.yaml</a>" in urdf
        assert "<b>package://absent/b.stl</b>" in urdf


def test_arguments_are_taken_and_a_default_counts_before_its_line(tmp_path):
    (path := tmp_path / "arm.xacro").write_text(
        xacro('<xacro:arg name="label" default="x"/><a b="$(arg ur_type)"/>').replace(
            'name="a"', 'name="$(arg label)"'
        )
    )
    urdf = read_urdf(path, "ur_type:='ur 5' spare:=1")
    assert '<robot name="x"' in urdf
    assert '<a b="ur 5"/>' in urdf
    with pytest.raises(InputError, match="not NAME:=VALUE"):
        read_urdf(path, "label=a")
    with pytest.raises(InputError, match=r"no argument labels\. Did you mean label"):
        read_urdf(path, "labels:=a")


ENDLESS = """<xacro:macro name="m" params="n"><xacro:if value="${n}">
<xacro:m n="${n - 1}"/><xacro:m n="${n - 1}"/></xacro:if></xacro:macro><xacro:m n="60"/>"""


@pytest.mark.parametrize(
    ("body", "words"), [(ENDLESS, "calls itself"), ("<a b=\"${'a' * 10**10}\"/>", "1 GB")]
)
def test_a_file_without_an_end_is_refused(tmp_path, monkeypatch, body, words):
    monkeypatch.setattr(xacro_file, "MAX_SECONDS", 1)
    (tmp_path / "arm.xacro").write_text(xacro(body))
    with pytest.raises(InputError, match=words):
        read_urdf(tmp_path / "arm.xacro")


def test_a_file_saved_on_windows_gives_the_same_arm(tmp_path):
    (tmp_path / "arm.urdf").write_bytes(("\n" + TWO_LINK).replace("\n", "\r\n").encode("utf-8-sig"))
    assert ArmModel(read_urdf(tmp_path / "arm.urdf")).description == ArmModel(TWO_LINK).description


def test_a_missing_or_huge_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such URDF"):
        read_urdf(tmp_path / "arm.urdf")
    with (tmp_path / "arm.urdf").open("wb") as stream:
        stream.truncate(MAX_MEGABYTES * 10**6 + 1)
    with pytest.raises(InputError, match="limit of 10 MB"):
        read_urdf(tmp_path / "arm.urdf")
    with pytest.raises(InputError, match="limit of 10 MB"):
        ArmModel(TWO_LINK + " " * MAX_MEGABYTES * 10**6)
