"""The options and steps that `svmrl run` and `svmrl control` share."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from svmrl_ros.cli.bringup.plan import Option
from svmrl_ros.control.settings import RECIPES
from svmrl_ros.settings import SettingsT

CONTROLLER = Option("controller", "NAME", f"one of {', '.join(RECIPES)}")
TRAJECTORY = Option("trajectory", "FILE", "a CSV file with a time column and one for each joint")
LOAD = Option("load", "FILE", "a model.npz to carry on from")
JOINTS = Option("joints", "A,B,...", "the joints to control, in command order (default: all)")


def with_joints(settings: SettingsT, options: Mapping[str, str]) -> SettingsT:
    """Apply the option `joints`, a list with commas."""
    if "joints" not in options:
        return settings
    return settings.updated({"joints": [name.strip() for name in options["joints"].split(",")]})


def with_full_paths(settings: SettingsT, *names: str) -> SettingsT:
    """Spell out the named files, so that config.yaml repeats the run from any folder."""
    given = {name: getattr(settings, name) for name in names if getattr(settings, name)}
    full = {name: str(Path(path).expanduser().absolute()) for name, path in given.items()}
    return replace(settings, **full)
