import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svmrl_ros.errors import InputError
from svmrl_ros.files import TWO_LINK_URDF
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.motion import csv_table
from svmrl_ros.motion.trajectory import interpolate
from svmrl_ros.motion.trajectory_csv import MAX_MEGABYTES, read_waypoints

pytestmark = pytest.mark.filterwarnings("error")

HEADER = "time,joint1,joint2\n"
CLEAN = HEADER + "0,0.1,-0.25\n0.5,1.125,0\n2,1.5,0.75\n"
TABLE = np.array([[0, 0.1, -0.25], [0.5, 1.125, 0], [2, 1.5, 0.75]])
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, joints=("joint1", "joint2")):
        (tmp_path / "path.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_waypoints(tmp_path / "path.csv", joints)

    return read


def table(header, values, separator=","):
    return "\n".join([header, *(separator.join(map(str, row)) for row in values.tolist())])


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "semicolons and points": CLEAN.replace(",", ";"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "quoted decimal commas": HEADER + '0,"0,1","-0,25"\n"0,5","1,125",0\n2,"1,5","0,75"',
    "all of a spreadsheet": "\ufeffsep=;\r\nTime of joint1, run 2;;\r\n;;\r\n"
    + GERMAN.upper().replace("\n", ";\r\n;;\r\n\r\n"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", " , "),
    "numpy.savetxt": table("# t joint1 joint2", TABLE, " "),
    "comments and a repeated header": CLEAN.replace("\n2,", f"\n# halfway\n{HEADER}2,"),
    "another order": table("Joint 2,TIME,joint_1", TABLE[:, [2, 0, 1]]),
    "extra columns": table(",time,joint1,joint2,joint1_effort,note", TABLE[:, [1, 0, 1, 2, 1, 1]]),
    "named positions": table("time_from_start,joint1/position,pos_joint2", TABLE),
    "units": table("Time [ms],joint1 (deg),joint2_mm", TABLE * (1e3, 180 / np.pi, 1e3)),
    "degree signs": table("t / s,joint1 (°),joint2°", TABLE * (1, 180 / np.pi, 180 / np.pi)),
    "a row of units": table(HEADER + "µs,[deg],rad", TABLE * (1e6, 180 / np.pi, 1)),
    "a row of dashes": table(HEADER + "-,-,-", TABLE),
    "a clock": table("stamp,joint1,joint2", TABLE + np.array([1.7e9, 0, 0])),
    "spaces and another column": table("time joint1 joint2 volts", TABLE[:, [0, 1, 2, 0]], " "),
    "a remark": CLEAN.replace("0.75", "0.75  # home"),
    "aligned": table("  time (s)   joint1 (rad)   joint2 (rad)", TABLE, "     "),
    "another joint": table("time,joint1,joint2,joint3", TABLE[:, [0, 1, 2, 1]]),
    "numbered": table("time,q1,q2", TABLE),
    "numbered from 0": table("q[1],time,q[0]", TABLE[:, [2, 0, 1]]),
    "named poses": "name,t,q1,q2\nhome,0,0.1,-0.25\nup,0.5,1.125,0\nend,2,1.5,0.75",
    "RTDE": table(
        "timestamp target_q_0 target_q_1 target_qd_0 target_qd_1 actual_q_0 actual_q_1 "
        "actual_TCP_speed_0 joint_mode_0",
        TABLE[:, [0, 2, 1, 0, 0, 1, 2, 0, 0]],
        " ",
    ),
    "a plan": table("timestamp,target_q_0,target_q_1", TABLE),
    "PlotJuggler": table(
        "__time,/joint_states/joint1/position,/joint_states/joint2/position,"
        "/desired_joint_states/joint1/position,/gripper/joint_states/header/stamp",
        TABLE[:, [0, 1, 2, 2, 1]],
    ),
    "PlotJuggler's stamps": "__time,/js/header/stamp/nanosec,/js/header/stamp/sec,"
    "/js/joint1.position,/js/joint2.position\n"
    "7,750000000,1700000000,0.1,-0.25\n8,250000000,1700000001,1.125,0\n"
    "9,750000000,1700000002,1.5,0.75",
    "LeRobot": table(
        "timestamp,action.joint1.pos,observation.state.joint1.pos,observation.state.joint2.pos",
        TABLE[:, [0, 2, 1, 2]],
    ),
    "rostopic echo -p": "%time,field.header.seq,field.header.stamp,field.header.frame_id,"
    "field.name0,field.position0\n1000,1,0,,finger,0.02\n"
    "1000000000,1,0,,joint2,joint1,-0.25,0.1\n1500000000,2,0,,joint2,joint1,0,1.125\n"
    "3000000000,3,0,,joint1,joint2,1.5,0.75",
    "ros2 topic echo --csv": "5,750000000,base,joint2,joint1,-0.25,0.1,,7,7\n"
    "6,250000000,base,joint2,joint1,0,1.125,,7,7\n7,750000000,base,joint2,joint1,0.75,1.5,,7,7",
    "a row for each joint": "time,name,position\n"
    + "".join(f"{t},Joint 2,{b}\n{t},wheel,9\n{t},joint1,{a}\n" for t, a, b in TABLE),
    "a list of names": "Time,name,position_0,position_1\n"
    + "".join(f"{t},\"['joint2', 'joint1']\",{b},{a}\n" for t, a, b in TABLE),
    "Unix ms": table(HEADER, (TABLE + np.array([1.7e9, 0, 0])) * (1e3, 1, 1)).replace(
        "e,", "e_ms,"
    ),
    "Unix ns": table(HEADER, (TABLE + np.array([1.7e9, 0, 0])) * (1e9, 1, 1)),
    "dates": HEADER + "2024-01-31 23:59:59.5,0.1,-0.25\n2024-02-01T00:00:00Z,1.125,0\n"
    "2024-02-01 01:00:01.5+01:00,1.5,0.75",
    "a note of two lines": 'time,joint1,joint2,note\n0,0.1,-0.25,"a\n1,1,1,"\n'
    "0.5,1.125,0,\n2,1.5,0.75,",
    "thousands": "time (ms);joint1;joint2\n1.000;0,1;−0,25\n1.500;1,125;0\n3.000,0;1,5;0,75",
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_waypoints(read, form):
    points = read(SAME[form])
    assert np.column_stack((points.times, points.positions)) == pytest.approx(TABLE, abs=1e-6)
    assert points.velocities is None


def test_velocities_and_accelerations_are_optional_columns(read):
    header = "time,joint1,joint2,joint2_vel,Joint1 velocity (rad/s)"
    points = read(f"{header},joint1_acc [m/s²],joint2.acceleration\n0,1,2,3,4,5,6")
    assert (points.velocities.tolist(), points.accelerations.tolist()) == ([[4, 3]], [[5, 6]])
    points = read("time,a_deg,a_velocity_deg/s\n0,90,-180", ["a"])
    assert points.velocities == pytest.approx(np.array([[-np.pi]]))


def test_joints_whose_names_look_like_units_or_like_each_other(read):
    points = read(
        "time,joint_s,arm_m,arm,T,ARM\n0,1,2,3,4,5", ["ARM", "T", "arm", "arm_m", "joint_s"]
    )
    assert points.positions.tolist() == [[5, 4, 3, 2, 1]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "needs a row such as: time,joint1,joint2"),
        ("0,1,2\n1,2,3", "needs a row such as"),
        (HEADER, "no rows"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("step,joint1,joint2\n0,1,2", 'no column is named "time"'),
        ("time,joint1\n0,1", "no column is named joint2"),
        ("time,joint1,joint2,JOINT1\n0,1,2,3", "columns 2 and 4 both hold the position of joint1"),
        ("time,joint1,joint2,joint1_vel\n0,1,2,3", "no velocity of joint2"),
        ("time,joint1,joint2,joint1_acc,joint2_acc\n0,1,2,3,4", "accelerations but no velocities"),
        ("time,joint1 (rev),joint2\n0,1,2", "'rev' is no unit of position for joint1"),
        ("time,joint1 (%),joint2\n0,1,2", "'%' is no unit"),
        ("time,joint1 (deg),joint2\n0,1,2", "position of joint2 has no unit"),
        (HEADER + "0,1,2\n\n1,,2", "line 4, column 'joint1': the cell is empty"),
        (HEADER + "0,1,2\n1,2", "line 3, column 'joint2': the cell is empty"),
        (HEADER + "0,1,2\n#N/A,1,2", "line 3, column 'time': '#N/A' is not a number"),
        (HEADER + "0,1,2\n\n1,nan,2", "line 4, column 'joint1': the cell is empty or NaN"),
        (HEADER + "0,1,2\n,1,2", "line 3: the time is empty"),
        (HEADER + "0,1,1.#INF", "'1.#INF' is not a number"),
        (HEADER + "inf,1,2", "line 2: the time is inf"),
        (HEADER + "0,1,2\n2,1,2\n1,1,2", "line 4: the time 1 s does not come after 2 s"),
        (HEADER + "0,0,1,0,25", "line 2 has 5 cells under 3 titles"),
        (HEADER + '0,1,2\n1,"2,3\n2,3,4', "line 4: unexpected end"),
        ("time;joint1;joint2\n0;1;2\n1,500;1;2", "line 3: '1,500' may have decimals or thousands"),
        (GERMAN + "3;0.5;1", "line 5, column 'joint1'.*one mark"),
        (HEADER + "," * 500_001, "line 2 has over"),
        (HEADER + "\n" * 2_000_001, "limit of 1,000,000"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_line(read, text, words):
    with pytest.raises(InputError, match=f"path.csv: .*{words}"):
        read(text)


def test_the_notes_name_what_was_assumed_and_left_out(read):
    assert read(CLEAN).notes == ()
    assert read(SAME["another joint"]).notes == ("Left out: joint3.",)
    assert read(SAME["a row for each joint"]).notes == ("Left out: wheel.",)
    assert "q1 is joint1, q2 is joint2" in read(SAME["numbered"]).notes[0]


def test_a_quoted_cell_may_go_on_in_the_next_block(read, monkeypatch):
    monkeypatch.setattr(csv_table, "BLOCK_CHARACTERS", 30)
    assert read(SAME["a note of two lines"]).positions == pytest.approx(TABLE[:, 1:])
    with pytest.raises(InputError, match="line 6, column 'joint1'"):
        read(SAME["a note of two lines"] + "\n3,x,1,")


SLIDING = ArmModel(
    TWO_LINK_URDF.read_text()
    .replace('type="continuous"', 'type="revolute"', 1)
    .replace('type="continuous"', 'type="prismatic"')
    .replace("<limit ", '<limit lower="-3" upper="3" ')
)
DEGREES = TABLE * (1, 180 / np.pi, 1)
# A file, the words of its refusal, and the file with that advice taken.
ADVICE = [
    (table("t,joint1 (rad),joint2 (deg)", TABLE), "which slides. Use one of m,", ("(deg)", "(m)")),
    (table("t,joint1_mm,joint2_m", TABLE), "which turns. Use one of rad, deg", ("_mm", "_rad")),
    (table("t,joint1 (deg),joint2", DEGREES), r"such as \(m\)", ("joint2", "joint2 (m)")),
    (table("t,joint1,joint2 (m)", DEGREES), r"joint1 \(deg\)", ("joint1", "joint1 (deg)")),
    (table("step,joint1,joint2", TABLE), 'named "time"', ("step", "time")),
    (table("t,joint1,jiont2", TABLE), "'jiont2' misspelt", ("jiont2", "joint2")),
    (table("t,joint0,joint1", TABLE), "named joint2", ("joint0,joint1", "joint1,joint2")),
    (table("t,joint3,joint4", TABLE), "named joint1, joint2", ("joint3,joint4", "joint1,joint2")),
    (table("t,q1,q2,q3", TABLE[:, [0, 1, 2, 2]]), "Name them", ("q1,q2", "joint1,joint2")),
    (table("t,q1,q2,pos1,pos2", TABLE[:, [0, 1, 2, 0, 0]]), "Remove one", ("pos1,pos2", ",")),
    (
        table("t,q1,q2,dq1,x", TABLE[:, [0, 1, 2, 0, 0]]),
        "joint2_velocity",
        ("x", "joint2_velocity"),
    ),
    (table("t,joint1,joint2,joint1_vel", TABLE[:, [0, 1, 2, 0]]), "or remove", ("joint1_vel", "")),
    (
        "t (ms);joint1;joint2\n0;1e-1;-25e-2\n500;1,125;0\n2000;15e-1;75e-2",
        "fourth",
        ("125", "1250"),
    ),
    (GERMAN.replace("0,5", "0.5"), "one mark", ("0.5", "0,5")),
    (CLEAN.replace("\n2,", "\n0:02,"), "Give seconds", ("0:02", "2")),
    (
        table("t,joint_0,joint_1,joint_2", TABLE[:, [0, 1, 2, 0]]),
        "counted from 0",
        ("joint_0,joint_1,joint_2", "q0,q1,gripper"),
    ),
    (table("", TABLE), "such as: time,joint1,joint2", ("\n", HEADER)),
    (
        table("__time,/js/position[0],/js/position[1]", TABLE),
        "any order.* joint1_position",
        ("position[0],/js/position[1]", "joint1_position,/js/joint2_position"),
    ),
    (
        table(
            "t,/a/joint_states/joint1/pos,joint2,/b/joint_states/joint1/pos", TABLE[:, [0, 1, 2, 2]]
        ),
        "Remove one",
        ("/b/joint_states/joint1/pos", ""),
    ),
    (
        table(HEADER, (TABLE + np.array([5e3, 0, 0])) * (1e9, 1, 1)),
        r"\(ns\)",
        ("time", "time (ns)"),
    ),
]


@pytest.mark.parametrize(("text", "words", "change"), ADVICE, ids=[row[1] for row in ADVICE])
def test_each_refusals_advice_works(read, text, words, change):
    with pytest.raises(InputError, match=words):
        read(text, SLIDING)
    points = read(text.replace(*change, 1), SLIDING)
    assert np.column_stack((points.times, points.positions)) == pytest.approx(TABLE)


def test_messages_without_stamps_are_not_taken_for_one(read):
    with pytest.raises(InputError, match="line 1: later rows have the same time"):
        read("0,0,,joint1,joint2,0,0,,\n0,0,,joint1,joint2,1,1,,")


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "path.csv").open("wb") as stream:
        stream.truncate(MAX_MEGABYTES * 10**6 + 1)
    with pytest.raises(InputError, match="limit of 100 MB"):
        read_waypoints(tmp_path / "path.csv", ["a"])


PIECES = [*',;\t "\n\r#.-e(\0', "", "1e308", "1e-9", "nan", "deg", "joint1", "time", "²", "٣"]


@settings(max_examples=400)
@given(
    st.sampled_from(list(SAME.values())),
    st.lists(
        st.tuples(st.integers(0, 120), st.integers(0, 4), st.sampled_from(PIECES)), max_size=4
    ),
)
def test_any_damaged_file_gives_a_finite_trajectory_or_a_message(read, text, changes):
    for place, length, piece in changes:
        text = text[:place] + piece + text[place + length :]
    try:
        points = read(text)
    except InputError as error:
        assert "path.csv: " in str(error)
    else:
        assert np.isfinite(interpolate(points, max_acceleration=np.ones(2)).extremes()).all()
