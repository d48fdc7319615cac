"""Requests to stop, noted for a loop to act on when it is ready."""

import signal
import time
from types import FrameType

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
# One Ctrl-C reaches a node from the terminal and again from its launcher, and fingers bounce.
REPEAT_SECONDS = 1.0
# The exit status of a guard that woke from a freeze, and found another in its place.
SUPERSEDED_STATUS = 3


def ignore_ctrl_z() -> None:
    """Keep the terminal from freezing a controller and its guard together."""
    signal.signal(signal.SIGTSTP, signal.SIG_IGN)


class Signals:
    """Catches SIGINT, SIGTERM, SIGHUP and SIGQUIT in place of their default actions.

    Attributes:
        received: Every signal so far, in order.
        interrupts: How many Ctrl-Cs came, of which each needs a pause before it to count.
    """

    def __init__(self) -> None:
        self.forget()
        self._last_interrupt = -REPEAT_SECONDS
        for number in STOP_SIGNALS:
            signal.signal(number, self._note)
        # The launcher blocks them, so that none strikes while Python is still starting.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def forget(self) -> None:
        """Drop the signals so far."""
        self.received: list[int] = []
        self.interrupts = 0

    def _note(self, number: int, _: FrameType | None) -> None:
        self.received.append(number)
        if number == signal.SIGINT:
            now = time.monotonic()
            self.interrupts += now - self._last_interrupt >= REPEAT_SECONDS
            self._last_interrupt = now

    def ignore_more(self) -> None:
        """Let no later signal kill a process that is ending anyway, and falsify its status."""
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)

    @property
    def exit_status(self) -> int:
        """What a shell expects of a program that the first signal cut short, or else 0."""
        return 128 + self.received[0] if self.received else 0
