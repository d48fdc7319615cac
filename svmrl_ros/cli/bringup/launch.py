"""The same plans as launch descriptions. Only the launch files import this module."""

import signal
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from launch.actions import DeclareLaunchArgument, EmitEvent, LogInfo, OpaqueFunction, Shutdown
from launch.events.process import SignalProcess
from launch_ros.actions import Node

from launch import LaunchDescription
from svmrl_ros.cli.bringup.plan import NodePlan, Plan
from svmrl_ros.cli.bringup.processes import NODE_ENVIRONMENT
from svmrl_ros.errors import InputError
from svmrl_ros.options import Option
from svmrl_ros.recording.result import result_text

# launch kills a node that outlives Ctrl-C by this many seconds. One that holds an arm must never
# be killed, and the recorder needs time for the report.
_FOREVER = "1e9"
# SIGTERM ends `ros2 launch` without a word to its nodes. This tells them.
HANG_UP_ORPHAN = "setpriv --pdeathsig HUP"
# A guard that the controller has started shares its output, which launch closes when it dies.
_GUARD_ADVICE = (
    "The controller has died. Until its guard has handed the arm back, Ctrl-C twice drops the "
    "arm: first switch to another controller, or put it on its brakes."
)


def describe(
    options: Sequence[Option], actions: Callable[[Mapping[str, str]], list[Any]]
) -> LaunchDescription:
    """Declare each option as a launch argument, and call `actions` with those that are given."""

    def start(context: Any) -> list[Any]:
        values = {option.name: context.launch_configurations[option.name] for option in options}
        return actions({name: value for name, value in values.items() if value})

    arguments = [
        DeclareLaunchArgument(option.name, default_value="", description=option.help)
        for option in options
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start)])


def simulation_nodes(plan: Plan) -> list[Any]:
    """Return a plan's nodes, of which the first to end takes the others with it."""
    plan.write_config()

    def after(name: str, *_: Any) -> list[Any]:
        result = result_text(plan.out) if name == "recorder" else ""
        return [*[LogInfo(msg=f"\n{result}")] * bool(result), Shutdown(reason=f"{name} ended")]

    nodes = [_node(plan, node, partial(after, node.name)) for node in plan.nodes]
    return [LogInfo(msg=f"Writing to {plan.out}"), *nodes]


def hardware_nodes(plan: Plan) -> list[Any]:
    """Return a plan's nodes for a real arm, where no node's end may end one that holds it."""
    plan.write_config()
    others = [_node(plan, node, None) for node in plan.nodes[1:]]
    # On SIGHUP the guard ends if it has nothing to hold, and the recorder once commands cease.
    hang_up = SignalProcess(signal_number=signal.SIGHUP, process_matcher=others.__contains__)
    guarded = any(node.name == "svmrl_guard" for node in plan.nodes)

    def after_controller(ended: Any, _: Any) -> list[Any]:
        actions = [EmitEvent(event=hang_up)]
        if guarded and ended.returncode not in (0, InputError.exit_status):
            actions.append(LogInfo(msg=_GUARD_ADVICE))
        return actions

    return [
        LogInfo(msg=f"Writing to {plan.out}"),
        _node(plan, plan.nodes[0], after_controller),
        *others,
    ]


def _node(plan: Plan, node: NodePlan, on_exit: Any) -> Node:
    return Node(
        package="svmrl_ros",
        executable=node.name,
        arguments=plan.ros_arguments(node),
        additional_env=NODE_ENVIRONMENT | plan.environment(),
        exec_name=node.name,
        prefix=HANG_UP_ORPHAN,
        output="screen",
        on_exit=on_exit,
        sigterm_timeout=_FOREVER,
        sigkill_timeout=_FOREVER,
    )
