"""The topics, the service and the parameters of touch on real rclpy."""

import numpy as np
import pytest
from geometry_msgs.msg import Inertia, WrenchStamped
from rclpy.node import Node
from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool
from support.arms import COBOT
from support.driver import FIXED, Cell
from support.ros import probe, wait_for

from svmrl_ros import Surroundings
from svmrl_ros.nodes.control.touch_interface import IMPEDANCE, TouchInterface
from svmrl_ros.nodes.parameters import declare_settings
from svmrl_ros.nodes.runtime import Callbacks, reliable


class Station:
    def __init__(self, ros):
        self.ros, self.cell, self.notices = ros, Cell(COBOT, FIXED, start=[0.7] * 6).activate(), []
        self.node, self.arm = Node("controller", context=ros.node.context), self.cell.arm
        declare_settings(self.node, self.arm.settings, changeable=(IMPEDANCE,))
        self.interface = TouchInterface(self.node, self.arm, reliable(10), self.notices.append)
        self.callbacks = Callbacks(self.node)

    def until(self, condition):
        def look():
            for _ in range(10):
                self.cell.run(self.cell.period)
                self.interface.poll()
            return condition()

        return wait_for(look)

    def guide(self, on):
        client = self.ros.node.create_client(SetBool, "/controller/guide")
        wait_for(client.service_is_ready)
        answer = client.call_async(SetBool.Request(data=on))
        wait_for(lambda: self.callbacks.serve(0.01) or answer.done())
        return answer.result()


@pytest.fixture
def station():
    with probe() as ros:
        yield (station := Station(ros))
        station.node.destroy_node()


def test_the_wrench_is_what_pushes_the_tool_in_its_own_frame(station):
    cell, push = station.cell, np.array((10.0, -5.0, 20.0))
    cell.follow([1.0, 2.0, 3.0], [cell.home + 0.3, cell.home - 0.2, cell.home])
    cell.run(3.0)
    cell.plant.surroundings = Surroundings(push=tuple(push))
    cell.run(1.0)
    wrenches = station.ros.collect(WrenchStamped, "/controller/external_wrench")
    torques = station.ros.collect(JointState, "/controller/external_torque")
    station.until(lambda: wrenches and torques)
    pose, jacobian = cell.model.link_motion(cell.model.tool, cell.position)
    force = wrenches[-1].wrench.force
    assert wrenches[-1].header.frame_id == cell.model.tool
    assert pose.rotation @ (force.x, force.y, force.z) == pytest.approx(push, abs=5.0)
    assert torques[-1].effort == pytest.approx(push @ jacobian[:3], abs=2.0)


def test_a_payload_is_taken_or_its_fault_is_named(station):
    publisher = station.ros.publisher(Inertia, "/controller/payload")
    publisher.publish(Inertia(m=-2.0))
    station.until(lambda: station.notices)
    assert station.notices[-1].startswith("Payload rejected: mass")
    publisher.publish(Inertia(m=2.0))
    station.until(lambda: not station.notices[-1])
    assert station.arm.touch.payload.believed(soft=True)[-10] == pytest.approx(2.0)


def test_the_guide_service_says_why_it_refuses(station):
    assert "must stand still" in station.guide(True).message
    station.cell.run(0.5)
    assert station.guide(True).success
    assert station.arm.guiding
    assert station.guide(False).success
    assert not station.arm.guiding


def test_only_the_spring_may_be_changed_and_only_to_what_is_allowed(station):
    def put(**values):
        given = [Parameter(name.replace("__", "."), value=value) for name, value in values.items()]
        return station.node.set_parameters_atomically(given)

    assert put(impedance__mode="tool", impedance__stiffness=800).successful
    assert "one of stiff, joint, tool" in put(impedance__mode="soft").reason
    assert not put(rate=100.0).successful
    station.cell.run(0.5)
    assert station.arm.terms.soft is station.arm.compliance.impedance is not None
    assert station.arm.compliance.settings.stiffness == (800.0,)
    assert station.node.get_parameter("impedance.mode").value == "tool"
