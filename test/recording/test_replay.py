"""Replaying bags of a known motion, to which tremor and encoder steps were added."""

import numpy as np
import pytest
import yaml
from support.arms import joint, link, robot
from support.bags import EPOCH, KINDS, joint_state, other_bag, our_bag, plain, status

from svmrl_ros import ArmController, InputError, read_replay, read_waypoints
from svmrl_ros.cli.bringup.replay import ReplayFile
from svmrl_ros.cli.bringup.simulation import plan_simulation
from svmrl_ros.control.settings import ControllerSettings

URDF = robot(
    link("upper"),
    link("hand"),
    joint("lift", "base", "upper"),
    joint("spin", "upper", "hand", "continuous"),
)
TIMES = np.arange(0, 12, 0.004)


def move(start, seconds):
    share = np.clip((TIMES - start) / seconds, 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


def messages(lift, spin=0 * TIMES, guided=(), names=("spin", "lift"), epoch=EPOCH):
    tremor = 0.002 * np.sin(2 * np.pi * 9 * TIMES)
    rows = np.round(np.transpose([spin + tremor, lift + tremor]) / 0.0015) * 0.0015
    stamps = EPOCH + np.round(1e9 * TIMES).astype(int)
    found = [("description", EPOCH, plain(KINDS["description"], URDF))]
    for step, (stamp, row) in enumerate(zip(stamps.tolist(), rows, strict=True)):
        state = joint_state(stamp - EPOCH + epoch, names, row)
        found.append(("states", stamp, state))
        if step % 60 == 0:
            guiding = any(start <= TIMES[step] < end for start, end in guided)
            unstamped = status(mode="guiding" if guiding else "tracking")
            found.append(("diagnostics", stamp, state[:12] + unstamped[12:]))
            found.append(("diagnostics", stamp, status("svmrl_guard", mode="watching")))
    return found


@pytest.fixture
def arm(tmp_path):
    (tmp_path / "arm.urdf").write_text(URDF)
    return ArmController.from_urdf(tmp_path / "arm.urdf")


def sampled(arm, replay):
    path = arm.planner.plan_from_start(replay.waypoints)
    return np.array([path.at(time) for time in np.arange(0, path.duration, 0.002)])


def test_rest_is_trimmed_and_tremor_does_not_reach_the_acceleration(arm, tmp_path):
    spin = np.remainder(2.8 + 0.8 * move(4, 3) + np.pi, 2 * np.pi) - np.pi
    replay = read_replay(other_bag(tmp_path / "bag", messages(move(4, 3), spin)), arm)
    table = sampled(arm, replay)
    assert table[[0, -1], 0] == pytest.approx(np.array([[0, 2.8], [1, 3.6]]), abs=0.004)
    assert 3 < replay.waypoints.times[-1] < 4.2
    # The move itself peaks at 0.64 rad/s², and the tremor at 6.4.
    assert np.abs(table[:, 2]).max() < 0.7
    assert replay.deviation <= 0.01 and replay.delay == 0 and "whole bag" in replay.summary


@pytest.mark.parametrize("epoch", [0, EPOCH])
def test_only_guided_stretches_count_and_are_joined_smoothly(arm, tmp_path, epoch):
    lift = -move(0, 1) + 0.5 * move(2, 2) + move(5, 2) + 0.3 * move(8, 1) - 2 * move(10.5, 1)
    (tmp_path / "run").mkdir()
    our_bag(tmp_path / "run" / "bag", messages(lift, guided=[(1.5, 4.5), (7.5, 10)], epoch=epoch))
    replay = read_replay(tmp_path / "run", arm)
    table = sampled(arm, replay)[:, :, 0]
    assert table[[0, -1], 0] == pytest.approx([-1, 0.8], abs=0.004)
    assert table[:, 1].min() > -0.02 and "guided by hand" in replay.summary


def test_only_what_is_too_fast_is_slowed_down(arm, tmp_path):
    lift = -1.98 + 3 * move(1, 1.5) + move(6, 4) * 0.96
    replay = read_replay(our_bag(tmp_path / "bag", messages(lift)), arm)
    position, velocity, _ = sampled(arm, replay)[:, :, 0].T
    assert 1.2 < velocity.max() <= 0.86 * 1.5
    assert velocity[position > 1.1].max() == pytest.approx(1.875 * 0.96 / 4, rel=0.03)
    assert np.abs(position).max() == pytest.approx(1.95, abs=1e-3)
    assert f"has added {replay.delay:.2g} s" in replay.summary
    assert "limits.position_margin" in replay.summary


@pytest.mark.parametrize(
    ("lift", "names", "cause"),
    [
        (0 * TIMES, ("spin", "lift"), "no joint moves"),
        (2.5 * move(1, 9), ("spin", "lift"), "lift goes 0.[45].* past its position limit"),
        (move(1, 9), ("other", "lift"), "no positions of spin"),
    ],
    ids=["still", "outside", "lacking"],
)
def test_a_bag_that_cannot_be_replayed_is_refused(arm, tmp_path, lift, names, cause):
    with pytest.raises(InputError, match=f"bag: .*{cause}"):
        read_replay(our_bag(tmp_path / "bag", messages(lift, names=names)), arm)


def test_a_command_keeps_the_replay_in_its_run_folder(arm, tmp_path, capsys):
    bag = our_bag(tmp_path / "bag", messages(move(4, 3)))
    wanted, file = read_replay(bag, arm).waypoints, next(bag.glob("*.mcap"))
    options = {"urdf": arm.settings.urdf, "trajectory": str(file), "out": str(tmp_path / "out")}
    plan_simulation(options, launched=False).write_config()
    assert "Replaying the whole bag" in capsys.readouterr().err
    config = yaml.safe_load((tmp_path / "out" / "config.yaml").read_text())
    (values,) = (node["ros__parameters"] for name, node in config.items() if "controller" in name)
    assert values["trajectory"] == str(tmp_path / "out" / "replay.csv")
    # Without --urdf, as beside a driver that is yet to publish one, the bag's is used.
    unnamed = ReplayFile(ControllerSettings(trajectory=str(bag)))
    for path in (values["trajectory"], unnamed.settings.trajectory):
        assert (read_waypoints(path, arm.model.joints).positions == wanted.positions).all()
