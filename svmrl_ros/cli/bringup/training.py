"""The nodes of `svmrl train` and of randomwalk.launch.py."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from svmrl_ros.agents.settings import ALGORITHM_NAMES
from svmrl_ros.cli.bringup.configuration import read_config, with_file
from svmrl_ros.cli.bringup.plan import CONFIG, OUT, SEED, NodePlan, Option, Plan, claim_folder
from svmrl_ros.discrete import DEFAULT_STATES
from svmrl_ros.recording.settings import RecorderSettings
from svmrl_ros.recording.training import TrainerSettings

_SETTINGS = (
    Option("env", "ID", "a Gymnasium id, or module:Name-v0 for your own (default: RandomWalk-v0)"),
    Option("env_kwargs", "YAML", "the environment's arguments, as in '{is_slippery: false}'"),
    Option("states", "N", f"the length of a RandomWalk, an odd number (default: {DEFAULT_STATES})"),
    Option("shape", "RxC", "the rows and columns, if the states number a grid row by row"),
    Option(
        "max_steps", "N", "cut an episode off after this many steps (default: the task's limit)"
    ),
    Option("algo", "NAME", f"{', '.join(ALGORITHM_NAMES)} (default: svm_a2c)"),
    Option("episodes", "N", f"how many episodes to run (default: {TrainerSettings.episodes})"),
    SEED,
)
OPTIONS = (*_SETTINGS, CONFIG, OUT)


def plan_training(options: Mapping[str, str], launched: bool) -> Plan:
    """Check the settings and return the plan. Only the node makes the environment, and checks it.

    Args:
        launched: It runs under `ros2 launch`, where the node stays up so that it can be restarted.
    """
    trainer, recorder = TrainerSettings(), RecorderSettings()
    chosen = {option.name: options[option.name] for option in _SETTINGS if option.name in options}
    if "config" in options:
        path = Path(options["config"])
        given = read_config(path, {"svm_a2c": trainer, "recorder": recorder})
        trainer = with_file(trainer, given["svm_a2c"], path)
        recorder = with_file(recorder, given["recorder"], path)
    trainer = replace(trainer.updated(chosen), recorded=True, once=not launched)
    nodes = NodePlan("svm_a2c", trainer), NodePlan("recorder", replace(recorder, task="discrete"))
    return Plan(claim_folder(options.get("out")), "/", nodes)
