"""Logs as other programs write them."""

import numpy as np
import pytest
from support.logs import JOINTS, recorded

from svmrl_ros import InputError
from svmrl_ros.identification.csv_log import read_csv_log
from svmrl_ros.identification.log import Log

ROWS = recorded(0, 12.0).where(slice(150))
CLEAN = Log.from_rows("", JOINTS, ROWS.time - ROWS.time[0], ROWS.position, ROWS.effort)
STAMPS = 5 * 10**9 + np.round(ROWS.time * 1e9).astype(int)
TURNED = JOINTS[::-1]


def cells(*parts):
    return ",".join(str(cell) for part in parts for cell in np.ravel(part).tolist())


def numbered(*names):
    return [f"{name}{number}" for name in names for number in range(6)]


def lines(titles, row):
    rows = zip(STAMPS.tolist(), ROWS.position, ROWS.effort, strict=True)
    return "\n".join([cells(*titles), *(row(*values) for values in rows)]).strip()


FORMS = {
    "RTDE": lines(
        ["timestamp", numbered("target_q_", "target_current_", "actual_q_", "actual_current_")],
        lambda t, q, u: cells(t / 1e9, 0 * q, 0 * u, q, u),
    ).replace(",", " "),
    "Franka": lines(
        [
            "%time,field.header.stamp",
            numbered("field.theta", "field.q_d", "field.q", "field.tau_J"),
        ],
        lambda t, q, u: cells(t // 10**7, t, 2 * q, 3 * q, q, u),
    ),
    "PlotJuggler, with another topic": lines(
        [
            "__time,/imu/x",
            [f"/joint_states/{j}/{x}" for x in ("effort", "position") for j in JOINTS],
        ],
        lambda t, q, u: cells(t / 1e9, "", u, q) + "\n" + cells(t / 1e9 + 1e-4, 1, [""] * 12),
    ),
    "rostopic echo -p": lines(
        ["%time,field.header.stamp", numbered("field.name", "field.position", "field.effort")],
        lambda t, q, u: cells(t + 5, t, TURNED, q[::-1], u[::-1]),
    ),
    "ros2 topic echo --csv, with a gripper": lines(
        [""],
        lambda t, q, u: (
            cells(divmod(t, 10**9), "", TURNED, q[::-1], 0 * q, u[::-1]) + "\n0,0,,finger,0.02,,"
        ),
    ),
    "a row for each joint": lines(
        ["time,name,position,effort"],
        lambda t, q, u: "\n".join(cells(t / 1e9, *row) for row in zip(JOINTS, q, u, strict=True)),
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(text, order=(*JOINTS, "finger")):
        (tmp_path / "log.csv").write_text(text)
        prismatic = {name: name == "slide" for name in (*JOINTS, "slide")}
        return read_csv_log(tmp_path / "log.csv", prismatic, order, lambda _: None)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_every_loggers_file_gives_the_same_log(read, form):
    log = read(FORMS[form])
    assert log.time == pytest.approx(STAMPS * 1e-9)
    assert log.amperes == (set(JOINTS) if form == "RTDE" else set())
    for found, clean in ((log.positions, CLEAN.positions), (log.efforts, CLEAN.efforts)):
        assert found.keys() == clean.keys()
        assert np.array([found[j] for j in JOINTS]) == pytest.approx(
            np.array([clean[j] for j in JOINTS]), abs=1e-8
        )


def test_numbers_follow_the_joints_that_were_chosen(read):
    log = read(FORMS["RTDE"], TURNED)
    assert log.positions["roll"].values == pytest.approx(CLEAN.positions["pan"].values)
    assert "actual_q_0 is roll" in log.problems[0]


def test_half_a_last_number_is_a_missing_one(read):
    assert len(read(FORMS["Franka"] + "\n" + cells(1, 10**10, [0] * 23, "1.5e-")).time) == 151


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("time,target_q_0,tau_0\n0,0,0", "only desired positions"),
        (
            "time,slide,slide_effort (Nm)\n0,0,0",
            "'nm' is no unit of effort for slide, which slides",
        ),
        ("time,pan (mm),pan_effort\n0,0,0", "'mm' is no unit of position for pan, which turns"),
    ],
)
def test_what_would_be_misread_is_refused(read, text, words):
    with pytest.raises(InputError, match=words):
        read(text)
