"""`--trajectory BAG`. The controller reads no bags, so it is given the replay as a CSV file."""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from svmrl_ros.cli.bringup.plan import Plan
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.errors import InputError
from svmrl_ros.files import naming
from svmrl_ros.motion.trajectory_csv import is_bag, write_waypoints

REPLAY_NAME = "replay.csv"


class ReplayFile:
    """Waits in a temporary folder while the command checks its settings.

    Attributes:
        settings: The controller's, with that file in place of a bag. Others stay as they are.
    """

    def __init__(self, settings: ControllerSettings) -> None:
        self.settings, self._folder = settings, None
        if settings.trajectory and is_bag(bag := Path(settings.trajectory)):
            from svmrl_ros.recording.replay import read_replay

            arm = _arm(settings, bag)
            replay = read_replay(bag, arm)
            with naming(bag):
                arm.planner.plan_from_start(replay.waypoints)
            print(f"{bag}: {replay.summary}", file=sys.stderr)
            self._folder = tempfile.TemporaryDirectory()
            file = Path(self._folder.name, REPLAY_NAME)
            write_waypoints(file, replay.waypoints, arm.model.joints)
            self.settings = replace(settings, trajectory=str(file))

    def kept_with(self, plan: Plan) -> Plan:
        """Move the file into a run's folder, and return the plan that follows it there."""
        if self._folder is None:
            return plan
        with self._folder:
            file = str(shutil.move(self.settings.trajectory, plan.out.absolute() / REPLAY_NAME))
        nodes = (
            replace(node, settings=replace(node.settings, trajectory=file))
            if isinstance(node.settings, ControllerSettings)
            else node
            for node in plan.nodes
        )
        return replace(plan, nodes=tuple(nodes))


def _arm(settings: ControllerSettings, bag: Path) -> ArmController:
    """Return the arm of the settings. If its URDF is yet to be published, take the bag's."""
    from svmrl_ros.recording.replay import recorded_urdf

    # It only plans. Without limits it is the two-link study, which needs no URDF.
    settings = replace(settings, simulation="lockstep")
    if settings.urdf or settings.limits.torque_only:
        return ArmController(settings)
    if not (urdf := recorded_urdf(bag)):
        raise InputError(f"{bag}: it holds no /robot_description, so a replay needs --urdf.")
    return ArmController(settings, settings.build_model(urdf))
