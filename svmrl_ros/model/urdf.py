"""Reading a robot description from a URDF or xacro file."""

from pathlib import Path
from xml.etree import ElementTree

from svmrl_ros.errors import InputError
from svmrl_ros.files import MEGABYTE, read_text
from svmrl_ros.model.xacro_file import expanded

MAX_MEGABYTES = 10


def read_urdf(path: Path | str, xacro_args: str = "") -> str:
    """Return the URDF that a file holds, or that it expands to with these "name:=value" words."""
    path = Path(path)
    text = read_text(path, "URDF file", MAX_MEGABYTES)
    root = parse_xml(text, str(path))
    return expanded(path, root, xacro_args) if path.suffix == ".xacro" or uses_xacro(root) else text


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
