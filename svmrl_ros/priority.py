"""Real-time priority for a control loop, where the user may have it."""

import atexit
import ctypes
import os
import resource
import signal
import threading
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

# A loop sleeps once a period. One that has not for this long is stuck or overloaded, and must
# leave its core to the driver, whose ROS threads have no priority, before the guard needs them.
SPIN_SECONDS = 0.05
# How long it then runs at normal priority: short enough for a path to go on after that break.
PENALTY_SECONDS = 0.25
ADVICE = 'Add "<your user> - rtprio 50" to /etc/security/limits.conf, and log in again'

_MCL_CURRENT, _MCL_ONFAULT = 1, 4


class Priority(IntEnum):
    """Levels of SCHED_FIFO. The driver's is that of ros2_control's own loop."""

    CONTROLLER = 40
    GUARD = 41
    DRIVER = 50


def present_priority() -> int:
    """Return the calling thread's real-time priority, or 0 if it has none."""
    return os.sched_getparam(0).sched_priority


def take_priority(wanted: Priority) -> bool:
    """Raise the main thread and the middleware's, and tell whether they are now real-time.

    Python's other threads, later threads and child processes stay at normal priority. The
    middleware's threads get the loop's own level: below it, the loop would answer each state of a
    backlog in turn, and above it, they would interrupt a step whenever a node joins.
    """
    if present_priority():
        # From an earlier call, or from a user who has chosen one with `chrt`.
        return True
    ours = {thread.native_id for thread in threading.enumerate()} - {threading.get_native_id()}
    threads = {int(task.name) for task in Path("/proc/self/task").iterdir()} - ours
    allowed = resource.getrlimit(resource.RLIMIT_RTPRIO)[0]
    # Under a lower limit, the guard still comes before the controller.
    fallback = min(max(allowed - (wanted is Priority.CONTROLLER), 1), wanted)
    for level in (wanted, fallback):
        with suppress(PermissionError):
            _Grant(threads, level)
            # Pages in use then never have to come back from a disk. It needs `ulimit -l`.
            ctypes.CDLL(None).mlockall(_MCL_CURRENT | _MCL_ONFAULT)
            return True
    return False


class _Grant:
    """Keeps threads at a level, except for a while after one of them has spun."""

    def __init__(self, threads: set[int], level: int) -> None:
        self._threads, self._level = threads, level
        self._schedule(level)
        signal.signal(signal.SIGXCPU, lambda *_: self._suspend())
        self._watch()
        atexit.register(self._end)

    def _schedule(self, level: int) -> None:
        policy = (os.SCHED_FIFO if level else os.SCHED_OTHER) | os.SCHED_RESET_ON_FORK
        for thread in self._threads:
            with suppress(ProcessLookupError):
                os.sched_setscheduler(thread, policy, os.sched_param(level))

    def _watch(self) -> None:
        """Have the kernel send SIGXCPU for a spin. Each time it does, it raises the limit."""
        _, hard = resource.getrlimit(resource.RLIMIT_RTTIME)
        soft = round(SPIN_SECONDS * 1e6)
        limit = soft if hard == resource.RLIM_INFINITY else min(soft, hard)
        resource.setrlimit(resource.RLIMIT_RTTIME, (limit, hard))

    def _suspend(self) -> None:
        self._schedule(0)
        timer = threading.Timer(PENALTY_SECONDS, self._resume)
        timer.daemon = True
        timer.start()

    def _resume(self) -> None:
        self._watch()
        # A thread that has ended may have passed its id on to another process.
        self._threads &= {int(task.name) for task in Path("/proc/self/task").iterdir()}
        self._schedule(self._level)

    def _end(self) -> None:
        """Return to normal before Python removes the handler, without which SIGXCPU kills."""
        self._level = 0
        self._resume()
