"""Our nodes and nodes that only echo, timed over real ROS."""

import importlib.util
import resource
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.bench.mismatch import IIWA
from svmrl_ros.checkpoint import save_checkpoint
from svmrl_ros.cli.bringup.domain import private_domain
from svmrl_ros.cli.bringup.plan import NodePlan, Plan, ordinary_transports
from svmrl_ros.cli.bringup.processes import POLL_SECONDS, Process
from svmrl_ros.cli.bringup.simulation import plan_simulation
from svmrl_ros.control.settings import ControllerSettings, GuardSettings
from svmrl_ros.errors import SvmrlError
from svmrl_ros.recording.bag.reader import Bag
from svmrl_ros.recording.run_folder import claim_folder
from svmrl_ros.recording.settings import RecorderSettings
from svmrl_ros.sim.settings import SimulatorSettings
from svmrl_ros.sim.simulation import Simulation
from svmrl_ros.topics import SIM_NAMESPACE, STATES

RATE = 1000.0
ENTRIES = 300
_STARTUP_SECONDS = 60.0
_IN_NAMESPACE = ["--ros-args", "-r", f"__ns:={SIM_NAMESPACE}"]

Command = tuple[str, list[str]]


def executors() -> list[str]:
    """Return the executors that an echo node can use here. The last is the quickest."""
    # Looked up by path, because only the nodes import rclpy.
    spec = importlib.util.find_spec("rclpy")
    events = spec and spec.origin and (Path(spec.origin).parent / "experimental").exists()
    return ["single", "events"] if events else ["single"]


def latency_plan(folder: Path) -> Plan:
    """Return the nodes of the latency run, with a learner whose dictionary is full."""
    # So narrow a kernel fills the dictionary, which the defaults do not on this path.
    controller = ControllerSettings(urdf=IIWA, rate=RATE).updated(
        {"feedforward.dictionary_size": ENTRIES, "feedforward.position_scale": 0.05}
    )
    simulation = Simulation(SimulatorSettings(), controller)
    simulation.run_episode()
    if (size := simulation.controller.terms.dictionary_size) != ENTRIES:
        raise SvmrlError(f"the dictionary holds {size} entries, and not {ENTRIES}.")
    out = claim_folder(str(folder))
    save_checkpoint(out / "start.npz", simulation.controller.checkpoint())
    controller = replace(
        controller, load=str(out / "start.npz"), simulation="realtime", activate=True, recorded=True
    )
    nodes = (
        NodePlan("arm_sim", replace(simulation.settings, realtime=True)),
        NodePlan("svmrl_controller", controller),
        NodePlan("svmrl_guard", GuardSettings()),
        NodePlan("recorder", RecorderSettings(rate=RATE)),
    )
    plan = Plan(out, SIM_NAMESPACE, nodes)
    plan.write_config()
    return plan


def latencies(plan: Plan, seconds: float, echo: str = "") -> Vector:
    """Return each state's wait for a command in s: from our nodes, or from an echo alone."""
    result = plan.out / "waits.npy"
    drive = ["drive", "--seconds", str(seconds), "--result", str(result), *["--carry"] * bool(echo)]
    others = [_echo(echo, "--priority")] if echo else _commands(plan)[1:]
    _run([("timing", drive + plan.ros_arguments(plan.nodes[0])), *others], seconds)
    return np.load(result)


def echo_steps_per_second(folder: Path, seconds: float, executor: str) -> float:
    """Return how quickly two nodes that only echo take turns."""
    result = folder / "turns.npy"
    ping = ["ping", "--executor", executor, "--seconds", str(seconds), "--result", str(result)]
    _run([("timing", [*ping, *_IN_NAMESPACE]), _echo(executor)], seconds)
    times = np.load(result)
    return float((len(times) - 1) / (times[-1] - times[0]))


def lockstep_steps_per_second(folder: Path, episodes: int) -> float:
    """Return the pace of `svmrl run` with `krls_q`, recorder and PD baseline, from its bag."""
    plan = plan_simulation({"episodes": str(episodes), "out": str(folder)}, launched=False)
    plan.write_config()
    _run(_commands(plan), 10.0 * episodes, plan.lockstep)
    topic = f"{SIM_NAMESPACE}/{STATES.name}"
    times = np.concatenate([block[topic].arrival for block in Bag(folder).blocks([topic])])
    return float((len(times) - 1) * 1e9 / (times[-1] - times[0]))


def peak_child_megabytes() -> float:
    """Return the most memory that any process started so far has held."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6


def _echo(executor: str, *options: str) -> Command:
    return "timing", ["echo", "--executor", executor, *options, *_IN_NAMESPACE]


def _commands(plan: Plan) -> list[Command]:
    return [(node.name, plan.ros_arguments(node)) for node in plan.nodes]


def _run(commands: Sequence[Command], seconds: float, lockstep: bool = False) -> None:
    """Run nodes until the first ends, and fail unless all of them end well."""
    with private_domain() as environment:
        ordinary = environment | ordinary_transports()
        processes = [
            Process(name, arguments, ordinary if lockstep or name == "timing" else environment)
            for name, arguments in commands
        ]
        deadline = time.monotonic() + 2 * seconds + _STARTUP_SECONDS
        try:
            while all(process.status is None for process in processes):
                if time.monotonic() > deadline:
                    raise SvmrlError("a measurement did not finish in time.")
                time.sleep(10 * POLL_SECONDS)
        finally:
            for process in processes:
                process.stop()
    for process in processes:
        if process.status:
            raise SvmrlError(f"a measurement failed: {process.ending}.")
