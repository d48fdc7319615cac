import numpy as np
import pytest

from svmrl_ros import InputError, read_waypoints

TIMES = np.arange(400) / 100


def recording(time=lambda t: t, elbow=lambda t: 0.1 * t):
    return "time,shoulder,elbow\n" + "".join(f"{time(t)},{0.2 * t},{elbow(t)}\n" for t in TIMES)


def read(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    return read_waypoints(tmp_path / "a.csv", ["shoulder", "elbow"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (recording(time=lambda t: min(t, 1.0)), "its own time"),
        (recording() + "6,0.5,0\n6,-1,0\n", "line 403: an earlier row"),
        (recording(elbow=lambda t: "" if t > 1 else 0.0), "line 103.*empty"),
        (recording(elbow=lambda t: "" if 1 < t < 3 else 0.0), "line 103.*empty"),
        (recording() + "6,0.5,\n8,0,0\n", "line 402.*empty"),
        ("# angles in degrees\n" + recording(), r"shoulder \(deg\)"),
        ("time,shoulder,elbow,unit\n0,0,0,deg\n1,2,2,deg\n", "column of units"),
    ],
    ids=range(7),
)
def test_no_motion_is_lost_or_made_up_without_a_word(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_a_short_gap_is_filled_below_a_line_that_names_no_unit(tmp_path):
    text = "6 degrees of freedom\n" + recording(elbow=lambda t: "" if 1 < t < 1.3 else 0.1 * t)
    assert read(tmp_path, text).positions[:, 1] == pytest.approx(0.1 * TIMES)


def test_a_short_file_may_have_rows_of_other_topics(tmp_path):
    text = "time,shoulder,elbow,battery\n0,0,0,\n0.5,,,24\n1,0.1,0.2,\n"
    assert read(tmp_path, text).times.tolist() == [0.0, 1.0]
