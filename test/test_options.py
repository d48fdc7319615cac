import argparse
from dataclasses import dataclass

import pytest

from svmrl_ros.cli.bringup import hardware, simulation, training
from svmrl_ros.options import add_options, given_options, options_of, with_options
from svmrl_ros.settings import Settings, group, setting


@dataclass(frozen=True)
class Inner(Settings):
    top_speed: float = setting(1.0, "At most 100% of this.", unit="m/s", option=("run",))


@dataclass(frozen=True)
class Outer(Settings):
    inner: Inner = group(Inner)
    names: tuple[str, ...] = setting((), "Some names.", option=("run",))
    loud: bool = setting(False, "Say more.", option=("run", "train"))
    count: int = setting(1, "How many.", option=("train",))


def test_a_declaration_alone_makes_an_option_with_its_help():
    options, parser = options_of(Outer(), "run"), argparse.ArgumentParser()
    add_options(parser, options)
    given = given_options(parser.parse_args(["--top-speed", "2", "--names", "a, b", "--loud"]))
    assert with_options(Outer(), options, given) == Outer(Inner(2.0), ("a", "b"), True)
    assert "--top-speed M/S At most 100% of this. Default: 1." in " ".join(
        parser.format_help().split()
    )
    assert "--count" not in parser.format_help()


@pytest.mark.parametrize(
    ("command", "released"),
    [
        (simulation, "plant scenario episodes seed plant_urdf realtime gui"),
        (simulation, "controller urdf joints rate trajectory config load out"),
        (hardware, "controller urdf joints rate trajectory config load out"),
        (hardware, "driver activate repeats namespace"),
        (training, "env env_kwargs states shape max_steps algo episodes seed config out"),
    ],
)
def test_a_command_keeps_its_released_options(command, released):
    assert {option.name for option in command.OPTIONS} >= set(released.split())
