"""The processes of a trial: the driver, `svmrl control`, its operator, and the load beside them."""

import json
import os
import pty
import signal
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from queue import SimpleQueue
from typing import TypeVar

from svmrl_ros.cli.bringup.plan import ordinary_transports
from svmrl_ros.cli.bringup.processes import Process
from svmrl_ros.errors import SvmrlError
from svmrl_ros.parameter_files import parameter_file
from svmrl_ros.sim.settings import SimulatorSettings
from svmrl_ros.sim.wall_clock import DriverMemory
from svmrl_ros.topics import SIM_NAMESPACE

ValueT = TypeVar("ValueT")

# Enough for nodes to start on a busy computer.
START_SECONDS = 60.0
IN_NAMESPACE = ["--ros-args", "-r", f"__ns:={SIM_NAMESPACE}"]


class TrialError(SvmrlError):
    """A trial cannot go on. The message says what did not happen."""


def wait_for(condition: Callable[[], ValueT | None], seconds: float, failure: str) -> ValueT:
    """Return the condition's first true value, or raise `TrialError` with the failure."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TrialError(failure)
        time.sleep(0.01)
    return value


@contextmanager
def running_driver(
    settings: SimulatorSettings,
    folder: Path,
    environment: Mapping[str, str],
    remappings: Mapping[str, str],
) -> Iterator[tuple[Process, DriverMemory]]:
    """Run a `WallClockArm` as a node in /sim, with the DDS transports that a real driver has."""
    descriptor = os.memfd_create("driver")
    memory = DriverMemory(descriptor, len(settings.joints))
    file = folder / f"driver-{descriptor}.yaml"
    file.write_text(parameter_file({"arm_sim": settings}), encoding="utf-8")
    arguments = [str(descriptor), *IN_NAMESPACE, "--params-file", str(file)]
    for name in ("urdf", "joints", "rate"):
        arguments += ["-p", f"{name}:={json.dumps(getattr(settings, name), ensure_ascii=False)}"]
    for ours, theirs in remappings.items():
        arguments += ["-r", f"{ours}:={theirs}"]
    variables = {**environment, **ordinary_transports()}
    process = Process("wall_clock_driver", arguments, variables, [descriptor])
    try:
        yield process, memory
    finally:
        process.stop()
        os.close(descriptor)


class Operator:
    """Sends paths, calls the controller's services, and keeps each controller's newest status.

    Attributes:
        statuses: By process id.
        history: The time and a line for each change of a mode or reason.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            arguments = [str(theirs.fileno()), *IN_NAMESPACE]
            variables = {**environment, **ordinary_transports()}
            self.process = Process("bench_user", arguments, variables, [theirs.fileno()])
        self.statuses: dict[int, dict[str, str]] = {}
        self.history: list[tuple[float, str]] = []
        self._answers: SimpleQueue[bool] = SimpleQueue()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def follow(self, *path: Sequence[object]) -> None:
        """Publish a trajectory: its joints, times, positions and velocities."""
        self._connection.send(("follow", *path))

    def call(self, order: str, argument: int | str) -> bool:
        """Ask for a lifecycle `transition` by id or a `trigger` by name, and return its success."""
        self._connection.send((order, argument))
        wait_for(self._answers.qsize, 10.0, f"no answer to the {order} {argument}")
        return self._answers.get()

    def close(self) -> None:
        """End the node."""
        self.process.stop()
        self._listener.join()
        self._connection.close()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                news = self._connection.recv()
                if isinstance(news, bool):
                    self._answers.put(news)
                    continue
                pid, shown = int(news["pid"]), ("mode", "reason", "guard_pid")
                if any(self.statuses.get(pid, {}).get(key) != news.get(key) for key in shown):
                    self.history.append((time.monotonic(), str([news.get(key) for key in shown])))
                self.statuses[pid] = news


class ControlCommand:
    """`svmrl control` in a process group and on a terminal of its own.

    It stays in our session, or Linux would keep a share of the CPU for it whatever the load.

    Attributes:
        output: The time and text of each line that the terminal has shown.
    """

    def __init__(
        self, options: Sequence[str], environment: Mapping[str, str], may_take_priority: bool
    ) -> None:
        forbid = ["prlimit", "--rtprio=0"]
        forbid += ["setpriv", "--bounding-set=-sys_nice"] * (os.geteuid() == 0)
        command = [sys.executable, "-m", "svmrl_ros.cli", "control", *options]
        screen, self._terminal = pty.openpty()
        self.popen = subprocess.Popen(
            command if may_take_priority else forbid + command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=self._terminal,
            stderr=self._terminal,
            preexec_fn=os.setpgrp,
        )
        self.output: list[tuple[float, str]] = []
        self._closed = False
        threading.Thread(target=self._watch, args=[screen], daemon=True).start()

    def owns(self, pid: int) -> bool:
        """Tell whether a process is alive, and one of this command's."""
        with suppress(OSError):
            state, _, group = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:3]
            return state != "Z" and int(group) == self.popen.pid
        return False

    def pids(self, node: str) -> list[int]:
        """Return the living processes of a node, oldest first."""
        found = []
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                module = f"svmrl_ros.nodes.{node}\0".encode()
                if self.owns(int(path.name)) and module in (path / "cmdline").read_bytes():
                    found.append(int(path.name))
        return sorted(found)

    def block_terminal(self, blocked: bool) -> None:
        """Press Ctrl-S or Ctrl-Q."""
        termios.tcflow(self._terminal, termios.TCOOFF if blocked else termios.TCOON)

    def press_ctrl_c(self) -> None:
        """Send SIGINT as a terminal does."""
        os.killpg(self.popen.pid, signal.SIGINT)

    def close(self) -> None:
        """Kill all that is left of it."""
        if not self._closed:
            self._closed = True
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.wait()
            self.block_terminal(False)
            os.close(self._terminal)

    def _watch(self, screen: int) -> None:
        with suppress(OSError), os.fdopen(screen, errors="replace") as lines:
            for line in lines:
                self.output.append((time.monotonic(), line.rstrip()))


@contextmanager
def paused(*pids: int) -> Iterator[None]:
    """Keep processes stopped with SIGSTOP."""
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    """Keep this many processes computing."""
    started = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in started:
            process.kill()
            process.wait()


@contextmanager
def visitors(environment: Mapping[str, str]) -> Iterator[list[int | None]]:
    """Let ordinary nodes join, call, echo and leave, one after another. Yield their statuses."""
    statuses: list[int | None] = []
    done = threading.Event()

    def send_them() -> None:
        while not done.is_set():
            visitor = Process("bench_user", IN_NAMESPACE, {**environment, **ordinary_transports()})
            while visitor.status is None and not done.wait(0.05):
                pass
            statuses.extend([] if done.is_set() else [visitor.status])
            visitor.stop()

    thread = threading.Thread(target=send_them)
    thread.start()
    try:
        yield statuses
    finally:
        done.set()
        thread.join()


@contextmanager
def small_disk(mount_point: Path, megabytes: int) -> Iterator[Path]:
    """Yield the path of an empty file system in memory, which needs no root and leaves nothing."""
    script = f'mount -t tmpfs -o size={megabytes}M none "$0" && echo && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(mount_point)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout is not None
        if not holder.stdout.readline():
            raise TrialError("this system allows no mount namespace, which a small disk needs")
        yield Path(f"/proc/{holder.pid}/root{mount_point.absolute()}")
