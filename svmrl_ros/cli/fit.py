"""Learn an arm's masses, friction and rotors from recordings, and show what was learned.

A log is a rosbag2 bag, or a CSV file with the columns time, <joint> and <joint>_effort.
"""

import argparse
import sys
from pathlib import Path

from svmrl_ros.cli.bringup.configuration import CONFIG, NAMESPACE, controller_from
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.identification.fitting import FitSettings
from svmrl_ros.options import Option, add_options, given_options, options_of, with_options
from svmrl_ros.recording.fit.outputs import FIT_FILES, fit_files
from svmrl_ros.recording.fit.section import ERROR_HEADER, error_rows, untold
from svmrl_ros.recording.run_folder import require_unused
from svmrl_ros.recording.text import text_table

_ARM = options_of(ControllerSettings(), "fit")
_LOG = options_of(FitSettings(), "fit")
_OUT = Option("out", "DIR", "Where the files go. Default: runs/fit-<date-time>.")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the logs and the options."""
    parser.add_argument("logs", nargs="+", type=Path, metavar="LOG", help="A bag or a CSV file.")
    parser.add_argument(
        "--validate",
        action="append",
        default=[],
        type=Path,
        metavar="LOG",
        help="A log to predict, and not to learn from. Default: the last quarter is held back.",
    )
    add_options(parser, (*_ARM, *_LOG, CONFIG, NAMESPACE, _OUT))


def main(arguments: argparse.Namespace) -> int:
    """Write the files, and show the errors."""
    given = given_options(arguments)
    if arguments.out:
        require_unused(arguments.out, FIT_FILES, "a fit")
    options = with_options(FitSettings(), _LOG, given)
    fit = fit_files(arguments.logs, arguments.validate, controller_from(given, _ARM), options)
    folder = fit.save(arguments.out)
    for notice in fit.notices:
        print(notice, file=sys.stderr)
    print("RMS error of the torque in Nm, on motion that was not learned from:")
    print(text_table(ERROR_HEADER, error_rows(fit.joints, fit.validation)))
    print(untold(fit.parameters))
    print(f"Wrote {', '.join(FIT_FILES)} to {folder}")
    return 0
