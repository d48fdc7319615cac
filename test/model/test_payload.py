import numpy as np
import pytest
from support.arms import TWO_LINK, real_arm

from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.payload import PAYLOAD, with_payload


def test_on_the_two_link_arm_it_adds_to_the_second_mass():
    model, values = ArmModel(TWO_LINK), np.array([[0.3, -0.7], [1, 2], [3, -4]])
    heavier = model.heavier(np.array([1.0, 2.5]))
    assert with_payload(model, 1.5).inverse_dynamics(*values) == pytest.approx(
        heavier.inverse_dynamics(*values)
    )
    assert heavier.gravity(np.zeros(2)) == pytest.approx([9.8 * 6, 9.8 * 2.5])


@pytest.mark.parametrize(("name", "tip"), [("panda", "panda_hand_tcp"), ("ur5", "tool0")])
def test_it_sits_at_the_tool_and_not_on_a_finger(data, name, tip):
    model = with_payload(ArmModel(real_arm(name, data)), 1.0)
    poses = model.link_poses(np.full(len(model.joints), 0.3))
    assert poses[PAYLOAD][:, 3] == pytest.approx(poses[tip][:, 3])
