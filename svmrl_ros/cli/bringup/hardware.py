"""The nodes of `svmrl control` and of real.launch.py."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from svmrl_ros.cli.bringup.arm_options import (
    CONTROLLER,
    JOINTS,
    LOAD,
    TRAJECTORY,
    with_full_paths,
    with_joints,
)
from svmrl_ros.cli.bringup.configuration import read_config, with_file, with_options
from svmrl_ros.cli.bringup.plan import CONFIG, OUT, NodePlan, Option, Plan, claim_folder
from svmrl_ros.control.settings import ControllerSettings, GuardSettings
from svmrl_ros.control.setup import build_loop, build_model, build_task, require_limits
from svmrl_ros.errors import InputError
from svmrl_ros.files import CONFIG as CONFIG_FOLDER
from svmrl_ros.parameter_files import node_values
from svmrl_ros.recording.settings import RecorderSettings

DRIVERS = ("generic", "franka", "ur")

OPTIONS = (
    Option("driver", "NAME", "generic (adds no gravity torque), franka or ur (both add it)"),
    Option("urdf", "FILE", "your arm, as URDF or xacro (default: wait for robot_description)"),
    JOINTS,
    Option("rate", "HZ", "how often the driver sends a state (default: the driver's usual rate)"),
    CONTROLLER,
    Option("activate", "", "take the arm as soon as its states arrive"),
    TRAJECTORY,
    Option("repeats", "N", "how often to follow the trajectory (default: 1)"),
    Option("namespace", "NAME", "the driver's ROS namespace, such as /sim for arm_sim"),
    CONFIG,
    LOAD,
    OUT,
)


def plan_control(options: Mapping[str, str]) -> Plan:
    """Check all that can be checked before a driver is there, and return the plan."""
    controller, recorder = _driver_settings(options.get("driver")), RecorderSettings()
    if "config" in options:
        path = Path(options["config"])
        given = read_config(path, {"svmrl_controller": controller, "recorder": recorder})
        controller = with_file(controller, given["svmrl_controller"], path)
        recorder = with_file(recorder, given["recorder"], path)
        _check_gravity(controller, options["driver"], path)
    controller = with_options(
        with_joints(controller, options),
        options,
        *("urdf", "rate", "controller", "activate", "trajectory", "repeats", "load"),
    )
    controller = with_full_paths(replace(controller, recorded=True), "urdf", "trajectory", "load")
    require_limits(controller)
    if controller.urdf:
        model = build_model(controller)
        build_loop(controller, model)
        build_task(controller, model)
    # Until the URDF is published, all that can be checked of these is that they are there.
    for name in ("trajectory", "load"):
        if (file := getattr(controller, name)) and not Path(file).is_file():
            raise InputError(f"{file}: no such file for --{name}.")
    nodes = (
        NodePlan("svmrl_controller", controller),
        *[NodePlan("svmrl_guard", GuardSettings())] * controller.guard,
        NodePlan("recorder", replace(recorder, rate=controller.rate)),
    )
    namespace = _namespace(options.get("namespace", ""))
    return Plan(claim_folder(options.get("out")), namespace, nodes, controller.remappings)


def _driver_settings(driver: str | None) -> ControllerSettings:
    if driver not in DRIVERS:
        given = "is missing" if driver is None else f"{driver!r} is not known"
        raise InputError(
            f"driver: {given}. Give generic if the driver applies commands as they are, or franka "
            "or ur, which add gravity themselves. A wrong guess throws or drops the arm."
        )
    values = node_values(CONFIG_FOLDER / "drivers" / f"{driver}.yaml", "svmrl_controller")
    return ControllerSettings().updated(values)


def _check_gravity(controller: ControllerSettings, driver: str, path: Path) -> None:
    # Any simulation's config.yaml says false, which would double the gravity torque.
    if _driver_settings(driver).driver_adds_gravity and not controller.driver_adds_gravity:
        raise InputError(
            f"{path}: driver_adds_gravity is false, but the {driver} driver does add it. "
            "Take the setting out."
        )


def _namespace(name: str) -> str:
    namespace = "/" + name.strip("/")
    if not re.fullmatch(r"/|(/[A-Za-z_]\w*)+", namespace, re.ASCII):
        raise InputError(f"namespace: {name!r} is not a ROS name, such as /left_arm.")
    return namespace
