import numpy as np
import pytest
from support.arms import ODD_ARM, wheel

from svmrl_ros.control.safety.limiter import TorqueLimiter
from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import Limits, LimitSettings
from svmrl_ros.model.urdf import read_urdf


def test_the_defaults_are_cautious():
    limits = Limits(LimitSettings(), ArmModel(wheel(0.5)))
    assert (limits.torque, limits.velocity, limits.learned) == (50, 1.5, 12.5)
    assert np.concatenate(limits.position_bounds(np.zeros(1))) == pytest.approx([-1.95, 1.95])


def test_only_a_very_light_joint_may_lag_further():
    errors = [Limits(LimitSettings(), ArmModel(wheel(moment))).error for moment in (0.01, 1e-5)]
    assert errors == [0.3, 0.6]


def test_settings_narrow_the_urdfs_range_and_never_widen_it():
    limits = Limits(LimitSettings(lower=(-1.0,), upper=(5.0,)), ArmModel(wheel(0.5)))
    assert (limits.lower, limits.upper) == (-1, 2)


def test_a_missing_effort_limit_names_the_setting_that_supplies_it(data):
    model = ArmModel(read_urdf(data / "urdf" / "double_pendulum_continuous.urdf"))
    with pytest.raises(InputError, match=r"limits\.torque: .* joint1, joint2"):
        Limits(LimitSettings(), model)
    assert Limits(LimitSettings(torque=(2.0,)), model).velocity.tolist() == [1, 1]


def test_a_missing_range_names_the_settings_that_supply_it():
    model = ArmModel(wheel(0.5, '<limit effort="5" velocity="1"/>'))
    with pytest.raises(InputError, match=r"limits\.lower: .* spin"):
        Limits(LimitSettings(), model)
    assert Limits(LimitSettings(lower=(-1.0,), upper=(3.0,)), model).upper == 3


def test_limits_that_leave_no_room_are_refused_with_the_range_that_does():
    with pytest.raises(InputError, match="no room for spin, whose URDF allows -2 to 2"):
        Limits(LimitSettings(lower=(3.0,)), ArmModel(wheel(0.5)))
    assert Limits(LimitSettings(lower=(1.0,)), ArmModel(wheel(0.5))).lower == 1


def test_a_list_of_the_wrong_length_is_refused():
    with pytest.raises(InputError, match=r"limits\.velocity: 2 values for 4 joints"):
        Limits(LimitSettings(velocity=(1.0, 2.0)), ArmModel(ODD_ARM))


def test_limited_joints_are_scaled_back_together_around_the_support():
    limiter = TorqueLimiter(Limits(LimitSettings(), ArmModel(ODD_ARM)), 0.002)
    support = np.array([10.0, 10, 0, 0])
    command = limiter.apply(support + np.array([80, 8, -4, 0]), support, 0.002, False)
    assert command == pytest.approx([50, 14, -2, 0])
    assert limiter.saturated == 0
    assert limiter.apply(command - [40, 4, 0, 0], support, 0.002, False) == pytest.approx(
        [46, 13.6, -2, 0]
    )
    assert limiter.backlog == pytest.approx(0.018)
