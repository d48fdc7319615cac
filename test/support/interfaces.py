"""Puts the stand-ins for control_msgs and controller_manager_msgs on the path, when imported.

`make interfaces` builds them. A ROS installation's own are used where there is one.
"""

import ctypes
import importlib.util
import os
import sys
from pathlib import Path

import pytest
import trajectory_msgs.msg  # noqa: F401

PREFIX = Path(sys.prefix) / "interfaces"
_PACKAGES = ("control_msgs", "controller_manager_msgs")
_PATHS = {}
if not all(map(importlib.util.find_spec, _PACKAGES)):
    if not all((PREFIX / f"{package}.built").exists() for package in _PACKAGES):
        pytest.skip("`make interfaces` has not been run", allow_module_level=True)
    (_folder,) = PREFIX.glob("lib/python*/site-packages")
    sys.path.append(str(_folder))
    # It is too late to change this process's library path, but a loaded library is found by name.
    for part in (
        "generator_c",
        "typesupport_fastrtps_c",
        "typesupport_introspection_c",
        "typesupport_c",
        "generator_py",
    ):
        for library in PREFIX.glob(f"lib/*__rosidl_{part}.so"):
            ctypes.CDLL(library)
    _PATHS = {"PYTHONPATH": _folder, "LD_LIBRARY_PATH": PREFIX / "lib"}


def with_interfaces(environment):
    """Return the environment of a program that is to find them."""
    return environment | {
        name: os.pathsep.join(filter(None, (str(path), environment.get(name))))
        for name, path in _PATHS.items()
    }
