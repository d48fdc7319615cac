"""Train SVM-A2C, KRLS Q-learning or a baseline on a Gymnasium task, and record it."""

import argparse
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

from svmrl_ros.cli.bringup.processes import execute, require_ros
from svmrl_ros.cli.bringup.training import OPTIONS, plan_training
from svmrl_ros.errors import InputError
from svmrl_ros.options import add_options, given_options
from svmrl_ros.recording.run_folder import BAG_NAME, CONFIG_NAME, METRICS_NAME

add_arguments = partial(add_options, options=OPTIONS)


def main(arguments: argparse.Namespace) -> int:
    """Run the training."""
    require_ros()
    plan = plan_training(given_options(arguments), launched=False)
    status = execute(plan)
    if status == InputError.exit_status and not (plan.out / METRICS_NAME).exists():
        _release(plan.out)
    return status


def _release(folder: Path) -> None:
    """Take back what a refused task has left, so that the corrected command can use the folder."""
    shutil.rmtree(folder / BAG_NAME, ignore_errors=True)
    with suppress(OSError):
        (folder / CONFIG_NAME).unlink()
        folder.rmdir()
