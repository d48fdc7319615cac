import numpy as np
import pytest
from support.arms import state, wheel

from svmrl_ros.control.terms.feedback import PdSettings, ProportionalDerivative
from svmrl_ros.control.terms.term import Joints
from svmrl_ros.model.arm_model import ArmModel


@pytest.mark.parametrize("settings", [PdSettings(), PdSettings(gain=(50.0,), slope=(25.0,))])
def test_the_loop_softens_behind_the_rate_limit_and_recovers(settings):
    joints = Joints(("spin",), 0.002, 0.0, *np.ones((3, 1)))
    pd = ProportionalDerivative(settings, joints, ArmModel(wheel(0.5)))
    pd.prepare(state([0.0]), None)
    pd.keep_within_rate(backlog=0.1)
    assert (pd.gain.item(), pd.slope.item()) == pytest.approx(np.exp(-0.4) * np.array([50, 25]))
    for _ in range(250):
        pd.keep_within_rate(backlog=0.0)
    assert (pd.gain.item(), pd.slope.item()) == pytest.approx((50, 25))
