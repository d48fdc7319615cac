"""Command-line options and launch arguments, which follow from the declarations of settings."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from svmrl_ros.settings import Rule, Settings, SettingsT

_LIST = "A,B,..."


@dataclass(frozen=True)
class Option:
    """An option, which is also a launch argument. Its value arrives as text.

    Attributes:
        setting: The dotted name of its setting. An option that has none just gives its own name.
        metavar: What stands for the value in the help. A switch has none, and gives "true".
    """

    setting: str
    metavar: str
    help: str

    @property
    def name(self) -> str:
        """The name of the launch argument. The option has dashes for its underscores."""
        return self.setting.rpartition(".")[2]


def options_of(defaults: Settings, command: str) -> tuple[Option, ...]:
    """Return an option for each setting that is declared for a command."""
    return tuple(
        Option(name, _metavar(value, rule), _help(value, rule))
        for name, value, rule in defaults.declared()
        if command in rule.option
    )


def add_options(parser: argparse.ArgumentParser, options: Sequence[Option]) -> None:
    """Add options to a command."""
    for option in options:
        flag, text = "--" + option.name.replace("_", "-"), option.help.replace("%", "%%")
        if option.metavar:
            parser.add_argument(flag, metavar=option.metavar, help=text)
        else:
            parser.add_argument(flag, action="store_const", const="true", help=text)


def given_options(arguments: argparse.Namespace) -> dict[str, str]:
    """Return the options that the command line holds, by name."""
    return {name: value for name, value in vars(arguments).items() if isinstance(value, str)}


def with_options(
    settings: SettingsT, options: Sequence[Option], given: Mapping[str, str]
) -> SettingsT:
    """Apply those of the options that were given. The settings check the values."""
    values: dict[str, Any] = {}
    for option in options:
        if (text := given.get(option.name)) is not None:
            is_list = option.metavar == _LIST
            values[option.setting] = [part.strip() for part in text.split(",")] if is_list else text
    return settings.updated(values)


def _metavar(default: Any, rule: Rule) -> str:
    if rule.is_file:
        return "FILE"
    by_type = {bool: "", tuple: _LIST, int: "N", float: rule.unit.upper() or "X", str: "NAME"}
    return rule.metavar or by_type[type(default)]


def _help(default: Any, rule: Rule) -> str:
    shown = f"{default:g}" if isinstance(default, float) else default
    sentences = [rule.description.rstrip(".")]
    if rule.choices:
        sentences.append(f"One of {', '.join(rule.choices)}")
    if rule.default_help or (default not in ("", ()) and not isinstance(default, bool)):
        sentences.append(f"Default: {rule.default_help or shown}")
    return ". ".join(sentences) + "."
