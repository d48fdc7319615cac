import sys
from contextlib import suppress

import pytest
import rclpy
from hypothesis import given
from hypothesis import strategies as st

from svmrl_ros.cli.bringup.configuration import controller_from, read_config, with_file
from svmrl_ros.cli.bringup.hardware import plan_control
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.errors import InputError
from svmrl_ros.files import TWO_LINK_URDF
from svmrl_ros.nodes.parameters import read_settings
from svmrl_ros.parameter_files import node_values, parameter_file
from svmrl_ros.sim.settings import TWO_LINK_CONFIG, SimulatorSettings, two_link

NODES = {"svmrl_controller": ControllerSettings(), "arm_sim": SimulatorSettings()}


def load(tmp_path, content):
    path = tmp_path / "arm.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    given = read_config(path, NODES)
    return [with_file(settings, given[node], path) for node, settings in NODES.items()]


@pytest.mark.parametrize(
    "text",
    [
        "svmrl_controller:\n  ros__parameters:\n    pd:\n      bandwidth: 20\n",
        "\ufeffsvmrl_controller:\r\n\r\n  ros__parameters:\r\n    pd.bandwidth: 2e1\r\n",
        "/sim/svmrl_controller: {ros__parameters: {pd.bandwidth: 20.0}}",
        "/**/svmrl_controller: {ros__parameters: {pd.bandwidth: 20.0}}",
        "sim: {svmrl_controller: {ros__parameters: {pd.bandwidth: 20.0}}}",
        "/**: {ros__parameters: {pd.bandwidth: 20.0}}",
        "svmrl_controller: {ros__parameters: {pd.bandwidth: 20, limits: }}",
        "svmrl_controller: {ros__parameters: {pd.bandwidth: 20}}\n"
        "/**: {ros__parameters: {pd.bandwidth: 5}}\narm_sim: {ros__parameters: }",
    ],
)
def test_a_section_applies_however_it_is_addressed(tmp_path, text):
    assert load(tmp_path, text)[0].pd.bandwidth == 20


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no settings found"),
        ("rate: 100", "rate is outside 'ros__parameters'"),
        ("arm_sim: {ros_parameters: {plant: rk4}}", "is outside 'ros__parameters'"),
        ("arm_sim: {ros__parameters: [1]}", "must hold 'name: value' lines"),
        ("svmrl_controler: {ros__parameters: {rate: 1}}", "Did you mean svmrl_controller"),
        ("arm_sim: {ros__parameters: {controller: pd}}", "It belongs under svmrl_controller"),
        ("/**: {ros__parameters: {rat: 100}}", "rat: no such setting. Did you mean rate"),
        ("arm_sim: {ros__parameters: {progress: true}}", "the command sets this itself"),
        ("arm_sim:\n  ros__parameters:\n    gui: true\n    gui: false", "line 4: .* given twice"),
        ("arm_sim: {ros__parameters: {habits.split: true, habits: {split: no}}}", "given twice"),
        ("arm_sim:\n\tros__parameters:", "line 2: not valid YAML"),
        ("a: &a {b: *a}", "levels"),
        ("[" * 5000, "not valid YAML"),
        (b"\xff\xfea\x00", "not UTF-8"),
        ("#" * 1_000_001, "past the limit of 1 MB"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"arm.yaml: .*{message}"):
        load(tmp_path, text)


def test_written_settings_read_back_the_same(tmp_path):
    simulator, controller = two_link()
    controller = controller.updated({"trajectory": "a: 'b' #é.csv", "joints": ["1", "no"]})
    path = tmp_path / "config.yaml"
    path.write_text(parameter_file({"arm_sim": simulator, "svmrl_controller": controller}), "utf-8")
    assert ControllerSettings().updated(node_values(path, "svmrl_controller")) == controller
    assert SimulatorSettings().updated(node_values(path, "arm_sim")) == simulator


TWO_ARMS = """
/left/svmrl_controller:
  ros__parameters: {limits.torque: 5.0}
/right/svmrl_controller:
  ros__parameters: {limits.torque: 80.0, driver_adds_gravity: true}
"""


@pytest.mark.parametrize(
    ("section", "namespaces"),
    [
        ("svmrl_controller", "/ /a /b /a/b /b/a"),
        ("/**", "/ /a /b /a/b /b/a"),
        ("/*", "/"),
        ("/a/svmrl_controller", "/a"),
        ("a/b/svmrl_controller", "/a/b"),
        ("/a/*", "/a"),
        ("/a/**", "/a /a/b"),
        ("/*/svmrl_controller", "/a /b"),
        ("/**/a/svmrl_controller", "/a /b/a"),
        ("/a/**/svmrl_controller", "/a /a/b"),
    ],
)
def test_a_section_with_a_namespace_applies_only_there_and_wins(tmp_path, section, namespaces):
    (path := tmp_path / "arms.yaml").write_text(
        f"'**': {{ros__parameters: {{seed: 1}}}}\n{section}: {{ros__parameters: {{seed: 2}}}}"
    )
    for namespace in ("/", "/a", "/b", "/a/b", "/b/a"):
        seed = node_values(path, "svmrl_controller", namespace)["seed"]
        assert seed == (2 if namespace in namespaces.split() else 1)


def test_each_arm_gets_its_own_section_and_no_arm_gets_none_of_them(tmp_path):
    (path := tmp_path / "arms.yaml").write_text(
        TWO_ARMS + "svmrl_controller: {ros__parameters: {limits.torque: 1.0, limits.velocity: 9}}"
    )
    options = {"driver": "generic", "urdf": str(TWO_LINK_URDF), "config": str(path)}
    left = plan_control({**options, "namespace": "left", "out": str(tmp_path)}).nodes[0].settings
    assert (left.limits.torque, left.driver_adds_gravity) == ((5.0,), False)
    path.write_text(TWO_ARMS)
    with pytest.raises(InputError, match="no section applies to /lfet/svmrl_controller"):
        plan_control({**options, "namespace": "lfet"})
    with pytest.raises(InputError, match=r"to /sim/svmrl_controller.* 'svmrl_controller:'"):
        read_config(path, NODES)
    with pytest.raises(InputError, match=r"several namespaces.* --namespace"):
        controller_from(options, ())
    assert controller_from({**options, "namespace": "right"}, ()).limits.torque == (80.0,)
    path.write_text(TWO_ARMS.replace("/left/", ""))
    assert read_config(path, NODES)["svmrl_controller"] == {"limits.torque": 5.0}


def test_a_node_takes_its_own_section_and_any_name_survives_ros(tmp_path, monkeypatch):
    names = ("x", "y", "N", "on", "No", "true", "1e3", "0x1F", "007", "inf", "nan", "-2", "~")
    ours, arms = tmp_path / "config.yaml", tmp_path / "arms.yaml"
    ours.write_text(parameter_file({"svmrl_controller": ControllerSettings(joints=names)}))
    arms.write_text(TWO_ARMS)
    arguments = ["", "--ros-args", "--params-file", str(ours), "--params-file", str(arms)]
    monkeypatch.setattr(sys, "argv", arguments)
    rclpy.init(args=arguments, context=(context := rclpy.Context()))
    try:
        node = rclpy.create_node("svmrl_controller", namespace="left", context=context)
        settings = read_settings(node, ControllerSettings())
    finally:
        context.shutdown()
    assert (settings.joints, settings.limits.torque) == (names, (5.0,))
    assert not settings.driver_adds_gravity


def test_a_value_has_the_type_of_its_setting(tmp_path):
    values = "joints: [y, on, 1e3, 1.10, 007], rate: 0500, guard: off, load: 2024-01-31"
    found = load(tmp_path, f"svmrl_controller: {{ros__parameters: {{{values}}}}}")[0]
    assert found.joints == ("y", "on", "1e3", "1.10", "007")
    assert (found.rate, found.guard, found.load) == (500, False, "2024-01-31")


_DAMAGE = st.one_of(
    st.binary(max_size=4),
    st.sampled_from([b"!!int ", b"&a ", b"*a", b"? ", b": ", b"[", b"{", b"<<: ", b"2001-13-45"]),
)


@given(st.lists(st.tuples(st.integers(150, 700), st.integers(0, 20), _DAMAGE), max_size=3))
def test_no_damage_gives_a_traceback(tmp_path, edits):
    content = TWO_LINK_CONFIG.read_bytes()
    for start, length, replacement in edits:
        content = content[:start] + replacement + content[start + length :]
    with suppress(InputError):
        assert isinstance(load(tmp_path, content)[0].rate, float)


def sections_file(path, **sections):
    lines = (f"{name}: {{ros__parameters: {{seed: {seed}}}}}" for name, seed in sections.items())
    path.write_text("\n".join(lines))
    return path


def test_an_exact_namespace_wins_over_a_later_wildcard(tmp_path):
    path = sections_file(tmp_path / "a.yaml", **{"/left/arm": 1, "/*/arm": 2, "/**": 3})
    assert node_values(path, "arm", "/left") == {"seed": 1}


@pytest.mark.parametrize("name", ["/arm", "/lefft/arm"])
def test_a_section_that_was_meant_for_us_is_not_dropped_beside_one_for_all(tmp_path, name):
    with pytest.raises(InputError, match="no section applies"):
        node_values(sections_file(tmp_path / "a.yaml", **{"/**": 1, name: 2}), "arm", "/left")
    path = sections_file(tmp_path / "a.yaml", **{"/**": 1, "/right/arm": 2})
    assert node_values(path, "arm", "/left") == {"seed": 1}
