"""A collision, a spring and a guiding hand, on a simulated arm with friction.

Usage: python contact.py [URDF]
"""

import sys
from pathlib import Path

import numpy as np
import pybullet_data

from svmrl_ros import Simulation, Surroundings, Waypoints

urdf = sys.argv[1] if sys.argv[1:] else Path(pybullet_data.getDataPath(), "franka_panda/panda.urdf")
simulation = Simulation.from_urdf(urdf, drive="rough", joint_count=7, episode_duration=15.0)
simulation.run_episode()
arm, world = simulation.controller, simulation.arm


def run(seconds: float) -> np.ndarray:
    """Close the loop, and return where the tool then is."""
    for _ in range(round(seconds / arm.period)):
        world.step(arm.command(world.measurement))
        arm.learn()
    return arm.model.link_motion(arm.model.tool, world.state.position)[0].translation


arm.cancel()
start = run(1.0)
here = arm.reference.position
there = here + 0.3 * arm.model.scales
way = arm.model.link_motion(arm.model.tool, there)[0].translation - start
push = 0.5 * arm.limits.force * way / np.linalg.norm(way)

world.plant.surroundings = Surroundings(obstacle=tuple(start + way / 2), normal=tuple(-way))
arm.follow(Waypoints([3.0], [there]))
run(4.0)
print(arm.reason)

world.plant.surroundings = Surroundings()
arm.activate()
arm.set_impedance(mode="tool", stiffness=300.0)
start = run(1.0)
world.plant.surroundings = Surroundings(push=tuple(push))
yielded = np.linalg.norm(run(2.0) - start)
print(f"{np.linalg.norm(push):.1f} N move the spring by {1e3 * yielded:.0f} mm.")

world.plant.surroundings = Surroundings()
start = run(2.0)
arm.guide()
world.plant.surroundings = Surroundings(push=tuple(push))
print(f"They guide it by {1e3 * np.linalg.norm(run(0.3) - start):.0f} mm in 0.3 s.")
