import numpy as np
import pinocchio
import pytest
from support.arms import real_arm

from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.settings import SettingError


@pytest.mark.parametrize(("name", "tool"), [("panda", "panda_hand_tcp"), ("ur5", "tool0")])
def test_the_tool_is_the_last_link_and_no_finger(data, name, tool):
    assert ArmModel(real_arm(name, data)).tool == tool


@pytest.mark.parametrize("name", ["gripper", "base_link"])
def test_a_link_that_is_unknown_or_stands_still_is_refused(data, name):
    with pytest.raises(SettingError, match=f'"{name}" is not a link that moves.*wrist_3_link'):
        ArmModel(real_arm("ur5", data), tool=name)


def test_the_jacobian_is_the_derivative_of_the_pose(data):
    model = ArmModel(real_arm("panda", data), tool="panda_rightfinger")
    position, step = np.sin(np.arange(8.0)), 1e-7 * np.cos(np.arange(8.0))
    before, jacobian = model.link_motion(model.tool, position)
    after, _ = model.link_motion(model.tool, position + step)
    turn = pinocchio.log3(after.rotation @ before.rotation.T)
    change = np.append(after.translation - before.translation, turn)
    assert jacobian @ step == pytest.approx(change, abs=1e-12)
