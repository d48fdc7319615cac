from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from svmrl_ros.cli.bringup.configuration import read_config, with_file
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.errors import InputError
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
