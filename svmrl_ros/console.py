"""Output that never makes a process wait, whatever becomes of its terminal, pipe or log disk.

A thread cannot do this: rcl writes from C with the GIL held, and a crash would take the thread's
last lines with it. So a small process of its own, which runs this file, passes the lines on.
"""

import atexit
import os
import signal
import stat
import subprocess
import sys
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

# Kept while the output is blocked. The newest stay, since they say how a run ended.
MAX_LINES = 10_000
# An ending process waits this long for its last lines, so that they come before the shell's prompt.
FAREWELL_SECONDS = 1.0
_STDOUT, _STDERR = 1, 2


def unblock_output() -> None:
    """Send stdout and stderr, here and in all children, through a relay to the present stderr."""
    if stat.S_ISFIFO(os.fstat(_STDERR).st_mode) and not os.get_blocking(_STDERR):
        # A parent has done it.
        return
    if os.isatty(_STDERR):
        os.environ.setdefault("RCUTILS_COLORIZED_OUTPUT", "1")
    # In a session of its own, it hears none of the terminal's signals.
    relay = subprocess.Popen(
        [sys.executable, "-I", "-S", __file__], stdin=subprocess.PIPE, start_new_session=True
    )
    assert relay.stdin is not None
    with relay.stdin as pipe:
        os.set_blocking(pipe.fileno(), False)
        _redirect(pipe.fileno())
    atexit.register(_await_relay, relay)


def _redirect(descriptor: int) -> None:
    with suppress(OSError):
        sys.stdout.flush()
    os.dup2(descriptor, _STDOUT)
    os.dup2(descriptor, _STDERR)


def _await_relay(relay: "subprocess.Popen[bytes]") -> None:
    _redirect(os.open(os.devnull, os.O_WRONLY))
    with suppress(subprocess.TimeoutExpired):
        relay.wait(FAREWELL_SECONDS)


def _relay() -> None:
    """Copy stdin to stderr until every writer has gone, and go on reading while stderr blocks."""
    # A service manager sends these to every process, also while a node goes on holding the arm.
    for request in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(request, signal.SIG_IGN)
    lines: SimpleQueue[tuple[int, bytes] | None] = SimpleQueue()

    def read() -> None:
        for numbered in enumerate(sys.stdin.buffer):
            if lines.qsize() >= MAX_LINES:
                with suppress(Empty):
                    lines.get_nowait()
            lines.put(numbered)
        lines.put(None)

    threading.Thread(target=read).start()
    expected = 0
    while (numbered := lines.get()) is not None:
        number, line = numbered
        if lost := number - expected:
            line = b"[%d lines were lost while the output was blocked]\n" % lost + line
        expected = number + 1
        # A full disk may have room again later.
        with suppress(OSError):
            while line:
                line = line[os.write(_STDERR, line) :]


if __name__ == "__main__":
    _relay()
