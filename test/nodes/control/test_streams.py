"""The topics of streams and poses on real rclpy, before a controller that the test steps."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState
from support.arms import COBOT
from support.driver import FIXED, Cell
from support.ros import probe, wait_for
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from svmrl_ros.nodes.control import trajectory_input
from svmrl_ros.nodes.messages import set_time
from svmrl_ros.nodes.runtime import best_effort, reliable


class Station:
    def __init__(self, ros):
        self.ros, self.cell, self.notices = ros, Cell(COBOT, FIXED, start=[0.4] * 6).activate(), []
        self.node = Node("controller", context=ros.node.context)
        self.arm, self.joints, self.followed = self.cell.arm, list(self.cell.model.joints), []
        self.input = trajectory_input.TrajectoryInput(self.node, self.arm, self.notices.append)
        follow = self.arm.follow
        self.arm.follow = lambda path, *rest: self.followed.append(path) or follow(path, *rest)

    def until(self, condition, stepping=True):
        def look():
            for _ in range(10 * stepping):
                self.cell.run(self.cell.period)
                self.input.poll()
            self.input.poll()
            return condition()

        return wait_for(look)

    def publisher(self, kind, name, qos, subscribers=1):
        publisher = self.ros.node.create_publisher(kind, f"/controller/{name}", qos)
        self.until(lambda: publisher.get_subscription_count() >= subscribers, stepping=False)
        return publisher

    def deliver(self, publisher, message):
        count = len(self.followed)
        publisher.publish(message)
        self.until(lambda: len(self.followed) > count, stepping=False)

    def expect_notice(self, publisher, message, cause):
        self.until(lambda: publisher.publish(message) or cause in "".join(self.notices[-1:]), False)

    def tool(self):
        return self.cell.model.link_poses(self.cell.position)[self.cell.model.tool]


@pytest.fixture
def station():
    with probe() as ros:
        yield (station := Station(ros))
        station.node.destroy_node()


@pytest.mark.parametrize("qos", [reliable(1), best_effort(1)], ids=["reliable", "best_effort"])
def test_joint_targets_by_name_with_other_joints_among_them(station, qos):
    publisher, goal = station.publisher(JointState, "target_joint", qos), np.linspace(0.3, 0.5, 6)
    for message, cause in [
        (JointState(name=station.joints[1:], position=goal[1:]), "it lacks pan"),
        (JointState(name=station.joints), "0 positions for 6 names"),
        (JointState(position=[0.0]), "one number for each of pan"),
    ]:
        station.expect_notice(publisher, message, cause)
    message = JointState(name=["finger", *station.joints[::-1]], position=[np.nan, *goal[::-1]])
    station.until(
        lambda: publisher.publish(message) or np.allclose(station.arm.reference.position, goal)
    )
    station.until(lambda: station.notices[-1] == "")


def test_the_current_pose_sent_back_with_a_shift_moves_the_tool_by_that(station):
    poses = station.ros.collect(PoseStamped, "/controller/current_pose", best_effort(10))
    publisher = station.publisher(PoseStamped, "target_pose", best_effort(1))
    station.expect_notice(publisher, PoseStamped(header=header("camera")), '"camera" is not a link')
    message, wanted = station.until(lambda: poses)[-1], station.tool()
    assert message.header.frame_id == "base"
    message.pose.position.z += 0.02
    wanted[2, 3] += 0.02
    station.until(lambda: publisher.publish(message) or abs(station.tool() - wanted).max() < 1e-4)


def header(frame):
    header = PoseStamped().header
    header.frame_id = frame
    return header


def window(station, position, stamp, times, velocity=0.0):
    message = JointTrajectory(joint_names=station.joints)
    set_time(message.header.stamp, stamp)
    for time in times:
        point = JointTrajectoryPoint(positions=[position] * 6, velocities=[velocity] * 6)
        set_time(point.time_from_start, round(1e9 * time))
        message.points.append(point)
    return message


def test_both_of_servos_forms_are_a_stream_from_both_kinds_of_publisher(station, monkeypatch):
    # How closely two messages follow each other depends on the machine.
    monkeypatch.setattr(trajectory_input, "MAX_GAP_SECONDS", 1e9)
    hasty = station.publisher(JointTrajectory, "joint_trajectory", best_effort(10))
    sure = station.publisher(JointTrajectory, "joint_trajectory", reliable(10), subscribers=2)
    station.deliver(sure, window(station, 0.4, 0, [0.01]))
    for publisher, goal, stamped, times in [
        (sure, 0.45, False, [0.01]),
        (hasty, 0.5, True, np.arange(21) / 100),
    ]:
        stamp = stamped * (station.cell.stamp - 10**8)
        station.deliver(publisher, window(station, goal, stamp, times))
        station.until(lambda: not station.arm.motions.running)
        assert station.arm.reference.position == pytest.approx(goal)
    station.deliver(sure, window(station, 0.4, 0, [1.0]))
    station.until(lambda: not station.arm.motions.running)
    station.deliver(sure, window(station, 0.41, 0, [0.01], velocity=0.1))
    kinds = [type(path).__name__ for path in station.followed]
    assert kinds == ["partial", "JointWindow", "JointWindow", "partial", "JointWindow"]
    assert not any(station.notices)
