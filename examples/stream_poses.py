"""Draw a circle with a simulated KUKA iiwa's tool, by sending it 50 poses a second. No ROS."""

from pathlib import Path

import numpy as np
import pybullet_data

from svmrl_ros import JointTarget, PoseTarget, Simulation

URDF = Path(pybullet_data.getDataPath()) / "kuka_iiwa" / "model.urdf"
POSTURE = [0.0, 0.5, 0.0, -1.4, 0.0, 1.2, 0.0]
CENTRE, RADIUS = np.array([0.55, 0.0, 0.45]), 0.1
POINTING_DOWN = [0.0, 1.0, 0.0, 0.0]

simulation = Simulation.from_urdf(URDF, rate=500, episode_duration=5.0)
arm = simulation.controller
errors = []
for step, (state, _, _) in enumerate(simulation.steps()):
    if step == 0:
        # A lone target is reached and held. It is also the posture for the poses that follow.
        arm.follow(JointTarget(POSTURE))
    elif arm.time > 2 and step % 10 == 0:
        angle = 2 * arm.time
        point = CENTRE + RADIUS * np.array([np.cos(angle), np.sin(angle), 0.0])
        arm.follow(PoseTarget(point, POINTING_DOWN))
    if arm.time > 4:
        x, y, z = arm.model.link_poses(state.position)[arm.model.tool][:3, 3] - CENTRE
        errors.append(np.hypot(np.hypot(x, y) - RADIUS, z))
print(f"Farthest from the circle: {1e3 * max(errors):.2f} mm")
