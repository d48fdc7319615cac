"""The nodes of `svmrl control` and of real.launch.py."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from svmrl_ros.cli.bringup.configuration import (
    CONFIG,
    OUT,
    checked_namespace,
    with_config,
    with_full_paths,
)
from svmrl_ros.cli.bringup.plan import NodePlan, Plan
from svmrl_ros.cli.bringup.replay import ReplayFile
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.settings import ControllerSettings, GuardSettings
from svmrl_ros.control.task import build_task
from svmrl_ros.errors import InputError
from svmrl_ros.files import CONFIG as CONFIG_FOLDER
from svmrl_ros.options import Option, options_of, with_options
from svmrl_ros.parameter_files import node_values
from svmrl_ros.recording.run_folder import claim_folder

DRIVERS = ("generic", "franka", "ur")

_SETTINGS = options_of(ControllerSettings(), "control")
OPTIONS = (
    Option("driver", "NAME", "generic (adds no gravity torque), franka or ur (both add it)."),
    *_SETTINGS,
    Option("namespace", "NAME", "The driver's ROS namespace, such as /sim for arm_sim."),
    CONFIG,
    OUT,
)


def plan_control(options: Mapping[str, str]) -> Plan:
    """Check all that can be checked before a driver is there, and return the plan."""
    driver = _driver_settings(options.get("driver"))
    namespace = checked_namespace(options.get("namespace", ""))
    controller, recorder = with_config("svmrl_controller", driver, options, namespace)
    # Any simulation's config.yaml says false, which would double the gravity torque.
    if driver.driver_adds_gravity and not controller.driver_adds_gravity:
        raise InputError(
            f"{options['config']}: driver_adds_gravity is false, but the {options['driver']} "
            "driver does add it. Take the setting out."
        )
    controller = with_options(replace(controller, recorded=True), _SETTINGS, options)
    controller = with_full_paths(controller)
    controller.require_limits()
    replay = ReplayFile(controller)
    controller = replay.settings
    if controller.urdf:
        build_task(ArmController(controller))
    # Until the URDF is published, all that can be checked of these is that they are there.
    for name in ("trajectory", "load"):
        if (file := getattr(controller, name)) and not Path(file).is_file():
            raise InputError(f"{file}: no such file for --{name}.")
    nodes = (
        NodePlan("svmrl_controller", controller),
        *[NodePlan("svmrl_guard", GuardSettings())] * controller.guard,
        NodePlan("recorder", replace(recorder, rate=controller.rate)),
    )
    plan = Plan(claim_folder(options.get("out")), namespace, nodes, controller.remappings)
    return replay.kept_with(plan)


def _driver_settings(driver: str | None) -> ControllerSettings:
    if driver not in DRIVERS:
        given = "is missing" if driver is None else f"{driver!r} is not known"
        raise InputError(
            f"driver: {given}. Give generic if the driver applies commands as they are, or franka "
            "or ur, which add gravity themselves. A wrong guess throws or drops the arm."
        )
    values = node_values(CONFIG_FOLDER / "drivers" / f"{driver}.yaml", "svmrl_controller")
    return ControllerSettings().updated(values)
