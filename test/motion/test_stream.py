"""A stream's reference alone, judged by finite differences and by Pinocchio's kinematics."""

import math

import numpy as np
import pinocchio
import pytest
from support.arms import COBOT, IIWA, ODD_ARM, TWO_LINK

from svmrl_ros import ArmModel, InputError, JointTarget, JointWindow, PoseTarget, Waypoints
from svmrl_ros.bench.streams.runs import lag_and_error
from svmrl_ros.bench.streams.senders import SENDERS
from svmrl_ros.model.limits import Limits, LimitSettings
from svmrl_ros.model.state import JointState, Reference
from svmrl_ros.motion.generator import StreamLimits
from svmrl_ros.motion.paths import default_path
from svmrl_ros.motion.stream import Stream
from svmrl_ros.motion.tool_frames import ToolFrames

STEP = 0.002
BENT = [0.0, 0.6, 0.0, -1.2, 0.0, 0.8, 0.0]


class Rig:
    def __init__(self, urdf=COBOT, start=0.3, velocity=0.0, **limits):
        self.model = ArmModel(urdf)
        self.limits = Limits(LimitSettings().updated(limits), self.model)
        self.allowed, self.frames = StreamLimits(self.limits, self.model), ToolFrames(self.model)
        still = np.zeros(len(self.model.joints))
        self.home, self.time = still + start, 0.0
        self.bounds = self.limits.position_bounds(self.home)
        self.stream = Stream(self.model, self.limits)
        self.stream.start_from(0.0, Reference(self.home, still + velocity, still), self.bounds)
        self.rows = []

    def send(self, target, start=None):
        self.stream.add(self.stream.read(target, start), self.time)

    def run(self, seconds):
        for _ in range(round(seconds / STEP)):
            self.rows.append(self.stream.at(self.time))
            self.time += STEP

    def stream_for(self, seconds, period, target):
        for _ in range(round(seconds / period)):
            self.send(target(self.time))
            self.run(period)

    def finish(self):
        while not self.stream.finished:
            self.run(0.1)
            assert self.time < 60
        return self.rows[-1].position

    def pose(self, position, shift=0.0):
        pose = self.frames.tool_pose(np.array(position, float))
        return PoseTarget(pose[:3] + shift, pose[3:])

    @property
    def positions(self):
        return np.array([row.position for row in self.rows])

    def assert_within_limits(self):
        positions, allowed = self.positions, self.allowed
        for order, limit in enumerate((allowed.velocity, allowed.acceleration, allowed.jerk), 1):
            assert (abs(np.diff(positions, order, axis=0)) / STEP**order <= 1.0001 * limit).all()
        assert (positions >= self.bounds[0] - 1e-9).all()
        assert (positions <= self.bounds[1] + 1e-9).all()
        for row in self.rows[::10]:
            stop = self.limits.stopping_place(JointState(*row[:2]))
            overrun = np.maximum(self.bounds[0] - stop, stop - self.bounds[1])
            assert (overrun <= self.limits.margin / 4).all()


@pytest.mark.parametrize("form", SENDERS)
def test_the_lag_is_small_and_jitter_does_not_reach_the_acceleration(form):
    rig, sender, rng = Rig(start=0.0), SENDERS[form], np.random.default_rng(0)
    path = default_path(rig.limits.lower, rig.limits.upper, rig.limits.velocity)
    sent = 0
    while rig.time < 3:
        if rig.time >= sent / sender.rate + rng.uniform(0, 0.002) * (sender.rate < 500):
            rig.send(*sender.message(path, sent / sender.rate, rig.frames))
            sent += 1
        rig.run(STEP)
    wanted = np.array([path.at(STEP * step) for step in range(500, len(rig.rows))])
    lag, error = lag_and_error(wanted[:, 0, :3], rig.positions[500:, :3], STEP)
    assert abs(lag) < (0.005 if "Servo" in form else 1.5 / sender.rate + 0.04)
    assert error < 0.003
    if "poses" not in form:
        accelerations = np.array(rig.rows[500:])[:, 2]
        assert accelerations.std() < 1.1 * wanted[:, 2].std()
    rig.assert_within_limits()


@pytest.mark.parametrize("urdf", [COBOT, ODD_ARM, IIWA], ids=["cobot", "odd", "iiwa"])
def test_no_mix_of_wild_targets_passes_a_limit(urdf):
    rig, rng = Rig(urdf, start=0.5), np.random.default_rng(1)
    for burst in range(12):
        size, goal = 10 ** rng.uniform(-3, 0.5), rng.uniform(-4, 4, len(rig.home))
        for _ in range(rng.integers(1, 20)):
            goal = goal + rng.normal(0, size, len(goal))
            window = Waypoints([0.02, 0.1], [goal, goal + size], [goal, goal])
            kinds = JointTarget(goal), rig.pose(goal, size), JointWindow(window)
            rig.send(kinds[burst % 3])
            rig.run(rng.choice([STEP, 0.01, 0.1]))
        rig.run(rng.choice([0.0, 1.0]))
    rig.finish()
    rig.assert_within_limits()


def test_velocity_and_acceleration_are_the_derivatives_of_the_position():
    rig = Rig()
    rig.send(JointTarget(rig.home + 0.5))
    rig.finish()
    table = np.array(rig.rows)
    slopes = np.gradient(table, STEP, axis=0)
    assert abs(slopes[:, 0] - table[:, 1]).max() < 1e-3
    assert abs(slopes[:, 1] - table[:, 2]).max() < rig.allowed.jerk.max() * STEP / 2


def test_a_lone_target_is_reached_on_a_straight_line_at_the_limit_and_held():
    rig, way = Rig(), np.array([2.0, -1.0, 0.5, 0.0, 0.1, -2.0])
    rig.send(JointTarget(rig.home + way))
    assert rig.finish() == pytest.approx(rig.home + way, abs=1e-9)
    shares = (rig.positions[:, 0] - 0.3) / 2
    assert rig.positions == pytest.approx(rig.home + shares[:, None] * way)
    assert shares.max() < 1 + 1e-9
    assert max(row.velocity[0] for row in rig.rows) == pytest.approx(0.85 * 1.5, rel=1e-3)


@pytest.mark.parametrize("period", [0.002, 0.02, 0.1])
@pytest.mark.parametrize("size", [0.01, 0.1, 0.5])
def test_a_step_in_a_stream_is_not_overshot(period, size):
    rig = Rig()
    rig.stream_for(1.6, period, lambda time: JointTarget(rig.home + size * (time > 0.39)))
    assert rig.positions.max() == pytest.approx(0.3 + size, abs=1e-6)


@pytest.mark.parametrize("as_pose", [False, True])
def test_silence_brakes_a_stream_that_ran_away(as_pose):
    rig = Rig()
    make = rig.pose if as_pose else JointTarget
    rig.stream_for(0.4, 0.01, lambda time: make(rig.home + np.eye(6)[0] * 5 * time))
    silent_from = rig.positions[-1]
    assert max(abs(rig.rows[-1].velocity)) == pytest.approx(0.85 * 1.5, rel=0.15)
    assert abs(rig.finish() - silent_from).max() < 1.5 * (0.13 + rig.allowed.ramp / 2)


@pytest.mark.parametrize("form", SENDERS)
def test_a_stream_that_was_kept_up_with_ends_on_its_last_target(form):
    rig, sender = Rig(start=0.0), SENDERS[form]
    path = default_path(rig.limits.lower, rig.limits.upper, rig.limits.velocity)
    for _ in range(round(sender.rate)):
        rig.send(*sender.message(path, last := rig.time, rig.frames))
        rig.run(round(1 / sender.rate / STEP) * STEP)
    ahead = {"Servo's windows": 0.1, "Servo's single points": 0.01}.get(form, 0.0)
    end, wanted = (rig.frames.tool_pose(q) for q in (rig.finish(), path.at(last + ahead).position))
    assert end == pytest.approx(wanted, abs=1e-4)


def test_a_continuous_joint_follows_an_angle_that_wraps():
    rig = Rig(ODD_ARM, start=[0.0, 0.0, 3.0 + math.tau, 1.0])
    rig.stream_for(1, 0.01, lambda t: JointTarget([0, 0, math.remainder(3 + t / 2, math.tau), 1]))
    assert rig.finish()[2] == pytest.approx(3.495 + math.tau)


def test_it_takes_over_a_path_that_brakes_harder_than_it_would():
    rig = Rig(start=2.8, velocity=1.5)
    rig.send(JointTarget(rig.home + 1))
    rig.finish()
    assert rig.rows[0].position == pytest.approx(rig.home)
    assert rig.rows[0].velocity == pytest.approx(1.5)
    assert rig.positions.max() <= 2.95 + 1e-9


def test_a_lone_pose_is_reached_on_a_straight_line():
    rig, way = Rig(IIWA, BENT, velocity=0.0), np.array([-0.1, 0.3, -0.2])
    rig.send(target := rig.pose(BENT, way))
    wanted = np.concatenate((target.position, target.orientation))
    assert rig.frames.tool_pose(rig.finish()) == pytest.approx(wanted, abs=2e-5)
    track = rig.model.link_positions(rig.model.tool, rig.positions) - target.position
    assert np.linalg.norm(np.cross(track, way / np.linalg.norm(way)), axis=1).max() < 0.005


def test_a_redundant_arm_comes_back_to_its_posture_after_circles():
    rig = Rig(IIWA, BENT)

    def circle(time):
        target = rig.pose(BENT, 0.1 * np.array([0, np.sin(3 * time), np.cos(3 * time) - 1]))
        # Both signs are the same rotation.
        return PoseTarget(target.position, target.orientation * (-1) ** round(time / 0.02))

    rig.stream_for(4.2, 0.02, circle)
    rig.stream_for(1.0, 0.02, lambda _: rig.pose(BENT))
    assert rig.finish() == pytest.approx(BENT, abs=1e-3)


def test_the_last_joint_target_is_the_posture():
    rig, posture = Rig(IIWA, BENT), np.add(BENT, [0.4, 0, -0.6, 0, 0.3, 0, 0])
    rig.send(JointTarget(posture))
    rig.send(rig.pose(posture))
    assert rig.finish() == pytest.approx(posture, abs=1e-3)


@pytest.mark.parametrize(("urdf", "start"), [(COBOT, 0.3), (IIWA, BENT)], ids=["cobot", "iiwa"])
def test_a_pose_out_of_reach_brings_the_arm_to_rest_and_it_comes_back(urdf, start):
    rig = Rig(urdf, start)
    rig.send(rig.pose(rig.home, np.array([2.0, 0.0, 0.0])))
    reached, began = (rig.frames.tool_pose(q)[0] for q in (rig.finish(), rig.home))
    assert reached > began + 0.05
    rig.send(rig.pose(rig.home))
    assert rig.finish() == pytest.approx(rig.home, abs=1e-3)
    rig.assert_within_limits()


def test_other_joints_make_up_for_one_at_its_limit():
    rig = Rig(IIWA, BENT, upper=[0.1, *[3.0] * 6])
    rig.send(target := rig.pose(BENT, np.array([0.0, 0.25, 0.0])))
    assert rig.frames.tool_pose(rig.finish())[:3] == pytest.approx(target.position, abs=1e-4)
    assert rig.positions[-1, 0] == pytest.approx(0.05, abs=1e-4)


def test_an_arm_with_few_joints_puts_position_first():
    rig = Rig(TWO_LINK, [0.3, 0.9])
    rig.send(PoseTarget((goal := rig.pose([0.8, 0.5])).position, [1, 2, 3, 4]))
    assert rig.frames.tool_pose(rig.finish())[:3] == pytest.approx(goal.position, abs=1e-4)


def test_a_pose_may_be_in_any_frame_that_is_fixed_to_the_root():
    model = ArmModel(ODD_ARM)
    position, frames = np.array([0.2, 0.1, 0.4, 1.0]), ToolFrames(model)
    poses = model.link_poses(position)
    local = pinocchio.SE3(np.linalg.solve(poses["mount"], poses[model.tool]))
    numbers = pinocchio.SE3ToXYZQUAT(local)
    found = frames.target_pose(PoseTarget(numbers[:3], 3 * numbers[3:], "/mount"))
    assert pinocchio.XYZQUATToSE3(found).homogeneous == pytest.approx(poses[model.tool])


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (JointTarget([0.0]), "one number for each of shoulder, slide, wrist, pan"),
        (JointTarget([0, math.nan, 0, 0]), "NaN for slide"),
        (PoseTarget([0, 0, math.inf], [0, 0, 0, 1]), "position has inf for z"),
        (PoseTarget([0, 0, 0], [0, math.nan, 0, 1]), "orientation has NaN for y"),
        (PoseTarget([0, 0, 0], [0, 0, 0, 0]), "quaternion of zeros"),
        (PoseTarget([0, 0, 0], [0, 0, 0, 1], "upper"), '"upper" is not .* in base, mount'),
        (JointWindow(Waypoints([2.0], [[0] * 4])), "within 0.5 s, not 1 within 2 s"),
    ],
)
def test_a_bad_target_is_refused_with_its_cause(target, cause):
    with pytest.raises(InputError, match=cause):
        Rig(ODD_ARM, start=0.5).send(target)
