"""The errors that the package raises on purpose, and the exit status that each one gives."""

import sys
from collections.abc import Callable


class SvmrlError(Exception):
    """A run failed. The message is complete, so it is shown without a traceback."""

    exit_status = 1


class InputError(SvmrlError):
    """An option, a setting, a file or a message is wrong. The message names the cause."""

    exit_status = 2


class CallOrderError(SvmrlError):
    """A method was called when it cannot be. The message names the call that must come first."""


def exit_status_of(program: str, work: Callable[[], int]) -> int:
    """Run `work` and return its exit status, turning our errors into one line of text."""
    try:
        return work()
    except SvmrlError as error:
        print(f"{program}: {error}", file=sys.stderr)
        return error.exit_status
