"""The nodes of `svmrl run` and of sim.launch.py."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from svmrl_ros.cli.bringup.configuration import (
    CONFIG,
    OUT,
    read_config,
    with_file,
    with_full_paths,
)
from svmrl_ros.cli.bringup.plan import NodePlan, Plan
from svmrl_ros.cli.bringup.replay import ReplayFile
from svmrl_ros.control.settings import ControllerSettings, GuardSettings
from svmrl_ros.errors import InputError
from svmrl_ros.options import options_of, with_options
from svmrl_ros.recording.run_folder import claim_folder
from svmrl_ros.recording.settings import RecorderSettings
from svmrl_ros.sim.drives import DRIVES
from svmrl_ros.sim.settings import SimulatorSettings, two_link
from svmrl_ros.sim.simulation import Simulation
from svmrl_ros.topics import SIM_NAMESPACE

# The two-link gains are unstable at 100 Hz once commands come a step late.
MIN_REALTIME_RATE = 500.0

_SIMULATOR = options_of(SimulatorSettings(), "run")
_CONTROLLER = options_of(ControllerSettings(), "run")
OPTIONS = (*_CONTROLLER, *_SIMULATOR, CONFIG, OUT)
# Settings that the simulator shares with the controller. A file may give them to either.
_SHARED = ("urdf", "xacro_args", "joints", "rate", "seed", "episode_duration")


def plan_simulation(options: Mapping[str, str], launched: bool) -> Plan:
    """Check everything that a simulation needs, and return its plan.

    Args:
        launched: It runs under `ros2 launch`: at real speed, and without a progress bar.
    """
    simulator, controller, recorder = _settings(options, launched)
    replay = ReplayFile(controller)
    controller = replay.settings
    simulation = Simulation(simulator, controller)
    simulation.close()
    if not controller.joints and (left_out := simulation.controller.model.left_out):
        print(left_out, file=sys.stderr)
    if controller.load:
        # The checkpoint may have chosen them, and the run's PD baseline has none.
        controller = replace(controller, joints=simulation.settings.joints)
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
    out = claim_folder(options.get("out"))
    plan = Plan(out, SIM_NAMESPACE, nodes, controller.remappings, lockstep=not simulator.realtime)
    return replay.kept_with(plan)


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
    simulator = with_options(simulator, _SIMULATOR, options)
    if simulator.gui and "plant" not in {**options, **given["arm_sim"]}:
        simulator = replace(simulator, plant="pybullet")
    if simulator.drive in DRIVES and "plant" not in options:
        simulator = replace(simulator, plant="mujoco")
    if (launched or simulator.gui) and "real_time_factor" not in given["arm_sim"]:
        simulator = replace(simulator, real_time_factor=1.0)
    if simulator.realtime:
        controller = replace(controller, rate=MIN_REALTIME_RATE)
    controller = with_file(controller, given["svmrl_controller"], path)
    controller = with_options(controller, _CONTROLLER, options)
    _check(simulator, controller)
    recorder = with_file(recorder, given["recorder"], path)
    return with_full_paths(simulator), with_full_paths(controller), recorder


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
