"""Write a trajectory within an arm's limits that teaches `svmrl fit` the most.

It knows nothing of obstacles, of the floor or of the arm's own body.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

from svmrl_ros.cli.bringup.configuration import CONFIG, NAMESPACE, controller_from
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.errors import InputError
from svmrl_ros.identification.excitation import ExcitationSettings, excitation
from svmrl_ros.motion.csv_table import write_table
from svmrl_ros.options import add_options, given_options, options_of, with_options
from svmrl_ros.recording.run_folder import writing_to

_ARM = options_of(ControllerSettings(), "excite")
_PATH = options_of(ExcitationSettings(), "excite")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    add_options(parser, (*_ARM, *_PATH, CONFIG, NAMESPACE))
    parser.add_argument("--out", default="excite.csv", metavar="FILE", help="Default: excite.csv.")


def main(arguments: argparse.Namespace) -> int:
    """Write the file, and say where the arm will go."""
    given, out = given_options(arguments), Path(arguments.out).expanduser()
    if os.path.lexists(out):
        raise InputError(f"{out}: already exists. Give --out a new file.")
    if not (settings := controller_from(given, _ARM)).urdf:
        raise InputError("give the arm's URDF with --urdf.")
    if not settings.joints and (left_out := settings.build_model().left_out):
        print(left_out, file=sys.stderr)
    joints, path = excitation(settings, with_options(ExcitationSettings(), _PATH, given))
    titles = [name + end for end in ("", "_velocity", "_acceleration") for name in joints]
    with writing_to(out, "a trajectory"):
        out.parent.mkdir(parents=True, exist_ok=True)
        rows = np.hstack([*np.array((path.positions, path.velocities, path.accelerations))])
        write_table(out, titles, path.times, rows, digits=10)
    for name, places in zip(joints, path.positions.T, strict=True):
        print(f"{name}: from {places.min():.2f} to {places.max():.2f}")
    print(
        f"Wrote {out}. It knows nothing of obstacles, of the floor or of the arm's own body. "
        "Watch it in simulation first, and confine it with --around and --reach."
    )
    return 0
