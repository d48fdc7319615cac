"""`svmrl`: simulate, control a real arm, fit a log, train an agent, benchmark and report."""

import argparse
import importlib
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from svmrl_ros.errors import InputError, exit_status_of

COMMANDS = {
    "run": "simulate an arm under a controller, and record it",
    "control": "control a real arm through a ros2_control effort driver",
    "fit": "learn an arm's masses, friction and rotors from a bag or a CSV log",
    "excite": "write a trajectory that teaches a fit the most",
    "train": "train SVM-A2C, KRLS Q-learning or a baseline on a Gymnasium task",
    "bench": "repeat one of the studies behind the docs",
    "report": "turn one or more bags into a page of plots",
}


class Parser(argparse.ArgumentParser):
    """Reports a wrong command line in one message, like any other bad input."""

    def error(self, message: str) -> NoReturn:
        """Raise `InputError`."""
        raise InputError(f"{message}. See '{self.prog} --help'.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        return exit_status_of("svmrl", lambda: _dispatch(words))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _dispatch(words: list[str]) -> int:
    parser = Parser(prog="svmrl", description="Online kernel learning for robot arms, on ROS 2.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, allow_abbrev=False)
        # Only the chosen command is imported, since each brings heavy libraries of its own.
        if words[:1] == [name]:
            module = importlib.import_module(f"svmrl_ros.cli.{name}")
            command.description = module.__doc__
            module.add_arguments(command)
            command.set_defaults(main=module.main)
    arguments = parser.parse_args(words)
    return arguments.main(arguments)
