"""Reading a robot description from a URDF or xacro file."""

import io
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from xml.etree import ElementTree

import xacro

from svmrl_ros.errors import InputError
from svmrl_ros.files import MEGABYTE, read_text

MAX_MEGABYTES = 10


def read_urdf(path: Path | str) -> str:
    """Return the URDF that a file holds, or that it expands to if it is xacro."""
    path = Path(path)
    text = read_text(path, "URDF file", MAX_MEGABYTES)
    if path.suffix == ".xacro" or uses_xacro(parse_xml(text, str(path))):
        return _expanded(path)
    return text


def parse_xml(text: str, source: str) -> ElementTree.Element:
    """Return the root element of a description, which may have come from a topic."""
    if len(text) > MAX_MEGABYTES * MEGABYTE:
        raise InputError(f"{source} is past the limit of {MAX_MEGABYTES} MB for a URDF.")
    try:
        # A launch file's `Command` and an XML editor both leave space before the declaration.
        return ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{source} is not well-formed XML: {error}.") from None


def uses_xacro(root: ElementTree.Element) -> bool:
    """Tell whether any element is in xacro's namespace."""
    return any("xacro" in element.tag.rpartition("}")[0] for element in root.iter())


def _expanded(path: Path) -> str:
    try:
        with redirect_stderr(io.StringIO()), _own_package_findable(path):
            return str(xacro.process_file(str(path)).toprettyxml(indent="  "))
    # A xacro file is a program: its expressions can raise anything.
    except Exception as error:
        reason = " ".join(str(error).split())
        if missing := re.search("package '(.*?)' not found", reason):
            raise InputError(
                f"{path}: the package in $(find {missing[1]}) is not installed. "
                "Source the workspace that holds it, or include the file by a relative path."
            ) from None
        raise InputError(
            f"{path}: xacro cannot expand it: {reason[:300]}. If it needs arguments, run "
            "`xacro FILE name:=value > arm.urdf` and give that file."
        ) from None


@contextmanager
def _own_package_findable(path: Path) -> Iterator[None]:
    """Let $(find ...) reach the package around a file, though it was never built or sourced."""
    sourced = os.environ.get("AMENT_PREFIX_PATH", "")
    manifests = (folder / "package.xml" for folder in path.resolve().parents)
    with tempfile.TemporaryDirectory() as prefix:
        if manifest := next(filter(Path.is_file, manifests), None):
            name = Path(ElementTree.parse(manifest).findtext("name", "").strip()).name
            index = Path(prefix, "share", "ament_index", "resource_index", "packages")
            index.mkdir(parents=True)
            (index / name).touch()
            Path(prefix, "share", name).symlink_to(manifest.parent)
        os.environ["AMENT_PREFIX_PATH"] = os.pathsep.join(filter(None, (sourced, prefix)))
        try:
            yield
        finally:
            del os.environ["AMENT_PREFIX_PATH"]
            if sourced:
                os.environ["AMENT_PREFIX_PATH"] = sourced
