"""A program that expands one xacro file, for `xacro_file`. It imports nothing of ours.

Its arguments are the limits in seconds and bytes, the file, and the xacro arguments as JSON. The
last entry of AMENT_PREFIX_PATH is an empty folder for its own use. It
prints one JSON object, with `urdf` or `error`.
"""

import json
import os
import re
import resource
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import xacro

# A repository's packages lie at most this many folders down, and a workspace adds one.
MAX_DEPTH = 5


def packages(folder: Path, depth: int) -> Iterator[tuple[str, Path]]:
    """Yield the name and the folder of each package at most this far below a folder."""
    with suppress(OSError, ElementTree.ParseError):
        if (manifest := folder / "package.xml").is_file():
            yield ElementTree.parse(manifest).findtext("name", "").strip(), folder
        elif depth and not (folder / "COLCON_IGNORE").exists():
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
                if entry.is_dir() and not entry.name.startswith("."):
                    yield from packages(Path(entry.path), depth - 1)


def find_package(name: str, file: Path) -> Path | None:
    """Look around a file: in its package, its repository and its workspace, and beside those."""
    around = list(file.resolve().parents)
    own = [folder for folder in around if (folder / "package.xml").is_file()]
    repository = [folder for folder in around if (folder / ".git").exists()][:1]
    workspace = [folder for folder in around if folder.name == "src"][:1]
    places = [
        *((folder, 0) for folder in own),
        *((folder.parent, 1) for folder in own),
        *((folder, MAX_DEPTH) for folder in repository + workspace),
        *((folder.parent, 1) for folder in repository),
    ]
    found = (folder for place in places for known, folder in packages(*place) if known == name)
    return next(found, None)


def expand(file: Path, arguments: dict[str, str], share: Path) -> dict[str, Any]:
    """Expand a file, and add each package that it lacks to the ament index in `share`.

    One that is nowhere gets an empty folder, since many are named only for meshes or for Gazebo.
    """
    index = share / "ament_index" / "resource_index" / "packages"
    index.mkdir(parents=True)
    added: dict[str, Path | None] = {}
    while True:
        try:
            document = xacro.process_file(str(file), mappings=dict(arguments))
            kind, text = "urdf", document.toprettyxml(indent="  ")
            break
        # A xacro file is a program: its expressions can raise anything.
        except Exception as error:
            if isinstance(cause := getattr(error, "exc", error), MemoryError):
                raise cause from None
            kind, text = "error", " ".join(str(error).split()) or type(error).__name__
        lacking = re.search(r"package '([\w-]+)' not found", text)
        if not lacking or (name := lacking[1]) in added:
            break
        (index / name).touch()
        added[name] = folder = find_package(name, file)
        if folder:
            (share / name).symlink_to(folder)
        else:
            (share / name).mkdir()
    missing = ""
    for name in sorted(added, key=len, reverse=True):
        place = str(share / name)
        if added[name] is None and place in text:
            missing, text = name, text.replace(f"file://{place}", place)
        text = text.replace(place, str(added[name] or f"package://{name}"))
    return {kind: text, "missing": missing}


def main(seconds: str, memory: str, file: str, arguments: str) -> None:
    """Print the result. The system ends a process that passes the time limit."""
    limits = {resource.RLIMIT_CPU: int(seconds), resource.RLIMIT_DATA: int(memory)}
    for kind, limit in limits.items():
        # A lower limit may be in force already.
        with suppress(ValueError):
            resource.setrlimit(kind, (limit, limit))
    with redirect_stdout(sys.stderr):
        prefix = os.environ["AMENT_PREFIX_PATH"].rpartition(os.pathsep)[2]
        result = expand(Path(file), json.loads(arguments), Path(prefix, "share"))
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
