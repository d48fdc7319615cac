"""What makers add to a URDF: soft limits, Franka's velocity limits and its rotors."""

import numpy as np
import pytest
from support.arms import LIMIT, wheel
from support.driver import FIXED, Cell

from svmrl_ros.control.safety.stop_reason import Cause
from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import Limits, LimitSettings
from svmrl_ros.motion.targets import JointTarget
from svmrl_ros.motion.trajectory import interpolate
from svmrl_ros.motion.waypoints import Waypoints

DECELERATION, OFFSET = 2.0, 0.5
ENVELOPE = (
    f'{LIMIT}<position_based_velocity_limits deceleration_limit="{DECELERATION}" '
    f'velocity_offset="{OFFSET}"/>'
)


def reflex(cell):
    """Tell whether the arm has been faster towards a limit than libfranka's formula allows."""
    position, velocity = np.array([row[0] for row in cell.log])[:, :, 0].T
    room = np.maximum(2 - np.sign(velocity) * position, 0)
    return (abs(velocity) > np.maximum(np.sqrt(2 * DECELERATION * room) - OFFSET, 0)).any()


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ('soft_lower_limit="-1.85" soft_upper_limit="1.7" k_velocity="0"', (-1.85, 1.7)),
        ('soft_lower_limit="-3" soft_upper_limit="3"', (-2, 2)),
        ('soft_upper_limit="1"', (-2, 1)),
        ('soft_lower_limit="0" soft_upper_limit="0"', (-2, 2)),
        ('k_velocity="10"', (-2, 2)),
    ],
)
def test_soft_limits_narrow_the_range(attributes, expected):
    model = ArmModel(wheel(0.5, f"{LIMIT}<safety_controller {attributes}/>"))
    limits = Limits(LimitSettings(), model)
    assert (limits.lower, limits.upper) == expected


def test_the_rotor_is_the_motor_behind_its_gear_unless_a_setting_gives_it():
    urdf = wheel(0.5, f'{LIMIT}<dynamics gear_ratio="120.0" motor_inertia="4.206399e-05"/>')
    # Franka states 0.6057 kg m² for the first joint of the FR3.
    assert ArmModel(urdf).inertia(np.zeros(1)) == pytest.approx(0.5 + 0.605721456)
    assert ArmModel(urdf, rotor_inertia=(0.0,)).inertia(np.zeros(1)) == pytest.approx(0.5)


def test_a_path_that_would_trigger_a_reflex_is_rejected():
    path = [1.0, 1.4], [[1.6], [1.85]], [[1.2], [0.0]]
    plain, franka = (Cell(wheel(0.5, t), FIXED, start=[1.0]).activate() for t in (LIMIT, ENVELOPE))
    plain.follow(*path)
    plain.run(1.5)
    assert reflex(plain)
    with pytest.raises(InputError, match=r"spin is too fast .* Slow the path down"):
        franka.follow(*path)
    motion = franka.follow([3.0], [[1.85]])
    franka.run(3.1)
    assert motion.done
    assert not reflex(franka)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_stream_slows_down_before_a_reflex(side):
    cell = Cell(wheel(0.5, ENVELOPE), FIXED, start=[0.5 * side]).activate()
    for _ in range(40):
        cell.arm.follow(JointTarget([3.0 * side]))
        cell.run(0.1)
    assert cell.arm.reason is None
    assert side * cell.position == pytest.approx(2 - OFFSET**2 / 2 / DECELERATION - 0.05, abs=0.005)
    assert not reflex(cell)


@pytest.mark.parametrize("moment", [0.5, 12.0])
@pytest.mark.parametrize("speed", [0.3, 1.4])
def test_an_unchecked_motion_is_braked_before_a_reflex(moment, speed):
    start = 1.9 - 1.6 * speed
    cell = Cell(wheel(moment, ENVELOPE), FIXED, start=[start]).activate()
    rows = start + speed * np.array([[0], [0.5], [3.5]]), speed * np.array([[0.0], [1], [1]])
    motion = cell.arm.follow(interpolate(Waypoints(np.array([0, 1.0, 4.0]), *rows)))
    cell.run(3.0)
    assert motion.reason.cause is Cause.POSITION_LIMIT
    assert not reflex(cell)
