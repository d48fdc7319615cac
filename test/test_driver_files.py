import pytest
import yaml
from support.arms import COBOT, TWO_LINK, real_arm

from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.files import CONFIG
from svmrl_ros.model.limits import Limits
from svmrl_ros.parameter_files import node_values


@pytest.mark.parametrize(("driver", "arm"), [("generic", ""), ("franka", "panda"), ("ur", "ur5")])
def test_our_settings_match_the_controller_managers(request, driver, arm):
    urdf = real_arm(arm, request.getfixturevalue("data")) if arm else TWO_LINK
    ours = ControllerSettings().updated(
        node_values(CONFIG / "drivers" / f"{driver}.yaml", "svmrl_controller")
    )
    nodes = yaml.safe_load((CONFIG / "controller_manager" / f"{driver}.yaml").read_text())
    nodes = nodes.get("/**", nodes)
    name = ours.command_topic.removesuffix("/commands")
    manager, forward = (nodes[node]["ros__parameters"] for node in ("controller_manager", name))

    assert manager["update_rate"] == ours.rate
    assert manager[name]["type"] == "forward_command_controller/ForwardCommandController"
    assert forward["interface_name"] == "effort"
    # The FR3's joints are the Panda's under another name.
    assert tuple(forward["joints"]) == ours.build_model(urdf.replace("panda_", "fr3_")).joints


def test_moveits_files_name_our_action_and_keep_under_our_velocity_limit():
    files = {file.stem: yaml.safe_load(file.read_text()) for file in (CONFIG / "moveit").iterdir()}
    manager = files["moveit_controllers"]["moveit_simple_controller_manager"]
    (name,) = manager["controller_names"]
    assert f"{name}/{manager[name]['action_ns']}" == "svmrl_controller/follow_joint_trajectory"
    model = ControllerSettings().build_model(COBOT)
    ours = Limits(ControllerSettings().limits, model).velocity
    scaling = files["joint_limits"]["default_velocity_scaling_factor"]
    assert (scaling * model.velocity_limit < ours).all()
