"""Expanding a xacro file, in a process of its own so that one without an end can be stopped."""

import difflib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree.ElementTree import Element

from svmrl_ros.errors import InputError
from svmrl_ros.settings import SettingError

# Seconds of processor time, and bytes. The makers' largest descriptions take a tenth of either.
MAX_SECONDS, MAX_BYTES = 5, 10**9
# An error lists this many of a file's arguments.
LISTED_ARGUMENTS = 12
# A name that is this like a declared one is a slip of the hand, and no spare launch argument.
MISSPELT_RATIO = 0.85

_UNDEFINED = re.compile(r"Undefined substitution argument (\S+)")
_WORKER = Path(__file__).with_name("xacro_worker.py")


def parse_arguments(text: str) -> dict[str, str]:
    """Return the values in the setting `xacro_args`, which holds them as xacro's command does."""
    try:
        words = shlex.split(text)
    except ValueError:
        words = [text]
    for word in words:
        if not re.match(r"[\w./-]+:=", word):
            raise SettingError(
                "xacro_args",
                f'{word!r} is not NAME:=VALUE. Write --xacro-args "ur_type:=ur5e name:=ur".',
            )
    return {name: value for name, _, value in (word.partition(":=") for word in words)}


def expanded(path: Path, root: Element, arguments: str) -> str:
    """Return the URDF that the file at `path`, whose content is `root`, expands to."""
    given = parse_arguments(arguments)
    declared = {
        element.get("name", ""): element.get("default")
        for element in root
        if element.tag.endswith("}arg")
    }
    for name in given.keys() - declared.keys():
        close = difflib.get_close_matches(name, declared.keys() - given.keys(), 1, MISSPELT_RATIO)
        if close and not any(f"$(arg {name})" in str(element.attrib) for element in root.iter()):
            raise SettingError(
                "xacro_args", f"{path} has no argument {name}. Did you mean {close[0]}?"
            )
    result = _run_worker(path, given)
    # xacro reads <robot name="$(arg name)"> before the lines that give the defaults.
    defaults = {n: value for n, value in declared.items() if value and not _derived(value)}
    if (early := _UNDEFINED.search(result.get("error", ""))) and early[1] in defaults:
        result = _run_worker(path, defaults | given)
    if "urdf" in result:
        return result["urdf"]
    raise InputError(f"{path}: {_refusal(result['error'], result['missing'], given, declared)}")


def _derived(default: str) -> bool:
    return "$" in default


def _run_worker(path: Path, given: dict[str, str]) -> dict[str, str]:
    arguments = map(str, (_WORKER, MAX_SECONDS, MAX_BYTES, path, json.dumps(given)))
    with tempfile.TemporaryDirectory() as prefix:
        prefixes = filter(None, (os.environ.get("AMENT_PREFIX_PATH"), prefix))
        worker = subprocess.run(
            [sys.executable, *arguments],
            env=os.environ | {"AMENT_PREFIX_PATH": os.pathsep.join(prefixes)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    if worker.returncode == -signal.SIGKILL or "MemoryError" in worker.stderr[-200:]:
        raise InputError(
            f"{path}: xacro has not finished it within {MAX_SECONDS} s and {MAX_BYTES / 1e9:g} GB. "
            "Look for a macro that calls itself. If it is only large, give the URDF that it makes."
        )
    if worker.returncode:
        return {"error": worker.stderr.strip().rpartition("\n")[2], "missing": ""}
    return dict(json.loads(worker.stdout))


def _refusal(
    reason: str, missing: str, given: dict[str, str], declared: dict[str, str | None]
) -> str:
    if needed := _UNDEFINED.search(reason):
        words = " ".join(
            f"{n}:={shlex.quote(v)}" for n, v in (given | {needed[1]: "VALUE"}).items()
        )
        problem = f'it needs the argument {needed[1]}. Give --xacro-args "{words}".'
    elif missing:
        problem = (
            f"it reads a file of the package {missing}, which is not installed. Source the "
            "workspace that holds it, or put the package beside this file's."
        )
    else:
        reason = reason.partition(" [Errno")[0][:300].rstrip(".")
        problem = f"xacro cannot expand it: {reason}."
    words_known = [
        name if (value := given.get(name, default)) is None else f"{name}:={value}"
        for name, default in declared.items()
        if not _derived(default or "")
    ]
    if not words_known:
        return problem
    listed = ", ".join(words_known[:LISTED_ARGUMENTS])
    more = f" and {extra} more" if (extra := len(words_known) - LISTED_ARGUMENTS) > 0 else ""
    return f"{problem} Its arguments, which --xacro-args sets, are {listed}{more}."
