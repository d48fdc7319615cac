"""Reading and writing ROS parameter files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from svmrl_ros.errors import InputError
from svmrl_ros.files import read_text
from svmrl_ros.settings import Numeral, Settings

MAX_MEGABYTES = 1
# Aliases let a small file unfold into a huge one.
MAX_ENTRIES = 10_000
MAX_DEPTH = 10
EVERY_NODE = "*"
_ANYWHERE = "/**"
_MARKER = "ros__parameters"
_LAYOUT = f"A ROS parameter file holds '<node>:', then '{_MARKER}:', then the settings."


class Section(NamedTuple):
    """The values under one node's name, by dotted name.

    Attributes:
        pattern: The full name, where `*` stands for one part and `**` for any number of them.
    """

    path: Path
    pattern: str
    values: dict[str, Any]

    @property
    def node(self) -> str:
        """The node's own name, or `EVERY_NODE`."""
        return self.pattern.rpartition("/")[2].replace("**", EVERY_NODE)

    @property
    def namespace(self) -> str:
        """The pattern of the namespaces that it applies in. That of the root is empty."""
        return self.pattern if self.pattern.endswith("/**") else self.pattern.rpartition("/")[0]

    def applies_in(self, namespace: str) -> bool:
        """Tell whether it is meant for the nodes of a namespace."""
        wanted, parts = {0}, [part for part in namespace.split("/") if part]
        for token in self.namespace.split("/")[1:]:
            if token == "**":
                wanted = set(range(min(wanted, default=len(parts) + 1), len(parts) + 1))
            else:
                wanted = {n + 1 for n in wanted if n < len(parts) and token in ("*", parts[n])}
        return len(parts) in wanted


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last.

    It leaves the type of a value to its setting. YAML 1.1 would read the name `on` as true,
    0500 as 320, 1:30 as 90, and 2024-01-31 as a date.
    """

    def construct_number(self, node: yaml.ScalarNode) -> Numeral | str:
        try:
            return Numeral(node.value)
        except ValueError:
            return node.value

    def construct_switch(self, node: yaml.ScalarNode) -> bool | str:
        word = node.value.lower()
        return word == "true" if word in ("true", "false") else node.value

    def construct_text(self, node: yaml.ScalarNode) -> str:
        return node.value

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


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:bool", _Loader.construct_switch)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_text)


def read_sections(path: Path) -> list[Section]:
    """Return a parameter file's sections, the more specific ones last so that they win."""
    text = read_text(path, "settings file", MAX_MEGABYTES)
    try:
        tree = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " Indent with spaces." if repr("\t") in str(error.problem) else ""
        raise InputError(f"{path}: {line}not valid YAML: {error.problem}.{hint}") from None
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
    found = [Section(path, _pattern(keys), values) for keys, values in sections.items()]
    return sorted(found, key=_specificity)


def _specificity(section: Section) -> tuple[bool, int, bool]:
    named = sum(part not in ("*", "**") for part in section.namespace.split("/"))
    return section.namespace != _ANYWHERE, named, section.node != EVERY_NODE


def sections_in(sections: Sequence[Section], namespace: str | None, node: str) -> list[Section]:
    """Return the sections that apply in a namespace.

    Args:
        namespace: None where no node runs, which stands for the only one that `node` has there.

    Raises:
        InputError: They are meant for `node` in other namespaces, so it would get its defaults.
    """
    own = [s for s in sections if s.node in (node, EVERY_NODE) and s.namespace != _ANYWHERE]
    names = ", ".join(dict.fromkeys(section.pattern for section in own[:8]))
    if namespace is None:
        places = {section.namespace.removesuffix("/**") for section in own}
        if len(places) > 1:
            raise InputError(
                f"{own[0].path}: it has sections for several namespaces ({names}). "
                "Choose one with --namespace."
            )
        namespace = places.pop() if places else "/"
    found = [section for section in sections if section.applies_in(namespace)]
    # Beside one for another arm, a section for every node may be all that ours needs. One for the
    # root namespace, or for a name that is nearly ours, was more likely meant for us.
    meant = any(
        s.pattern == f"/{node}" or get_close_matches(s.namespace, [namespace], cutoff=0.9)
        for s in own
    )
    enough = (node,) if meant else (node, EVERY_NODE)
    if own and not any(s.node in enough or s.namespace != _ANYWHERE for s in found):
        raise InputError(
            f"{own[0].path}: no section applies to {namespace.rstrip('/')}/{node}, since one with "
            f"a namespace applies only there ({names}). Name it '{node}:' for any namespace."
        )
    return found


def values_of(sections: Sequence[Section], node: str, namespace: str | None) -> dict[str, Any]:
    """Return the values that sections give to one node. See `sections_in`."""
    values: dict[str, Any] = {}
    for section in sections_in(sections, namespace, node):
        if section.node in (node, EVERY_NODE):
            values |= section.values
        elif get_close_matches(section.node, [node], cutoff=0.85):
            raise InputError(f"{section.path}: {section.node}: no such node. Did you mean {node}?")
    return values


def node_values(path: Path, node: str, namespace: str | None = None) -> dict[str, Any]:
    """Return the values that a parameter file gives to one node. See `sections_in`."""
    return values_of(read_sections(path), node, namespace)


def _pattern(keys: Sequence[str]) -> str:
    """Return a section's full name. Unlike in ROS, a bare name stands for any namespace."""
    name = "/".join(keys)
    if "/" not in name and name != "**":
        return f"{_ANYWHERE}/{name}"
    return "/" + "/".join(part for part in name.split("/") if part)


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
# What a resolver claims gets quotes. rcl takes y and n for switches, and numbers as C reads them.
_Dumper.add_implicit_resolver("!rcl", re.compile(r"[yn]$|inf(inity)?$|nan\b|[-+.\d]", re.I), None)
