"""Running a plan's nodes, each in its own process, and ending them."""

import ctypes
import importlib.util
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

from svmrl_ros.cli.bringup.domain import private_domain
from svmrl_ros.cli.bringup.plan import Plan
from svmrl_ros.errors import InputError, SvmrlError
from svmrl_ros.signals import STOP_SIGNALS, Signals, ignore_ctrl_z

POLL_SECONDS = 0.02
GRACE_SECONDS = 10.0
NODE_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
_PR_SET_PDEATHSIG = 1


def require_ros() -> None:
    """Say how to get rclpy if it is missing."""
    if importlib.util.find_spec("rclpy") is None:
        raise InputError(
            "rclpy is not installed. Source your ROS 2 installation, "
            "or install this package with its 'standalone' extra."
        )


class Process:
    """One running node. If this process dies first, the node is sent SIGHUP."""

    def __init__(self, name: str, arguments: list[str], environment: Mapping[str, str]) -> None:
        prctl = ctypes.CDLL(None).prctl

        def before_start() -> None:
            signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
            prctl(_PR_SET_PDEATHSIG, int(signal.SIGHUP))

        self.name = name
        self._started = time.monotonic()
        self._popen = subprocess.Popen(
            [sys.executable, "-m", f"svmrl_ros.nodes.{name}", *arguments],
            stdin=subprocess.DEVNULL,
            env={"RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{name}] {message}"}
            | dict(environment)
            | NODE_ENVIRONMENT,
            preexec_fn=before_start,
        )

    @property
    def pid(self) -> int:
        """The process id."""
        return self._popen.pid

    @property
    def status(self) -> int | None:
        """The exit status, minus the signal that killed it, or None while it runs."""
        return self._popen.poll()

    @property
    def ending(self) -> str:
        """How the node ended, in words."""
        if self.status is not None and self.status < 0:
            return f"{self.name} was killed by {signal.Signals(-self.status).name}"
        return f"{self.name} ended with exit status {self.status}"

    def send(self, number: int) -> None:
        """Send a signal, unless the node has ended."""
        self._popen.send_signal(number)

    def stop(self, wake: bool = True) -> None:
        """Ask the node to end, and kill it if it does not."""
        self.send(signal.SIGTERM)
        if wake:
            self.send(signal.SIGCONT)
        patience = GRACE_SECONDS
        if self.name == "recorder":
            # It still has to write the report, which takes longer after a longer run.
            patience += 3 * GRACE_SECONDS + time.monotonic() - self._started
        try:
            self._popen.wait(patience)
        except subprocess.TimeoutExpired:
            self._popen.kill()
            self._popen.wait()


def execute(plan: Plan) -> int:
    """Run a simulation on a private ROS domain until any of its nodes ends.

    Returns:
        0 if the leading node finished and every node ended well, 2 if a node refused its input,
        or 128 plus the signal that cut the run short.

    Raises:
        SvmrlError: A node failed.
    """
    signals = Signals()
    plan.write_config()
    with private_domain() as environment:
        print(f"ROS_DOMAIN_ID={environment['ROS_DOMAIN_ID']}, writing to {plan.out}", flush=True)
        processes = [
            Process(node.name, plan.ros_arguments(node), environment) for node in plan.nodes
        ]
        while not signals.received and all(process.status is None for process in processes):
            time.sleep(POLL_SECONDS)
        early = [process for process in processes[1:] if process.status is not None]
        interrupted = signals.exit_status
        for process in processes:
            process.stop()
    if interrupted:
        return interrupted
    failed = early or [process for process in processes if process.status]
    if failed and failed[0].status == InputError.exit_status:
        return InputError.exit_status
    if failed:
        raise SvmrlError(f"the run failed: {failed[0].ending}. Its files are in {plan.out}.")
    return 0


def execute_on_arm(plan: Plan) -> int:
    """Run the controller beside a driver, in the caller's ROS environment.

    No node that may be holding the arm is ever ended from here: signals are passed on, and the
    controller and the guard decide when to let go.
    """
    signals = Signals()
    ignore_ctrl_z()
    plan.write_config()
    print(f"Writing to {plan.out}", flush=True)
    processes = {
        node.name: Process(node.name, plan.ros_arguments(node), os.environ) for node in plan.nodes
    }
    recorder = processes.pop("recorder")
    controller, guard = processes["svmrl_controller"], processes.get("svmrl_guard")
    watched = [*processes.values(), recorder]
    passed_on = 0
    while any(process.status is None for process in processes.values()):
        time.sleep(POLL_SECONDS)
        for number in signals.received[passed_on:]:
            passed_on += 1
            for process in processes.values():
                process.send(number)
        for ended in [process for process in watched if process.status is not None]:
            watched.remove(ended)
            _after_ending(ended, controller, guard)
    if recorder.status is None:
        _say("Closing the bag, and writing the report.")
    recorder.stop()
    if controller.status == InputError.exit_status:
        return InputError.exit_status
    for process in processes.values():
        if process.status:
            raise SvmrlError(f"the run failed: {process.ending}. Its files are in {plan.out}.")
    return 0


def _after_ending(ended: Process, controller: Process, guard: Process | None) -> None:
    if ended is controller and guard is not None:
        # This ends a guard that has nothing to hold, and no other.
        guard.send(signal.SIGHUP)
    elif ended is guard and guard.status == 0:
        # The arm is no longer ours. A controller that hangs is not woken, lest it send once more.
        controller.stop(wake=False)
    elif ended.status and controller.status is None:
        _say(f"Warning: {ended.ending}. Control goes on without it.")


def _say(text: str) -> None:
    # The terminal may have been closed while the arm was being held.
    with suppress(OSError):
        print(text, file=sys.stderr, flush=True)
