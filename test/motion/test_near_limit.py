import pytest
from support.arms import LIMIT, wheel
from support.driver import FIXED, Cell

from svmrl_ros.control.arm_controller import Mode
from svmrl_ros.errors import InputError


def test_an_arm_parks_on_its_limit_through_a_break_and_leaves_it_again():
    cell = Cell(wheel(0.5), FIXED, start=[1.7]).activate()
    motion = cell.follow([1.5], [[2.0]])
    cell.run(0.4)
    cell.run(0.15, deaf=True)
    positions = cell.run(2.0)[0]
    assert (motion.done, cell.arm.breaks, cell.arm.mode) == (True, 1, Mode.TRACKING)
    assert (positions.max(), positions[-1, 0]) == pytest.approx((2.0, 2.0), abs=1e-3)
    motion = cell.follow([0.5], [[1.8]])
    cell.run(0.6)
    assert motion.done


@pytest.mark.parametrize(
    ("tags", "settings", "goal", "seconds", "words"),
    [
        (LIMIT, {}, 2.0, 0.4, "Slow the path down"),
        (LIMIT, {}, 2.02, 3.0, r"position limit of 2\."),
        (LIMIT, {"limits.upper": 1.9}, 1.9, 3.0, r"1\.85 \(limits.position_margin"),
        (f'{LIMIT}<safety_controller soft_upper_limit="1.9"/>', {}, 1.9, 3.0, r"1\.85"),
    ],
)
def test_a_fast_arrival_or_one_at_a_drawn_limit_is_rejected(tags, settings, goal, seconds, words):
    cell = Cell(wheel(0.5, tags), settings, start=[1.7]).activate()
    with pytest.raises(InputError, match=words):
        cell.follow([seconds], [[goal]])


def test_a_smaller_margin_admits_what_the_refusal_blamed_on_it():
    settings = {"limits.upper": 1.9, "limits.position_margin": 0.01}
    assert Cell(wheel(0.5), settings, start=[1.7]).activate().follow([3.0], [[1.88]]).accepted
