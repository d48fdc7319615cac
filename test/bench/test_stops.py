import os
import signal
import time

import numpy as np
import pytest
from std_msgs.msg import Float64MultiArray
from support.ros import probe, wait_for

from svmrl_ros.bench.mismatch import IIWA
from svmrl_ros.bench.stops.cell import Cell, CellSettings
from svmrl_ros.bench.stops.processes import paused, running_driver
from svmrl_ros.files import TWO_LINK_URDF
from svmrl_ros.sim.settings import SimulatorSettings
from svmrl_ros.sim.simulation import SimulatedArm

JOINTS = ("joint1", "joint2")


def test_the_driver_keeps_wall_time_and_the_last_torque(tmp_path):
    settings = SimulatorSettings(urdf=str(TWO_LINK_URDF), joints=JOINTS, rate=250.0)
    torque = np.array([1.0, -0.5])
    with (
        probe() as ros,
        running_driver(settings, tmp_path, ros.environment, {}) as (process, driver),
    ):
        commands = ros.publisher(Float64MultiArray, "/sim/effort_controller/commands")
        wait_for(lambda: driver.count > 10)
        assert not driver.steps(0)["velocity"].any()
        commands.publish(Float64MultiArray(data=torque))
        wait_for(lambda: driver.steps(-1)["velocity"].any())
        with paused(process.pid):
            # The pause is the input under test.
            time.sleep(0.2)
        wait_for(lambda: driver.steps(-1)["gap"][0] > 0.5)
        steps = driver.steps(0)
    assert steps["late"].max() > 0.15 and steps["commands"].sum() == 1
    moving = steps[steps["velocity"].any(axis=1)]
    # Its stamps have kept up with the clock, and the arm with its stamps.
    elapsed = moving["stamp"][-1] - moving["stamp"][0]
    assert elapsed == pytest.approx(moving["time"][-1] - moving["time"][0], abs=1 / settings.rate)
    twin = SimulatedArm(settings)
    twin.begin_episode("nominal")
    for _ in range(1 + round(elapsed * settings.rate)):
        twin.step(torque)
    assert moving["position"][-1] == pytest.approx(twin.state.position, abs=1e-9)


def test_the_real_guard_brakes_a_moving_arm(tmp_path):
    with Cell(CellSettings(IIWA), tmp_path) as cell:
        cell.start_control()
        cell.stroke(0.5, np.random.default_rng(0))
        event = cell.driver.count
        os.kill(int(cell.status["pid"]), signal.SIGKILL)
        cell.await_rest()
        steps = cell.since(event)
    assert np.median(np.abs(steps["velocity"][0])) > 0.25
    # Under the last torque, which outweighs the friction, the arm would run on or fall.
    assert np.abs(steps["position"] - steps["position"][0]).max() < 0.4
    assert steps["commands"][-250:].sum() > 0
