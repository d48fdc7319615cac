"""Settings: frozen dataclasses that check themselves and map onto ROS parameters."""

import dataclasses
import difflib
import math
import os
import reprlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

from svmrl_ros.errors import InputError

SettingsT = TypeVar("SettingsT", bound="Settings")

MAX_SEED = 2**32 - 1

_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_SWITCHES = {
    **dict.fromkeys(("true", "yes", "on", "y"), True),
    **dict.fromkeys(("false", "no", "off", "n"), False),
}


class Numeral(float):
    """A number from a file that keeps its spelling, for the setting that takes it as a name."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


@dataclass(frozen=True)
class Rule:
    """What one setting means and which values it takes.

    Attributes:
        minimum, maximum: Inclusive bounds, which apply to each entry of a list.
        above: An exclusive lower bound.
        per_run: The value belongs to one run, so that run's `config.yaml` leaves it out.
        is_file: The value names a file. `config.yaml` holds its full path.
        option: The commands that take the setting as an option and launch argument: any of
            "run", "control", "fit", "excite", "train" and "arm_sim".
        metavar: What stands for the value in `--help`, if its type does not say enough.
        default_help: The default in words, for an option whose default depends on others.
    """

    description: str
    unit: str = ""
    minimum: float | None = None
    maximum: float | None = None
    above: float | None = None
    choices: tuple[str, ...] = ()
    per_run: bool = False
    is_file: bool = False
    option: tuple[str, ...] = ()
    metavar: str = ""
    default_help: str = ""

    @property
    def allowed(self) -> str:
        """The allowed values in words, or nothing if any value of the type will do."""
        if self.choices:
            return "one of " + ", ".join(self.choices)
        bounds = (("above", self.above), ("at least", self.minimum), ("at most", self.maximum))
        return " and ".join(f"{word} {bound:.10g}" for word, bound in bounds if bound is not None)

    def admits(self, value: Any) -> bool:
        """Tell whether a single value of the right type is allowed."""
        if isinstance(value, str):
            return not self.choices or value in self.choices
        return (
            (self.above is None or value > self.above)
            and (self.minimum is None or value >= self.minimum)
            and (self.maximum is None or value <= self.maximum)
        )


def setting(default: Any, description: str, **rule: Any) -> Any:
    """Declare a field of a `Settings` class. The keywords are the attributes of `Rule`."""
    return dataclasses.field(default=default, metadata={"rule": Rule(description, **rule)})


def group(kind: type[SettingsT]) -> SettingsT:
    """Declare a field that holds further settings, which become `<field>.<name>` in ROS."""
    return dataclasses.field(default_factory=kind)


class SettingError(InputError):
    """One setting is wrong."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name = name
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.name}: {self.problem}"


@dataclass(frozen=True)
class Settings:
    """The base of every settings class.

    A field is a bool, int, float or str, a tuple of one of those, or a group. A subclass checks
    its fields against each other in `__post_init__`, and raises `SettingError`.
    """

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if rule := field.metadata.get("rule"):
                kind = _field_types(cast(Any, type(self)))[field.name]
                value = _checked(field.name, getattr(self, field.name), kind, rule)
                object.__setattr__(self, field.name, value)

    def declared(self) -> Iterator[tuple[str, Any, Rule]]:
        """Yield the dotted name, the value and the rule of every setting."""
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Settings):
                for name, inner, rule in value.declared():
                    yield f"{field.name}.{name}", inner, rule
            else:
                yield field.name, value, field.metadata["rule"]

    def updated(self: SettingsT, values: Mapping[str, Any]) -> SettingsT:
        """Return a checked copy with the values of these dotted names changed."""
        known = [name for name, _, _ in self.declared()]
        changes: dict[str, Any] = {}
        groups: dict[str, dict[str, Any]] = {}
        for name, value in values.items():
            if name not in known:
                raise SettingError(name, f"no such setting. {suggestion(name, known)}")
            head, _, rest = name.partition(".")
            if rest:
                groups.setdefault(head, {})[rest] = value
            else:
                changes[name] = value
        for head, inner in groups.items():
            try:
                changes[head] = getattr(self, head).updated(inner)
            except SettingError as error:
                raise SettingError(f"{head}.{error.name}", error.problem) from None
        return dataclasses.replace(self, **changes)


def dotted(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return Python keywords for `updated`: nested mappings by dotted name, and plain values."""
    plain: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            plain |= {f"{name}.{inner}": entry for inner, entry in dotted(value).items()}
        elif isinstance(value, os.PathLike):
            plain[name] = os.fspath(value)
        else:
            plain[name] = value.tolist() if hasattr(value, "tolist") else value
    return plain


def suggestion(name: str, known: list[str]) -> str:
    """Return a sentence with the known names closest to a wrong one, or with all of them."""
    close = difflib.get_close_matches(name.lower(), known)
    close = close or [candidate for candidate in known if name.lower() in candidate.split(".")]
    return f"Did you mean {' or '.join(close)}?" if close else f"Known: {', '.join(known)}."


def checked_argument(name: str, value: Any, kind: type, **rule: Any) -> Any:
    """Return a function's argument as `kind`, checked as a setting with this `Rule` would be."""
    return _checked(name, value, kind, Rule("", **rule))


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)


def _checked(name: str, value: Any, kind: Any, rule: Rule) -> Any:
    if get_origin(kind) is tuple:
        entries = value if isinstance(value, list | tuple) else [value]
        return tuple(_checked(name, entry, get_args(kind)[0], rule) for entry in entries)
    converted = _converted(value, kind)
    if value is None:
        raise SettingError(name, f"it has no value. Give {_KIND_NAMES[kind]}, or leave it out.")
    if converted is None:
        raise SettingError(name, f"{reprlib.repr(value)} is not {_KIND_NAMES[kind]}.")
    if not rule.admits(converted):
        unit = f" {rule.unit}" if rule.unit else ""
        raise SettingError(name, f"{value!r} is not allowed. It must be {rule.allowed}{unit}.")
    return converted


def _converted(value: Any, kind: type) -> Any:
    """Return the value as `kind`, or None if it is something else."""
    if kind is str:
        value = repr(value) if isinstance(value, Numeral) else value
        return value if isinstance(value, str) and "\0" not in value else None
    if kind is bool:
        if isinstance(value, str):
            return _SWITCHES.get(value.lower())
        return value if isinstance(value, bool) else None
    if isinstance(value, bool):
        return None
    try:
        # Options arrive as text, and so does 1e-4, which YAML 1.1 does not take for a number.
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    if kind is int:
        return int(number) if number.is_integer() and abs(number) < 2**53 else None
    return number if math.isfinite(number) else None
