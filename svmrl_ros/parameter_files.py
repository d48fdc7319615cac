"""Reading and writing ROS parameter files."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from svmrl_ros.errors import InputError
from svmrl_ros.files import read_text
from svmrl_ros.settings import Settings

MAX_MEGABYTES = 1
# Aliases let a small file unfold into a huge one.
MAX_ENTRIES = 10_000
MAX_DEPTH = 10
EVERY_NODE = "*"
_MARKER = "ros__parameters"
_LAYOUT = f"A ROS parameter file holds '<node>:', then '{_MARKER}:', then the settings."


class Section(NamedTuple):
    """The values under one node's name, whatever its namespace, by dotted name."""

    node: str
    values: dict[str, Any]


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_sections(path: Path) -> list[Section]:
    """Return a parameter file's sections, with those for every node (`/**`) first."""
    text = read_text(path, "settings file", MAX_MEGABYTES)
    try:
        tree = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{path}: {line}not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}.") from None
    if not isinstance(tree, dict):
        raise InputError(f"{path}: no settings found. {_LAYOUT}")

    sections: dict[tuple[str, ...], dict[str, Any]] = {}
    for count, (keys, value) in enumerate(_leaves(tree, ())):
        if count > MAX_ENTRIES or len(keys) > MAX_DEPTH:
            raise InputError(f"{path}: more than {MAX_ENTRIES} settings or {MAX_DEPTH} levels.")
        if _MARKER not in keys[1:]:
            raise InputError(f"{path}: {'.'.join(keys)} is outside '{_MARKER}'. {_LAYOUT}")
        split = keys.index(_MARKER, 1)
        values = sections.setdefault(keys[:split], {})
        name = ".".join(keys[split + 1 :])
        if name in values:
            raise InputError(f"{path}: {name} is given twice.")
        if name:
            values[name] = value
        elif value:
            raise InputError(f"{path}: '{_MARKER}' must hold 'name: value' lines.")
    found = [
        Section(keys[-1].rpartition("/")[2].replace("**", EVERY_NODE), values)
        for keys, values in sections.items()
    ]
    return sorted(found, key=lambda section: section.node != EVERY_NODE)


def node_values(path: Path, node: str) -> dict[str, Any]:
    """Return the values that a parameter file gives to one node, in any namespace."""
    values: dict[str, Any] = {}
    for section in read_sections(path):
        if section.node in (node, EVERY_NODE):
            values |= section.values
        elif get_close_matches(section.node, [node], cutoff=0.85):
            raise InputError(f"{path}: {section.node}: no such node. Did you mean {node}?")
    return values


def _leaves(tree: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(tree, dict) and tree and len(keys) <= MAX_DEPTH:
        for key, value in tree.items():
            yield from _leaves(value, (*keys, str(key)))
    else:
        yield keys, tree


def parameter_file(nodes: Mapping[str, Settings]) -> str:
    """Return the text of a parameter file that holds each node's settings.

    Empty lists are left out, because ROS cannot tell their type.
    """
    return values_file(
        {
            node: {
                name: list(value) if isinstance(value, tuple) else value
                for name, value, rule in settings.declared()
                if not rule.per_run and value != ()
            }
            for node, settings in nodes.items()
        }
    )


def values_file(nodes: Mapping[str, Mapping[str, Any]]) -> str:
    """Return the text of a parameter file that holds just these values for each node."""
    tree = {node: {_MARKER: values} for node, values in nodes.items() if values}
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


class _Dumper(yaml.SafeDumper):
    """Writes one setting a line, so that the file is easy to edit."""

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=True)


_Dumper.add_representer(list, _Dumper.represent_list)
