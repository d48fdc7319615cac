"""The nodes of `svmrl train` and of randomwalk.launch.py."""

from collections.abc import Mapping
from dataclasses import replace

from svmrl_ros.cli.bringup.configuration import CONFIG, OUT, with_config
from svmrl_ros.cli.bringup.plan import NodePlan, Plan
from svmrl_ros.options import options_of, with_options
from svmrl_ros.recording.run_folder import claim_folder
from svmrl_ros.recording.training import TrainerSettings

_SETTINGS = options_of(TrainerSettings(), "train")
OPTIONS = (*_SETTINGS, CONFIG, OUT)


def plan_training(options: Mapping[str, str], launched: bool) -> Plan:
    """Check the settings and return the plan. Only the node makes the environment, and checks it.

    Args:
        launched: It runs under `ros2 launch`, where the node stays up so that it can be restarted.
    """
    trainer, recorder = with_config("svm_a2c", TrainerSettings(), options)
    trainer = replace(with_options(trainer, _SETTINGS, options), recorded=True, once=not launched)
    nodes = NodePlan("svm_a2c", trainer), NodePlan("recorder", replace(recorder, task="discrete"))
    return Plan(claim_folder(options.get("out")), "/", nodes, lockstep=True)
