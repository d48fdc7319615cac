"""robot_state_publisher and RViz beside a launched simulation."""

from collections.abc import Mapping

from ament_index_python.packages import get_packages_with_prefixes
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from svmrl_ros.cli.bringup.launch import HANG_UP_ORPHAN, simulation_nodes
from svmrl_ros.cli.bringup.simulation import plan_simulation
from svmrl_ros.errors import InputError
from svmrl_ros.files import CONFIG, TWO_LINK_URDF
from svmrl_ros.model.description import parse_description
from svmrl_ros.model.urdf import read_urdf
from svmrl_ros.options import Option
from svmrl_ros.sim.settings import SimulatorSettings
from svmrl_ros.topics import SIM_NAMESPACE

RVIZ = Option("rviz", "", "true opens RViz")
# The simulation's time and frames stay in its namespace, apart from any real arm's.
_REMAPPINGS = [(f"/{topic}", f"{SIM_NAMESPACE}/{topic}") for topic in ("clock", "tf", "tf_static")]


def viewed_simulation(options: Mapping[str, str]) -> list[Node]:
    """Return a simulation's nodes, robot_state_publisher if it is installed, and RViz if asked."""
    installed = get_packages_with_prefixes()
    rviz = options.get("rviz", "false").lower()
    if rviz not in ("true", "false"):
        raise InputError(f"rviz: {rviz!r} is not true or false.")
    if rviz == "true" and not {"rviz2", "robot_state_publisher"} <= set(installed):
        raise InputError("rviz:=true needs the packages rviz2 and robot_state_publisher.")
    plan = plan_simulation(options, launched=True)
    nodes = simulation_nodes(plan)
    simulator = plan.nodes[0].settings
    assert isinstance(simulator, SimulatorSettings)
    urdf = read_urdf(simulator.urdf or TWO_LINK_URDF, simulator.xacro_args)
    if "robot_state_publisher" in installed:
        description = {"robot_description": ParameterValue(urdf, value_type=str)}
        nodes.append(_viewer("robot_state_publisher", [], description))
    if rviz == "true":
        root = parse_description(urdf, "the URDF").joints[0].parent
        nodes.append(_viewer("rviz2", ["-d", str(CONFIG / "arm.rviz"), "-f", root], {}))
    return nodes


def _viewer(package: str, arguments: list[str], parameters: Mapping[str, object]) -> Node:
    return Node(
        package=package,
        executable=package,
        exec_name=package,
        prefix=HANG_UP_ORPHAN,
        namespace=SIM_NAMESPACE,
        arguments=arguments,
        parameters=[{"use_sim_time": True, **parameters}],
        remappings=_REMAPPINGS,
    )
