import numpy as np
import pytest

from svmrl_ros.errors import InputError
from svmrl_ros.motion.waypoints import MAX_POINTS, Waypoints

GOOD = {"names": ["b", "a"], "times": [0.5, 1.0], "positions": [[1, 2], [3, 4]]}


def test_columns_are_put_in_our_order_and_empty_rows_mean_none():
    points = Waypoints.from_named("ab", **GOOD, velocities=[[5, 6], [7, 8]], accelerations=[[], []])
    assert points.positions.tolist() == [[2, 1], [4, 3]]
    assert points.velocities.tolist() == [[6, 5], [8, 7]]
    assert points.accelerations is None


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"names": ["a", "elbow"]}, 'unknown joint "elbow". The controlled joints are a, b'),
        ({"names": ["a", "a"]}, "joint a twice"),
        ({"names": ["a"]}, "lacks b"),
        ({"times": [], "positions": []}, "0 points"),
        ({"times": [1.0, 0.5]}, "point 1: the time 0.5 s does not come after 1 s"),
        ({"times": [1.0, 1.0]}, "point 1: .*in order"),
        ({"times": [-1.0, 1.0]}, "point 0: .*negative"),
        ({"times": [0.0, np.nan]}, "point 1: the time is NaN"),
        ({"positions": [[1, 2], [np.nan, 4]]}, "point 1: the position of b is NaN"),
        ({"positions": [[1, 1e300], [3, 4]]}, "point 0: the position of a is 1e\\+300"),
        ({"positions": [[1, 2], [3]]}, "point 1: it has 1 positions for 2 joints"),
        ({"velocities": [[0, np.inf], [0, 0]]}, "point 0: the velocity of a is inf"),
        ({"velocities": [[], [0, 0]]}, "point 0: .*at every point, or at none"),
        ({"accelerations": [[0, 0], [0, 0]]}, "accelerations but no velocities"),
    ],
)
def test_a_malformed_trajectory_is_rejected_with_the_reason(change, words):
    with pytest.raises(InputError, match=words):
        Waypoints.from_named(("a", "b"), **{**GOOD, **change})


def test_the_number_of_points_is_limited():
    times = np.arange(MAX_POINTS + 1.0)
    with pytest.raises(InputError, match="1 to 1,000,000"):
        Waypoints(times, times[:, None]).checked(["a"])
