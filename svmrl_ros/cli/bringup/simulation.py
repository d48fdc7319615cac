"""The nodes of `svmrl run` and of sim.launch.py."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from svmrl_ros.cli.bringup.arm_options import (
    CONTROLLER,
    JOINTS,
    LOAD,
    TRAJECTORY,
    with_full_paths,
    with_joints,
)
from svmrl_ros.cli.bringup.configuration import read_config, with_file, with_options
from svmrl_ros.cli.bringup.plan import CONFIG, OUT, SEED, NodePlan, Option, Plan, claim_folder
from svmrl_ros.control.settings import ControllerSettings, GuardSettings
from svmrl_ros.errors import InputError
from svmrl_ros.recording.settings import RecorderSettings
from svmrl_ros.sim.settings import SimulatorSettings, two_link
from svmrl_ros.sim.simulation import Simulation

# A simulation keeps to a namespace, so that it can never command a real arm on the same network.
NAMESPACE = "/sim"
# The two-link gains are unstable at 100 Hz once commands come a step late.
MIN_REALTIME_RATE = 500.0

OPTIONS = (
    Option("plant", "NAME", "rk4 (default) or pybullet"),
    CONTROLLER,
    Option("scenario", "NAME", "nominal (default), payload or disturbance, in the last episode"),
    Option("episodes", "N", "how many episodes to run (default: 1)"),
    SEED,
    Option("urdf", "FILE", "your arm, as URDF or xacro (default: the paper's two-link arm)"),
    Option("plant_urdf", "FILE", "the arm that really moves, if it differs from the URDF"),
    JOINTS,
    Option("rate", "HZ", "steps per second (default: 100 for the two-link arm, else 500)"),
    TRAJECTORY,
    Option("realtime", "", "let the simulator keep its own time, as a driver does"),
    Option("gui", "", "open PyBullet's window"),
    CONFIG,
    LOAD,
    OUT,
)
# Settings that the simulator shares with the controller. A file may give them to either.
_SHARED = ("urdf", "joints", "rate", "seed", "episode_duration")


def plan_simulation(options: Mapping[str, str], launched: bool) -> Plan:
    """Check everything that a simulation needs, and return its plan.

    Args:
        launched: It runs under `ros2 launch`: at real speed, and without a progress bar.
    """
    simulator, controller, recorder = _settings(options, launched)
    simulation = Simulation(simulator, controller)
    simulation.close()
    simulator = replace(simulation.settings, recorded=True, progress=not launched)
    mode = "realtime" if simulator.realtime else "lockstep"
    controller = replace(controller, simulation=mode, activate=True, recorded=True)
    recorder = replace(
        recorder,
        lockstep=not simulator.realtime,
        episode_duration=simulator.episode_duration,
        rate=simulator.rate,
        joints=simulator.joints,
        baseline=True,
        earlier_episodes=simulator.earlier_episodes,
    )
    guarded = simulator.realtime and controller.guard
    nodes = (
        NodePlan("arm_sim", simulator),
        NodePlan("svmrl_controller", controller),
        *[NodePlan("svmrl_guard", GuardSettings())] * guarded,
        NodePlan("recorder", recorder),
    )
    return Plan(claim_folder(options.get("out")), NAMESPACE, nodes, controller.remappings)


def _settings(
    options: Mapping[str, str], launched: bool
) -> tuple[SimulatorSettings, ControllerSettings, RecorderSettings]:
    simulator, controller, recorder = SimulatorSettings(), ControllerSettings(), RecorderSettings()
    path = Path(options.get("config", ""))
    nodes = {"svmrl_controller": controller, "arm_sim": simulator, "recorder": recorder}
    given = read_config(path, nodes) if "config" in options else {node: {} for node in nodes}
    _share(given, path)
    if not options.get("urdf", given["svmrl_controller"].get("urdf")):
        simulator, controller = two_link()
    simulator = with_file(simulator, given["arm_sim"], path)
    simulator = with_options(
        simulator, options, "plant", "scenario", "episodes", "plant_urdf", "realtime", "gui"
    )
    if simulator.gui and "plant" not in {**options, **given["arm_sim"]}:
        simulator = replace(simulator, plant="pybullet")
    if (launched or simulator.gui) and "real_time_factor" not in given["arm_sim"]:
        simulator = replace(simulator, real_time_factor=1.0)
    if simulator.realtime:
        controller = replace(controller, rate=MIN_REALTIME_RATE)
    controller = with_file(controller, given["svmrl_controller"], path)
    controller = with_options(
        controller, options, "controller", "seed", "urdf", "rate", "trajectory", "load"
    )
    _check(simulator, controller)
    return (
        with_full_paths(simulator, "plant_urdf"),
        with_full_paths(with_joints(controller, options), "urdf", "trajectory", "load"),
        with_file(recorder, given["recorder"], path),
    )


def _share(given: dict[str, dict[str, Any]], path: Path) -> None:
    for name in _SHARED:
        for node in ("arm_sim", "recorder"):
            if name in given[node]:
                value = given[node].pop(name)
                if given["svmrl_controller"].setdefault(name, value) != value:
                    raise InputError(f"{path}: {name} differs between {node} and svmrl_controller.")


def _check(simulator: SimulatorSettings, controller: ControllerSettings) -> None:
    if simulator.realtime and controller.rate < MIN_REALTIME_RATE:
        raise InputError(
            f"rate: {controller.rate:g} Hz is too slow for --realtime, where commands come late. "
            f"It must be at least {MIN_REALTIME_RATE:g} Hz."
        )
    if simulator.gui and simulator.plant != "pybullet":
        raise InputError("Only PyBullet has a window. Give --plant pybullet with --gui.")
    if simulator.gui and not os.environ.get("DISPLAY"):
        raise InputError("--gui needs a display, and DISPLAY is not set.")
