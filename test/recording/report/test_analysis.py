import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.arms import TWO_LINK
from support.bags import (
    EPOCH,
    JOINT_STATE,
    NAMES,
    command,
    joint_state,
    made_up_run,
    open_bag,
    other_bag,
    our_bag,
    plain,
    read_by_rosbags,
    status,
    write_batches,
)

from svmrl_ros.recording.bag import reader
from svmrl_ros.recording.bag.reader import Bag
from svmrl_ros.recording.report import states
from svmrl_ros.recording.report.analysis import Analysis
from svmrl_ros.recording.report.arms import find_arms

LOCKSTEP = {"lockstep": True, "episode_duration": 2.0}
MILLISECOND = 1_000_000


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Short bags then span many blocks, as long ones do."""
    monkeypatch.setattr(reader, "BLOCK_BYTES", 50_000)


def analysed(folder):
    bag = Bag(folder)
    (topics,) = find_arms(bag)
    return Analysis(bag, topics)


def assert_metrics(metrics, expected):
    for name, values in expected.items():
        assert_allclose(getattr(metrics, name), values, rtol=1e-12, err_msg=name)


def without(role, messages):
    return [message for message in messages if message[0] != role]


@pytest.mark.parametrize("late", [None, "states", "commands", "reference"])
def test_lockstep_episodes_have_exact_metrics_whichever_topic_came_late(tmp_path, late):
    run = made_up_run(650)
    messages = sorted(run.messages(), key=lambda message: message[0] == late)
    analysis = analysed(our_bag(tmp_path / "bag", messages, **LOCKSTEP))
    episodes = analysis.episodes
    assert [episode[:5] for episode in episodes] == [
        (1, 0, 2, 200, True),
        (2, 2, 4, 200, True),
        (3, 4, 6, 200, True),
        (4, 6, pytest.approx(6.5), 50, False),
    ]
    for index, episode in enumerate(episodes):
        assert_metrics(episode.metrics, run.expected(slice(200 * index, 200 * index + 200)))
    assert analysis.problems == []


def test_a_rate_whose_period_is_no_whole_number_of_nanoseconds(tmp_path):
    run = made_up_run(300)._replace(stamp=np.arange(300) * 10**9 // 30)
    bag = our_bag(tmp_path / "bag", run.messages(), lockstep=True, rate=30, episode_duration=0.34)
    assert [episode.steps for episode in analysed(bag).episodes] == [10] * 30


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("lacking", [None, "commands"])
def test_another_recorders_bag_is_cut_into_windows(tmp_path, storage, lacking):
    run = made_up_run(250, first_stamp=EPOCH, rate=10)
    names = {role: name.replace("/sim", "/cell/arm_2") for role, name in NAMES.items()}
    bag = other_bag(tmp_path / "theirs", without(lacking, run.messages()), storage, names)
    episodes = analysed(bag).episodes
    assert [episode.complete for episode in episodes] == [True, True, False]
    assert_metrics(episodes[1].metrics, run.expected(slice(100, 200)))


def test_a_fast_simulation_in_another_recorders_bag_keeps_its_own_time(tmp_path):
    run = made_up_run(200, rate=10)
    messages = [(role, EPOCH + n, data) for n, (role, _, data) in enumerate(run.messages())]
    _, second = analysed(other_bag(tmp_path / "theirs", messages)).episodes
    assert_metrics(second.metrics, run.expected(slice(100, 200)))


def test_a_drivers_habits_change_nothing(tmp_path):
    run = made_up_run(400, ("a", "b", "c"), first_stamp=EPOCH + 3600 * 10**9)
    messages = without("states", run.messages())
    for step, (stamp, (a, b, c)) in enumerate(zip(run.stamp, run.position, strict=True)):
        arrival = EPOCH + step * 10 * MILLISECOND
        main = {"b": b, "finger": 0.0, "a": a} if step % 3 else {"a": a, "b": b, "finger": 0.0}
        messages += [
            ("states", arrival - MILLISECOND, joint_state(stamp - MILLISECOND, ["c"], [c])),
            ("states", arrival, joint_state(stamp, main, list(main.values()))),
        ]
        stray = {50: (0, 9.0), 100: (stamp + 1, np.nan), 150: (stamp, 9.0), 200: (2 * 10**18, 9.0)}
        if step in stray:
            data = joint_state(stray[step][0], main, [stray[step][1]] * 3)
            messages.append(("states", arrival + MILLISECOND, data))
    analysis = analysed(our_bag(tmp_path / "bag", sorted(messages, key=lambda m: m[1])))
    assert_metrics(analysis.tracking.overall(), run.expected())
    single, main = analysis.sources
    assert single.intervals.rate == pytest.approx(100)
    assert (main.intervals.duration, main.bad_positions) == (pytest.approx(3.99, abs=0.01), 1)
    assert main.clock.bad_stamps >= 3


def test_skipped_states_do_not_count_and_lost_ones_are_reported(tmp_path):
    run = made_up_run(300, first_stamp=EPOCH)
    messages = [
        message
        for index, message in enumerate(run.messages())
        if (message[0] == "states" or index // 3 % 2 == 0) and index != 3 * 100
    ]
    analysis = analysed(our_bag(tmp_path / "bag", messages))
    answered = np.setdiff1d(np.arange(0, 300, 2), [100])
    assert_allclose(analysis.tracking.overall().rms, run.expected(answered)["rms"])
    assert analysis.problems == ["References that have no state with their stamp are left out: 1."]


def test_a_clock_that_restarts_runs_on(tmp_path):
    first, second = made_up_run(300), made_up_run(301)
    later = [(role, arrival + 5 * 10**9, data) for role, arrival, data in second.messages()]
    tracking = analysed(other_bag(tmp_path / "theirs", first.messages() + later)).tracking
    assert tracking.motion.end == pytest.approx(8)
    squares = 300 * first.expected()["mse"] + 301 * second.expected()["mse"]
    assert_allclose(tracking.overall().mse, squares / 601)


@pytest.mark.parametrize("stamped", [True, False])
def test_rate_and_gaps_with_stamps_or_without(tmp_path, stamped):
    steps = np.setdiff1d(np.arange(1001), [100, *range(500, 549)])
    messages = [
        ("states", time, joint_state(time * stamped, ["a"], [0.0]))
        for time in (EPOCH + 2 * MILLISECOND * steps).tolist()
    ]
    analysis = analysed(other_bag(tmp_path / "theirs", messages))
    intervals = analysis.sources[0].intervals
    assert analysis.tracking is None
    assert (intervals.median, intervals.rate) == pytest.approx((0.002, 950 / 2))
    assert intervals.gap_count == 2
    assert_allclose(intervals.longest_gaps, [(0.1, 0.998), (0.004, 0.198)])


def test_a_real_bag_agrees_with_rosbags(data):
    folder = data / "bags" / "abitobot"
    messages = read_by_rosbags(folder)["joint_states"]
    stamps = np.array([m.header.stamp.sec + 1e-9 * m.header.stamp.nanosec for m in messages])
    (source,) = analysed(folder).sources
    assert (source.count, source.names) == (1866, tuple(messages[0].name))
    assert source.intervals.median == pytest.approx(np.median(np.diff(stamps)), rel=1e-3)
    assert source.intervals.longest == pytest.approx(np.diff(stamps).max())
    positions = np.array([message.position for message in messages])
    for joint, column in enumerate(positions.T):
        assert source.envelope.extremes(joint) == (column.min(), column.max())


def test_changes_of_mode_and_the_guards_torque_are_shown(tmp_path):
    run = made_up_run(300, first_stamp=EPOCH)
    extra = [
        ("diagnostics", EPOCH + 1, status(mode="tracking", supervisor="ok", dictionary_size=3)),
        ("diagnostics", EPOCH + 500 * MILLISECOND, status("camera", mode="svmrl_controller")),
        ("diagnostics", EPOCH + 10**9 + 1, status(mode="tracking", dictionary_size=40)),
        ("diagnostics", EPOCH + 2 * 10**9 + 1, status(mode="holding", reason="too fast")),
        ("guard", EPOCH + 2500 * MILLISECOND + 1, plain("std_msgs/msg/Bool", True)),
        ("commands", EPOCH + 2600 * MILLISECOND + 1, command([77, 0])),
    ]
    messages = sorted(run.messages() + extra, key=lambda message: message[1])
    analysis = analysed(our_bag(tmp_path / "bag", messages))
    assert sorted(analysis.status.events) == [
        (0, "mode", "tracking", ""),
        (pytest.approx(2), "mode", "holding", "too fast"),
        (pytest.approx(2.5), "guard", "holding the arm", ""),
    ]
    assert analysis.status.dictionary_size.extremes(0) == (3, 40)
    assert analysis.tracking.torque.extremes(0)[1] == 77


def test_each_arm_of_a_bag_gets_its_own_topics(tmp_path):
    real, simulated = made_up_run(100), made_up_run(200)
    names = {f"{role}2": name for role, name in NAMES.items()} | {
        "states": "/franka/joint_states",
        "states3": "/joint_states",
        "commands": "/forward_effort_controller/commands",
        "commands3": "/gripper_position_controller/commands",
        "reference": "/svmrl_controller/reference",
        "reference3": "/svmrl_controller/terms/pd",
    }
    messages = real.messages()
    messages += [(role + "2", *rest) for role, *rest in simulated.messages()]
    messages += [(role + "3", *rest) for role, *rest in made_up_run(3).messages()]
    messages += [("commands3", EPOCH + step, command([0, 0])) for step in range(500)]
    bag = Bag(other_bag(tmp_path / "both", messages, names=names))
    for topics, run in zip(find_arms(bag), (simulated, real), strict=True):
        assert bag.findings.types[topics["states"]] == JOINT_STATE
        assert_metrics(Analysis(bag, topics).tracking.overall(), run.expected())


def test_memory_does_not_grow_with_the_bag(tmp_path, monkeypatch):
    monkeypatch.setattr(states, "RECENT_STATES", 200)
    monkeypatch.setattr("svmrl_ros.recording.report.analysis.RECENT_STATES", 200)
    messages = made_up_run(8000, first_stamp=EPOCH, rate=50).messages()
    peaks = []
    for count in (6000, 24_000):
        writer = open_bag(tmp_path / str(count))
        write_batches(writer, messages[:count], size=300)
        writer.close()
        tracemalloc.start()
        assert analysed(tmp_path / str(count)).tracking.steps == count // 3
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # Keeping even one number of each further message would take 144 kB.
    assert peaks[1] - peaks[0] < 100_000


def test_the_tools_error_is_the_chord_of_a_joints_error(tmp_path):
    run = made_up_run(400)
    urdf = TWO_LINK.replace("joint1", run.joints[0]).replace("joint2", run.joints[1])
    run = run._replace(position=run.reference + np.array([0.0, 0.01]))
    described = ("description", run.messages()[0][1], plain("std_msgs/msg/String", urdf))
    with_urdf = analysed(our_bag(tmp_path / "a", [described, *run.messages()], **LOCKSTEP))
    assert [e.tool_error for e in with_urdf.episodes] == pytest.approx([2000 * np.sin(0.005)] * 2)
    without_urdf = analysed(our_bag(tmp_path / "b", run.messages(), **LOCKSTEP))
    assert np.isnan(without_urdf.episodes[0].tool_error)
